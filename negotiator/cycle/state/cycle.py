"""`Cycle`: the state that all the steps of one negotiation cycle share."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from classads.ad import ClassAd
from negotiator.cycle.arrays import Mask, Numbers, Reads, Rows
from negotiator.cycle.jobs.requests import Request
from negotiator.cycle.slots.cache import Cache
from negotiator.cycle.slots.empty_pool import emptied
from negotiator.cycle.slots.offers import Child
from negotiator.cycle.slots.pslot_estimate import MergeEstimate
from negotiator.cycle.slots.ranking import reuses_lists
from negotiator.cycle.slots.table import Slots
from negotiator.cycle.state.base import BaseCycle
from negotiator.cycle.state.screen import Screen
from negotiator.model.access import AccessCheck
from negotiator.model.jobs import JobKey, job_key
from negotiator.model.plan import Unmatched
from negotiator.model.snapshot import Snapshot
from policies.policy import Policy


class Cycle(BaseCycle):
    """A cycle in progress, with its slot table and all that it keeps for reuse."""

    slots: Slots

    def __init__(self, snapshot: Snapshot, policy: Policy, cache: Cache, listed: Sequence[ClassAd]) -> None:
        slots = Slots(cache.slots, listed, snapshot.now, snapshot.seed)
        self.cache = cache
        self.unlisted = cache.claims
        """The claims that have no row in `slots`, because no job can take them over."""
        self.counted: Mask = np.ones(len(slots), dtype=bool)
        if policy.negotiator_slot_poolsize_constraint:
            self.counted = slots.table.evaluate(policy.negotiator_slot_poolsize_constraint).is_true()
        weight = float(slots.weight[self.counted].sum()) + self.unlisted.pool_weight()
        super().__init__(snapshot, slots, weight + snapshot.unlisted_weight)

        self.set_aside: list[Unmatched] = []
        """Idle jobs that take no part in the cycle."""
        self.access_check = AccessCheck(policy.access, policy.uid_domain)
        self.requests_at_start = 0
        self.children: dict[int, list[Child]] = {}
        """The dynamic slots of each partitionable slot that has been looked into, lowest rank first."""
        self.spoken_for: set[str] = set()
        """HTCondor weighs a dynamic slot for one merge in a cycle, even if the job then goes elsewhere."""
        self.merge_estimate: MergeEstimate | None = None
        self.lowest_child_ranks: Numbers | None = None
        self.spare: tuple[object, Numbers] | None = None
        """What each slot's holder may still lose, with the usage that it was worked out from."""
        self.room_freed_at: Rows = np.zeros(0, dtype=np.intp)
        self.room_remembered: Mask = np.zeros(0, dtype=bool)
        self.usage_described: dict[str, float] = {}
        """The usage that the slots' `...InUse` attributes show."""
        self.usage_is_looked_up = False
        """Whether a rule has called `ResourcesInUseByUser()` or its kin."""

        # A partitionable slot is charged only for the part taken, which may be far below its weight.
        filled = slots.partitionable & policy.corrections.fill_slots
        self.least_weight = float(
            np.where(filled, np.minimum(slots.weight, 1), slots.weight).min(
                initial=self.unlisted.least_weight()
            )
        )

        preempting = policy.negotiator_consider_preemption
        self.held: Mask = slots.holder.codes >= 0 if preempting else slots.claimed
        """The slots that a job can get only by preemption."""
        self.retiring: Mask = np.zeros(len(slots), dtype=bool)
        """The slots that retirement time protects from being matched."""
        if preempting and not policy.negotiator_consider_early_preemption:
            self.retiring = slots.retirement_left >= 1
        merging = policy.allow_pslot_preemption and snapshot.abilities.merge_slots
        self.may_merge = self.may_evict and merging and slots.any_partitionable

    @cached_property
    def _available(self) -> Mask:
        # A partitionable slot that is itself claimed belongs to the schedd that claimed it.
        out = self.retiring | (self.slots.partitionable & self.slots.claimed)
        return ~out if self.may_evict else ~(out | self.held)

    @cached_property
    def reuses_lists(self) -> bool:
        return reuses_lists(self.slots)

    @cached_property
    def anything_held(self) -> bool:
        return bool(self.held.any() or self.unlisted.charges or self.may_merge)

    @cached_property
    def anything_preemptable(self) -> bool:
        return self.may_merge or (self.may_evict and bool((self.held & ~self.slots.locked).any()))

    @property
    def anything_on_offer(self) -> bool:
        return bool(self.on_offer.any()) or self.unlisted_on_offer > 0

    @cached_property
    def unlisted_on_offer(self) -> int:
        """How many of the unlisted claims HTCondor would count as candidates."""
        early = self.policy.negotiator_consider_early_preemption
        return self.may_evict * sum(
            times for it, times in self.unlisted.charges.items() if early or not it.is_retiring
        )

    @cached_property
    def claim_counts(self) -> Counter[str]:
        listed = self.slots.charged_to.totals(self.slots.claimed.astype(float))
        counts = Counter({name: int(count) for name, count in listed.items()})
        for charge, times in self.unlisted.charges.items():
            counts[charge.submitter] += times
        return counts

    @cached_property
    def unlisted_hosts(self) -> Rows:
        """The row of each unlisted claim's parent, in the order of `unlisted.numbers`."""
        names = sorted(self.unlisted.by_parent)
        return self.slots.rows_named(names).repeat([len(self.unlisted.by_parent[name]) for name in names])

    @property
    def on_offer(self) -> Mask:
        """The slots that can still be matched, idle or by preemption."""
        return self._available & ~self.ledger.taken

    @cached_property
    def screen(self) -> Screen | None:
        """None if jobs may get a slot by merging others, which the screen cannot foresee."""
        in_reach = ~self.slots.locked & (self.may_evict | ~self.held)
        return (
            None
            if self.may_merge
            else Screen(self.slots, self.ledger, self.submitters, in_reach, self.cache.screening)
        )

    @cached_property
    def empty_pool(self) -> Slots:
        empty = emptied(self.slots, self.cache)
        if empty is not self.slots and len(self.room_freed_at):
            stated = self.room_freed_at[self.slots.rows_named(empty.names)]
            times = np.where(empty.partitionable, 0, stated)  # a slot that is emptied has long been free
            distinct, codes = np.unique(times, return_inverse=True)
            empty.table.overlay("RoomFreedAt", codes, distinct.tolist())
        return empty

    @cached_property
    def empty_pool_rows(self) -> Rows:
        """For each slot of the empty pool, its row in `slots`."""
        return self.slots.rows_named(self.empty_pool.names)

    @cached_property
    def bounded_jobs(self) -> dict[JobKey, ClassAd]:
        """The jobs that have an `AllowedExecuteDuration`."""
        snapshot, key = self.snapshot, "allowedexecuteduration"
        requested = (job for request in snapshot.requests if request.ad.entry(key) for job in request.jobs())
        return {job_key(job): job for job in (*snapshot.jobs, *requested) if job.entry(key)}

    def total_quota(self) -> float:
        if self.policy.negotiator_use_slot_weights:
            return self.pool_weight
        cpus = np.where(self.slots.partitionable, self.slots.table.attribute("Cpus").numbers(1.0), 1.0)
        return float(cpus[self.counted].sum()) + self.unlisted.pool_weight()

    def idle_weight(self) -> float | None:
        idle = self.on_offer & ~self.held
        return float(self.slots.present_weight()[idle].sum()) if idle.any() else None

    def is_sponsored(self, request: Request) -> bool:
        idle, parts = self.on_offer & ~self.held, [Request(request.jobs, request.keys)]
        for part in parts:
            reads: Reads = set()
            if (self.slots.ranks_for(part.jobs.first.ad, reads)[idle] > 0).any():
                return True
            parts += part.split(reads)
        return False
