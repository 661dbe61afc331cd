"""What a row means, in a spec or a tuning file, and how a rule is written as one."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tilewright_tools.cpus import Core
from tilewright_tools.families.base import Family, Value, Variant
from tilewright_tools.isa import ISAS
from tilewright_tools.spec.document import Address, Document
from tilewright_tools.spec.model import FamilySpec, Rule

Row = Mapping[str, Any]
Axes = Mapping[str, Sequence[Value]]
Point = tuple[tuple[str, Value], ...]  # One value for `isa` and for each parameter, in order.


def axes(family: Family, row: Row) -> Axes:
    """The values that a row gives each key, with defaults filled in."""
    given: dict[str, Any] = {"isa": row.get("isa")}
    given |= {key.name: row.get(key.name, key.default) for key in family.parameters}
    return {key: value if isinstance(value, list) else [value] for key, value in given.items()}


def axes_of(tiles: Sequence[Variant]) -> Axes:
    """The smallest row that takes all of `tiles`."""
    settings = [dict(_point(tile)) for tile in tiles]
    return {key: sorted({each[key] for each in settings}) for key in settings[0]}


def points(family: Family, row: Row) -> Iterator[Point]:
    lists = axes(family, row).items()
    return itertools.product(*([(key, value) for value in values] for key, values in lists))


def single_rules(family: Family, row: Row) -> Iterator[Row]:
    """A row's rules: one for each combination of the values that are not tile sizes."""
    keys = [key for key in axes(family, row) if key not in family.tile_keys and key in row]
    for values in itertools.product(*(axes(family, row)[key] for key in keys)):
        yield {**row, **dict(zip(keys, values, strict=True))}


def tiles_within(entry: FamilySpec, grid: Axes) -> tuple[Variant, ...]:
    """Tiles seldom fill a grid, so a rule takes those that exist."""
    settings = {(key, value) for key, values in grid.items() for value in values}
    found = (variant for variant in entry.variants if settings.issuperset(_point(variant)))
    return tuple(sorted(found, key=lambda t: [t.parameters[key] for key in entry.family.tile_keys]))


def read_rule(document: Document, address: Address, row: Row, entry: FamilySpec) -> Rule:
    """Raises SpecError unless each of the row's values finds a tile."""
    family = entry.family
    grid = axes(family, row)
    tiles = tiles_within(entry, grid)
    used = {setting for tile in tiles for setting in _point(tile)}
    for key, values in grid.items():
        for value in values:
            if (key, value) not in used:
                example = dict(_point(tiles[0]) if tiles else next(points(family, row)))
                cause = _explain_no_match(example | {key: value}, entry.variants)
                raise document.error((*address, key) if tiles else address, cause)
    blocks = {key.name: row.get(key.name, key.default) for key in family.block_sizes}
    return Rule(
        isa=ISAS[row["isa"]],
        core=Core(row["core"]) if "core" in row else None,
        tiles=tiles,
        blocks={name: size for name, size in blocks.items() if size is not None},
        modelled=row.get("modelled", False),
        line=document.line(address),
    )


def row_of(rule: Rule, family: Family) -> dict[str, object]:
    """The rule's tiles and block sizes, without the values that are defaults."""
    defaults = {key.name: [key.default] for key in family.parameters}
    grid = {key: each for key, each in axes_of(rule.tiles).items() if each != defaults.get(key)}
    row: dict[str, object] = {key: each if each[1:] else each[0] for key, each in grid.items()}
    return row | dict(sorted(rule.blocks.items()))


def spell(value: object) -> str:
    """A row as YAML. Its names and numbers have been checked, and need no quotes."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {spell(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(spell, value))}]" if isinstance(value, list) else str(value)


def _point(variant: Variant) -> Point:
    return (("isa", variant.isa.name), *variant.parameters.items())


def _explain_no_match(wanted: Row, variants: Sequence[Variant]) -> str:
    cause = f"this rule matches no variant: none is {spell(wanted)}"
    if not variants:
        return cause

    def likeness(variant: Variant) -> tuple[bool, int]:
        return variant.isa.name == wanted["isa"], len(wanted.items() & _point(variant))

    return f"{cause}; the nearest is {spell(dict(_point(max(variants, key=likeness))))}"
