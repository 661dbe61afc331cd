"""Dense matrix multiplication: one loop nest, for each type of weights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from tilewright_tools.families import gemm_split_loads
from tilewright_tools.families.base import (
    Family,
    InvalidVariantError,
    Parameter,
    Value,
    Variant,
    check_registers,
)
from tilewright_tools.families.gemm_formats import (
    Dot,
    Edge,
    Int16Panels,
    LanePairs,
    PanelPairs,
    Panels,
    Wide,
)
from tilewright_tools.families.gemm_outer import THRESHOLDS, OuterTile, outer_variant, unit_of
from tilewright_tools.families.pipeline import Placed
from tilewright_tools.isa.model import F16, F32, I8, I16, I32, U8, Element, Isa, Product, Spelling

_NC = Parameter("nc", "Columns of B in a cache block.", maximum=1 << 16)
_KC = Parameter("kc", "The longest run of k in a cache block.", maximum=1 << 16)
SCHEDULE = Parameter(
    "schedule",
    "split_loads loads half a register beside each multiply, for in-order cores. outer"
    " runs on a matrix unit, for the products that meet its row's conditions.",
    choices=("plain", "split_loads", "outer"),
    default="plain",
)

# By the type of A that a multiply reads: its tw_gemm_a_format, and its RowPacker if it needs one.
_ROWS = {
    F32: ("TW_GEMM_A_F32", None),
    F16: ("TW_GEMM_A_F16", None),
    I8: ("TW_GEMM_A_INT8", "kInt8Rows"),
    U8: ("TW_GEMM_A_OFFSET_UINT8", "kOffsetUint8Rows"),
    I16: ("TW_GEMM_A_CENTERED_INT16", "kCenteredInt16Rows"),
}
_ROW_PAIRS = ("TW_GEMM_A_INT8_ROW_PAIRS", "kInt8RowPairs")


@dataclass(frozen=True)
class Output:
    """The way from a tile's sums to C."""

    template: str  # Its module in templates/gemm/outputs/.
    sums: Element  # It also decides which of an ISA's multiplies a tile may use.
    c: Element
    has_row_quantization: bool = False


FLOATS = Output("floats", F32, F32)
HALVES = Output("floats", F16, F16)
DEQUANTIZED = Output("dequantized", I32, F32, has_row_quantization=True)
REQUANTIZED = Output("requantized", I32, U8)
SUMS = Output("sums", I32, I32)


