"""One description per instruction set."""

from tilewright_tools.isa import arm, portable, wasm, x86
from tilewright_tools.isa.model import Isa

# Ascending within each architecture: a cap such as TILEWRIGHT_MAX_ISA excludes what follows it.
ISAS: dict[str, Isa] = {
    isa.name: isa for isa in (portable.SCALAR, *x86.ISAS, *arm.ISAS, *wasm.ISAS)
}
