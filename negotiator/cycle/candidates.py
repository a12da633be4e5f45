"""The slots that a request may have, best first. Look-alike jobs in a row share one list."""

import heapq
from collections.abc import Callable, Iterator

import numpy as np
from attrs import evolve
from sortedcontainers import SortedList

from classads.ad import ClassAd
from classads.values import is_true
from negotiator.cycle import carving, merging, preemption
from negotiator.cycle.allowance import Allowance
from negotiator.cycle.arrays import TOLERANCE, Reads
from negotiator.cycle.gangs.backfill import barred, bars
from negotiator.cycle.limits import limits_in
from negotiator.cycle.offers import Offer, claim_on
from negotiator.cycle.overlays import refresh_usage
from negotiator.cycle.ranking import Standing, Way, best_first, standing_of
from negotiator.cycle.requirements import fit, room_for
from negotiator.cycle.state import Cycle
from negotiator.cycle.submitters import Submitter
from negotiator.model.plan import Cause


class Candidates:
    def __init__(self, cycle: Cycle, submitter: Submitter, job: ClassAd, allowance: Allowance) -> None:
        self._cycle, self._submitter, self._job, self._allowance = cycle, submitter, job, allowance
        self.rank_only = allowance.total.spent
        self.reads: Reads = set()
        self.refused_for_cost = False
        self._merges: dict[int, Offer] = {}
        self._put_back: SortedList[Standing] = SortedList()
        self._in_front: Standing | None = None
        self._reused = False
        # Two accidents of a list that HTCondor reuses: see `put_back` and `_affordable`.
        self._misplaces = not cycle.policy.corrections.fill_slots and cycle.reuses_lists
        self._miscounts = not cycle.policy.corrections.settle and cycle.reuses_lists

        refresh_usage(cycle)
        self._ranked = self._judge()
        if refresh_usage(cycle):  # this judgement was the first to read the usage
            self._ranked = self._judge()
        self._next = next(self._ranked, None)

    def take(self) -> Offer | None:
        """The best slot that the submitter's limits allow now. Those passed over do not come again."""
        while (standing := self._pop()) is not None:
            offer = self._offer(standing)
            if (
                offer
                and self._within_hard_limits(offer)
                and self._cycle.guards.allow(self._job, offer.victims)
            ):
                if self._affordable(offer):
                    self._reused = True
                    return offer
                self.refused_for_cost = True
        return None

    def put_back(self, row: int) -> None:
        """Judge a slot again that has just given a job part of itself."""
        slots = self._cycle.slots
        slot = slots.table.ad(row)
        if (
            not self._cycle.ledger.taken[row]
            and room_for(slots, row, slot, self._job, self.reads) is not None
            and not bars(self._cycle, self._submitter, self._job, row, self.reads)
        ):
            standing = standing_of(slots, row, slot, self._job, Way.IDLE, self.reads)
            # HTCondor sorts it in the wrong way round: ahead of better slots, and behind worse ones.
            if self._misplaces and self._next is not None and standing[:-1] <= self._next[:-1]:
                self._in_front = standing
            else:
                self._put_back.add(standing)

    def still_valid(self, presented: Callable[[], ClassAd]) -> bool:
        """Whether the next job, presented with the usage as it is now, can go by this list."""
        cycle, head = self._cycle, self._next
        policy = cycle.policy
        merges_are_stale = self._merges and (policy.corrections.fill_slots or not self._miscounts)
        if merges_are_stale or self.rank_only != self._allowance.total.spent:
            return False
        if not cycle.reuses_lists:
            return not refresh_usage(cycle) and not any(name.endswith("inuse") for name in self.reads)
        if policy.preemption_requirements_stable and policy.preemption_rank_stable:
            return True
        if head is None or head.way == Way.IDLE:
            return head is not None or policy.preemption_requirements_stable
        refresh_usage(cycle)
        job, slot, rule = presented(), cycle.slots.table.ad(head.row), policy.preemption_requirements
        recheck = rule and head.way == Way.PRIORITY and not policy.preemption_requirements_stable
        if rule and recheck and not is_true(cycle.slots.evaluate(rule, slot, job)):
            return False
        now = standing_of(cycle.slots, head.row, slot, job, Way(int(head.way)), set())
        return policy.preemption_rank_stable or now.preemption_rank == head.preemption_rank

    def _pop(self) -> Standing | None:
        if self._in_front:
            head, self._in_front = self._in_front, None
            return head
        if self._put_back and self._next is None:
            return self._put_back.pop(0 if self._misplaces else -1)
        if self._put_back and self._next and not self._misplaces and self._put_back[-1] > self._next:
            return self._put_back.pop()
        best, self._next = self._next, next(self._ranked, None)
        return best

    def _judge(self) -> Iterator[Standing]:
        cycle, job, allowance, reads = self._cycle, self._job, self._allowance, self.reads
        slots, on_offer = cycle.slots, cycle.on_offer
        merge = cycle.may_merge and not allowance.idle_only
        if merge:
            on_offer &= ~merging.rolled_up(cycle)
        if cycle.gangs.holds:
            on_offer &= ~barred(cycle, self._submitter, job, reads)
        verdict = fit(slots, job, reads)
        matching = verdict.matching & on_offer
        among = matching & ~cycle.held if allowance.idle_only else matching
        ways = preemption.ways_in(cycle, self._submitter, job, among, reads)

        if self.rank_only:
            allowed = ways == Way.RANK
        else:
            idle, cost = ways == Way.IDLE, verdict.least_cost
            if cycle.policy.corrections.true_quotas:
                ways[idle & (cost > self._hard_room() + TOLERANCE)] = Way.NONE
                idle = ways == Way.IDLE
            too_dear = idle & (allowance.idle.overrun(cost) > 0)
            too_dear |= (ways == Way.PRIORITY) & (allowance.total.overrun(cost) > 0)
            self.refused_for_cost = bool(too_dear.any())
            allowed = (ways != Way.NONE) & ~too_dear
        rows = np.flatnonzero(allowed)
        ranked = best_first(slots, job, rows, ways, reads) if len(rows) else iter(())
        if not merge:
            return ranked

        parents = on_offer & slots.partitionable & ~verdict.matching
        found = list(merging.merges(cycle, self._submitter, job, parents, self.rank_only, reads))
        self.refused_for_cost |= not all(self._affordable(offer) for _, offer in found)
        found = [(standing, offer) for standing, offer in found if self._affordable(offer)]
        self._merges = {offer.row: offer for _, offer in found}
        return heapq.merge(ranked, sorted((standing for standing, _ in found), reverse=True), reverse=True)

    def _offer(self, standing: Standing) -> Offer | None:
        cycle, job, row = self._cycle, self._job, standing.row
        slots = cycle.slots
        if self._merges and self._overlaps_a_merge(row):
            return None
        slot = slots.table.ad(row)
        limits = limits_in(slots.job_attribute(job, "concurrencylimits", slot, self.reads))
        if row in self._merges:
            return evolve(self._merges[row], limits=limits)
        if standing.way != Way.IDLE:
            claim, way = claim_on(slots, row), Way(int(standing.way))
            if way is Way.PRIORITY and not preemption.can_spare(cycle, self._submitter, [claim]):
                return None
            victim = preemption.victim(cycle, claim, way, self._submitter, job, slot)
            return Offer(row, claim.weight, {}, (victim,), limits)
        if not slots.partitionable[row]:
            return Offer(row, float(slots.weight[row]), limits=limits)
        takes = carving.takes_of(slots, row, slot, job, self.reads)
        return (
            None if takes is None else Offer(row, carving.cost_of(slots, row, slot, takes), takes, (), limits)
        )

    def _overlaps_a_merge(self, row: int) -> bool:
        """A child that is a candidate of its own may have gone with its parent, or the other way round."""
        ledger = self._cycle.ledger
        victims = self._merges[row].victims if row in self._merges else ()
        return bool(ledger.taken[row]) or any(ledger.displaced[victim.claim.slot] for victim in victims)

    def _affordable(self, offer: Offer) -> bool:
        total, idle = self._allowance.total, self._allowance.idle
        if offer.preempts is None:
            return idle.overrun(offer.cost) <= 0
        if self._miscounts and self._reused:  # either budget will do, but even rank preemption needs one
            return total.overrun(offer.cost) <= 0 or idle.overrun(offer.cost) <= 0
        return offer.preempts is Cause.RANK or total.overrun(offer.cost) <= 0

    def _within_hard_limits(self, offer: Offer) -> bool:
        cycle, submitter = self._cycle, self._submitter
        if cycle.ledger.limit_reached(offer.limits):
            return False
        if not cycle.policy.corrections.true_quotas:
            return True
        # A machine's rank outweighs quotas, and a group does not grow by what it takes from its own members.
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
