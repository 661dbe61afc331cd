"""`tilewright report`."""

import argparse
from pathlib import Path

from tilewright_tools.errors import UserError
from tilewright_tools.output import check_suffix, write_file
from tilewright_tools.report.comparison import read_comparison
from tilewright_tools.report.grid import read_benchmark
from tilewright_tools.results import read_json
from tilewright_tools.spec.tuning import TunedSpec

_DEFAULT_PAGE = Path("report.html")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("results", nargs="+", type=Path, metavar="JSON", help="of scripts/bench or scripts/compare")
    add("--out", type=Path, metavar="HTML", help=f"default: {_DEFAULT_PAGE}, unless with --chart")
    add("--chart", type=Path, metavar="IMAGE", help="the ratios to peers alone, as .svg or .png")


def report(tuned: TunedSpec, options: argparse.Namespace) -> None:
    """Show benchmarks and comparisons as one self-contained HTML page."""
    # Matplotlib takes longer to load than most of the other commands take to run.
    from tilewright_tools.report import charts, page

    comparisons, benchmarks = [], []
    for root in map(read_json, options.results):
        if root["suite"].present:
            comparisons.append(read_comparison(root))
        elif root["benchmarks"].present:
            benchmarks.append(read_benchmark(root, tuned.spec))
        else:
            raise UserError(f"{root.file}: is not from scripts/bench or scripts/compare")

    files = {}
    if options.chart:
        suffix = check_suffix(options.chart, ".svg", ".png")
        contested = [comparison for comparison in comparisons if comparison.ratios]
        if not contested:
            raise UserError("--chart needs the JSON of a comparison in which a peer ran")
        files[options.chart] = charts.encode(charts.overview(contested), suffix[1:])
    if options.out or not options.chart:
        path = options.out or _DEFAULT_PAGE
        check_suffix(path, ".html", ".htm")
        files[path] = page.render_page(comparisons, benchmarks).encode(errors="replace")
    for path, content in files.items():
        write_file(path, content)
        print(f"Wrote {path}")
