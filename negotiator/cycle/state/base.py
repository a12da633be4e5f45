"""`BaseCycle`: the part of a cycle's state that fair share, the guards and the ledger work on."""

from abc import ABC, abstractmethod
from collections import Counter

from classads.ad import ClassAd
from negotiator.cycle.accounting.groups import GroupNode, group_tree
from negotiator.cycle.accounting.ledger import Ledger
from negotiator.cycle.accounting.submitters import Submitter, Submitters
from negotiator.cycle.jobs.requests import Request
from negotiator.cycle.slots.base import BaseSlots
from negotiator.cycle.state.gangs import GangIndex
from negotiator.cycle.state.guards import Guards
from negotiator.cycle.state.guards.guard import GuardContext
from negotiator.model.memory import InFlight
from negotiator.model.snapshot import Snapshot

_NOTHING_PRESENTED = None, ClassAd({})


class BaseCycle(ABC):
    """The submitters, groups and ledger of a cycle. A subclass knows which slots are left, and for whom."""

    least_weight: float
    """The least that any match can cost."""

    def __init__(self, snapshot: Snapshot, slots: BaseSlots, pool_weight: float) -> None:
        policy = slots.policy
        self.snapshot, self.policy, self.now = snapshot, policy, snapshot.now
        self.slots, self.pool_weight = slots, pool_weight
        self.root = group_tree(policy)
        self.submitters = Submitters(snapshot, policy, self.root)
        self.ledger = Ledger(slots, snapshot.abilities)
        self.in_flight: list[InFlight] = []
        self.gangs = GangIndex()
        self.guards = Guards(GuardContext(snapshot, slots, self.ledger, self.gangs, pool_weight))
        self.may_evict = policy.negotiator_consider_preemption and snapshot.abilities.evict
        self.spins = 0
        self._presenting: tuple[object, ClassAd] = _NOTHING_PRESENTED

    @property
    @abstractmethod
    def anything_on_offer(self) -> bool: ...

    @property
    @abstractmethod
    def anything_held(self) -> bool: ...

    @property
    @abstractmethod
    def anything_preemptable(self) -> bool: ...

    @property
    @abstractmethod
    def claim_counts(self) -> Counter[str]:
        """How many slots each submitter holds."""

    @abstractmethod
    def total_quota(self) -> float:
        """What the groups divide."""

    @abstractmethod
    def idle_weight(self) -> float | None:
        """The weight that is left of the idle slots. None if no idle slot is left."""

    @abstractmethod
    def is_sponsored(self, request: Request) -> bool:
        """Whether some idle slot ranks one of the request's jobs above zero."""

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
