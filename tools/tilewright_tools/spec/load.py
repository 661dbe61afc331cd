"""Expands a spec's rows into variants and rules, and checks what a schema cannot."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tilewright_tools.families.base import Family, InvalidVariantError, Value, Variant
from tilewright_tools.isa import ISAS
from tilewright_tools.spec.document import Address, Document, read_document
from tilewright_tools.spec.model import Core, FamilySpec, Rule, Spec
from tilewright_tools.spec.schema import build_schema, validate

MAX_VARIANTS = 10_000

Row = Mapping[str, Any]
Point = tuple[tuple[str, Value], ...]  # One value for `isa` and for each parameter, in order.


def load_spec(path: Path, families: Mapping[str, Family]) -> Spec:
    """Reads the spec at `path`, or raises SpecError."""
    document = read_document(path)
    validate(document, build_schema(families.values()))
    loaders = [_FamilyLoader(document, family) for family in families.values()]

    total = 0
    for loader in loaders:
        for address, row in loader.rows("variants"):
            total += math.prod(len(values) for values in loader.axes(row).values())
            if total > MAX_VARIANTS:
                cause = f"this row brings the variants to {total:,}; the limit is {MAX_VARIANTS:,}"
                raise document.error(address, cause)
    return tuple(loader.load() for loader in loaders)


class _FamilyLoader:
    def __init__(self, document: Document, family: Family) -> None:
        self._document = document
        self._family = family

    def load(self) -> FamilySpec:
        variants = self._variants()
        rules: list[Rule] = []
        for address, row in self.rows("select"):
            rule = self._rule(address, row, variants)
            self._check_reachable(address, rule, rules)
            rules.append(rule)
        return FamilySpec(self._family, tuple(variants.values()), tuple(rules))

    def rows(self, section: str) -> Iterator[tuple[Address, Row]]:
        name = self._family.name
        for index, row in enumerate(self._document.data["families"].get(name, {}).get(section, ())):
            yield ("families", name, section, index), row

    def axes(self, row: Row) -> dict[str, list[Value]]:
        """The values that a row gives each key, with defaults filled in."""
        given = {"isa": row["isa"]}
        given |= {key.name: row.get(key.name, key.default) for key in self._family.parameters}
        return {key: value if isinstance(value, list) else [value] for key, value in given.items()}

    def _points(self, row: Row) -> Iterator[Point]:
        axes = self.axes(row).items()
        return itertools.product(*([(key, value) for value in values] for key, values in axes))

    def _variants(self) -> dict[Point, Variant]:
        variants = {}
        first_lines: dict[str, int] = {}
        for address, row in self.rows("variants"):
            for point in self._points(row):
                variant = self._plan(address, point)
                if line := first_lines.get(variant.name):
                    raise self._document.error(
                        address, f"duplicate variant {variant.name}, first given on line {line}"
                    )
                first_lines[variant.name] = self._document.line(address)
                variants[point] = variant
        return variants

    def _plan(self, address: Address, point: Point) -> Variant:
        parameters = dict(point)
        isa = ISAS[str(parameters.pop("isa"))]
        try:
            return self._family.variant(isa, parameters)
        except InvalidVariantError as error:
            cause = f"{error}, in the variant {_describe(point)}"
            raise self._document.error((*address, error.key), cause) from None

    def _tiles(
        self, address: Address, row: Row, variants: Mapping[Point, Variant]
    ) -> list[Variant]:
        """Tiles seldom fill a grid, so a rule takes those that exist. Each value must find one."""
        axes = self.axes(row)
        settings = [(key, value) for key, values in axes.items() for value in values]
        found = list(filter(set(settings).issuperset, variants))
        used = {setting for point in found for setting in point}
        for key, value in settings:
            if (key, value) not in used:
                example = dict(found[0] if found else next(self._points(row))) | {key: value}
                cause = _explain_no_match(tuple(example.items()), variants)
                raise self._document.error((*address, key) if found else address, cause)
        return [variants[point] for point in found]

    def _rule(self, address: Address, row: Row, variants: Mapping[Point, Variant]) -> Rule:
        tiles = self._tiles(address, row, variants)
        tiles.sort(key=lambda tile: [tile.parameters[key] for key in self._family.tile_keys])
        blocks = {key.name: row.get(key.name, key.default) for key in self._family.block_sizes}
        return Rule(
            isa=ISAS[row["isa"]],
            core=Core(row["core"]) if "core" in row else None,
            tiles=tuple(tiles),
            blocks={name: size for name, size in blocks.items() if size is not None},
            modelled=row.get("modelled", False),
            line=self._document.line(address),
        )

    def _check_reachable(self, address: Address, rule: Rule, earlier: Sequence[Rule]) -> None:
        rivals = [
            other
            for other in earlier
            if rule.isa.implies(other.isa) and other.serves_all_of(rule, self._family)
        ]
        lines = set()
        for core in filter(rule.applies_to, Core):
            winner = next((rival for rival in rivals if rival.applies_to(core)), None)
            if winner is None:
                return
            lines.add(winner.line)
        winners = " or ".join(str(line) for line in sorted(lines))
        raise self._document.error(
            address,
            f"this rule can never be reached: wherever it applies, the rule on line {winners} "
            "wins first",
        )


def _describe(point: Point) -> str:
    """Spells a point as a row of the spec."""
    return "{" + ", ".join(f"{key}: {value}" for key, value in point) + "}"


def _explain_no_match(wanted: Point, variants: Mapping[Point, Variant]) -> str:
    cause = f"this rule matches no variant: none is {_describe(wanted)}"
    if not variants:
        return cause
    # The ISA comes first in a point, and outweighs the other keys.
    nearest = max(variants, key=lambda point: (point[0] == wanted[0], len({*point} & {*wanted})))
    return f"{cause}; the nearest is {_describe(nearest)}"
