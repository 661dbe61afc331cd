"""examples/mobilenet, as the host build leaves it, against the same network in NumPy."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from mobilenet.contestant import example
from mobilenet.network import seeded_image, seeded_network

PROGRAM = Path(__file__).parents[2] / "build/host/examples/mobilenet"

pytestmark = pytest.mark.skipif(not PROGRAM.exists(), reason="scripts/test builds the example")


def run(*arguments):
    return subprocess.run([PROGRAM, "--runs=1", *arguments], capture_output=True, text=True)


def convolve(x, layer):
    kernel, stride = layer.weights.shape[1], layer.stride
    padding = kernel - stride
    x = np.pad(x, [(padding // 2, padding - padding // 2)] * 2 + [(0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(x, (kernel, kernel), (0, 1))
    formula = "yxcij,cijk->yxc" if layer.depthwise else "yxcij,nijc->yxn"
    sums = np.einsum(formula, windows[::stride, ::stride], layer.weights, optimize=True)
    return sums + layer.bias


@pytest.mark.parametrize(("sparsity", "threads"), [(0.9, 1), (0.9, 2), (0.9, 3), (0, 1)])
def test_logits_match_numpy(tmp_path, sparsity, threads):
    network = seeded_network(sparsity)
    network.save(tmp_path)
    x = seeded_image(1)
    _, logits = example(PROGRAM, tmp_path, threads).turn(x, 1)

    for layer in network.convolutions:
        x = convolve(x, layer).clip(0, 6)
        assert np.mean((x > 0) & (x < 6)) > 0.2, f"{layer.name} has died out or saturated"
    expected = convolve(x.mean(axis=(0, 1), keepdims=True), network.classifier).ravel()
    np.testing.assert_allclose(logits, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def test_seeded_weights_run_sparse_and_print_every_layer():
    rows = [line.split() for line in run("--sparsity", "85%").stdout.splitlines()]
    assert [row[0] for row in rows[-4:]] == ["pool", "classifier", "total", "class"]
    assert sum(row[-1].startswith("spmm_f32") for row in rows) == 13


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--sparsity=100"], "--sparsity: '100'"),
        (["--sparsity=nan"], "--sparsity: 'nan'"),
        (["--sparsity=0,9"], "--sparsity: '0,9'"),
        (["--threads=0"], "--threads: '0'"),
        (["--runs=2x"], "--runs: '2x'"),
        (["--weights=.", "--sparsity=90"], "cannot go with --weights"),
        (["--weights=absent"], "absent/first.weights.npy: cannot be opened"),
        (["--bogus"], "--bogus"),
        (["stray"], "'stray' is no option"),
    ],
)
def test_bad_options_are_named(arguments, message):
    result = run(*arguments)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr


GOOD = np.ones((32, 3, 3, 3), np.float32)


@pytest.mark.parametrize(
    ("values", "edit", "message"),
    [
        (GOOD.astype(np.float64), None, "must hold float32"),
        (np.asfortranarray(GOOD), None, "must be in C order"),
        (GOOD.reshape(3, 3, 3, 32), None, "must have the shape (32,3,3,3)"),
        (GOOD * np.nan, None, "holds a NaN"),
        (GOOD, lambda data: data[:-1], "does not hold as many values"),
        (GOOD, lambda data: data + b"more", "does not hold as many values"),
        (GOOD, lambda data: data[:9], "ends within its header"),
        (GOOD, lambda data: b"", "is not a version 1 .npy file"),
    ],
)
def test_bad_files_are_named(tmp_path, values, edit, message):
    file = tmp_path / "first.weights.npy"
    np.save(file, values)
    if edit:
        file.write_bytes(edit(file.read_bytes()))
    result = run("--weights", tmp_path)
    assert result.returncode == 1
    assert f"{file}: {message}" in result.stderr
