"""The state of a small cycle: who holds what, and which slots are open."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from math import inf

from negotiator.cycle.jobs.requests import IdleJobs, Request
from negotiator.cycle.state.base import BaseCycle
from negotiator.model.snapshot import Snapshot
from negotiator.simulation.shortcuts.backlog import Kind
from negotiator.simulation.small_cycle.rows import SlotRow
from negotiator.simulation.small_cycle.scope import Scope
from negotiator.simulation.small_cycle.slots import SmallSlots


class KindRequest(Request):
    """The waiting jobs of one kind. They agree on all that a cycle can read, so they are never split."""

    __slots__ = ("kind",)

    def __init__(self, kind: Kind, jobs: IdleJobs) -> None:
        self.kind, self.jobs = kind, jobs


class SmallCycle(BaseCycle):
    """`rows` are all the slots. `slots` may lack those that no job can preempt."""

    slots: SmallSlots

    def __init__(self, snapshot: Snapshot, slots: SmallSlots, rows: Sequence[SlotRow], scope: Scope) -> None:
        super().__init__(snapshot, slots, sum([row.weight for row in rows]) + snapshot.unlisted_weight)
        self._rows, self.scope = rows, scope
        self.least_weight = min(
            (min(row.weight, 1) if row.partitionable and slots.fills else row.weight for row in rows),
            default=inf,
        )
        self.may_merge = self.may_evict and self.policy.allow_pslot_preemption
        self._charge_claims()
        self._charge_matches_in_flight()
        self._idle = [at for at, row in enumerate(slots.rows) if row.holder is None]
        self._held = [at for at, row in enumerate(slots.rows) if row.holder and self._may_yield(at, row)]
        self._changes_seen = -1
        self._open: tuple[list[int], list[int]] = [], []

    def open_rows(self) -> tuple[list[int], list[int]]:
        """The idle slots that have a CPU left, and the claims that some job might preempt."""
        if self._changes_seen != len(self.ledger.changed_rows):
            self._changes_seen, rows = len(self.ledger.changed_rows), self.slots.rows
            taken, divisible = self.ledger.taken.tolist(), self.slots.divisible.tolist()
            idle = [at for at in self._idle if not taken[at] and (rows[at].cpus or not divisible[at])]
            self._open = idle, [at for at in self._held if not taken[at]]
        return self._open

    @property
    def anything_on_offer(self) -> bool:
        return any(self.open_rows())

    @property
    def anything_held(self) -> bool:
        return bool(self._held)

    @property
    def anything_preemptable(self) -> bool:
        return bool(self._held)

    @property
    def claim_counts(self) -> Counter[str]:
        return self._claim_counts

    def total_quota(self) -> float:
        return self.pool_weight

    def idle_weight(self) -> float | None:
        rows = [self.slots.rows[at] for at in self.open_rows()[0]]
        return sum(row.cpus if row.partitionable else row.weight for row in rows) if rows else None

    def is_sponsored(self, request: Request) -> bool:
        assert isinstance(request, KindRequest)
        idle = (at for at in self._idle if not self.ledger.taken[at])
        return any(self.slots.machine_rank(at, request.kind).number > 0 for at in idle)

    def enqueue(self, kind: Kind, withdrawn: Collection[object]) -> None:
        """Add a request for the jobs of this kind, except those with the `withdrawn` keys."""
        group = kind.group_shown()
        jobs = IdleJobs([job for job in group.runs if job.key not in withdrawn] if withdrawn else group)
        if jobs:
            self.submitters[kind.submitter].requests.append(KindRequest(kind, jobs))

    def _may_yield(self, at: int, row: SlotRow) -> bool:
        if row.is_locked or row.is_changing_hands or not self.may_evict:
            return False
        return self.policy.negotiator_consider_early_preemption or self.slots.retirement_left(at) < 1

    def _charge_claims(self) -> None:
        usage: dict[str, float] = defaultdict(float)
        for row in self._rows:
            if row.holder:
                usage[row.holder] += row.weight
                if row.limits:
                    self.ledger.count(row.limits)
        self._claim_counts = Counter([row.holder for row in self._rows if row.holder])
        for name, weight in sorted(usage.items()):
            if weight:
                self.ledger.charge(self.submitters[name], weight)

    def _charge_matches_in_flight(self) -> None:
        slots, ledger = self.slots, self.ledger
        for match in self.snapshot.memory.in_flight:
            self.in_flight.append(match)
            for name in match.victims:
                ledger.displace(slots.claim_on(slots.row_of[name]))
            if not slots.partitionable[at := slots.row_of[match.slot]]:
                ledger.withhold(at)
            ledger.charge(self.submitters[match.submitter], match.cost)
            ledger.count(match.limits)
        for at, row in enumerate(slots.rows):
            if row.is_changing_hands and row.holder and not ledger.taken[at]:
                ledger.leaving[row.holder] += row.weight
