"""Measures the time that a call through the installed Python module adds to the C API's.

The module clocks the C API's run function within each call, so both times come from the same call
on the same buffers, and the difference shows even beside a large operator. It includes reading
that clock, and allocating and freeing a new result.

A large operator leaves the caches cold, which slows whatever runs next. The last column shows by
how much: it times np.negative on one element, straight after the same operator.
"""

import argparse
import importlib
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tilewright as tw
from tilewright._native import seconds_in_library

Case = tuple[str, Callable[..., Any], list[Any]]


def cases(channels: int, side: int) -> Iterator[Case]:
    """Each operator as a layer with this many channels, on an image of side × side pixels."""
    rng = np.random.default_rng(0)

    def values(dtype: str, *shape: int, density: float = 1) -> Any:
        return (rng.integers(1, 9, shape) * (rng.random(shape) < density)).astype(dtype)

    c, pixels = channels, side * side
    a, b = values("f4", pixels, c), values("f4", c, c)
    yield "matmul", tw.matmul, [a, b]
    yield "MatMul", tw.MatMul(b), [a]
    yield "DynamicMatMul", tw.DynamicMatMul(values("i1", c, c), 0.1), [a]
    yield "HalfMatMul", tw.HalfMatMul(b), [a]
    for dtype in "float32", "float16":
        w = values(dtype, c, c, density=0.2)
        yield f"SparseMatMul {dtype}", tw.SparseMatMul(w), [values(dtype, c, pixels)]
    sparse = tw.QuantizedSparseMatMul(values("i1", c, c, density=0.2), multiplier=0.1)
    yield "QuantizedSparseMatMul", sparse, [values("u1", c, pixels)]
    yield "Conv", tw.Conv(values("f4", c, 1, 1, c)), [values("f4", 1, side, side, c)]
    depthwise = tw.QuantizedConv(values("i1", c, 3, 3, 1), padding=1, groups=c, multiplier=0.1)
    yield "QuantizedConv", depthwise, [values("u1", 1, side, side, c)]
    planar = tw.PlanarConv(values("f4", c, 3, 3, 1), padding=1)
    yield "PlanarConv depthwise", planar, [values("f4", 1, c, side, side)]
    first = tw.PlanarConv(values("f4", c, 3, 3, 3), padding=1, interleaved_input=True)
    yield "PlanarConv first layer", first, [values("f4", 1, side, side, 3)]


def measure(op: Callable[..., Any], inputs: list[Any], out: Any, budget: float) -> list[float]:
    """The medians, in microseconds, of the C API's time and of the rest."""
    clock, first, last = time.perf_counter, inputs[0], inputs[-1]
    elapsed = 0.0

    def timed_call() -> None:
        nonlocal elapsed
        if len(inputs) == 1:
            start = clock()
            op(first, out=out)
        else:
            start = clock()
            op(first, last, out=out)
        elapsed = clock() - start

    samples: list[tuple[float, float]] = []
    deadline = clock() + budget
    while clock() < deadline or len(samples) < 9:
        inside = seconds_in_library(timed_call)
        samples.append((inside, elapsed - inside))
    return [statistics.median(column) * 1e6 for column in zip(*samples, strict=True)]


def after(op: Callable[..., Any], inputs: list[Any], out: Any) -> float:
    """The median microseconds of NumPy's cheapest call, when it follows `op`."""
    clock, element, samples = time.perf_counter, np.ones(1), []
    for _ in range(15):
        op(*inputs, out=out)
        start = clock()
        np.negative(element, out=element)
        samples.append(clock() - start)
    return statistics.median(samples) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=0.03, help="seconds for each figure")
    parser.add_argument("--torch", action="store_true", help="pass PyTorch's tensors")
    options = parser.parse_args()
    wrap = importlib.import_module("torch").from_numpy if options.torch else np.asarray

    print(f"{'microseconds':38}{'with out=':>20}{'with a new result':>20}")
    print(f"{'operator':24}{'input':14}" + f"{'C API':>12}{'added':>8}" * 2 + f"{'NumPy':>8}")
    for channels, side in (8, 2), (64, 14), (128, 56), (512, 28), (512, 56):
        for name, op, arrays in cases(channels, side):
            inputs = [wrap(array) for array in arrays]
            row = f"{name:24}{f'{side}×{side}×{channels}':14}"
            result = wrap(op(*inputs))
            for out in result, None:
                inside, added = measure(op, inputs, out, options.budget)
                row += f"{inside:12.2f}{added:8.2f}"
            print(f"{row}{after(op, inputs, result):8.2f}")


if __name__ == "__main__":
    main()
