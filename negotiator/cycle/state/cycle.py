"""`Cycle`: the state that all the steps of one negotiation cycle share."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from classads.ad import ClassAd
from negotiator.cycle.accounting.groups import GroupNode, group_tree
from negotiator.cycle.accounting.ledger import Ledger
from negotiator.cycle.accounting.submitters import Submitter, Submitters
from negotiator.cycle.arrays import Mask, Numbers, Rows
from negotiator.cycle.slots.cache import Cache
from negotiator.cycle.slots.empty_pool import emptied
from negotiator.cycle.slots.offers import Child
from negotiator.cycle.slots.pslot_estimate import MergeEstimate
from negotiator.cycle.slots.ranking import reuses_lists
from negotiator.cycle.slots.table import Slots
from negotiator.cycle.state.gangs import GangIndex
from negotiator.cycle.state.guards import Guards
from negotiator.cycle.state.guards.guard import GuardContext
from negotiator.cycle.state.screen import Screen
from negotiator.model.access import AccessCheck
from negotiator.model.jobs import JobKey, job_key
from negotiator.model.memory import InFlight
from negotiator.model.plan import Unmatched
from negotiator.model.snapshot import Snapshot
from policies.policy import Policy


class Cycle:
    """The snapshot, the policy, the slot table, the submitters and the ledger of the cycle in progress."""

    def __init__(self, snapshot: Snapshot, policy: Policy, cache: Cache, listed: Sequence[ClassAd]) -> None:
        self.snapshot, self.policy, self.now = snapshot, policy, snapshot.now
        self.cache = cache
        self.slots = slots = Slots(cache.slots, listed, snapshot.now, snapshot.seed)
        self.unlisted = cache.claims
        """The claims that have no row in `slots`, because no job can take them over."""
        self.root = group_tree(policy)
        self.submitters = Submitters(snapshot, policy, self.root)
        self.ledger = Ledger(slots, snapshot.abilities)
        self.in_flight: list[InFlight] = []
        self.set_aside: list[Unmatched] = []
        """Idle jobs that take no part in the cycle."""
        self.access_check = AccessCheck(policy.access, policy.uid_domain)
        self.spins = self.requests_at_start = 0
        self.gangs = GangIndex()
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
        self._presenting: tuple[object, ClassAd] = None, ClassAd({})

        counted = np.ones(len(slots), dtype=bool)
        if policy.negotiator_slot_poolsize_constraint:
            counted = slots.table.evaluate(policy.negotiator_slot_poolsize_constraint).is_true()
        self.counted: Mask = counted
        self.pool_weight = (
            float(slots.weight[counted].sum()) + self.unlisted.pool_weight() + snapshot.unlisted_weight
        )
        self.guards = Guards(GuardContext(snapshot, slots, self.ledger, self.gangs, self.pool_weight))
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
        self.may_evict = preempting and snapshot.abilities.evict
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
        """How many slots each submitter holds."""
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

    def as_presented(self, job: ClassAd, submitter: Submitter, negotiating_group: GroupNode) -> ClassAd:
        """The job with the attributes that the negotiator inserts about its submitter."""
        group, ledger = submitter.group, self.ledger
        usage = ledger.usage[submitter.name], ledger.group_usage[group]
        key = submitter, negotiating_group, group.quota, usage
        if self._presenting[0] != key:
            self._presenting = key, self._describe(submitter, negotiating_group)
        return job.updated(self._presenting[1])

    def _describe(self, submitter: Submitter, negotiating_group: GroupNode) -> ClassAd:
        inserted: dict[str, object] = {
            "SubmitterUserPrio": submitter.priority,
            "SubmittorPrio": submitter.priority,
            "SubmitterUserResourcesInUse": self.ledger.usage[submitter.name],
            "SubmitterNegotiatingGroup": negotiating_group.name,
            "SubmitterAutoregroup": negotiating_group is self.root and self.root.autoregroup,
        }
        if self.root.children:
            inserted["SubmitterGroup"] = submitter.group.name
            inserted["SubmitterGroupQuota"] = submitter.group.quota
            inserted["SubmitterGroupResourcesInUse"] = self.ledger.group_usage[submitter.group]
        return ClassAd(inserted)
