"""The list of slots that a request may take, best first (HTCondor's match list)."""

from abc import ABC, abstractmethod
from bisect import insort
from collections.abc import Iterator
from math import inf
from typing import Protocol

from attrs import evolve

from classads.ad import ClassAd
from classads.values import Value
from negotiator.cycle.accounting.allowance import Allowance
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import TOLERANCE, Reads
from negotiator.cycle.jobs.limits import Limits
from negotiator.cycle.preemption import rules
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.offers import Offer, SlotClaim, Victim
from negotiator.cycle.slots.ranking import MatchKind, RankKey
from negotiator.cycle.state.base import BaseCycle
from negotiator.model.plan import Cause
from negotiator.model.resources import Resources

_CAUSES = {MatchKind.IDLE: None, MatchKind.RANK: Cause.RANK, MatchKind.PRIORITY: Cause.PRIORITY}


class RowJudge(Protocol):
    """Evaluates the job on one slot as it is now. `SlotEvaluator` describes the methods."""

    def limits(self, row: int) -> Limits: ...

    def machine_rank(self, row: int) -> Value: ...

    def takes(self, row: int) -> Resources | None: ...

    def rank_key_after_match(self, row: int) -> RankKey | None: ...


class Merger(Protocol):
    def at(self, row: int) -> tuple[RankKey, Offer] | None:
        """The evictions that would make the job fit this partitionable slot, if there are any."""


