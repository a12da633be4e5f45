"""Find when a job and a slot that has room for it will accept each other, if only time has to pass."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classads.ad import ClassAd
from classads.names import attributes_in
from classads.nodes import Literal
from negotiator.advice.best_case import BestCase
from negotiator.advice.blame import refusing_clause
from negotiator.advice.clauses import clauses_of
from negotiator.advice.why.inquiry import Inquiry
from negotiator.cycle.slots.carving import big_enough
from negotiator.cycle.slots.listing import SlotListing
from negotiator.cycle.slots.requirements import fit
from negotiator.cycle.slots.table import Slots
from negotiator.model.wording import duration

_SLOTS_TRIED = 500
_DAY = 86400
# Doubling finds the end of a delay, and the half hours find a daily window.
_SECONDS_TRIED = sorted({0, *(2**power for power in range(22)), *range(1800, _DAY, 1800)})
_FREE_SINCE = frozenset({"roomfreedat", "enteredcurrentstate", "enteredcurrentactivity"})


class Opening(NamedTuple):
    slot: str
    seconds: int  # from now
    is_start_delay: bool

    @property
    def sentence(self) -> str:
        when = f"in {duration(self.seconds)}" if self.seconds else "with the slot's next ad"
        if self.is_start_delay:
            return f"On {self.slot} the start delay ends {when}."
        return f"If nothing changes but the time, it matches {self.slot} {when}."


def first_opening(inquiry: Inquiry, job: ClassAd) -> Opening | None:
    cycle = inquiry.cycle
    has_room = big_enough(cycle.slots, job, set()) & ~cycle.slots.claimed & ~cycle.ledger.taken
    rows = np.flatnonzero(has_room & ~fit(cycle.slots, job, set()).matching)[:_SLOTS_TRIED].tolist()
    ads = [cycle.slots.table.ad(row) for row in rows]
    best_case = BestCase([job, *ads])
    samples = {ad.entry("start") or ad.entry("requirements"): ad for ad in ads}.values()
    if not (ads and any(best_case.changes(clause) for ad in (job, *samples) for clause in clauses_of(ad))):
        return None
    listing = SlotListing(inquiry.policy)

    def matching_after(seconds: int) -> list[str]:
        later = _after(listing, ads, inquiry, seconds)
        return [later.names[row] for row in np.flatnonzero(fit(later, job, set()).matching).tolist()]

    place = next((place for place, each in enumerate(_SECONDS_TRIED) if matching_after(each)), None)
    if place is None:
        return None
    between = range(_SECONDS_TRIED[place - 1] + 1 if place else 0, _SECONDS_TRIED[place] + 1)
    seconds = between[bisect_left(between, True, key=lambda each: bool(matching_after(each)))]
    slot = matching_after(seconds)[0]
    clause = refusing_clause(cycle.slots, cycle.slots.table.ad(cycle.slots.row_of[slot]), job)
    return Opening(slot, seconds, clause is not None and bool(attributes_in(clause) & _FREE_SINCE))


def _after(listing: SlotListing, ads: Sequence[ClassAd], inquiry: Inquiry, seconds: int) -> Slots:
    """Return the slots with all their clocks moved on."""
    slots = Slots(listing, ads, inquiry.now + seconds, inquiry.snapshot.seed)
    for name in ("LastHeardFrom", "MyCurrentTime"):
        slots.table.overlay(name, np.zeros(len(slots), dtype=np.intp), [slots.now])
    if all(isinstance(ad.expr("ClockMin"), Literal) for ad in ads):  # a startd sends it as a number
        minutes, days = (slots.table.attribute(name).numbers(0.0) for name in ("ClockMin", "ClockDay"))
        more_days, minutes = np.divmod(minutes + seconds // 60, _DAY // 60)
        for name, values in (("ClockMin", minutes), ("ClockDay", (days + more_days) % 7)):
            distinct, codes = np.unique(values.astype(int), return_inverse=True)
            slots.table.overlay(name, codes, distinct.tolist())
    return slots
