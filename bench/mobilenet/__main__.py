"""Times MobileNet v1 in examples/mobilenet, ONNX Runtime and LiteRT, on the same weights."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from mobilenet import litert_peer, onnx_peer
from mobilenet.contestant import Contestant, example
from mobilenet.network import SIDE, seeded_image, seeded_network

# Of the largest logit. Sums in another order differ by about a hundredth of this.
TOLERANCE = 1e-4
# Another image must move the logits by this many tolerances, or agreement would prove little.
MIN_SENSITIVITY = 30

RUNS_IN_A_TURN = 11
# Between turns, so that one contestant's idle threads have stopped spinning before the next starts.
REST_SECONDS = 0.1

Json = dict[str, Any]


def check_logits(field: Sequence[Contestant]) -> float:
    """Returns the largest difference from the first contestant's, relative to the largest logit."""
    image = seeded_image(1)
    _, ours = field[0].turn(image, 1)

    def distance(contestant: Contestant, shown: Any) -> float:
        return float(np.abs(contestant.turn(shown, 1)[1] - ours).max() / np.abs(ours).max())

    differences = [distance(peer, image) for peer in field[1:]]
    for peer, difference in zip(field[1:], differences, strict=True):
        if not difference <= TOLERANCE:
            sys.exit(f"compare: the logits of {peer.name} differ from ours by {difference:.1e}")
    if not distance(field[0], seeded_image(2)) >= MIN_SENSITIVITY * TOLERANCE:
        sys.exit("compare: the logits hardly depend on the image at this --sparsity")
    return max(differences)


def time_in_turns(field: Sequence[Contestant], rounds: int, rest: float) -> Json:
    """The median time of each runtime, at its best setting."""
    image = seeded_image(1)
    samples: dict[Contestant, list[float]] = {contestant: [] for contestant in field}
    for _ in range(rounds):
        for contestant in field:
            time.sleep(rest)
            samples[contestant].append(contestant.turn(image, RUNS_IN_A_TURN)[0])
    best: Json = {}
    for contestant in field:
        seconds = statistics.median(samples[contestant])
        if contestant.name not in best or seconds < best[contestant.name]["seconds"]:
            best[contestant.name] = {"seconds": seconds, "setting": contestant.setting}
    return best


def compare(sparsity: float, options: argparse.Namespace) -> Json:
    network = seeded_network(sparsity)
    threads = options.threads
    with tempfile.TemporaryDirectory() as folder:
        network.save(Path(folder))
        field = [
            example(options.example, Path(folder), threads),
            *onnx_peer.contestants(network, threads),
            litert_peer.contestant(network, threads),
        ]
        difference = check_logits(field)
        timings = time_in_turns(field, options.rounds, REST_SECONDS if threads > 1 else 0)
    ours, *peers = timings
    fastest = min(peers, key=lambda name: timings[name]["seconds"])
    return {
        "model": "mobilenet_v1",
        "shape": f"{SIDE}x{SIDE}",
        "variant": f"{100 * sparsity:g}%",
        "sparsity": sparsity,
        "logit_difference": difference,
        "contestants": timings,
        "fastest_peer": fastest,
        "ratio": timings[fastest]["seconds"] / timings[ours]["seconds"],
    }


def print_row(row: Json, threads: int) -> None:
    print(f"MobileNet v1, pointwise layers {row['variant']} sparse, threads: {threads}")
    for name, timing in row["contestants"].items():
        print(f"  {name:12} {1e3 * timing['seconds']:8.3f} ms  {timing['setting']}")
    print(f"  The logits agree to {row['logit_difference']:.1e} of the largest.")
    print(f"  {row['ratio']:.2f}x {row['fastest_peer']}", flush=True)


def sparsities(text: str) -> list[float]:
    shares = []
    for item in re.split(r"[, ]+", text.strip()):
        value = float(item.removesuffix("%"))
        shares.append(value / 100 if item.endswith("%") or value > 1 else value)
        if not 0 <= shares[-1] < 1:
            raise argparse.ArgumentTypeError(f"'{item}' is not from 0 to below 100%")
    return shares


def count(text: str) -> int:
    if not 1 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError(f"'{text}' is not from 1 to 1024")
    return int(text)


def writable_file(text: str) -> Path:
    path = Path(text)
    if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise argparse.ArgumentTypeError(f"cannot write {path}")
    return path


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/compare mobilenet", description=__doc__)
    add = parser.add_argument
    add("suite", help=argparse.SUPPRESS)
    add("--example", type=Path, required=True, help=argparse.SUPPRESS)
    add("--sparsity", type=sparsities, default=[0.9], metavar="LIST", help="such as 0,80,90 (90)")
    add("--threads", type=count, default=1, metavar="N", help="for every contestant (1)")
    add("--rounds", type=count, default=7, metavar="N", help="turns for each contestant (7)")
    add("--json", type=writable_file, metavar="OUT", help="also write the results to this file")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    libraries = {name: version(name) for name in ("onnxruntime", "ai-edge-litert")}
    print(", ".join(f"{name} {number}" for name, number in libraries.items()))
    rows = []
    for sparsity in options.sparsity:
        rows.append(compare(sparsity, options))
        print_row(rows[-1], options.threads)
    if options.json:
        ratios = [row["ratio"] for row in rows]
        report = {
            "suite": "mobilenet",
            "threads": options.threads,
            "geomean": statistics.geometric_mean(ratios),
            "worst": min(ratios),
            "libraries": libraries,
            "rows": rows,
        }
        options.json.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"compare: examples/mobilenet ended with status {error.returncode}")
