"""`tilewright tune`."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from tilewright_tools import paths
from tilewright_tools.cpus import Cpu
from tilewright_tools.errors import UserError
from tilewright_tools.output import check_suffix, write_file
from tilewright_tools.results import Timing, read_cpu, read_json, read_timings
from tilewright_tools.spec.model import Spec
from tilewright_tools.spec.rows import row_of, spell
from tilewright_tools.spec.tuning import TunedSpec, write_tuning
from tilewright_tools.tuning.bench import Bench
from tilewright_tools.tuning.search import all_trials, search
from tilewright_tools.tuning.trials import trials_table
from tilewright_tools.tuning.verdicts import Verdict, apply_verdicts, judge

_BENCH_SCRIPT = paths.ROOT / "scripts/bench"  # Only a checkout has it.
_BENCH_FLAGS = {
    "shapes": ("FILE", "your own shapes or weights, as for scripts/bench; repeatable"),
    "sparsity": ("LIST", "of random SpMM weights"),
    "block": ("RxC", "prune random weights in blocks"),
    "m": ("N", "pixels or tokens for a single matrix file"),
    "threads": ("N", "default: 1"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", nargs="*", type=Path, metavar="JSON", help="read these, and run nothing")
    add("--trials", type=Path, metavar="CSV", help="only write the trials, to run on a phone")
    add("--family", default="", metavar="LIST", help="only families that start with one of these")
    add = parser.add_argument_group("when it runs the benchmark itself").add_argument
    add("--bench", type=Path, metavar="PROGRAM", help="a tilewright_bench; default: scripts/bench")
    for name, (metavar, text) in _BENCH_FLAGS.items():
        add(f"--{name}", action="append", default=[], metavar=metavar, help=text)


def tune(tuned: TunedSpec, options: argparse.Namespace) -> None:
    """Time the operators under other rules, and write the faster ones to a core's tuning file."""
    spec = tuned.spec
    prefixes = options.family.lower().replace(",", " ").split()
    flags = [f"--{name}={value}" for name in _BENCH_FLAGS for value in getattr(options, name)]
    if (options.results or options.trials) and (flags or options.bench):
        raise UserError("with JSON or --trials, shapes and threads are tilewright_bench's options")
    trials = all_trials(spec, prefixes)
    if not any(trials.values()):
        names = ", ".join(entry.family.name for entry in spec if entry.rules)
        raise UserError(f"no rule of these families has an alternative; the spec has {names}")
    if options.trials:
        if options.results:
            raise UserError("give either JSON to read, or --trials to write")
        check_suffix(options.trials, ".csv")
        write_file(options.trials, trials_table(spec, trials).encode())
        print(f"Now run: tilewright_bench --trials {options.trials} --benchmark_out=results.json")
        return

    if not _BENCH_SCRIPT.exists() and tuned.place.resolve().is_relative_to(paths.ROOT):
        raise UserError(
            "outside a checkout, the tuning file has no default place; give --tuning DIR"
        )
    if options.results:
        cpu, timings = _read(options.results)
        verdicts = judge(spec, cpu, trials, timings)
    else:
        cpu, verdicts = search(spec, prefixes, Bench(_program(options.bench), flags).run)
    if not verdicts:
        raise UserError(
            "no operator was timed under both its rule and another; time the table that --trials "
            "writes"
        )

    path = tuned.file_for(cpu)
    print(*_summary(spec, cpu, verdicts), sep="\n")
    changes = sum(verdict.changes for verdict in verdicts)
    if changes or not path.exists():
        write_tuning(path, apply_verdicts(spec, verdicts, cpu, path), cpu)
    advice = "; generate and build again to use them" if changes else ""
    print(f"{path}: {changes} of {len(verdicts)} timed rules changed{advice}")


def _program(given: Path | None) -> Path:
    if given or _BENCH_SCRIPT.exists():
        return given or _BENCH_SCRIPT
    raise UserError(
        "outside a checkout, tune needs the benchmark or its results. Build the sources with "
        "-DTILEWRIGHT_BUILD_BENCHMARKS=ON, and give --bench path/to/tilewright_bench, or its JSON"
    )


def _read(files: Sequence[Path]) -> tuple[Cpu, list[Timing]]:
    roots = [read_json(file) for file in dict.fromkeys(files)]
    first = roots[0]["context"]
    for root in roots:
        context = root["context"]
        if read_cpu(context) != read_cpu(first):
            raise UserError(f"{root.file} and {first.file} are from different cores")
        if any(context[key].value != first[key].value for key in ("pool_threads", "cache_state")):
            raise UserError(f"{root.file} and {first.file} differ in their threads or caches")
    return read_cpu(first), [timing for root in roots for timing in read_timings(root)]


def _summary(spec: Spec, cpu: Cpu, verdicts: Sequence[Verdict]) -> Iterator[str]:
    yield f"{cpu.name}, core {cpu.model:#010x}"
    for verdict in verdicts:
        family, gain = verdict.entry.family, verdict.gain
        old, new = (spell(row_of(rule, family)) for rule in (verdict.rule, verdict.best))
        figures = f"{gain.mean:+.1%} on {gain.shapes} shape{'s' * (gain.shapes != 1)}"
        yield f"{family.name}: {'replaced' if verdict.changes else 'kept'} {old}"
        if verdict.changes:
            yield f"  by {new}: {figures}, with noise of {gain.noise:.1%}"
        else:
            yield f"  the best other rule, at {figures}, {gain.objection}: {new}"
    judged = {verdict.entry.family.name for verdict in verdicts}
    if rest := [e.family.name for e in spec if e.rules_for(cpu) and e.family.name not in judged]:
        yield f"Not timed under other rules: {', '.join(rest)}"
