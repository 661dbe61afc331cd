"""The transforms of Winograd's convolution, between which the GEMM families do the multiplying."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from tilewright_tools.families import winograd_matrices
from tilewright_tools.families.base import Family, InvalidVariantError, Parameter, Value, Variant
from tilewright_tools.families.conditions import Fact
from tilewright_tools.families.conv_facts import CHANNEL_FACTS, GROUP_INPUTS, GROUP_OUTPUTS
from tilewright_tools.families.winograd_matrices import Step, Transforms
from tilewright_tools.isa.model import F16, F32, Element, Isa

FILTER_WIDTH = Fact(
    "filter_width", "The taps along a row, or 0 unless their stride is 1.", in_rows=False
)
FILTER_HEIGHT = Fact(
    "filter_height", "The taps down a column, or 0 unless their stride is 1.", in_rows=False
)
BYTE_ADVANTAGE = Fact(
    "byte_advantage", "The products in the CPU's exact multiply of int8, for each in that of int16."
)

# The positive points, by the number of all points. For floats, a search among short binary
# fractions found that these amplify rounding errors least. Integers need small whole matrices.
_FLOAT_POINTS = {4: "1", 6: "11/16 3/2", 8: "1/2 1 2", 10: "3/8 7/8 5/4 9/4"}
_INTEGER_POINTS = {4: "1", 6: "1 2", 8: "1/2 1 2"}

# Transformed values are int16. They come from inputs of int8, and weights less their zero points.
_INPUT_GAIN = (2**15 - 1) // 128
_WEIGHT_GAIN = (2**15 - 1) // 255


@dataclass(frozen=True)
class Tile:
    """rows x columns of outputs. With one row, only that axis is transformed."""

    rows: int
    columns: int
    taps: int
    transforms: Transforms
    is_float: bool
    isa: Isa

    @property
    def axes(self) -> int:
        return 1 if self.rows == 1 else 2

    @property
    def points(self) -> int:
        """Along one axis."""
        return self.columns + self.taps - 1

    @property
    def output_lanes(self) -> int:
        return (self.isa.math.floats if self.is_float else self.isa.dot.integers.floats).lanes

    @property
    def input_lanes(self) -> int:
        return self.output_lanes * (1 if self.is_float or self.output_lanes == 1 else 2)

    @property
    def widens_first(self) -> bool:
        """Whether f16 pixels are converted into a buffer before the input's transform."""
        return self.is_float and self.isa.math.floats.memory[F16].in_software

    @property
    def input_passes(self) -> list[list[int]]:
        """The points that each loop over the channels computes. A point takes about four registers
        with its constants, and the first loop reads every pixel."""
        last = self.points - 1
        if self.axes == 2 or 4 * self.points <= self.isa.registers:
            return [list(range(self.points))]
        at_once = self.isa.registers // 8
        pairs = (list(range(i, min(i + at_once, last))) for i in range(1, last, at_once))
        only_reads: list[list[int]] = [[]] if 2 * self.points > self.isa.registers else []
        return [*only_reads, [0, last], *pairs]

    @property
    def input_name(self) -> str:
        """The input's transform depends only on the points, so tiles with as many share it."""
        return f"TransformInput{self.points ** (self.axes - 1)}x{self.points}"

    @property
    def shift(self) -> int:
        """Integer outputs come multiplied by an odd number and by 2 to this power."""
        denominator = self.transforms.denominator
        return self.axes * ((denominator & -denominator).bit_length() - 1)

    @property
    def inverse(self) -> int:
        """Of that odd number, modulo 2^32."""
        return pow(pow(self.transforms.denominator, self.axes, 2**64) >> self.shift, -1, 2**32)

    def weights_down_column(self, row: int, column: int) -> Step:
        """Takes one column of the filter to one row of points."""
        taps = [f"tap{i * self.taps + column}" for i in range(self.taps)]
        return winograd_matrices.combine("", self.transforms.weights[row], taps)


class WinogradFamily(Family):
    folder = "conv/winograd"
    template = "winograd"
    descriptor_type = "tw_winograd_kernel"
    header = "tilewright/microkernels/winograd.h"
    size_keys = ("rows", "columns")
    multiplies = False
    is_shortcut = True
    parameters = (
        Parameter("rows", "Rows of outputs in a tile: 1, or as many as its columns.", maximum=9),
        Parameter("columns", "Columns of outputs in a tile.", maximum=9),
        Parameter("taps", "The filter's size along each transformed axis.", maximum=9),
    )

    def __init__(self, element: Element) -> None:
        self.name = f"winograd_{element.name}"
        self._is_float = element is F32
        # In f32, a row may add a smaller tile for small images. In int8 each would need a proof.
        self.tile_keys = self.size_keys if self._is_float else ()
        integer_facts = () if self._is_float else (BYTE_ADVANTAGE,)
        self.facts = (*CHANNEL_FACTS, FILTER_WIDTH, FILTER_HEIGHT, *integer_facts)

    def variant(self, isa: Isa, parameters: Mapping[str, Value]) -> Variant:
        rows, columns, taps = (int(parameters[key]) for key in ("rows", "columns", "taps"))
        if rows not in (1, columns):
            raise InvalidVariantError("rows", "rows must be 1, or equal to columns")
        transforms = self._transforms(columns, taps, axes=1 if rows == 1 else 2)
        tile = Tile(rows, columns, taps, transforms, self._is_float, isa)
        name = f"{self.name}_{rows}x{columns}_{isa.name}_taps{taps}"
        stages = ("input", "weights", "output", *(("peak",) if self._is_float else ()))
        symbols = {stage: f"tw_{name}_{stage}" for stage in stages}
        return Variant(
            name=name,
            isa=isa,
            parameters=parameters,
            tile=tile,
            functions={symbol: f"tw_winograd_{stage}_fn" for stage, symbol in symbols.items()},
            descriptor={
                **dict.fromkeys(("input", "weights", "output", "peak")),
                **symbols,
                "rows": rows,
                "columns": columns,
                "row_taps": 1 if rows == 1 else taps,
                "column_taps": taps,
                "input_lanes": tile.input_lanes,
                "output_lanes": tile.output_lanes,
                "sum_bits": 0 if self._is_float else 32 - tile.shift,
            },
            needs=(
                FILTER_WIDTH.equals(taps),
                *((FILTER_HEIGHT.equals(taps),) if rows > 1 else ()),
                GROUP_INPUTS.at_least(tile.input_lanes),
                GROUP_OUTPUTS.at_least(tile.output_lanes),
            ),
        )

    def _transforms(self, outputs: int, taps: int, axes: int) -> Transforms:
        known = _FLOAT_POINTS if self._is_float else _INTEGER_POINTS
        if min(outputs, taps) < 2 or outputs + taps - 1 not in known:
            cause = f"columns + taps - 1 must be one of {list(known)}, and both at least 2"
            raise InvalidVariantError("columns", cause)
        points = [Fraction(point) for point in known[outputs + taps - 1].split()]
        if self._is_float:
            return winograd_matrices.for_floats(points, taps)
        input_gain, weight_gain = (
            math.isqrt(most) if axes == 2 else most for most in (_INPUT_GAIN, _WEIGHT_GAIN)
        )
        transforms = winograd_matrices.for_integers(points, taps, weight_gain)
        if (
            winograd_matrices.gain(transforms.inputs) > input_gain
            or winograd_matrices.gain(transforms.weights) > weight_gain
        ):
            raise InvalidVariantError("columns", "the tile's transformed values overflow int16")
        return transforms
