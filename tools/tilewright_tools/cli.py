"""The `tilewright` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from tilewright_tools.errors import UserError
from tilewright_tools.families import FAMILIES
from tilewright_tools.output import plan_update
from tilewright_tools.paths import DEFAULT_SPEC
from tilewright_tools.render import render
from tilewright_tools.spec.load import load_spec


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        options.run(options)
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tilewright", description="Generates microkernels.")
    commands = parser.add_subparsers(required=True)
    generate = commands.add_parser("generate")
    generate.add_argument("--spec", type=Path, default=DEFAULT_SPEC)
    generate.add_argument("--out", type=Path)
    generate.add_argument("--check", action="store_true")
    generate.set_defaults(run=_generate)
    return parser


def _generate(options: argparse.Namespace) -> None:
    files = render(load_spec(options.spec, FAMILIES))
    folder = options.out or options.spec.parent / "gen"
    update = plan_update(folder, files)
    if not options.check:
        update.apply()
    elif update.writes or update.removals:
        raise UserError(f"{folder} is stale: {[*update.writes, *update.removals]}")
    print(f"{folder}: {len(files)} files, {len(update.writes)} written, {len(update.removals)} removed")
