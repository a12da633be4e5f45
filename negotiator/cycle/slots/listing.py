"""Turns a snapshot's slot ads into the rows of a table, reading only the ads that are new in this cycle."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, count
from operator import attrgetter
from typing import NamedTuple

from classads.ad import ClassAd
from classads.columns.table import Table
from classads.entries import Layout
from classads.nodes import Expr, literal
from classads.scalar import evaluate
from negotiator.cycle.slots.claims import is_locked
from negotiator.model.changes import ListChanges
from negotiator.model.resources import resource_names
from negotiator.model.slots import is_template, parent_name
from policies.policy import Policy

_ROWS_SORTED_PER_CHANGE = 10
_name = attrgetter("name")


class SlotFacts(NamedTuple):
    """The facts about a slot that do not depend on the time, and so can be kept between cycles."""

    name: str
    source: ClassAd
    ad: ClassAd  # as matchmaking sees it
    parent: str  # by its name, were it a dynamic slot
    weighing: Expr | None  # its `SlotWeight`, unless that is a literal
    resources: tuple[str, ...]
    has_consumption_policy: bool
    is_locked: bool


class SlotListing:
    """Keeps the slots sorted by name, and their table up to date, from one cycle to the next."""

    def __init__(self, policy: Policy, constraint: Expr | None = None) -> None:
        self.policy, self._constraint = policy, constraint
        self._changes = ListChanges[ClassAd]()
        self._facts: dict[int, SlotFacts] = {}  # by the `id` of the source
        self._rows: list[SlotFacts] = []
        self._table, self._unconstrained = Table((), 0), Table((), 0)

    def rows(self, ads: Sequence[ClassAd], now: int, seed: int) -> list[SlotFacts]:
        """The slots that the constraint lets through, in order of name. Templates are not slots yet."""
        rows = self._in_order(ads)
        if self._constraint is None:
            return rows
        self._unconstrained.advance([row.source for row in rows], now, seed)
        return list(compress(rows, self._unconstrained.evaluate(self._constraint).is_true().tolist()))

    def table(self, ads: Sequence[ClassAd], now: int, seed: int) -> Table:
        """Update the table to these ads and return it. The previous cycle must no longer use it."""
        self._table.advance(ads, now, seed)
        return self._table

    def _in_order(self, ads: Sequence[ClassAd]) -> list[SlotFacts]:
        gone, new = self._changes.update(ads)
        left = [facts for ad in gone if (facts := self._facts.pop(id(ad), None))]
        come = list(filter(None, map(self._list, new)))
        self._facts.update((id(facts.source), facts) for facts in come)
        rows = self._rows.copy()
        is_patched = (len(left) + len(come)) * _ROWS_SORTED_PER_CHANGE < len(rows)
        for facts in left if is_patched else ():
            place = bisect_left(rows, facts.name, key=_name)
            del rows[next(at for at in count(place) if rows[at] is facts)]
        for facts in come if is_patched else ():
            insort(rows, facts, key=_name)
        if not is_patched or len(self._changes.present) < len(ads) or len(rows) != len(self._facts):
            rows = sorted(filter(None, map(self._facts.get, map(id, ads))), key=_name)
        self._rows = rows
        return rows

    def _list(self, source: ClassAd) -> SlotFacts | None:
        if is_template(source):
            return None
        ad, name = prepared(source, self.policy), name_of(source)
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


def prepared(ad: ClassAd, policy: Policy) -> ClassAd:
    """The ad as matchmaking sees it. For example, `NegotiatorRequirements` replaces `Requirements`."""
    changes = dict(policy.match_expressions)
    if not has_own_weight(ad, policy):
        changes["SlotWeight"] = policy.slot_weight or literal(1)
    if stand_in := ad.entry("negotiatorrequirements"):
        changes["Requirements"] = stand_in.expr
    if stand_in := ad.entry("preemptingrank"):
        changes["CurrentRank"] = stand_in.expr
    return ad.updated(changes) if changes else ad
