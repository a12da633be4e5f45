"""Groups a gang's waiting members into kinds that match alike, and evaluates each kind against every slot."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property

import numpy as np

from classads.ad import ClassAd
from negotiator.cycle.accounting.groups import GroupNode
from negotiator.cycle.arrays import Mask, Numbers, Reads
from negotiator.cycle.gangs.amounts import Matrix, matrix_of
from negotiator.cycle.gangs.reuse import reused
from negotiator.cycle.jobs.limits import Limits, limits_in
from negotiator.cycle.matching import backfill
from negotiator.cycle.preemption import pslot, rules
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.ranking import MatchKind, all_in_order
from negotiator.cycle.slots.requirements import Fit, fit
from negotiator.cycle.slots.table import Slots
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.gangs import CycleGang, CycleMember, MemberState
from negotiator.model.gang.description import Role, RolePath
from negotiator.model.slots import BOUND_PODS

MAX_KINDS = 256


class SlotFit:
    """A member's job evaluated against every slot, whoever submitted it.

    `fits` marks the slots whose requirements and size allow it, idle or claimed, and `takes` is what it would
    take of each.
    """

    def __init__(self, cycle: Cycle, slots: Slots, job: ClassAd) -> None:
        self._cycle, self._slots, self.job = cycle, slots, job
        self.reads: Reads = {"numapolicy", "numaresources", "concurrencylimits", "allowedexecuteduration"}
        question = ("fit now", *slots.hands_out)
        self._verdict, self.takes, self.has_room = reused(cycle, question, job, self.reads, self._test)
        self.fits = self._verdict.matching & self.has_room

    def _test(self, reads: Reads) -> tuple[Fit, Matrix, Mask]:
        slots, job = self._slots, self.job
        verdict, wants = fit(slots, job, reads), carving.requested(slots, job, reads)
        has_room = carving.has_room(carving.usable_room(slots, job, reads), wants)
        return verdict, matrix_of(wants, list(slots.hands_out)), has_room

    def _matching_when_empty(self) -> Mask:
        """The slots of the empty pool that the job matches."""
        empty = self._cycle.empty_pool.exact.handing_out(self._slots.hands_out)
        return reused(
            self._cycle,
            ("fit when empty", *empty.hands_out),
            self.job,
            self.reads,
            lambda reads: fit(empty, self.job, reads),
        ).matching

    @cached_property
    def fits_when_empty(self) -> Mask:
        cycle = self._cycle
        fits: Mask = self.fits & (self._slots.host == np.arange(len(self._slots)))
        if self._slots.partitionable.any():
            accepted = self._matching_when_empty() & cycle.empty_pool.partitionable
            fits[cycle.empty_pool_rows] |= accepted & ~self.has_room[cycle.empty_pool_rows]
        return fits

    @cached_property
    def could_ever_fit(self) -> Mask:
        """The slots that could hold a member once their present jobs have left.

        Besides `fits_when_empty`, those are the Kubernetes Nodes that refuse it only because of the pods now
        on them.
        """
        cycle, fits = self._cycle, self.fits_when_empty.copy()
        has_pods = self._slots.table.attribute(BOUND_PODS).numbers(-1.0)[cycle.empty_pool_rows] >= 0
        if has_pods.any():
            fits[cycle.empty_pool_rows] |= self._matching_when_empty() & has_pods
        return fits


class MemberKind(SlotFit):
    """Waiting members of one role that match the same slots.

    `match_kinds` says how a member would get each slot, and `intrudes` where it would delay a reservation.
    """

    def __init__(self, cycle: Cycle, slots: Slots, gang: CycleGang, role: Role, job: ClassAd) -> None:
        super().__init__(cycle, slots, job)
        self.role = role
        self.members: list[CycleMember] = []
        self.match_kinds = rules.match_kinds(cycle, gang.submitter, job, self.fits, self.reads)
        self.intrudes = backfill.intrusions(cycle, gang.submitter, job, self.reads, gang.key)
        self.merges = (
            pslot.EvictableChildren(cycle, gang.submitter, job, False, self.reads)
            if cycle.may_merge
            else None
        )
        self._least_cost = self._verdict.least_cost
        self._limits: list[Limits] = [{}]
        self.limit_codes = np.zeros(len(slots), dtype=np.intp)
        if expr := job.expr("ConcurrencyLimits"):
            self.limit_codes, values = slots.table.evaluate_from(job, expr, self.reads).codes()
            self._limits = [limits_in(value) for value in values]

    def best_of(self, rows: Mask, most: int | None = None) -> list[int]:
        """Return these slots in the order in which a plain job would take them."""
        match_kinds = np.where(self._slots.partitionable, float(MatchKind.IDLE), self.match_kinds)
        best: list[int] = all_in_order(self._slots, self.job, np.flatnonzero(rows), match_kinds)[
            :most
        ].tolist()
        return best

    def limit_names(self) -> set[str]:
        return {name for limits in self._limits for name in limits}

    def limits_on(self, row: int) -> Limits:
        return self._limits[int(self.limit_codes[row])]

    def costs(self, rows: list[int]) -> Numbers:
        """What a member adds to its submitter's usage on each of these rows."""
        slots, costs = self._slots, self._least_cost[rows]
        for place in np.flatnonzero((costs <= 0) & slots.partitionable[rows]).tolist():
            row = rows[place]
            slot = slots.table.ad(row)
            costs[place] = carving.cost_of(
                slots, row, slot, carving.takes_of(slots, row, slot, self.job, set()) or {}
            )
        return costs


def kinds_of(cycle: Cycle, slots: Slots, gang: CycleGang, group: GroupNode) -> Iterator[MemberKind]:
    """Yield the kinds of a gang's waiting members.

    A role with a `Spread` and no waiting member yields a kind with no members, because its slots decide
    which domains count.
    """
    waiting: dict[RolePath, list[tuple[CycleMember, ClassAd]]] = defaultdict(list)
    placed: dict[RolePath, ClassAd] = {}
    for member in gang.members:
        if member.job and member.state is MemberState.WAITING:
            waiting[member.position.role.path].append((member, member.job.ad))
        elif member.job:
            placed[member.position.role.path] = member.job.ad

    def judged(role: Role, job: ClassAd) -> MemberKind:
        return MemberKind(cycle, slots, gang, role, cycle.as_presented(job, gang.submitter, group))

    for role in gang.description.member_roles:
        parts = [waiting[role.path]] if role.path in waiting else []
        for part in parts:
            kind = judged(role, part[0][1])
            keys = tuple(sorted(kind.reads))
            alike: dict[Hashable, list[tuple[CycleMember, ClassAd]]] = defaultdict(list)
            for member, ad in part:
                alike[ad.signature(keys)].append((member, ad))
            own, *others = alike.values()
            kind.members = [member for member, _ in own]
            parts += others
            yield kind
    spread = {
        path
        for constraint in gang.description.all_constraints()
        if constraint.max_skew
        for path in constraint.roles
    }
    for role in gang.description.member_roles:
        if role.path in spread and role.path in placed and role.path not in waiting:
            yield judged(role, placed[role.path])
