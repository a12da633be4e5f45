"""The slots of a small cycle. The engine's rules for one slot judge them, and the verdicts are kept."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from math import inf
from operator import attrgetter
from random import Random
from typing import NamedTuple, TypeVar

import numpy as np

from classads.ad import ClassAd
from classads.entries import Entry
from classads.nodes import Expr
from classads.values import Value, is_true
from negotiator.cycle.arrays import Numbers, Reads
from negotiator.cycle.preemption.rules import RANKS_HIGHER, RANKS_NO_LOWER
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.base import BaseSlots
from negotiator.cycle.slots.offers import SlotClaim
from negotiator.cycle.slots.ranking import MatchKind, RankKey, rank_key_of
from negotiator.cycle.slots.requirements import accept
from negotiator.cycle.slots.table import Slots
from negotiator.model.jobs import job_key, schedd_of
from negotiator.model.resources import Resources, resource_names, resources_of
from negotiator.simulation.shortcuts.backlog import Backlog, Kind
from negotiator.simulation.small_cycle.rows import SlotRow
from negotiator.simulation.small_cycle.verdicts import MATCH, ORDER, RANK, Verdicts

_T = TypeVar("_T")
_name = attrgetter("name")


class MachineRank(NamedTuple):
    """A slot's `Rank` of a job, and how it compares with that of the running job."""

    value: Value
    number: float
    is_higher: bool
    is_no_lower: bool


class _Ads:
    def __init__(self, rows: list[SlotRow]) -> None:
        self._rows = rows

    def entry(self, row: int, key: str) -> Entry | None:
        return self._rows[row].ad.entry(key)

    def ad(self, row: int) -> ClassAd:
        return self._rows[row].ad

    def update(self, row: int, changes: Mapping[str, object]) -> None:
        changed = self._rows[row] = copy(self._rows[row])  # the original serves the next cycle
        changed.set_ad(changed.ad.updated(changes))


class SmallSlots(BaseSlots):
    _random = Random(0)  # no rule in scope calls `random()`, and seeding one for each cycle is slow

    def __init__(
        self, rows: Sequence[SlotRow], now: int, empty_pool: Slots, backlog: Backlog, verdicts: Verdicts
    ) -> None:
        super().__init__(empty_pool.policy, now, now)
        self.published = rows
        """The rows in the pool's own order, in which the claims on a slot are oldest first."""
        self.rows = rows = sorted(rows, key=_name)
        self.table = _Ads(rows)
        self.ads, self.names = [row.ad for row in rows], list(map(_name, rows))
        self.partitionable = np.array([row.partitionable for row in rows], bool)
        self.claimed = np.array([row.holder is not None for row in rows], bool)
        self.weight = np.array([row.weight for row in rows], float)
        self.consuming, self.collateral = np.zeros(len(rows), bool), np.zeros(len(rows))
        self.fills = self.policy.corrections.fill_slots
        """Whether a partitionable slot takes several jobs a cycle. If not, `Requirements` alone decide."""
        self.divisible = self.partitionable if self.fills else self.consuming
        self.hands_out = empty_pool.hands_out
        self._backlog, self._verdicts = backlog, verdicts

    def ranks_for(self, job: ClassAd, reads: Reads) -> Numbers:
        kind = self._backlog.kind_of(job_key(job))
        return np.array([self.machine_rank(row, kind).number for row in range(len(self))], float)

    def current_ranks(self) -> Numbers:
        return np.array([ad.number("CurrentRank", 0.0) for ad in self.ads], float)

    def weighing(self, row: int) -> Expr | None:
        return self.ads[row].expr("SlotWeight")

    def resources_listed(self, row: int) -> tuple[str, ...]:
        return resource_names(self.ads[row].string("MachineResources"))

    def retirement_left(self, row: int) -> float:
        left = self.attribute(self.ads[row], "retirementtimeremaining")
        return left if isinstance(left, int | float) else 0

    def claim_on(self, row: int) -> SlotClaim:
        slot, ad, retires_at = self.rows[row], self.ads[row], self.now + int(self.retirement_left(row))
        job = ad.string("JobId"), schedd_of(ad)
        return SlotClaim(slot.name, row, slot.holder or "", slot.weight, resources_of(ad), retires_at, *job)

    def machine_rank(self, row: int, kind: Kind) -> MachineRank:
        return self._verdict(RANK, row, kind, self._rank)

    def accepts(self, row: int, kind: Kind) -> bool:
        """Whether the job has room in the slot, and both `Requirements` are true."""
        slot = self.rows[row]
        is_measured = self.fills and (slot.partitionable or slot.parent)
        if is_measured and not carving.fits(slot.ad.number, self.takes(row, kind)):
            return False
        return self._verdict(MATCH, row, kind, self._match)

    def rank_key(self, row: int, kind: Kind, how: MatchKind) -> RankKey:
        """The slot's sort key for the job, without its `PREEMPTION_RANK`."""
        return RankKey(*self._verdict(ORDER, row, kind, self._order), float(how), 0.0, -inf, -row)

    def takes(self, row: int, kind: Kind) -> Resources:
        takes: Resources | None = self._verdicts.requests.get(kind)
        if takes is None:
            noted = self._noted_from
            noted.target, noted.clock = set(), False
            takes = carving.takes_of(self, row, self.rows[row].ad, kind.ad, set()) or {}
            if not noted.target:
                self._verdicts.keep(self._verdicts.requests, kind, takes, noted.clock)
        return takes

    def _verdict(self, topic: str, row: int, kind: Kind, judge: Callable[[int, ClassAd], _T]) -> _T:
        known = self._verdicts.on(topic, self.rows[row])
        verdict: _T | None = known.get(kind)
        if verdict is None:
            self._noted.clock = self._noted_from.clock = False
            verdict = judge(row, kind.ad)
            self._verdicts.keep(known, kind, verdict, self._noted.clock or self._noted_from.clock)
        return verdict

    def _rank(self, row: int, job: ClassAd) -> MachineRank:
        slot = self.rows[row].ad
        value = self.attribute(slot, "rank", job)
        higher, no_lower = (is_true(self.evaluate(it, slot, job)) for it in (RANKS_HIGHER, RANKS_NO_LOWER))
        return MachineRank(value, float(value) if isinstance(value, int | float) else 0.0, higher, no_lower)

    def _match(self, row: int, job: ClassAd) -> bool:
        return all(accept(self, self.rows[row].ad, job, set()))

    def _order(self, row: int, job: ClassAd) -> tuple[float, float, float]:
        return rank_key_of(self, row, self.rows[row].ad, job, MatchKind.IDLE, set())[:3]
