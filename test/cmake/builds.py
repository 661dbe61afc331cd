"""Configures and builds copies of the checkout, and runs the consumer against them."""

import platform
import re
import shlex
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONSUMER = Path(__file__).parent / "consumer"
VERSION = ".".join(
    re.findall(r"TW_VERSION_\w+ (\d+)", (ROOT / "include/tilewright/version.h").read_text())
)
OPERATORS = re.findall(
    r"^tilewright_operator\((\w+)", (ROOT / "cmake/Operators.cmake").read_text(), re.MULTILINE
)

# An instruction set beside scalar that any such host can run.
SIMD = {"x86_64": "sse41", "aarch64": "neon", "arm64": "neon"}[platform.machine()]

# All builds that compile share these, so that ccache compiles each file only once.
QUICK = (
    "-DCMAKE_BUILD_TYPE=Debug",
    "-DCMAKE_CXX_FLAGS_DEBUG=-O0",
    "-DTILEWRIGHT_ISAS=scalar",
    "-DTILEWRIGHT_WERROR=ON",
)
TINY = (*QUICK, "-DTILEWRIGHT_OPERATORS=spmm_f32")


class CommandError(Exception):
    """Holds the output with its spacing evened out, since CMake wraps its messages."""


def run(*command, **options):
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options
    )
    if result.returncode != 0:
        without_progress = re.sub(r"(?m)^\[\d+/\d+\] .*", "", result.stdout)
        raise CommandError(" ".join(without_progress.split()))
    return result.stdout


def configure(source, build, *options):
    return " ".join(run("cmake", "-GNinja", "-S", source, "-B", build, *options).split())


def build(source, folder, *options):
    output = configure(source, folder, *options)
    run("cmake", "--build", folder)
    return output


def commands(folder):
    return run("ninja", "-C", folder, "-t", "commands").splitlines()


def command_for(folder, source):
    (command,) = (line for line in commands(folder) if line.endswith(source))
    return shlex.split(command)


def write_consumer(folder, use):
    """`use` is the CMake code with which it gets Tilewright."""
    shutil.copytree(CONSUMER, folder, dirs_exist_ok=True)
    (folder / "use.cmake").write_text(use)
    return folder


def report(program, *isas, **options):
    """What a consumer printed, by name."""
    return dict(line.split("=", 1) for line in run(program, *isas, **options).splitlines())


def working(results):
    """The operators that gave the right product. The others must have said why they cannot."""
    assert results["version"] == VERSION
    operators = results.keys() & set(OPERATORS)
    for name in operators:
        assert re.fullmatch(r"15|3 .*this build (leaves|has no kernel for) .*", results[name])
    return {name for name in operators if results[name] == "15"}


def symbols(library, *options):
    return set(run("nm", "--defined-only", "--format=just-symbols", *options, library).split())
