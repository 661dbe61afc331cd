"""A spec after checking and expansion."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from tilewright_tools.families.base import Family, Value, Variant
from tilewright_tools.isa.model import Isa


class Core(Enum):
    """The kinds of core that want different instruction schedules, as tw::Core."""

    OUT_OF_ORDER = "out_of_order"
    IN_ORDER = "in_order"


@dataclass(frozen=True)
class Rule:
    """A row of a family's selection table."""

    isa: Isa
    core: Core | None  # None for any core.
    tiles: tuple[Variant, ...]  # Ascending by tile keys. An operator judges a rule by the first.
    blocks: Mapping[str, Value]
    modelled: bool  # Chosen from a model of the core, and not from timing.
    line: int
    model: int = 0  # The one model of core that a tuned rule is for, as tw::Cpu::models.

    def applies_to(self, core: Core) -> bool:
        return self.core in (None, core)

    def serves_all_of(self, later: "Rule", family: Family) -> bool:
        """Whether the operator accepts this rule for every request for which it accepts `later`."""
        return family.serves_all_of(self.tiles[0], later.tiles[0])


@dataclass(frozen=True)
class FamilySpec:
    family: Family
    variants: tuple[Variant, ...] = ()
    rules: tuple[Rule, ...] = ()

    def selects(self, variant: Variant) -> bool:
        """Whether some rule names `variant`. The others are built only to be tested and timed."""
        return variant.name in self._selected_names

    @cached_property
    def _selected_names(self) -> frozenset[str]:
        return frozenset(tile.name for rule in self.rules for tile in rule.tiles)


Spec = tuple[FamilySpec, ...]  # One for each known family, empty if the file omits it.
