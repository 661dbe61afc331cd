"""Expands a spec's rows into variants and rules, and checks what a schema cannot."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tilewright_tools.cpus import Core
from tilewright_tools.families.base import Family, InvalidVariantError, RetiredVariantError, Variant
from tilewright_tools.isa import ISAS
from tilewright_tools.spec.document import Address, Document, read_document
from tilewright_tools.spec.model import FamilySpec, Rule, Spec
from tilewright_tools.spec.rows import Point, Row, axes, points, read_rule, single_rules, spell
from tilewright_tools.spec.schema import build_schema, validate

MAX_VARIANTS = 10_000


def load_spec(path: Path, families: Mapping[str, Family]) -> Spec:
    """Reads the spec at `path`, or raises SpecError."""
    document = read_document(path)
    _check_size(document, families)
    validate(document, build_schema(families.values()))
    return tuple(_FamilyLoader(document, family).load() for family in families.values())


def _check_size(document: Document, families: Mapping[str, Family]) -> None:
    """Comes before validation, which takes a second on a file that is at the other limits."""
    total = 0
    for name, family in families.items():
        address = ("families", name, "variants")
        rows = document.get(address)
        for index, row in enumerate(rows if isinstance(rows, list) else ()):
            if isinstance(row, dict):
                total += math.prod(len(values) for values in axes(family, row).values())
            if total > MAX_VARIANTS:
                cause = f"this row brings the variants to {total:,}; the limit is {MAX_VARIANTS:,}"
                raise document.error((*address, index), cause)


class _FamilyLoader:
    def __init__(self, document: Document, family: Family) -> None:
        self._document = document
        self._family = family
        self._retired: dict[Point, str] = {}  # With the warning for each.

    def load(self) -> FamilySpec:
        entry = FamilySpec(self._family, tuple(self._variants()))
        rules: list[Rule] = []
        for address, row in self._rows("select"):
            for single in single_rules(self._family, row):
                if all(point in self._retired for point in points(self._family, single)):
                    continue
                rule = read_rule(self._document, address, single, entry)
                self._check_reachable(address, rule, rules)
                rules.append(rule)
        return replace(entry, rules=tuple(rules), warnings=tuple(self._retired.values()))

    def _rows(self, section: str) -> Iterator[tuple[Address, Row]]:
        name = self._family.name
        for index, row in enumerate(self._document.data["families"].get(name, {}).get(section, ())):
            yield ("families", name, section, index), row

    def _variants(self) -> Iterator[Variant]:
        first_lines: dict[str, int] = {}
        for address, row in self._rows("variants"):
            for point in points(self._family, row):
                if (variant := self._plan(address, point)) is None:
                    continue
                if line := first_lines.get(variant.name):
                    raise self._document.error(
                        address, f"duplicate variant {variant.name}, first given on line {line}"
                    )
                first_lines[variant.name] = self._document.line(address)
                yield variant

    def _plan(self, address: Address, point: Point) -> Variant | None:
        parameters = dict(point)
        isa = ISAS[str(parameters.pop("isa"))]
        try:
            return self._family.variant(isa, parameters)
        except RetiredVariantError as reason:
            cause = f"{spell(dict(point))} is retired, since {reason}; delete it and its rules"
            self._retired[point] = str(self._document.error(address, cause))
            return None
        except InvalidVariantError as error:
            cause = f"{error}, in the variant {spell(dict(point))}"
            raise self._document.error((*address, error.key), cause) from None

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
