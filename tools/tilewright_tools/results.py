"""Reads the JSON of `scripts/bench` and `scripts/compare`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tilewright_tools.cpus import Core, Cpu
from tilewright_tools.errors import UserError, printable, quote
from tilewright_tools.isa import ISAS

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
_TIMING_SUFFIXES = ("real_time", "manual_time", "iterations:", "repeats:", "min_time:")


@dataclass(frozen=True)
class Node:
    """A JSON value, which says where it is when it is not what was wanted."""

    value: object
    file: str
    address: str = ""

    def __getitem__(self, key: str) -> "Node":
        return Node(self._fields().get(key), self.file, f"{self.address}.{key}".lstrip("."))

    @property
    def present(self) -> bool:
        return self.value is not None

    def members(self) -> Iterator[tuple[str, "Node"]]:
        return ((_whole_characters(key), self[key]) for key in self._fields())

    def items(self) -> list["Node"]:
        if not isinstance(self.value, list):
            raise self.error("a list")
        return [Node(item, self.file, f"{self.address}[{i}]") for i, item in enumerate(self.value)]

    def text(self, default: str | None = None) -> str:
        value = self.value if self.present else default
        if not isinstance(value, str):
            raise self.error("text")
        return _whole_characters(value)

    def positive(self) -> float:
        if not isinstance(self.value, int | float) or not 1e-30 < self.value < 1e30:
            raise self.error("a positive number")
        return float(self.value)

    def positive_if_any(self) -> float | None:
        return self.positive() if self.value else None

    def error(self, wanted: str) -> UserError:
        found = quote(json.dumps(self.value)) if self.present else "nothing"
        return UserError(f"{self.file}: {self.address or 'the file'} must be {wanted}, not {found}")

    def _fields(self) -> Mapping[str, object]:
        if not isinstance(self.value, dict):
            raise self.error("an object")
        return self.value


@dataclass(frozen=True)
class Timing:
    """One run of a benchmark named family/subject/model/shape[/detail][/rule or /trial]."""

    family: str
    subject: str
    shape: tuple[str, ...]  # The model, the dimensions and any detail.
    role: str  # `rule` or `trial` in a run of trials, and otherwise empty.
    label: str  # Only a public call has one: its kernel, or in a trial its rule.
    seconds: float
    rate: float | None  # Operations a second, on stored weights.

    @property
    def is_operator(self) -> bool:
        return self.subject.startswith("operator")

    @property
    def kernels(self) -> list[str]:
        """The words of the label, some of which may name a path instead."""
        return self.label.replace(":", " ").replace(",", " ").split()


def read_json(path: Path) -> Node:
    try:
        # Google Benchmark copies the bytes of a model's name as they are.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        return Node(json.loads(text, strict=False), str(path))
    except json.JSONDecodeError as error:
        cause = f"{error.msg}; is it the whole JSON of a finished run, in UTF-8?"
        raise UserError(f"{path}:{error.lineno}: {cause}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path}: cannot be read as JSON: {error}") from None


def read_timings(root: Node) -> list[Timing]:
    """Leaves out the benchmarks that were skipped, and Google Benchmark's own statistics."""
    timings = [
        _timing(run)
        for run in root["benchmarks"].items()
        if run["run_type"].value != "aggregate"
        and not (run["error_occurred"].value or run["skipped"].value)
    ]
    if not timings:
        raise UserError(f"{root.file}: has no timings, other than skipped ones and aggregates")
    return timings


def read_cpu(context: Node) -> Cpu:
    """The core that a benchmark ran on. Raises UserError if rules cannot be tuned for it."""

    def refusal(cause: str) -> UserError:
        return UserError(f"{context.file}: {cause}")

    if not context["core_model"].present:
        raise refusal("does not say which core it ran on; run a current tilewright_bench")
    if context["isa_cap"].present:
        raise refusal("ran under TILEWRIGHT_MAX_ISA, which hid the core's real rules")
    try:
        model = int(context["core_model"].text(), 16)
    except ValueError:
        model = -1
    if not 0 <= model < 1 << 32:
        raise context["core_model"].error("like 0x4100d050")
    if model == 0:
        raise refusal("could not identify its core; build it with -DTILEWRIGHT_USE_CPUINFO=ON")
    kind = context["core_kind"].text()
    if kind not in (core.value for core in Core):
        raise refusal("ran on a middle core; pin it to a biggest or a little one with taskset")
    isas = [ISAS[name] for name in dict.fromkeys(context["isas"].text().split()) if name in ISAS]
    if not isas:
        raise context["isas"].error("a list of instruction sets")
    highest = (isa.name for isa in isas if not any(o is not isa and o.implies(isa) for o in isas))
    name = printable(context["chip"].text("")) or "Unnamed CPU"
    return Cpu(name, tuple(highest), Core(kind), model=model)


def _timing(run: Node) -> Timing:
    parts = run["name"].text().split("/")
    while len(parts) > 4 and parts[-1].startswith(_TIMING_SUFFIXES):
        parts.pop()
    if len(parts) < 4:
        raise run["name"].error("family/subject/model/shape, as tilewright_bench writes it")
    role = parts.pop() if len(parts) > 4 and parts[-1] in ("rule", "trial") else ""
    unit = _SECONDS.get(run["time_unit"].text())
    if unit is None:
        raise run["time_unit"].error("one of " + ", ".join(_SECONDS))
    rate = run["ops"].positive_if_any()
    seconds = run["real_time"].positive() * unit
    label = run["label"].text("")
    return Timing(parts[0], parts[1], tuple(parts[2:]), role, label, seconds, rate)


def _whole_characters(text: str) -> str:
    """JSON can spell half of a surrogate pair, which no file can hold."""
    return text.encode(errors="replace").decode()
