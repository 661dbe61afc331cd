"""Convolutions with channel-major output: how a row of the spec becomes a plan of registers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from tilewright_tools.families.base import (
    Family,
    InvalidVariantError,
    Parameter,
    Value,
    Variant,
    check_registers,
)
from tilewright_tools.families.conditions import F16_SUMS_ALLOWED
from tilewright_tools.families.conv_facts import STRIDE, WINDOW
from tilewright_tools.families.planar_in_place import Placement
from tilewright_tools.isa.model import (
    F16,
    F32,
    Element,
    Isa,
    LaneFeed,
    Masks,
    Multiply,
    Shuffles,
    Vector,
)

_COLUMNS = Parameter("columns", "Output pixels along a row of a tile.", maximum=32)
_ACCUMULATE = Parameter("accumulate", "The type of the sums.", ("f32", "f16"), default="f32")
_MIN_IN_PLACE_COLUMNS = 4  # TW_PLANAR_MIN_COLUMNS
_SLIDING_SCRATCH = 7  # A sum, the bias, the clamp's bounds, two orders of a shuffle and a load.
_SIZES = ("kernel", "stride", "channels", "rows", "columns")


@dataclass(frozen=True)
class Tile:
    isa: Isa
    storage: Element  # Of the caller's input and output.
    accumulator: Element  # Of the sums, the canvas and the packed weights.
    in_place: bool
    columns: int
    rows: int = 1
    channels: int = 1
    kernel: int = 0  # Both are 0 in a first layer, which takes any.
    stride: int = 0

    @property
    def multiplies(self) -> list[Multiply]:
        """Those that work wholly in the type of the sums, widest first."""
        wanted = self.accumulator
        return [
            m for m in self.isa.multiplies if m.operand.element is m.accumulator.element is wanted
        ]

    @property
    def multiply(self) -> Multiply:
        """The widest that divides a row of the tile."""
        return next(m for m in self.multiplies if self.columns % m.operand.lanes == 0)

    @property
    def vector(self) -> Vector:
        return self.multiply.operand

    @property
    def vectors(self) -> int:
        """The registers that a row of the tile fills."""
        return self.columns // self.vector.lanes

    @property
    def copy_vectors(self) -> list[Vector]:
        """Those that staging can copy a row with, widest first."""
        return [m.operand for m in self.multiplies if m.operand.unzips]

    @property
    def scalar(self) -> Vector:
        """One f32."""
        return self.isa.multiplies[-1].operand

    @property
    def shuffles(self) -> Shuffles | None:
        """Those of its vector, if that holds the input as it is stored."""
        usable = (s for s in self.isa.shuffles if s.vector is self.vector)
        return next(usable, None) if self.storage is self.accumulator else None

    @property
    def masks(self) -> Masks | None:
        """Those of its vector, if they can load the input."""
        masks = self.isa.masks
        usable = masks and masks.vector is self.vector and self.storage in masks.memory
        return masks if usable else None

    @property
    def slides(self) -> bool:
        """Whether it reads in place by sliding down a plane, and not a tile at a time."""
        return self.in_place and self.masks is not None

    @property
    def joins_rows(self) -> bool:
        """Whether it also has a function that puts several rows of a narrow plane in a vector."""
        return self.kernel != 0 and self.vectors == 1 and self.masks is not None

    @property
    def shared_canvas(self) -> str:
        """Tiles that read in place need a canvas only for tiny or oddly padded images.

        So those that differ only in height share one function for it, which has this name.
        """
        window = f"K{self.kernel}S{self.stride}"
        return f"Canvas{window}Columns{self.columns}{self.accumulator.name.upper()}"

    @property
    def keeps_weights(self) -> bool:
        """Whether a sliding window's weights fit the registers beside its inputs."""
        return 2 * self.kernel**2 + _SLIDING_SCRATCH <= self.isa.registers

    @property
    def input_rows(self) -> int:
        """Those under a depthwise tile."""
        return (self.rows - 1) * self.stride + self.kernel

    @property
    def placements(self) -> list[Placement]:
        """Those that it can have in place."""
        inner = Placement("inner", self.kernel, self.stride)
        narrow = [replace(inner, name="narrow")] if self.columns > _MIN_IN_PLACE_COLUMNS else []
        return [inner, replace(inner, name="edge"), *narrow]

    @property
    def by_lane(self) -> LaneFeed | None:
        """Feeds the weights of several channels from one load, where that costs no shuffle."""
        feed = self.multiply.by_lane
        free = feed and not feed.scratch_registers and self.channels % feed.lanes == 0
        return feed if free else None

    @property
    def registers(self) -> int:
        operands = self.kernel + 1 if self.kernel else self.vectors + 1
        if self.slides:
            return self.kernel**2 * (2 if self.keeps_weights else 1) + _SLIDING_SCRATCH
        if self.in_place:
            operands = self.input_rows + 3
        sums = self.channels * self.rows * self.vectors
        return sums + operands + self.multiply.scratch_registers