class BaseCandidates(ABC):
    """The slots that one job matches and its submitter can afford, in rank order. A subclass finds them.

    Consecutive jobs of one request share a list: `take` gives the next slot, and `put_back` returns a
    partitionable slot that still has resources.
    """

    _evaluator: RowJudge
    _ranked: Iterator[RankKey]
    _next: RankKey | None  # the best slot that has not been taken; `_ranked` has the others
    # Stock policy copies two quirks of HTCondor's cached match list: see `put_back` and `_can_pay`.
    _misplaces = _miscounts = False

    def __init__(self, cycle: BaseCycle, submitter: Submitter, job: ClassAd, allowance: Allowance) -> None:
        self._cycle, self._submitter, self._job, self._allowance = cycle, submitter, job, allowance
        self.rank_only = allowance.total.spent
        self.reads: Reads = set()
        self.refused_for_cost = False
        self._merges: dict[int, Offer] = {}  # by parent row; stock policy finds all merges up front
        self._merger: Merger | None = None  # with `fill-slots`, finds each merge on demand
        self._put_back: list[RankKey] = []
        self._in_front: RankKey | None = None
        self._reused = False
        self._cheapest: dict[MatchKind, float] = {}

    @abstractmethod
    def _claim_on(self, row: int) -> SlotClaim: ...

    def _is_reserved(self, row: int) -> bool:
        """Whether a reservation keeps the job off this slot."""
        return False

    def take(self) -> Offer | None:
        """Remove and return the best slot that the submitter's limits allow. Skipped slots are dropped."""
        while (rank_key := self._pop()) is not None:
            offer = self._offer(rank_key)
            if (
                offer
                and self._within_hard_limits(offer)
                and self._cycle.guards.allow(self._job, offer.victims)
            ):
                if self._affordable(offer):
                    self._reused = True
                    return offer
                self.refused_for_cost = True
            if self._next and not self._merges and all(map(self._out_of_reach, self._cheapest.items())):
                self._ranked, self._next = iter(()), None
        return None

    def put_back(self, offer: Offer) -> None:
        """Return a just-matched partitionable slot to the list, if the job still matches what is left."""
        cycle, row = self._cycle, offer.row
        if not cycle.slots.divisible[row] or cycle.ledger.taken[row]:
            return
        rank_key = None if offer.victims and not self._merger else self._evaluator.rank_key_after_match(row)
        if rank_key is None and self._merger and (found := self._merger.at(row)):
            rank_key = found[0]
        if rank_key is None or self._is_reserved(row):
            return
        # HTCondor reinserts the slot in reverse order: ahead of better slots and behind worse ones.
        if self._misplaces and self._next is not None and rank_key[:-1] <= self._next[:-1]:
            self._in_front = rank_key
        else:
            insort(self._put_back, rank_key)

    def _pop(self) -> RankKey | None:
        if self._in_front:
            head, self._in_front = self._in_front, None
            return head
        if self._put_back and self._next is None:
            return self._put_back.pop(0 if self._misplaces else -1)
        if self._put_back and self._next and not self._misplaces and self._put_back[-1] > self._next:
            return self._put_back.pop()
        best, self._next = self._next, next(self._ranked, None)
        return best

    def _offer(self, rank_key: RankKey) -> Offer | None:
        slots, row = self._cycle.slots, rank_key.row
        if (self._merges or self._merger) and self._overlaps_a_merge(row):
            return None
        limits = self._evaluator.limits(row)
        if row in self._merges:
            return evolve(self._merges[row], limits=limits)
        if rank_key.kind != MatchKind.IDLE and self._merger and slots.partitionable[row]:
            return self._merge(self._merger, rank_key, limits)
        if rank_key.kind != MatchKind.IDLE:
            victim = self._victim(row, rank_key.kind)
            return Offer(row, victim.claim.weight, {}, (victim,), limits) if victim else None
        if not slots.partitionable[row]:
            return Offer(row, float(slots.weight[row]), limits=limits)
        takes = self._evaluator.takes(row)
        return (
            None if takes is None else Offer(row, carving.present_cost(slots, row, takes), takes, (), limits)
        )

    def _merge(self, merger: Merger, foreseen: RankKey, limits: Limits) -> Offer | None:
        """Find the real merge for a slot. If it ranks below its estimate, put it back in the list."""
        if (found := merger.at(foreseen.row)) is None:
            return None
        if found[0] < foreseen:
            insort(self._put_back, found[0])
            return None
        return evolve(found[1], limits=limits)

    def _victim(self, row: int, kind: float) -> Victim | None:
        cycle, submitter = self._cycle, self._submitter
        claim = self._claim_on(row)
        if kind == MatchKind.RANK:
            return rules.outranked(claim, cycle.slots.ads[row], self._evaluator.machine_rank(row))
        spared = rules.can_spare(cycle, submitter, [claim])
        return rules.outprioritized(cycle, claim, submitter) if spared else None

    def _overlaps_a_merge(self, row: int) -> bool:
        """Whether this slot, or a child that its merge needs, has already been given away."""
        ledger = self._cycle.ledger
        victims = self._merges[row].victims if row in self._merges else ()
        return bool(ledger.taken[row]) or any(ledger.displaced[victim.claim.slot] for victim in victims)

    def _affordable(self, offer: Offer) -> bool:
        return self._can_pay(offer.cost, offer.preempts)

    def _note_cost(self, how: MatchKind, cost: float) -> None:
        self._cheapest[how] = min(cost, self._cheapest.get(how, inf))

    def _out_of_reach(self, cheapest: tuple[MatchKind, float]) -> bool:
        """Whether the submitter cannot afford even the cheapest slot of this kind of match."""
        cycle, (kind, cost) = self._cycle, cheapest
        if kind is MatchKind.IDLE and cost > self._most_for_an_idle_slot():
            return True
        if kind is MatchKind.PRIORITY and not rules.may_preempt(cycle, self._submitter):
            return True
        return self.refused_for_cost and not self._can_pay(cost, _CAUSES[kind])

    def _can_pay(self, cost: float, preempts: Cause | None) -> bool:
        total, idle = self._allowance.total, self._allowance.idle
        if preempts is None:
            return idle.overrun(cost) <= 0
        # HTCondor then checks rank preemption too, against either budget
        if self._miscounts and self._reused:
            return total.overrun(cost) <= 0 or idle.overrun(cost) <= 0
        return preempts is Cause.RANK or total.overrun(cost) <= 0

    def _within_hard_limits(self, offer: Offer) -> bool:
        cycle, submitter = self._cycle, self._submitter
        if cycle.ledger.limit_reached(offer.limits):
            return False
        if not cycle.policy.corrections.true_quotas:
            return True
        # Quotas do not apply to rank preemption, or to preemption within one group. Ceilings always do.
        homes = (cycle.root.home_of(victim.claim.submitter) for victim in offer.victims)
        exempt = offer.preempts is Cause.RANK or (
            offer.victims and all(home is submitter.group for home in homes)
        )
        return (
            offer.cost <= (cycle.ledger.ceiling_room(submitter) if exempt else self._hard_room()) + TOLERANCE
        )

    def _most_for_an_idle_slot(self) -> float:
        return self._hard_room() + TOLERANCE if self._cycle.policy.corrections.true_quotas else inf

    def _hard_room(self) -> float:
        ledger = self._cycle.ledger
        return min(ledger.ceiling_room(self._submitter), ledger.quota_room(self._submitter))
