"""The build as its users meet it: plain, inside a parent project, and with a poor toolchain."""

import platform
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
UNOPTIMIZED = ("-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_CXX_FLAGS_DEBUG=-O0")

# An instruction set of the host, an instruction of its probe, and one that builds on it.
LACKING = {"x86_64": ("avx2", "vpmaddwd", "avx512"), "aarch64": ("neondot", "sdot", "neoni8mm")}

PARENT = """
cmake_minimum_required(VERSION 3.21)
project(parent C CXX)
{before}
add_subdirectory([[{root}]] tilewright)
add_executable(program program.c)
target_link_libraries(program PRIVATE tilewright::tilewright)
"""

PROGRAM = """
#include <stdio.h>
#include <tilewright/tilewright.h>

int main(int argc, char** argv) {
  const float weight = 3, in = 5;
  float out = 0;
  const tw_spmm_params params = {.type = TW_F32, .n = 1, .k = 1, .weights = &weight};
  tw_spmm* op;
  static char workspace[1 << 20];
  if (tw_spmm_create(&params, NULL, &op).code != TW_OK) return 1;
  if (tw_spmm_run(op, 1, &in, 1, &out, 1, workspace, sizeof workspace, NULL).code) return 1;
  printf("%g", out);
  for (int i = 1; i < argc; ++i) printf(" %d", tw_cpu_supports(argv[i]));
  return 0;
}
"""


def run(*command):
    """Returns the output with its spacing evened out, since CMake wraps its messages."""
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
    )
    assert result.returncode == 0, result.stdout
    return " ".join(result.stdout.split())


def configure(source, build, *options):
    return run("cmake", "-GNinja", "-S", source, "-B", build, *options)


def commands(build):
    return subprocess.check_output(["ninja", "-C", build, "-t", "commands"], text=True).splitlines()


def command_for(build, source):
    (command,) = (line for line in commands(build) if line.endswith(source))
    return shlex.split(command)


def write_parent(folder, before=""):
    (folder / "CMakeLists.txt").write_text(PARENT.format(root=ROOT, before=before))
    (folder / "program.c").write_text(PROGRAM)


def test_a_plain_build_is_the_optimized_library_alone(tmp_path):
    configure(ROOT, tmp_path)
    flags = command_for(tmp_path, "src/runtime/cpu.cc")
    assert [flag for flag in flags if flag.startswith("-O")][-1] == "-O2"
    assert not [flag for flag in flags if flag.startswith(("-Werror", "-march", "-mavx"))]
    for command in commands(tmp_path):
        assert "tilewright.dir" in command
        assert "python" not in command.replace(str(ROOT), "")


def test_a_missing_library_is_an_error_only_when_asked_for(tmp_path):
    hidden = (f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY")
    assert "building without cpuinfo" in configure(ROOT, tmp_path, *hidden)
    assert "-DTW_USE_CPUINFO=0" in command_for(tmp_path, "src/runtime/cpu.cc")
    with pytest.raises(AssertionError, match="cpuinfo was not found"):
        configure(ROOT, tmp_path, "-DTILEWRIGHT_USE_CPUINFO=ON")


def test_a_parent_lends_its_libraries_and_gets_none_of_our_flags(tmp_path):
    write_parent(
        tmp_path,
        """
        foreach(name IN ITEMS cpuinfo pthreadpool)
          add_library(${name} INTERFACE)
          target_compile_definitions(${name} INTERFACE PARENTS_${name})
        endforeach()
        """,
    )
    build = tmp_path / "build"
    configure(tmp_path, build)
    assert {"-DPARENTS_cpuinfo", "-DPARENTS_pthreadpool", "-DTW_USE_CPUINFO=1"} <= set(
        command_for(build, "src/runtime/cpu.cc")
    )
    leaked = ("-D", "-O", "-W", "-f", "-m")
    assert not [flag for flag in command_for(build, "program.c") if flag.startswith(leaked)]


@pytest.mark.skipif(
    platform.system() != "Linux" or platform.machine() not in LACKING,
    reason="needs GNU's assembler, on x86-64 or AArch64",
)
def test_a_c_program_runs_with_an_old_assembler_and_no_libraries(tmp_path):
    isa, instruction, dependent = LACKING[platform.machine()]
    assembler = tmp_path / "as"
    assembler.write_text(
        f"""#!/bin/sh
        for source; do :; done
        ! grep -q '^[[:space:]]*{instruction}' "$source" && exec {shutil.which("as")} "$@"
        """
    )
    assembler.chmod(0o755)
    write_parent(tmp_path)
    build = tmp_path / "build"
    output = configure(
        tmp_path,
        build,
        *UNOPTIMIZED,
        "-DCMAKE_CXX_COMPILER=g++",
        f"-DCMAKE_CXX_FLAGS=-B{tmp_path}",
        "-DTILEWRIGHT_USE_CPUINFO=OFF",
        "-DTILEWRIGHT_USE_PTHREADPOOL=OFF",
    )
    assert f"leaving out {isa}, because the compiler or the assembler" in output
    assert f"leaving out {dependent}, because it builds on {isa}" in output
    run("cmake", "--build", build)
    assert run(build / "program", "scalar", isa, dependent) == "15 1 0 0"