@dataclass(frozen=True)
class Tile:
    """An mr x nr block of the output, as a grid of one product's accumulators."""

    format: Panels
    output: Output
    mr: int
    nr: int
    unroll: int
    product: Product
    b: Element
    panel: int  # The columns that lie together in B.
    isa: Isa
    splits_loads: bool = False
    # Whether a tile that splits loads has the plain loop too, for its twin.
    has_plain_loop: bool = field(default=False, kw_only=True)

    @property
    def with_plain_loop(self) -> "Tile":
        return replace(self, has_plain_loop=True)

    @property
    def requantizes(self) -> bool:
        return self.output is REQUANTIZED

    @property
    def multiply_add(self) -> Spelling:
        """(c, a, b), on the vectors of the output."""
        return next(m.steps[0] for m in self.isa.multiplies if m.operand is self.product.floats)

    @property
    def a_registers(self) -> int:
        return self.mr // self.product.m

    @property
    def b_registers(self) -> int:
        return self.nr // self.product.n

    @property
    def panels(self) -> int:
        return math.ceil(self.nr / self.panel)

    @property
    def vectors(self) -> int:
        """In one row of the output."""
        return math.ceil(self.nr / self.product.floats.lanes)

    @property
    def left_half(self) -> "Tile":
        return replace(self, nr=self.nr // 2)

    @property
    def overlapping(self) -> "Tile | None":
        """An edge tile that loads only whole vectors, where masking them is slow."""
        if self.b is F32 and (self.product.floats.load_first or self.isa.registers < 32):
            return None
        return replace(self, format=Edge("edge_overlapping", None))

    @property
    def step_bytes(self) -> int:
        """The weights of a panel, for each step along k."""
        return self.panel * self.product.k * self.b.bytes

    @property
    def width(self) -> int:
        """The columns that those vectors hold."""
        return self.vectors * self.product.floats.lanes

    @property
    def rows_per_vector(self) -> int:
        """Rows of the output that fit one vector together."""
        lanes = self.product.floats.lanes
        return lanes // self.nr if lanes % self.nr == 0 else 1

    @property
    def chains(self) -> int:
        """Sets of accumulators that take turns, where one set is too few to hide the latency."""
        # Integers may be summed in any order, which pays where the multiply itself accumulates.
        waits_for_multiply = self.product.a is U8 and not self.product.saturates
        return self.unroll if self.format.splits_sums or waits_for_multiply else 1

    @property
    def keeps_a(self) -> bool:
        """Whether all of a step's A stays in registers while B passes by, or the other way."""
        return len(self.product.feeds[0].steps) > 1 or self.a_registers < self.b_registers

    @property
    def interleaves_a(self) -> bool:
        """Rows that are quantized in each call are packed anyway. Others may be read in place."""
        return self.product.interleaved_load is not None and self.output.has_row_quantization

    @property
    def starts_from_offsets(self) -> bool:
        """Whether sums have an offset, and an accumulator is a piece of a row that can load it."""
        return (self.requantizes or self.product.a is U8) and self.sums_are_rows

    @property
    def sums_are_rows(self) -> bool:
        """Whether each accumulator is a vector of the output as it stands."""
        return self.product.n == self.product.floats.lanes

    @property
    def starts_from_zero_points(self) -> bool:
        """Whether sums start from the correction for their rows' zero points, in place of zero."""
        if self.format.subtracts_zero_points:
            return True
        one_output_per_lane = self.product.m * self.product.n == self.product.floats.lanes
        return self.output.has_row_quantization and self.product.a is I8 and one_output_per_lane

    @property
    def stores_last(self) -> bool:
        """Whether all of a tile is requantized before any of it is stored.

        After each store of bytes, compilers have to load the constants again. That is free only
        where they can be memory operands.
        """
        return self.isa.registers >= 32 and not self.isa.memory_operands

    @property
    def starts_from_bias(self) -> bool:
        """Whether an accumulator is a piece of a row of floats, which then spares an addition."""
        return self.product.integers is None and self.product.accumulator is None

    @property
    def prefetches(self) -> bool:
        """Whether each pass of its loop prefetches some of the next block.

        A short tile that reads several panels side by side already keeps memory busy. A convolution
        reads its weights so many times that prefetching costs more than it saves.
        """
        if self.format.prefetch != "each_pass" or self.requantizes:
            return False
        return self.nr == self.panel or (self.nr > self.panel and self.mr >= 4)

    @property
    def prefetches_own_panels(self) -> bool:
        """Whether it is a matmul's tile for few rows that takes whole cache lines in each step.

        It is often the only one to read B, and computes too long between loads for the hardware
        to run ahead by itself.
        """
        takes_eight_rows_at_once = self.mr == 8 and self.b_registers > 1
        few_rows = 1 < self.mr < 6 if self.panels > 1 else takes_eight_rows_at_once
        wide_steps = self.product.floats.lanes >= 16
        return not self.requantizes and self.output is not SUMS and few_rows and wide_steps

    @property
    def prefetches_c(self) -> bool:
        return self.prefetches and self.mr > 2

    @property
    def prefetches_before_loop(self) -> bool:
        return self.format.prefetch == "before_loop" and self.mr >= 4 and not self.requantizes

    @property
    def registers(self) -> int:
        kept = self.a_registers if self.keeps_a else self.b_registers
        kept += self.format.extra_registers
        if self.splits_loads:
            kept += 3  # These are on their way.
        accumulators = self.a_registers * self.b_registers * self.chains
        return accumulators + kept + 1 + self.product.scratch_registers

    @property
    def fills_registers(self) -> bool:
        """Whether no further row would fit. Such a tile does most of a large product."""
        return self.registers + self.b_registers > self.isa.registers

    @property
    def pins_b(self) -> bool:
        """Whether rows share B from a register, unless pinning it would cost the last one."""
        shares = self.a_registers > 1 and (self.keeps_a or self.product.saturates)
        return shares and (self.product.integers is not None or not self.pins_sums)

    @property
    def pins_sums(self) -> bool:
        """Compilers regroup integer sums, and misplace float ones that fill the registers."""
        return self.product.integers is not None or self.registers == self.isa.registers

    @cached_property
    def split_loop(self) -> list[list[Placed[gemm_split_loads.Work]]]:
        sizes = (len(self.product.feeds[0].steps), self.mr, self.b_registers, self.panels)
        return gemm_split_loads.schedule(*sizes, self.product.integers is None, self.prefetches)

    @property
    def split_exit(self) -> int:
        return gemm_split_loads.exit_of(self.split_loop)

    @property
    def multiplies_per_cycle(self) -> int:
        """On a core with two multipliers, where an integer takes half as long as a float."""
        if self.product.accumulator:
            return 2 * self.product.k
        return self.panel * (2 if self.product.integers else 1)

    @property
    def depth_per_pass(self) -> int:
        return self.product.k * len(self.product.feeds[0].steps) * self.unroll

    @property
    def depth_multiple(self) -> int:
        """Integer operands are padded to whole loads of A, and floats are not padded."""
        return self.product.k * len(self.product.feeds[-1].steps) if self.product.integers else 1


def _address(name: str | None) -> str | None:
    return name and f"&gemm::{name}"


def _check_split_loads(tile: Tile) -> None:
    product = tile.product
    fills_register = product.n * product.k * tile.b.bytes == 16
    if not (product.ordered_step and fills_register):
        cause = f"{tile.isa.name} cannot split the loads of {tile.b.name} {tile.format.form}"
        raise InvalidVariantError("schedule", cause)
    if tile.format.form != "panels" or tile.nr < tile.panel or tile.unroll != 1:
        cause = f"split_loads needs the form panels, nr of {tile.panel} or more, and no unroll"
        raise InvalidVariantError("schedule", cause)


class GemmFamily(Family):
    folder = "gemm"
    template = "gemm"
    descriptor_type = "gemm::Kernel"
    private_header = "gen/gemm_kernel.h"
    header = "tilewright/microkernels/gemm.h"
    size_keys = ("mr", "nr")
    tile_keys = ("mr", "nr", "unroll")
    requested_by = "form"

    def __init__(
        self, name: str, b: Element, output: Output, *formats: Panels, f16_rows: bool = False
    ) -> None:
        self.name = name
        self._f16_rows = f16_rows
        self.is_shortcut = b is I16  # Only Winograd's method multiplies int16.
        self._b = b
        self._output = output
        self._formats = {format_.form: format_ for format_ in formats}
        # An integer sum stays in its register for all of k.
        self.block_sizes = (_NC,) if output.sums is I32 else (_NC, _KC)
        packers = {format_.packer: "Format" for format_ in formats}
        if output.sums is I32:
            packers |= {packer: "RowPacker" for _, packer in (*_ROWS.values(), _ROW_PAIRS)}
        self.declarations = (
            "namespace tw::gemm {",
            *(f"extern const {type_} {packer};" for packer, type_ in packers.items() if packer),
            "}  // namespace tw::gemm",
        )
        forms = tuple(self._formats)
        self.facts = THRESHOLDS if Wide.form in forms else ()
        self.parameters = (
            Parameter("form", "How the kernel reads B.", choices=forms, default="panels"),
            Parameter("mr", "Rows of the output in a tile.", maximum=16),
            Parameter("nr", "Columns of the output in a tile.", maximum=128),
            Parameter("unroll", "Loads of A per row in an iteration.", maximum=8, default=1),
            SCHEDULE,
        )

    def variant(self, isa: Isa, parameters: Mapping[str, Value]) -> Variant:
        if parameters["schedule"] == "outer":
            return self._outer_variant(isa, parameters)
        tile = self._tile(isa, parameters)
        suffix = "" if tile.unroll == 1 else f"_x{tile.unroll}"
        suffix += "_split_loads" if tile.splits_loads else ""
        name = f"{self.name}_{tile.mr}x{tile.nr}_{isa.name}_{tile.format.form}{suffix}"
        a_format, a_packer = _ROW_PAIRS if tile.interleaves_a else _ROWS[tile.product.a]
        return Variant(
            name=name,
            isa=isa,
            parameters=parameters,
            tile=tile,
            functions={f"tw_{name}": "tw_gemm_fn"},
            descriptor={
                "run": f"tw_{name}",
                "form": f"TW_GEMM_{tile.format.form.upper()}",
                "a_format": a_format,
                "mr": tile.mr,
                "nr": tile.nr,
                "panel": tile.panel,
                "kr": tile.product.k,
                "depth_multiple": tile.depth_multiple,
                "depth_per_pass": tile.depth_per_pass,
                "b_type": tile.b,
                "sum_type": tile.output.sums,
                "c_type": tile.output.c,
            },
            private={
                "a_packer": _address(a_packer),
                "b_packer": _address(tile.format.packer),
                "multiplies_per_cycle": tile.multiplies_per_cycle,
            },
        )

    def can_join(self, plain: Variant, split: Variant) -> bool:
        return True

    def _outer_variant(self, isa: Isa, parameters: Mapping[str, Value]) -> Variant:
        unit = unit_of(isa)
        if parameters["form"] != Wide.form:
            raise InvalidVariantError("schedule", f"outer products need the form {Wide.form}")
        plain = self.variant(isa, {**parameters, "schedule": "plain", "mr": 1, "nr": 16})
        assert isinstance(plain.tile, Tile)
        a = plain.tile.product.a
        output = "halves" if a is F16 else self._output.template
        tile = OuterTile(unit, a, self._output.c, output, plain.tile.panel)
        size = (unit.usual_lanes, 4 * unit.usual_lanes)
        return outer_variant(replace(plain, parameters=parameters), self.name, tile, size, "outer")

    def _tile(self, isa: Isa, parameters: Mapping[str, Value]) -> Tile:
        format_ = self._formats[str(parameters["form"])]
        mr, nr, unroll = (int(parameters[key]) for key in self.tile_keys)
        product = self._product(isa, format_, nr)
        if mr == 1 and product.for_one_row:
            product = product.for_one_row
        if mr % product.m != 0:
            raise InvalidVariantError("mr", f"mr must be a multiple of {product.m} on {isa.name}")
        panel = format_.panel(nr, product, self._b)
        if max(nr, panel) % min(nr, panel) != 0:
            raise InvalidVariantError("nr", f"nr must divide {panel} or be a multiple of it")
        if self._output is REQUANTIZED and (nr < 4 or nr.bit_count() != 1):
            raise InvalidVariantError("nr", "nr must be a power of two, from 4 up")
        format_.check(nr, unroll, panel)
        splits = parameters["schedule"] == "split_loads"
        tile = Tile(format_, self._output, mr, nr, unroll, product, self._b, panel, isa, splits)
        if splits:
            _check_split_loads(tile)
        check_registers(isa, tile.registers, "mr")
        return tile

    def _product(self, isa: Isa, format_: Panels, nr: int) -> Product:
        """The widest multiply that suits the format, and whose loads of B divide nr."""
        sums = [
            p
            for p in isa.products
            if (I32 if p.integers else p.floats.element) is self._output.sums
            and (p.a is F16) == self._f16_rows
        ]
        products = format_.products(isa, sums)
        if not products:
            cause = f"{isa.name} has no multiply for the form {format_.form}"
            raise InvalidVariantError("form", cause)
        for product in products:
            # A format may spell its own loads, which then fill one register each.
            registers = len(product.decoders.get(self._b, ())) or 1
            whole_vector = 1 if product.accumulator else product.floats.lanes
            columns_per_load = max(whole_vector, product.n * registers)
            if nr % columns_per_load == 0:
                return product
        cause = f"nr must be a multiple of {columns_per_load} on {isa.name}"
        raise InvalidVariantError("nr", cause)


_F32 = (Panels("f32", "kF32Format"), Dot("dot", "kF32Format"), Edge("edge", None))
_F16 = (Panels("f16", "kF16Format"), Dot("dot", "kF16Format"), Edge("edge", None))
_F32_WIDE = Wide("f32", "kF32Format")
_F16_WIDE = Wide("panels", "kF16PairsFormat")
_INT8 = (
    Panels("int8", "kInt8Format"),
    PanelPairs("int8_panel_pairs", "kInt8PanelPairsFormat"),
    LanePairs("int8_lane_pairs", "kInt8LanePairsFormat"),
    Wide("int8", "kInt8Format"),
)

# Each family's name, type of B, output stage and weight formats.
GEMM_FAMILIES = (
    GemmFamily("gemm_f32", F32, FLOATS, *_F32, _F32_WIDE),
    GemmFamily("gemm_f16w", F16, FLOATS, *_F16),
    GemmFamily("gemm_f16_f32", F16, FLOATS, _F16[0], _F16_WIDE, f16_rows=True),
    GemmFamily("gemm_f16", F16, HALVES, *_F16, f16_rows=True),
    GemmFamily("gemm_qd8", I8, DEQUANTIZED, *_INT8),
    GemmFamily("gemm_q8", I8, REQUANTIZED, *_INT8),
    GemmFamily("gemm_i16", I16, SUMS, Int16Panels("int16", None)),
)
