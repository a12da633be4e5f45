"""Finds the slots that a kind of job could get, whatever its submitter may spend."""

from collections.abc import Iterable

import numpy as np

from classads.ad import ClassAd
from classads.values import is_true
from negotiator.cycle.accounting.groups import GroupNode
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.preemption import rules
from negotiator.cycle.preemption.overlays import holder_attributes
from negotiator.cycle.slots.ranking import MatchKind
from negotiator.simulation.shortcuts.backlog import Kind
from negotiator.simulation.small_cycle.cycle import SmallCycle
from negotiator.simulation.small_cycle.scope import NeedsEngine


class Openings:
    """`direct` has the slots that the job can take whole or in part, as they are.

    `evictable` has the claims whose eviction might make room for it in their partitionable slot.
    """

    def __init__(
        self, cycle: SmallCycle, submitter: Submitter, group: GroupNode, kind: Kind, idle_only: bool
    ) -> None:
        self._cycle, self._submitter, self._group, self.kind = cycle, submitter, group, kind
        slots, (idle, held) = cycle.slots, cycle.open_rows()
        self.direct = {at: MatchKind.IDLE for at in idle if slots.accepts(at, kind)}
        self.evictable: list[int] = []
        if held and not idle_only:
            self._add_claims(held)

    def __bool__(self) -> bool:
        return bool(self.direct or self.evictable)

    def presented(self) -> ClassAd:
        """The job with what the negotiator says of its submitter, if a rule reads that."""
        cycle, job = self._cycle, self.kind.ad
        return cycle.as_presented(job, self._submitter, self._group) if cycle.scope.reads_submitter else job

    def with_holder(self, at: int) -> ClassAd:
        """The claim's ad with what the negotiator says of its holder."""
        row = self._cycle.slots.rows[at]
        return row.ad.updated(holder_attributes(self._cycle, row.holder or ""))

    def _add_claims(self, held: list[int]) -> None:
        cycle, slots, kind = self._cycle, self._cycle.slots, self.kind
        by_priority = cycle.scope.preempts_by_priority and rules.may_preempt(cycle, self._submitter)
        claims = {}
        for at in held:
            row, rank = slots.rows[at], slots.machine_rank(at, kind)
            if rank.is_higher or (by_priority and rank.is_no_lower and self._yields(at)):
                rolled_up = cycle.may_merge and row.parent and row.ad.flag("PslotRollupInformation")
                if not rolled_up and slots.accepts(at, kind):
                    claims[at] = MatchKind.RANK if rank.is_higher else MatchKind.PRIORITY
            if cycle.may_merge and row.parent and self._may_merge(at, slots.row_of[row.parent], by_priority):
                self.evictable.append(at)
        if cycle.guards.active:
            claims = {at: claims[at] for at in self._unshielded(claims)}
            self.evictable = self._unshielded(self.evictable)
        self.direct |= claims

    def _may_merge(self, at: int, parent: int, by_priority: bool) -> bool:
        slots = self._cycle.slots
        if parent in self.direct:
            return False
        ours, theirs = slots.machine_rank(parent, self.kind).number, slots.ads[at].number("CurrentRank", 0.0)
        if ours == theirs and by_priority and self._requirements_allow(at):
            raise NeedsEngine
        return ours > theirs and slots.retirement_left(at) < 1

    def _yields(self, at: int) -> bool:
        """Whether the claim gives way to the submitter's priority."""
        cycle, row = self._cycle, self._cycle.slots.rows[at]
        return rules.can_lose(
            cycle, row.holder or "", row.weight, self._submitter
        ) and self._requirements_allow(at)

    def _requirements_allow(self, at: int) -> bool:
        slots, rule = self._cycle.slots, self._cycle.policy.preemption_requirements
        if slots.rows[at].holder == self._submitter.name:
            return False
        return rule is None or is_true(slots.evaluate(rule, self.with_holder(at), self.presented()))

    def _unshielded(self, rows: Iterable[int]) -> list[int]:
        if not (rows := list(rows)):
            return rows
        claims = np.zeros(len(self._cycle.slots), bool)
        claims[rows] = True
        shielded = self._cycle.guards.shielded(self.kind.jobs(1)[0].ad, claims, set()).tolist()
        return [at for at in rows if not shielded[at]]
