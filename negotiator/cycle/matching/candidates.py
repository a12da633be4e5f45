"""The list of slots that a request may take, best first (HTCondor's match list)."""

import heapq
from bisect import insort
from collections.abc import Callable, Iterable, Iterator
from math import inf

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from classads.values import is_true
from negotiator.cycle.accounting.allowance import Allowance
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import TOLERANCE, Mask, Numbers, Reads, Rows, uniform
from negotiator.cycle.jobs.limits import Limits, limits_in
from negotiator.cycle.matching.backfill import barred, bars
from negotiator.cycle.preemption import pslot, rules
from negotiator.cycle.preemption.overlays import refresh_usage
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.evaluator import SlotEvaluator
from negotiator.cycle.slots.offers import Offer, Victim, claim_on
from negotiator.cycle.slots.ranking import MatchKind, RankKey, best_first, rank_key_of
from negotiator.cycle.slots.requirements import Fit, fit
from negotiator.cycle.slots.table import Slots
from negotiator.cycle.state.cycle import Cycle
from negotiator.model.plan import Cause

_CAUSES = {MatchKind.IDLE: None, MatchKind.RANK: Cause.RANK, MatchKind.PRIORITY: Cause.PRIORITY}


class Candidates:
    """The slots that one job matches and its submitter can afford, in rank order.

    Consecutive jobs of one request share a list: `take` gives the next slot, and `put_back` returns a
    partitionable slot that still has resources.
    """

    def __init__(self, cycle: Cycle, submitter: Submitter, job: ClassAd, allowance: Allowance) -> None:
        self._cycle, self._submitter, self._job, self._allowance = cycle, submitter, job, allowance
        self.rank_only = allowance.total.spent
        self.reads: Reads = set()
        self._evaluator = SlotEvaluator(cycle.slots, job, self.reads)
        self.refused_for_cost = False
        self._merges: dict[int, Offer] = {}  # by parent row; stock policy finds all merges up front
        self._merger: pslot.MergeFinder | None = None  # with `fill-slots`, finds each merge on demand
        self._put_back: list[RankKey] = []
        self._in_front: RankKey | None = None
        self._reused = False
        self._cheapest: dict[MatchKind, float] = {}
        # Stock policy copies two quirks of HTCondor's cached match list: see `put_back` and `_can_pay`.
        self._misplaces = not cycle.policy.corrections.fill_slots and cycle.reuses_lists
        self._miscounts = not cycle.policy.corrections.settle and cycle.reuses_lists

        refresh_usage(cycle)
        self._ranked = self._judge()
        if refresh_usage(cycle):  # the rules read usage attributes, and those were out of date
            self.refused_for_cost = False
            self._ranked = self._judge()
        self._next = next(self._ranked, None)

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
        if rank_key is None or (
            cycle.ledger.reservations and bars(cycle, self._submitter, self._job, row, self.reads)
        ):
            return
        # HTCondor reinserts the slot in reverse order: ahead of better slots and behind worse ones.
        if self._misplaces and self._next is not None and rank_key[:-1] <= self._next[:-1]:
            self._in_front = rank_key
        else:
            insort(self._put_back, rank_key)

    def still_valid(self, presented: Callable[[], ClassAd]) -> bool:
        """Whether the next job can reuse this list. `presented` gives that job with current usage."""
        cycle, head = self._cycle, self._next
        policy = cycle.policy
        if (
            (self._merges or self._merger) and self._merges_are_stale()
        ) or self.rank_only != self._allowance.total.spent:
            return False
        if not cycle.reuses_lists:
            if cycle.usage_is_looked_up:
                return False
            return not refresh_usage(cycle) and not any(name.endswith("inuse") for name in self.reads)
        if policy.preemption_requirements_stable and policy.preemption_rank_stable:
            return True
        if head is None or head.kind == MatchKind.IDLE:
            return head is not None or policy.preemption_requirements_stable
        refresh_usage(cycle)
        job, slot, rule = presented(), cycle.slots.table.ad(head.row), policy.preemption_requirements
        recheck = rule and head.kind == MatchKind.PRIORITY and not policy.preemption_requirements_stable
        if rule and recheck and not is_true(cycle.slots.evaluate(rule, slot, job)):
            return False
        now = rank_key_of(cycle.slots, head.row, slot, job, MatchKind(int(head.kind)), set())
        return policy.preemption_rank_stable or now.preemption_rank == head.preemption_rank

    def _merges_are_stale(self) -> bool:
        cycle = self._cycle
        if self._merger is None:
            return not self._miscounts
        reads_usage = refresh_usage(cycle) or any(name.endswith("inuse") for name in self.reads)
        return reads_usage or self._miscounts or cycle.guards.active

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

    def _judge(self) -> Iterator[RankKey]:
        cycle, job, allowance, reads = self._cycle, self._job, self._allowance, self.reads
        slots, on_offer = cycle.slots, cycle.on_offer
        merge = cycle.may_merge and not allowance.idle_only
        if merge:
            on_offer &= ~pslot.rolled_up(cycle)
        verdict = fit(slots, job, reads, on_offer)
        matching = verdict.matching & on_offer
        if cycle.screen and not matching.any():
            cycle.screen.note_failure()
        if cycle.ledger.reservations and (merge or matching.any()):
            on_offer &= ~barred(cycle, self._submitter, job, reads)
            matching &= on_offer
        among = matching & ~cycle.held if allowance.idle_only else matching
        ranked = self._rank(slots, *self._match_kinds(among), verdict) if among.any() else iter(())
        if not merge:
            return ranked
        merger = pslot.MergeFinder(cycle, self._submitter, job, self.rank_only, reads)
        parents = on_offer & slots.partitionable & ~verdict.matching
        return heapq.merge(ranked, self._rank_merges(merger, parents), reverse=True)

    def _match_kinds(self, among: Mask) -> tuple[Rows, Numbers]:
        if not self._cycle.may_evict:
            return among.nonzero()[0], uniform(float(MatchKind.IDLE), len(among))
        kinds = rules.match_kinds(self._cycle, self._submitter, self._job, among, self.reads)
        return (kinds != 0).nonzero()[0], kinds

    def _rank_merges(self, merger: pslot.MergeFinder, parents: Mask) -> Iterable[RankKey]:
        if self._cycle.policy.corrections.fill_slots:
            if (foreseen := merger.foreseen(parents)) is None:
                return ()
            self._merger, (merged, kinds) = merger, foreseen
            rows = (kinds != 0).nonzero()[0]
            return self._rank(merged, rows, kinds, fit(merged, self._job, self.reads)) if len(rows) else ()
        found = merger.among(parents)
        self.refused_for_cost |= not all(self._affordable(offer) for _, offer in found)
        found = [(rank_key, offer) for rank_key, offer in found if self._affordable(offer)]
        self._merges = {offer.row: offer for _, offer in found}
        return sorted((rank_key for rank_key, _ in found), reverse=True)

    def _rank(self, slots: Slots, rows: Rows, all_kinds: Numbers, verdict: Fit) -> Iterator[RankKey]:
        """Sort the given rows, leaving out the slots that cost more than the submitter may spend."""
        cycle, allowance = self._cycle, self._allowance
        kinds = all_kinds[rows]
        if self.rank_only:
            rows = rows[kinds == float(MatchKind.RANK)]
        else:
            idle, cost = kinds == float(MatchKind.IDLE), verdict.least_cost[rows]
            most = self._hard_room() + TOLERANCE if cycle.policy.corrections.true_quotas else inf
            too_big = idle & (cost > most)
            too_costly = idle & ~too_big & (allowance.idle.overrun(cost) > 0)
            too_costly |= (kinds == float(MatchKind.PRIORITY)) & (allowance.total.overrun(cost) > 0)
            self.refused_for_cost |= bool(too_costly.any())
            rows = rows[~(too_big | too_costly)]
        if not len(rows := self._within_limits(rows)):
            return iter(())
        kinds, cost = all_kinds[rows], verdict.least_cost[rows]
        for kind in (
            (MatchKind.IDLE, MatchKind.RANK, MatchKind.PRIORITY) if cycle.anything_held else (MatchKind.IDLE,)
        ):
            if len(costs := cost[kinds == float(kind)]):
                self._cheapest[kind] = min(float(costs.min()), self._cheapest.get(kind, inf))
        return best_first(slots, self._job, rows, all_kinds, self.reads)

    def _within_limits(self, rows: Rows) -> Rows:
        """Drop the rows on which a slot-dependent `ConcurrencyLimits` expression is at its limit."""
        cycle, entry = self._cycle, self._job.entry("concurrencylimits")
        if entry is None or entry.value is not None or not len(rows):
            return rows
        codes, values = cycle.slots.table.evaluate_from(self._job, entry.expr, self.reads).codes()
        has_room = np.array([not cycle.ledger.limit_reached(limits_in(value)) for value in values])
        within: Rows = rows[has_room[codes[rows]]]
        return within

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

    def _merge(self, merger: pslot.MergeFinder, foreseen: RankKey, limits: Limits) -> Offer | None:
        """Find the real merge for a slot. If it ranks below its estimate, put it back in the list."""
        if (found := merger.at(foreseen.row)) is None:
            return None
        if found[0] < foreseen:
            insort(self._put_back, found[0])
            return None
        return evolve(found[1], limits=limits)

    def _victim(self, row: int, kind: float) -> Victim | None:
        cycle, submitter = self._cycle, self._submitter
        claim = claim_on(cycle.slots, row)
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

    def _out_of_reach(self, cheapest: tuple[MatchKind, float]) -> bool:
        """Whether the submitter cannot afford even the cheapest slot of this kind of match."""
        cycle, (kind, cost) = self._cycle, cheapest
        if (
            kind is MatchKind.IDLE
            and cycle.policy.corrections.true_quotas
            and cost > self._hard_room() + TOLERANCE
        ):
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

    def _hard_room(self) -> float:
        ledger = self._cycle.ledger
        return min(ledger.ceiling_room(self._submitter), ledger.quota_room(self._submitter))
