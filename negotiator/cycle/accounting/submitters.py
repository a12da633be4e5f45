"""The submitters of a cycle, with their accounts and priorities."""

from collections.abc import Hashable
from functools import cached_property

from attrs import define, field

from classads.ad import ClassAd
from classads.names import attributes_in
from classads.scalar import evaluate
from negotiator.cycle.accounting.groups import GroupNode
from negotiator.cycle.accounting.priorities import aged, priority_factor
from negotiator.cycle.jobs.requests import Request
from negotiator.model.jobs import schedd_of, submitter_of
from negotiator.model.memory import Account
from negotiator.model.snapshot import Snapshot
from policies.policy import Policy

_TYPICAL_REQUEST = {"cpus": 1, "memory": 1024, "disk": 1024, "gpus": 0}


@define(eq=False)
class Submitter:
    """A user or accounting group member who has idle jobs or claims."""

    name: str
    account: Account
    factor: float
    group: GroupNode = field(repr=False)
    requests: list[Request] = field(factory=list, repr=False)
    idle_jobs: int = 0  # when the cycle began
    unoffered_jobs: int = 0  # of those, the ones that are in no request
    idle_weight: float = 0.0
    due: float = 0.0  # its fair share in slot weight, given everyone's demand
    leaves_jobs_to_schedd: bool = False  # whether `NEGOTIATOR_DEPTH_FIRST` skipped some in its last turn

    @property
    def priority(self) -> float:
        """The effective priority. Lower is better."""
        return self.account.real_priority * self.factor

    def waiting(self) -> list[Request]:
        return [request for request in self.requests if request.jobs]


class Submitters(dict[str, Submitter]):
    """Submitters by name. Looking up an unknown name adds that submitter to the cycle."""

    def __init__(self, snapshot: Snapshot, policy: Policy, root: GroupNode) -> None:
        self._snapshot, self._policy, self._root = snapshot, policy, root
        self._weights: dict[Hashable, float] = {}

    def __missing__(self, name: str) -> Submitter:
        self[name] = self.peek(name)
        return self[name]

    def peek(self, name: str) -> Submitter:
        """Look up a submitter without adding it to the cycle."""
        if name in self:
            return self[name]
        account = self._snapshot.memory.accounts.get(name) or Account()
        account = aged(account, self._snapshot.now, self._policy.priority_halflife)
        group = self._root.home_of(name)
        return Submitter(
            name, account, priority_factor(name, account, group.prio_factor, self._policy), group
        )

    def in_order(self) -> list[Submitter]:
        return sorted(self.values(), key=lambda submitter: (submitter.priority, submitter.name))

    def of(self, job: ClassAd) -> Submitter:
        """The submitter that a job is charged to."""
        name = submitter_of(job, self._policy.uid_domain)
        return self[self._stated_names.get((name, schedd_of(job)), name) if self._stated_names else name]

    @cached_property
    def _stated_names(self) -> dict[tuple[str, str | None], str]:
        """The names that schedds have for accounts, by the names that their jobs' ads imply."""
        return {
            (submitter_of(request.ad, self._policy.uid_domain), schedd_of(request.ad)): request.submitter
            for request in self._snapshot.requests
            if request.submitter
        }

    def enqueue(self, request: Request) -> None:
        job = request.jobs.first
        submitter = self[job.source.submitter] if job.source and job.source.submitter else self.of(job.ad)
        submitter.requests.append(request)
        self.add_demand(submitter, request)

    def add_stated_demand(self) -> None:
        """Raise each submitter's demand to what its Submitter ads state."""
        for name, demand in sorted(self._snapshot.demand.items()):
            if demand.idle_jobs > 0:
                submitter = self[name]
                submitter.unoffered_jobs = max(0, demand.idle_jobs - submitter.idle_jobs)
                submitter.idle_jobs += submitter.unoffered_jobs
                submitter.idle_weight = max(submitter.idle_weight, demand.idle_weight)

    def add_demand(self, submitter: Submitter, request: Request) -> None:
        submitter.idle_jobs += len(request.jobs)
        submitter.idle_weight += len(request.jobs) * self.weight_asked(request.jobs.first.ad)

    def weight_asked(self, job: ClassAd) -> float:
        """Estimate a job's weight as a schedd does: the weight of a slot of the size requested."""
        policy = self._policy
        if not (policy.negotiator_use_slot_weights and policy.slot_weight):
            return 1.0
        names = attributes_in(policy.slot_weight)
        size = tuple(
            (name, job.number(f"request{name}", usual))
            for name, usual in _TYPICAL_REQUEST.items()
            if name in names
        )
        if size not in self._weights:
            weight = evaluate(policy.slot_weight, ClassAd(dict(size)), None, self._snapshot.now)
            self._weights[size] = float(weight) if isinstance(weight, int | float) and weight > 0 else 1.0
        return self._weights[size]
