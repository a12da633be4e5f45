"""Builds a request's list of slots by judging it against the whole slot table at once."""

import heapq
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from classads.ad import ClassAd
from classads.values import is_true
from negotiator.cycle.accounting.allowance import Allowance
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import Mask, Numbers, Rows, uniform
from negotiator.cycle.jobs.limits import limits_in
from negotiator.cycle.matching.backfill import barred, bars
from negotiator.cycle.matching.base_candidates import BaseCandidates
from negotiator.cycle.preemption import pslot, rules
from negotiator.cycle.preemption.overlays import refresh_usage
from negotiator.cycle.slots.evaluator import SlotEvaluator
from negotiator.cycle.slots.offers import SlotClaim, claim_on
from negotiator.cycle.slots.ranking import MatchKind, RankKey, best_first, rank_key_of
from negotiator.cycle.slots.requirements import Fit, fit
from negotiator.cycle.slots.table import Slots
from negotiator.cycle.state.cycle import Cycle


class Candidates(BaseCandidates):
    _cycle: Cycle

    def __init__(self, cycle: Cycle, submitter: Submitter, job: ClassAd, allowance: Allowance) -> None:
        super().__init__(cycle, submitter, job, allowance)
        self._evaluator = SlotEvaluator(cycle.slots, job, self.reads)
        self._misplaces = not cycle.policy.corrections.fill_slots and cycle.reuses_lists
        self._miscounts = not cycle.policy.corrections.settle and cycle.reuses_lists

        refresh_usage(cycle)
        self._ranked = self._judge()
        if refresh_usage(cycle):  # the rules read usage attributes, and those were out of date
            self.refused_for_cost = False
            self._ranked = self._judge()
        self._next = next(self._ranked, None)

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
            too_big = idle & (cost > self._most_for_an_idle_slot())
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
                self._note_cost(kind, float(costs.min()))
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

    def _claim_on(self, row: int) -> SlotClaim:
        return claim_on(self._cycle.slots, row)

    def _is_reserved(self, row: int) -> bool:
        cycle = self._cycle
        return bool(cycle.ledger.reservations) and bars(cycle, self._submitter, self._job, row, self.reads)
