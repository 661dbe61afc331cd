"""Invented results of tilewright_bench. Run as a program, it stands in for that benchmark."""

import csv
import json
import os
import random
import signal
import sys
import time
from pathlib import Path

CONTEXT = {
    "chip": "Invented 3000",
    "core_model": "0x00a00f10",
    "core_kind": "out_of_order",
    "isas": "scalar sse41 avx2",
    "pool_threads": "1",
    "cache_state": "warm",
}


def run(name, label, microseconds):
    timing = {"real_time": microseconds, "time_unit": "us", "ops": 1e12 / microseconds}
    return {"name": name, "run_type": "iteration", "label": label, **timing}


def results(runs, **context):
    return {"context": CONTEXT | context, "benchmarks": list(runs)}


def play(table, cost, shapes=8, rounds=5, jitter=0.002):
    """Times the trials of each family's first plain rule for AVX2, by cost(row, shape)."""
    generator = random.Random(1)
    rows = list(csv.DictReader(table.splitlines()))
    suited = (row["isa"] == "avx2" and "rough" not in row["label"] for row in rows)
    first = next(i for i, suits in enumerate(suited) if suits and rows[i]["kind"] == "rule")
    contenders = [rows[first]]
    for row in rows[first + 1 :]:
        if row["kind"] == "rule":
            break
        contenders += [row] if row["isa"] in CONTEXT["isas"].split() else []
    for shape in range(shapes):
        for row in contenders * rounds:
            name = f"{row['family']}/operator/net/{shape}x8/{row['kind']}/iterations:1/manual_time"
            yield run(name, row["label"], cost(row, shape) * generator.gauss(1, jitter))


def best_with_a_wide_tile_and_kc_512(row, _shape):
    wide = "toy_32_avx2" in row["tiles"]
    return (50 if wide else 100) * (0.9 if row["kc"] == "512" else 1)


def main():
    flags = dict(argument.split("=", 1) for argument in sys.argv[1:])
    mood = os.environ.get("INVENTED_BENCH", "")
    confirming = int(flags["--trial-shapes"]) > 20
    if mood == "fails":
        sys.exit("Skipping toy: layers.csv:3: m must be a whole number\nbench: no family is left")
    if mood == "interrupted" and confirming:
        os.kill(os.getppid(), signal.SIGINT)
        time.sleep(60)
    lucky = mood == "lucky" and confirming
    cost = (lambda *_: 100) if lucky else best_with_a_wide_tile_and_kc_512
    runs = list(play(Path(flags["--trials"]).read_text(), cost))
    for key, value in (CONTEXT | {"trial_timings": len(runs)}).items():
        print(f"{key}: {value}")
    print(*(each["name"] for each in runs), sep="\n")
    Path(flags["--benchmark_out"]).write_text(json.dumps(results(runs)))


if __name__ == "__main__":
    main()
