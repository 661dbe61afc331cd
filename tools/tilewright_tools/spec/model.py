"""A spec after checking and expansion."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tilewright_tools.cpus import Core, Cpu
from tilewright_tools.families.base import Family, Value, Variant
from tilewright_tools.isa.model import Isa


@dataclass(frozen=True)
class Tuning:
    """Where a tuned rule comes from."""

    cpu: Cpu
    path: Path
    measured: Mapping[str, Value]  # As the file has it. Empty for a rule that was typed in.


@dataclass(frozen=True, eq=False)
class Rule:
    """A row of a family's selection table."""

    isa: Isa
    core: Core | None  # None for any core.
    tiles: tuple[Variant, ...]  # Ascending by tile keys. An operator judges a rule by the first.
    blocks: Mapping[str, Value]
    modelled: bool  # Chosen from a model of the core, and not from timing.
    line: int
    tuning: Tuning | None = None  # None for the spec's own rules.

    @property
    def model(self) -> int:
        """The one model of core that the rule is for, or 0 for any."""
        return self.tuning.cpu.model if self.tuning else 0

    def runs_on(self, cpu: Cpu) -> bool:
        return cpu.runs(self.isa) and self.applies_to(cpu.core) and self.model in (0, cpu.model)

    def applies_to(self, core: Core) -> bool:
        return self.core in (None, core)

    def serves_all_of(self, later: "Rule", family: Family) -> bool:
        """Whether the operator accepts this rule for every request for which it accepts `later`."""
        return family.serves_all_of(self.tiles[0], later.tiles[0])

    def stands_in_for(self, other: "Rule", family: Family) -> bool:
        """Whether both serve exactly the same requests, so that only speed tells them apart."""
        return (
            family.condition(self.tiles[0]) == family.condition(other.tiles[0])
            and self.serves_all_of(other, family)
            and other.serves_all_of(self, family)
        )


@dataclass(frozen=True)
class FamilySpec:
    family: Family
    variants: tuple[Variant, ...] = ()
    rules: tuple[Rule, ...] = ()
    warnings: tuple[str, ...] = ()  # One for each retired variant that was passed over.

    def selects(self, variant: Variant) -> bool:
        """Whether some rule names `variant`. The others are built only to be tested and timed."""
        return variant.name in self._selected_names

    def rules_for(self, cpu: Cpu) -> list[Rule]:
        """The rules that some request reaches on `cpu`, in the order that they are tried."""
        reached: list[Rule] = []
        for rule in self.rules:
            if rule.runs_on(cpu) and not any(r.serves_all_of(rule, self.family) for r in reached):
                reached.append(rule)
        return reached

    def rival_of(self, rule: Rule, cpu: Cpu) -> Rule | None:
        """The rule that serves the same requests on `cpu`."""
        return next((r for r in self.rules_for(cpu) if rule.stands_in_for(r, self.family)), None)

    def with_rule(self, rule: Rule, before: Rule) -> "FamilySpec":
        index = self.rules.index(before)
        return replace(self, rules=(*self.rules[:index], rule, *self.rules[index:]))

    def without_rule(self, rule: Rule) -> "FamilySpec":
        return replace(self, rules=tuple(other for other in self.rules if other is not rule))

    @cached_property
    def _selected_names(self) -> frozenset[str]:
        return frozenset(tile.name for rule in self.rules for tile in rule.tiles)


Spec = tuple[FamilySpec, ...]  # One for each known family, empty if the file omits it.
