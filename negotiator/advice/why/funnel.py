"""Count how many slots each clause and rule removes from a job's choice.

A partitionable slot and its dynamic slots count as one.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations, islice

import numpy as np

from classads.ad import ClassAd
from classads.nodes import Expr
from negotiator.advice.blame import REFUSALS_READ, blamed, refusals_by_clause
from negotiator.advice.clauses import clauses_of
from negotiator.advice.quoting import quote
from negotiator.advice.why.explanation import FunnelStep
from negotiator.advice.why.inquiry import Inquiry
from negotiator.cycle.arrays import Mask
from negotiator.cycle.preemption.rules import match_kinds
from negotiator.cycle.slots.carving import big_enough
from negotiator.cycle.slots.ranking import MatchKind
from negotiator.cycle.slots.requirements import fit
from negotiator.model.plan import Reason, Why

_REFUSALS_NAMED = 5
_CLAUSES_COMPARED = 40
_LAST_RULES = {
    Reason.FAIR_SHARE: "its submitter's fair share",
    Reason.QUOTA: "its group's quota",
    Reason.CEILING: "its submitter's ceiling",
    Reason.CONCURRENCY_LIMIT: "a concurrency limit",
    Reason.RESERVED: "reserved for others",
    Reason.RETIREMENT: "protected from eviction",
    Reason.GANG_INCOMPLETE: "the rest of its gang is missing",
    Reason.GANG_NO_ROOM: "too few for its whole gang",
    Reason.TOPOLOGY: "its gang's Pack and Spread",
}


class Funnel:
    """The slots that remain open to one job, rule by rule. Masks have a row for each slot of the empty
    pool.
    """

    def __init__(self, inquiry: Inquiry, job: ClassAd) -> None:
        self._cycle = cycle = inquiry.cycle
        self._submitter, self._job = inquiry.submitter(job), inquiry.presented(job)
        self._empty = cycle.empty_pool
        self._when_empty, self._now = fit(self._empty, self._job, set()), fit(cycle.slots, self._job, set())
        self._accepts = {
            clause: self._empty.table.evaluate_from(self._job, clause).is_true() for clause in clauses_of(job)
        }

    @cached_property
    def suitable(self) -> Mask:
        """The slots that the job matches now, or would match if their jobs left."""
        cycle, now = self._cycle, self._now
        has_room = big_enough(cycle.slots, self._job, set()) & ~cycle.held & ~cycle.ledger.taken
        refusing = (has_room & now.job_accepts & ~now.slot_accepts)[cycle.empty_pool_rows]
        suitable: Mask = (self._when_empty.matching & ~refusing) | self._by_host(now.matching)
        return suitable

    def steps(self, reason: Reason | None) -> Iterator[FunnelStep]:
        left = np.ones(len(self._empty), dtype=bool)

        def step(rule: str, passes: Mask, alone: int | None = None) -> FunnelStep:
            removed = int(np.count_nonzero(left & ~passes))
            np.logical_and(left, passes, out=left)
            return FunnelStep(rule, removed, int(np.count_nonzero(left)), alone)

        yield step("all slots", left)
        for clause, accepts in self._accepts.items():
            yield step(quote(clause, self._job), accepts | self.suitable, int(np.count_nonzero(accepts)))
        rules = [("too small, even when empty", big_enough(self._empty, self._job, set()) | self.suitable)]
        rules += self._refusals(left & rules[0][1] & ~self.suitable)
        rules += [("the slot's Requirements", self.suitable), *self._occupation()]
        if reason is not None:
            rules.append((_LAST_RULES.get(reason, reason.value), np.zeros_like(left)))
        yield from (made for rule, passes in rules if (made := step(rule, passes)).removed)

    def blamed(self, why: Why) -> str:
        """Return the cycle's explanation with the failing clause added.

        If the job would match an empty slot, the clause is sought in the slots as they are now.
        """
        return blamed(why, self._cycle.slots if self._when_empty.matching.any() else self._empty, self._job)

    def conflicts(self) -> list[tuple[str, ...]]:
        """Return sets of clauses that some slots meet singly but none together: all such pairs, or one
        larger set.
        """
        met = [clause for clause, accepts in self._accepts.items() if accepts.any()][:_CLAUSES_COMPARED]
        if not met or self._together(met):
            return []
        pairs = [list(pair) for pair in combinations(met, 2) if not self._together(list(pair))]
        core = met
        for clause in () if pairs else met:
            rest = [other for other in core if other is not clause]
            core = core if self._together(rest) else rest
        return [tuple(quote(each, self._job) for each in clauses) for clauses in pairs or [core]]

    def _together(self, clauses: list[Expr]) -> bool:
        return bool(np.all([self._accepts[clause] for clause in clauses], axis=0).any())

    def _refusals(self, refusing: Mask) -> list[tuple[str, Mask]]:
        """Return the slots' clauses that refuse the job most often, each with the slots that pass it."""
        slots, rows = self._cycle.slots, np.flatnonzero(refusing)[:REFUSALS_READ].tolist()
        ads = {
            row: slots.table.ad(int(self._cycle.empty_pool_rows[row]))
            if self._when_empty.slot_accepts[row]
            else self._empty.table.ad(row)
            for row in rows
        }
        commonest = islice(refusals_by_clause(slots, ads, self._job).items(), _REFUSALS_NAMED)
        every = np.arange(len(refusing))
        return [(f"the slot requires {text}", ~np.isin(every, refused)) for text, refused in commonest]

    def _occupation(self) -> list[tuple[str, Mask]]:
        cycle = self._cycle
        kinds = match_kinds(
            cycle, self._submitter, self._job, self._now.matching & ~cycle.ledger.taken, set()
        )
        reachable = kinds != MatchKind.NONE
        return [
            (
                "busy with other jobs" if not cycle.ledger.matches else "busy, or would go to other jobs",
                self._by_host(reachable),
            ),
            ("their jobs have retirement time left", self._by_host(reachable & ~cycle.retiring)),
        ]

    def _by_host(self, rows: Mask) -> Mask:
        hosts = np.zeros(len(rows), dtype=bool)
        hosts[self._cycle.slots.host[rows]] = True
        return hosts[self._cycle.empty_pool_rows]
