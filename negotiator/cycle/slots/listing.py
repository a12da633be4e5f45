"""From a snapshot's slot ads to the rows of a table, at the cost of only those ads that are new."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from operator import attrgetter
from typing import NamedTuple

from classads.ad import ClassAd
from classads.columns.table import Table
from classads.entries import Layout
from classads.nodes import Expr, literal
from classads.scalar import evaluate
from negotiator.cycle.ad_cache import AdCache
from negotiator.cycle.slots.claims import is_locked
from negotiator.model.resources import resource_names
from negotiator.model.slots import is_template, parent_name
from policies.policy import Policy


class SlotFacts(NamedTuple):
    """What a slot's ad says whatever the time."""

    name: str
    source: ClassAd
    ad: ClassAd  # as matchmaking sees it
    parent: str  # by its name, were it a dynamic slot
    weighing: Expr | None  # its `SlotWeight`, unless that is a literal
    resources: tuple[str, ...]
    has_consumption_policy: bool
    is_locked: bool


class SlotListing:
    def __init__(self, policy: Policy, constraint: Expr | None = None) -> None:
        self.policy, self._constraint = policy, constraint
        self._listed = AdCache[SlotFacts | None]()
        self._table, self._unconstrained = Table((), 0), Table((), 0)

    def rows(self, ads: Sequence[ClassAd], now: int, seed: int) -> list[SlotFacts]:
        """The slots that the constraint lets through, in order of name. Templates are not slots yet."""
        rows = sorted(filter(None, self._listed.of(ads, self._list)), key=attrgetter("name"))
        if self._constraint is None:
            return rows
        self._unconstrained.advance([row.source for row in rows], now, seed)
        return list(compress(rows, self._unconstrained.evaluate(self._constraint).is_true().tolist()))

    def table(self, ads: Sequence[ClassAd], now: int, seed: int) -> Table:
        """Always the same table, so the previous cycle's is no longer of use."""
        self._table.advance(ads, now, seed)
        return self._table

    def _list(self, source: ClassAd) -> SlotFacts | None:
        if is_template(source):
            return None
        ad, name = _prepared(source, self.policy), name_of(source)
        weight = ad.entry("slotweight")
        weighing = weight.expr if weight and weight.value is None else None
        listed = ad.string("MachineResources")
        consuming = bool(listed) and _consumes_all(ad.layout, listed)
        resources, locked = resource_names(listed), is_locked(ad, self.policy)
        return SlotFacts(name, source, ad, parent_name(name), weighing, resources, consuming, locked)


def name_of(slot: ClassAd) -> str:
    return slot.string("Name") or slot.string("Machine") or ""


@lru_cache(maxsize=256)
def _consumes_all(layout: Layout, machine_resources: str | None) -> bool:
    return all(f"consumption{name}" in layout.index for name in resource_names(machine_resources))


def has_own_weight(slot: ClassAd, policy: Policy) -> bool:
    """Whether the slot's `SlotWeight` counts. If not, `SLOT_WEIGHT` takes its place."""
    weight = slot.entry("slotweight")
    if weight is None or policy.force_negotiator_slot_weight:
        return False
    if weight.value is None and weight.expr is policy.slot_weight:
        return True
    return isinstance(
        evaluate(weight.expr, slot, None, 0) if weight.value is None else weight.value, int | float
    )


def _prepared(ad: ClassAd, policy: Policy) -> ClassAd:
    """The ad with the attributes that stand in for others during matchmaking put in their place."""
    changes = dict(policy.match_expressions)
    if not has_own_weight(ad, policy):
        changes["SlotWeight"] = policy.slot_weight or literal(1)
    if stand_in := ad.entry("negotiatorrequirements"):
        changes["Requirements"] = stand_in.expr
    if stand_in := ad.entry("preemptingrank"):
        changes["CurrentRank"] = stand_in.expr
    return ad.updated(changes) if changes else ad
