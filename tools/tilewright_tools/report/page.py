"""One HTML page that needs no other file, no network and no script."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2
from matplotlib.figure import Figure

from tilewright_tools.report import charts
from tilewright_tools.report.comparison import Comparison
from tilewright_tools.report.grid import Benchmark


def render_page(comparisons: Sequence[Comparison], benchmarks: Sequence[Benchmark]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(data_url=_data_url, brief=_brief, basename=lambda p: Path(p).name)
    template = environment.get_template("page.html.j2")
    return template.render(comparisons=comparisons, benchmarks=benchmarks, charts=charts)


def _data_url(figure: Figure) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(charts.encode(figure, "svg")).decode()


def _brief(value: float | None) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}" if value else "-"
