"""An installed package is whole, and needs neither the checkout nor optional libraries."""

import importlib.metadata
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tilewright as tw
from tilewright_tools import paths

CHECKOUT = Path(__file__).resolve().parents[2]


@pytest.fixture
def run(tmp_path):
    def run(program, *arguments):
        command = [Path(sys.executable).with_name(program), *arguments]
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    return run


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_it_is_outside_the_checkout():
    for path in Path(tw.__file__), paths.ROOT:
        assert not path.is_relative_to(CHECKOUT)
    assert tw.__version__ == importlib.metadata.version("tilewright")


def test_the_command_generates_the_committed_kernels_in_the_working_folder(run, tmp_path):
    run("tilewright", "generate")
    assert contents(tmp_path / "gen") == contents(CHECKOUT / "gen")
    assert not (paths.ROOT / "gen").exists()


def test_the_command_takes_a_spec_and_compiles_its_kernels(run, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/spec.yaml").write_text(
        "version: 1\n"
        "families:\n"
        "  spmm_f32:\n"
        "    template: spmm\n"
        "    variants: [{isa: scalar, mr: 4, nr: 1, schedule: plain}]\n"
        "    select: [{isa: scalar, mr: 4, nr: 1, schedule: plain}]\n"
    )
    run("tilewright", "generate", "--spec", "mine/spec.yaml")
    kernels = tmp_path / "mine/gen/spmm_f32/scalar.cc"
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only"]
    includes = [f"-I{folder}" for folder in (tmp_path / "mine", paths.ROOT, paths.ROOT / "include")]
    subprocess.run([*compiler, *includes, kernels], check=True)


def test_the_module_runs_alone(run):
    program = """
import sys, numpy as np, tilewright as tw
w = np.array([[0, 2], [3, 0]], np.float32)
assert tw.SparseMatMul(w)(np.array([[1], [10]], np.float32), threads=2).tolist() == [[20], [3]]
assert not {"scipy", "jinja2", "tilewright_tools"} & set(sys.modules)
if sys.platform == "linux":
    print(open("/proc/self/maps").read())
"""
    assert not re.search("libcpuinfo|libpthreadpool", run("python", "-c", program))


def test_it_has_types_and_docstrings():
    assert {"py.typed", "_native.pyi"} <= {path.name for path in Path(tw.__file__).parent.iterdir()}
    for name in set(tw.__all__) - {"__version__"}:
        assert len(getattr(tw, name).__doc__) > 60, name
