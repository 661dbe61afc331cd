"""Compiles generated files to assembly."""

from dataclasses import dataclass
from pathlib import Path

from tilewright_tools.errors import UserError
from tilewright_tools.inspection.dialects import X86, Aarch64, Armv7, Dialect
from tilewright_tools.inspection.programs import find, find_llvm, run
from tilewright_tools.isa.model import Isa
from tilewright_tools.paths import ROOT

COMPILERS = ("gcc", "clang")

_LIBRARY_FLAGS = (
    "-std=c++20",
    "-O2",
    "-DNDEBUG",
    "-fPIC",
    "-funwind-tables",
    "-fno-fast-math",
    "-ffp-contract=off",
    "-fno-exceptions",
    "-fno-rtti",
    "-fvisibility=hidden",
    "-fvisibility-inlines-hidden",
    "-ffunction-sections",
    "-fdata-sections",
)
_GCC_FLAGS = (
    "-fno-lto",
    "-fno-single-precision-constant",
    "-fno-shrink-wrap",
    "-fno-partial-inlining",
    "-fno-thread-jumps",
)
_GCC_ARCHITECTURE_FLAGS = {
    "x86_64": (
        "-mfpmath=sse",
        "-mieee-fp",
        "-fno-align-functions",
        "-fno-align-jumps",
        "-fno-align-loops",  # Kernels turn it on again.
        "-falign-loops",
        "--param=align-threshold=10",
        "-malign-data=abi",
        "-fno-reorder-blocks-and-partition",
    ),
    "aarch64": (
        "-fno-align-functions",
        "-fno-align-jumps",
        "-fno-align-loops",
        "-freorder-blocks-algorithm=simple",
    ),
}


@dataclass(frozen=True)
class Target:
    architecture: str
    triple: str
    bits: int
    dialect: Dialect
    gcc_flags: tuple[str, ...] = ()  # For the ISAs of this architecture, so not for scalar code.


# WebAssembly is absent because its engine, not the compiler, allocates the registers.
TARGETS = (
    Target("x86_64", "x86_64-linux-gnu", 64, X86()),
    Target("aarch64", "aarch64-linux-gnu", 64, Aarch64(), ("-fno-schedule-insns",)),
    Target(
        "armv7", "arm-linux-gnueabihf", 32, Armv7(), ("-fno-schedule-insns", "-mfp16-format=ieee")
    ),
)


def build_flags(isa: Isa, target: Target, compiler: str) -> list[str]:
    """The flags of a release build that affect the code. A test compares them with CMake's.

    Scalar kernels get those of a build that relies on them. One with NEON or SSE4.1 compiles them
    for size.
    """
    flags = [*_LIBRARY_FLAGS, *isa.flags]
    if compiler == "gcc":
        flags += _GCC_FLAGS
        flags += _GCC_ARCHITECTURE_FLAGS.get(target.architecture, ())
        flags += target.gcc_flags if isa.architecture else ()
    return flags


def compile_to_assembly(gen: Path, unit: str, isa: Isa, target: Target, compiler: str) -> str:
    """Compiles the file `unit` of the generated folder `gen` as the library's build would."""
    if compiler == "gcc":
        package = f"g++-{target.triple.replace('_', '-')}"
        command = [find([f"{target.triple}-g++"], f"install {package}")]
    else:
        command = [find_llvm("clang++", "TILEWRIGHT_CLANG"), f"--target={target.triple}"]
    command += build_flags(isa, target, compiler)
    if isa.architecture is None:  # As in a build that relies on the scalar kernels.
        command += ["-DTW_NO_NEON", "-DTW_NO_SSE41"]
    command += [f"-I{folder}" for folder in (gen.parent, ROOT, ROOT / "include")]
    return run([*command, "-S", "-o-", str(gen / unit)])


def can_build(gen: Path, isa: Isa, target: Target, compiler: str) -> bool:
    """Whether the compiler passes the probe by which the library's build decides that."""
    try:
        compile_to_assembly(gen, f"probes/{isa.name}.cc", isa, target, compiler)
    except UserError:
        return False
    return True
