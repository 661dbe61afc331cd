"""Products with 4-bit or 8-bit weights that have a scale for each block of k.

They use GEMM's tiles and driver, as a weight format whose sums are floats by the time that a tile
is stored. <tilewright/microkernels/gemm_blocks.h> has the layouts.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from tilewright_tools.families.base import (
    Family,
    InvalidVariantError,
    Parameter,
    Value,
    Variant,
    check_registers,
)
from tilewright_tools.families.gemm import FLOATS, SCHEDULE, Tile
from tilewright_tools.families.gemm_formats import Panels
from tilewright_tools.families.gemm_outer import THRESHOLDS, OuterTile, outer_variant, unit_of
from tilewright_tools.families.pipeline import Placed, pipeline
from tilewright_tools.isa.model import F16, F32, I8, I16, I32, BlockProduct, Isa

CHUNK = 16  # The values of k in a pass, as TW_GEMM_CHUNK.

# The bits of a weight, and whether A is quantized.
_FORMS = {"w4a8": (4, True), "w8a8": (8, True), "w4a32": (4, False), "w8a32": (8, False)}

# In cycles of an in-order core.
_LOAD_LATENCY = 3
_INSERT_LATENCY = 2


@dataclass(frozen=True)
class Instruction:
    """Part of a pass for in-order cores. templates/gemm/blocks/split_loads.j2 spells each kind."""

    kind: Literal[
        "unpack", "multiply", "a", "low", "high", "insert", "next_a", "next_b", "prefetch", "count"
    ]
    step: int = 0  # Along k. For a load, the first that needs it.
    column: int = 0  # The register of B, or the offset to prefetch.
    row: int = 0


@dataclass(frozen=True)
class BlockTile(Tile):
    """`product` only describes the floats that the output stage gets."""

    bits: int = 8
    multiply: BlockProduct | None = None  # None where A stays f32.

    @property
    def lanes(self) -> int:
        return self.product.floats.lanes

    @property
    def column_bytes(self) -> int:
        """The weights of one column in a pass."""
        return CHUNK * self.bits // 8

    @property
    def step_bytes(self) -> int:
        return self.panel * self.column_bytes

    @property
    def row_bytes(self) -> int:
        """Of each row in a chunk of A."""
        return CHUNK * (self.multiply.a if self.multiply else F32).bytes

    @property
    def rows_together(self) -> int:
        """Rows that take turns in A, even if this tile reads only one."""
        return max(each.m for each in self.isa.blocks.products) if self.multiply else 1

    @property
    def columns_together(self) -> int:
        """Those of one vector, or of a whole panel where a matrix unit reads the same weights."""
        if not self.multiply:
            return self.lanes
        return self.panel if self.isa.matrix_unit else self.multiply.n

    @property
    def header_chunks(self) -> int:
        if not self.multiply:
            return 0
        return 3 if self.isa.blocks.spreads_headers else 1

    @property
    def sum_rows(self) -> int:
        return self.mr // (self.multiply.m if self.multiply else 1)

    @property
    def sum_columns(self) -> int:
        return self.nr // (self.multiply.n if self.multiply else self.lanes)

    @property
    def total_columns(self) -> int:
        return self.mr * self.vectors // self.sum_rows

    @property
    def sum_chains(self) -> int:
        """Sets of sums that take turns, so that at least four multiplies are independent.

        That changes the order of a float sum, so there it depends only on the panel.
        """
        if not self.multiply:
            return 4 * self.lanes // self.panel
        waits = not (self.multiply.term or self.multiply.widen or self.splits_loads)
        return 2 if waits and self.sum_rows * self.sum_columns < 4 else 1

    @property
    def shifts_sums(self) -> bool:
        """Whether the high halves of bytes have a chain to themselves, so they need no shift."""
        return bool(self.multiply and self.multiply.high_in_place) and self.sum_chains == 2

    @property
    def registers(self) -> int:
        """Those of a pass, without the totals."""
        sums = self.sum_rows * self.sum_columns * self.sum_chains
        feed = self.multiply.feed if self.multiply else self.product.feeds[0]
        of_a = self.sum_rows if len(feed.steps) > 1 else 1
        of_b = self.sum_columns if self.sum_rows > 1 else 1
        if not self.multiply:  # Each column has its word, beside a mask and a result on its way.
            return sums + of_a + of_b + self.sum_columns + 2
        return sums + of_a + of_b * (2 if self.multiply.term else 1)

    @property
    def _unpacking_registers(self) -> int:
        """What a pass would like besides: addends and ones, or the packed weights and a mask."""
        if not self.multiply:
            return self.sum_columns + 2
        return self.sum_columns + 1 if self.bits == 4 else 0

    @property
    def is_short_of_registers(self) -> bool:
        """Whether a pass loads those things again for each use."""
        return self.registers + self._unpacking_registers > self.isa.registers

    @property
    def stores_totals(self) -> bool:
        """Whether the totals stay in memory, which costs a load and a store for each block."""
        wanted = self.registers + self._unpacking_registers + self.mr * self.vectors
        # A short run is one loop with its scaling, where converting f16 may take many registers.
        short_runs = bool(self.multiply and self.multiply.widen)
        converts = short_runs and self.product.floats.memory[F16].in_software
        return converts or wanted > self.isa.registers

    @property
    def prefetch_distance(self) -> int:
        """In bytes: what a core with vectors this wide reads while a line comes from memory."""
        return max(4096, 512 * self.lanes)

    def prefetch_offsets(self, size: int) -> range:
        """Within that many bytes. Where each load takes a whole line, a prefetch for each costs too
        much, and the hardware fills in the lines between."""
        return range(0, size, max(64, 8 * self.lanes))

    @property
    def prefetched(self) -> range:
        return self.prefetch_offsets(self.nr * self.column_bytes)

    @property
    def multiplies_per_cycle(self) -> int:
        if not self.multiply:
            return 2 * self.lanes
        per_instruction = self.multiply.m * self.multiply.n * self.multiply.k
        return per_instruction * 3 // 2 if self.multiply.term else 2 * per_instruction

    @property
    def split_pass(self) -> list[tuple[Instruction, list[Placed[Instruction]]]]:
        """Each vector instruction of a pass, and the others that issue beside it."""
        assert self.multiply is not None
        per_load = len(self.multiply.operands)
        steps = CHUNK // self.multiply.k
        vector: list[Instruction] = []
        loads: list[tuple[int, Instruction]] = []
        inserts: list[tuple[int, Instruction]] = []
        for first in range(0, steps, per_load):
            for column in range(self.sum_columns):
                inserted = len(vector) - _INSERT_LATENCY
                inserts.append((inserted, Instruction("insert", first, column)))
                # The insert needs its word sooner than the low half.
                loads.append((inserted - _LOAD_LATENCY, Instruction("high", first, column)))
                loads.append((inserted - _LOAD_LATENCY, Instruction("low", first, column)))
                served = range(first, first + per_load)
                vector += [Instruction("unpack", step, column) for step in served if per_load > 1]
                for step in served:
                    for row in range(self.mr):
                        if column == 0 and step % (steps // 2) == 0:  # Half a register of A.
                            loads.append(
                                (len(vector) - _LOAD_LATENCY, Instruction("a", step, 0, row))
                            )
                        vector.append(Instruction("multiply", step, column, row))

        def first_deadline(kind: str) -> int:
            return min(deadline for deadline, each in loads if each.kind == kind)

        # Each pointer moves on just before the first load of its pass.
        moves = [
            (first_deadline("a"), Instruction("next_a")),
            (first_deadline("low"), Instruction("next_b")),
        ]
        middle = len(vector) // 2
        rest = [(middle, Instruction("prefetch", 0, i)) for i in self.prefetched]
        rest.append((middle, Instruction("count")))
        return list(zip(vector, pipeline(len(vector), moves + inserts + loads + rest), strict=True))


def _a_format(tile: BlockTile) -> str:
    if not tile.multiply:
        return "TW_GEMM_A_F32"
    if tile.multiply.a is I16:
        return "TW_GEMM_A_CENTERED_INT16"
    return "TW_GEMM_A_INT8_ROW_PAIRS" if tile.rows_together > 1 else "TW_GEMM_A_INT8"


class BlockGemmFamily(Family):
    name = "gemm_blocks"
    folder = "gemm"
    template = "blocks"
    descriptor_type = "gemm::Kernel"
    private_header = "gen/gemm_kernel.h"
    header = "tilewright/microkernels/gemm.h"
    declarations = (
        "namespace tw::gemm {",
        "extern const Format kBlocksFormat;",
        "}  // namespace tw::gemm",
    )
    parameters = (
        Parameter("form", "The bits of a weight, and of a value of A.", choices=tuple(_FORMS)),
        Parameter("mr", "Rows of the output in a tile.", maximum=32),
        Parameter("nr", "Columns of the output in a tile.", maximum=32),
        SCHEDULE,
    )
    size_keys = ("mr", "nr")
    tile_keys = ("mr", "nr")
    requested_by = "form"
    facts = THRESHOLDS

    def variant(self, isa: Isa, parameters: Mapping[str, Value]) -> Variant:
        if parameters["schedule"] == "outer":
            return self._outer_variant(isa, parameters)
        tile = self._tile(isa, parameters)
        form, multiply = str(parameters["form"]), tile.multiply
        name = f"{self.name}_{tile.mr}x{tile.nr}_{isa.name}_{form}"
        name += "_split_loads" if tile.splits_loads else ""
        helper = "quantize" if multiply else "expand"
        traits = {
            "columns_together": tile.columns_together,
            "header_chunks": tile.header_chunks,
            "short_runs": "true" if multiply and multiply.widen else "false",
            "signed_weights": "true" if multiply and multiply.signed else "false",
        }
        return Variant(
            name=name,
            isa=isa,
            parameters=parameters,
            tile=tile,
            functions={f"tw_{name}": "tw_gemm_fn", f"tw_{name}_{helper}": f"tw_gemm_{helper}_fn"},
            descriptor={
                "run": f"tw_{name}",
                "form": f"TW_GEMM_{form.upper()}",
                "a_format": _a_format(tile),
                "mr": tile.mr,
                "nr": tile.nr,
                "panel": tile.panel,
                "kr": multiply.k if multiply else 32 // tile.bits,
                "depth_multiple": CHUNK,
                "depth_per_pass": CHUNK,
                "b_type": I8,
                "sum_type": I32 if multiply else F32,
                "c_type": F32,
            },
            private={
                "b_packer": "&gemm::kBlocksFormat",
                "multiplies_per_cycle": tile.multiplies_per_cycle,
                "blocks": "{" + ", ".join(f".{key} = {each}" for key, each in traits.items()) + "}",
                helper: f"tw_{name}_{helper}",
            },
        )

    def _outer_variant(self, isa: Isa, parameters: Mapping[str, Value]) -> Variant:
        unit = unit_of(isa)
        if parameters["form"] != "w4a8":
            raise InvalidVariantError("schedule", "outer products need the form w4a8")
        panel = unit.usual_lanes
        plain = self.variant(isa, {**parameters, "schedule": "plain", "mr": 1, "nr": panel})
        tile, size = OuterTile(unit, I8, F32, FLOATS.template, panel), (2 * panel, panel)
        plain = replace(plain, parameters=parameters)
        return outer_variant(plain, self.name, tile, size, "outer_blocks")

    def _tile(self, isa: Isa, parameters: Mapping[str, Value]) -> BlockTile:
        bits, quantizes = _FORMS[str(parameters["form"])]
        mr, nr = (int(parameters[key]) for key in self.size_keys)
        floats = next(p for p in isa.products if not p.integers and not p.accumulator)
        lanes = floats.floats.lanes
        # The tile of one row is as wide as a panel, so that it reads the weights in order. Integer
        # multiplies keep wide vectors busy with two of them.
        panel = min(4 * lanes, 32) if lanes <= 4 or not quantizes else 2 * lanes
        if nr % lanes != 0 or panel % nr != 0:
            raise InvalidVariantError("nr", f"nr must divide {panel} into multiples of {lanes}")
        format_ = Panels("blocks_by_int8" if quantizes else "blocks_by_f32", "kBlocksFormat")
        splits = parameters["schedule"] == "split_loads"
        tile = BlockTile(format_, FLOATS, mr, nr, 1, floats, I8, panel, isa, splits, bits)
        if quantizes:
            multiply = next(each for each in isa.blocks.products if each.bits == bits)
            if mr == 1 and multiply.for_one_row:
                multiply = multiply.for_one_row
            if mr % multiply.m != 0:
                cause = f"mr must be 1 or a multiple of {multiply.m} on {isa.name}"
                raise InvalidVariantError("mr", cause)
            tile = replace(tile, multiply=multiply)
            if nr < tile.columns_together:
                raise InvalidVariantError("nr", f"nr must be {panel} on {isa.name}")
        if splits and not (tile.multiply and tile.multiply.ordered_step):
            cause = f"{isa.name} cannot split the loads of the form {parameters['form']}"
            raise InvalidVariantError("schedule", cause)
        check_registers(isa, tile.registers, "mr")
        return tile