def _check(tile: Tile) -> None:
    """Refuses a tile that its ISA cannot express."""
    isa = tile.isa
    if not tile.multiplies:
        raise InvalidVariantError("accumulate", f"{isa.name} cannot sum in {tile.accumulator.name}")
    if tile.copy_vectors and tile.columns % (lanes := tile.copy_vectors[-1].lanes):
        cause = f"{tile.columns} columns do not fit the vector width of {isa.name}"
        raise InvalidVariantError("columns", f"{cause}: use a multiple of {lanes}")
    if tile.in_place and not (tile.masks or (tile.shuffles and isa.split_load)):
        cause = f"{isa.name} cannot read {tile.storage.name} in place"
        raise InvalidVariantError("input", f"{cause} for sums in {tile.accumulator.name}")
    if tile.in_place and tile.vectors != 1:
        cause = f"a tile that reads in place has {tile.vector.lanes} columns, which is one vector"
        raise InvalidVariantError("columns", cause)
    check_registers(isa, tile.registers, "columns")


class _PlanarFamily(Family):
    descriptor_type = "tw_planar_kernel"
    header = "tilewright/microkernels/planar.h"

    def __init__(self, storage: Element) -> None:
        self.storage = storage
        self.name = f"{self.template}_{storage.name}"
        if storage is F16:
            self.parameters = (*self.parameters, _ACCUMULATE)
            self.facts = (*self.facts, F16_SUMS_ALLOWED)

    def variant(self, isa: Isa, parameters: Mapping[str, Value]) -> Variant:
        tile = Tile(
            isa,
            self.storage,
            accumulator=F16 if parameters.get("accumulate") == "f16" else F32,
            in_place=parameters.get("input") == "in_place",
            **{size: int(parameters[size]) for size in _SIZES if size in parameters},
        )
        _check(tile)
        window = f"k{tile.kernel}s{tile.stride}_" if tile.kernel else ""
        name = f"{self.name}_{window}{tile.channels * tile.rows}x{tile.columns}_{isa.name}"
        needs = [WINDOW.equals(tile.kernel), STRIDE.equals(tile.stride)] if tile.kernel else []
        if tile.accumulator is F16:
            name += "_f16acc"
            needs.append(F16_SUMS_ALLOWED.equals(True))
        if tile.in_place:
            name += "_in_place"
        symbols = {
            "in_place": f"tw_{name}" if tile.in_place else None,
            "convolve": f"tw_{name}_canvas" if tile.in_place else f"tw_{name}",
            "stage": f"tw_{name}_stage",
        }
        functions = {symbol: f"tw_planar_{job}_fn" for job, symbol in symbols.items() if symbol}
        narrow = f"tw_{name}_narrow" if tile.joins_rows else None
        if narrow:
            functions[narrow] = "tw_planar_in_place_fn"
        return Variant(
            name=name,
            isa=isa,
            parameters=parameters,
            tile=tile,
            functions=functions,
            descriptor={
                "type": self.storage,
                **{size: getattr(tile, size) for size in _SIZES},
                "convolve": symbols["convolve"],
                "stage": symbols["stage"],
                "accumulator": tile.accumulator,
                "in_place": symbols["in_place"],
                "slides": tile.slides,
                "narrow": narrow,
            },
            needs=tuple(needs),
        )


class DepthwiseFamily(_PlanarFamily):
    folder = "conv/planar"
    template = "planar_depthwise"
    size_keys = ("rows", "columns")
    tile_keys = size_keys
    facts = (WINDOW, STRIDE)
    parameters = (
        Parameter("kernel", "The side of the window.", (3, 5)),
        Parameter("stride", "Input pixels from one window to the next.", (1, 2)),
        Parameter("rows", "Output rows in a tile.", maximum=14),
        _COLUMNS,
        Parameter("input", "Where tiles read from.", ("canvas", "in_place"), default="canvas"),
    )


class FirstLayerFamily(_PlanarFamily):
    folder = "conv/planar"
    template = "first_layer"
    size_keys = ("channels", "columns")
    tile_keys = ("columns",)
    parameters = (Parameter("channels", "Output channels in a tile.", maximum=16), _COLUMNS)
