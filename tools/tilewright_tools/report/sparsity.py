"""Speed against sparsity, for benchmarks and comparisons alike."""

import re
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

Shape = tuple[str, ...]

_RANDOM_PATTERN = re.compile(r"([0-9]{1,2}(?:\.[0-9]+)?)%(.*)")


@dataclass(frozen=True)
class Sample:
    name: str
    shape: Shape
    pattern: str  # Such as "90%" or "90% 4x1". Samples with any other are left out.
    rate: float  # Operations a second, on the nonzeros.


def speed_by_sparsity(samples: Iterable[Sample]) -> dict[str, dict[float, float]]:
    """For each name and percentage, the GOP/s that a dense product would need to keep up.

    Each is a geometric mean over the same shapes, so that the points can be compared.
    """
    points: dict[tuple[str, float], dict[Shape, float]] = defaultdict(dict)
    for sample in samples:
        if match := _RANDOM_PATTERN.fullmatch(sample.pattern):
            percent = float(match[1])
            if percent < 100:  # Enough nines round up.
                gops = sample.rate / (1 - percent / 100) / 1e9
                points[sample.name, percent][(*sample.shape, match[2])] = gops
    if len({percent for _, percent in points}) < 2:
        return {}
    shared = set.intersection(*map(set, points.values()))
    lines: dict[str, dict[float, float]] = defaultdict(dict)
    for (name, percent), speeds in sorted(points.items()) if shared else ():
        lines[name][percent] = statistics.geometric_mean(speeds[shape] for shape in shared)
    return dict(lines)
