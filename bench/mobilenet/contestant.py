"""What the comparison asks of a runtime, and Tilewright's own entry."""

import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mobilenet.network import Floats

# Runs the network on an image that many times. Returns the median seconds, and the logits.
Turn = Callable[[Floats, int], tuple[float, Floats]]


@dataclass(frozen=True)
class Contestant:
    name: str
    setting: str
    turn: Turn


def median_seconds(run: Callable[[], object], runs: int) -> float:
    samples = []
    for _ in range(runs):
        start = time.perf_counter()
        run()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def example(program: Path, folder: Path, threads: int) -> Contestant:
    """examples/mobilenet on the weights in `folder`. It times itself, once it has packed them."""

    def turn(image: Floats, runs: int) -> tuple[float, Floats]:
        image_file = folder / "image.npy"
        np.save(image_file, image)
        flags = {"weights": folder, "image": image_file, "threads": threads, "runs": runs}
        command = [str(program), "--logits", *(f"--{key}={value}" for key, value in flags.items())]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        lines = {label: values for label, *values in map(str.split, output.splitlines())}
        return float(lines["total"][0]) / 1e3, np.array(lines["logits"], dtype=np.float32)

    return Contestant("tilewright", "examples/mobilenet", turn)
