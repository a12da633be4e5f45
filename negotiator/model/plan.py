"""The output of a cycle: matches, evictions, reservations, and the reasons why jobs stay idle."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from attrs import evolve, field, frozen

from classads.ad import ClassAd
from negotiator.model.gang.state import GangStatus, Reservation
from negotiator.model.jobs import JobKey
from negotiator.model.memory import Memory
from negotiator.model.requests import JobIds, ResourceRequest
from negotiator.model.resources import Resources


class Reason(StrEnum):
    """Why a job stays idle."""

    JOB_REQUIREMENTS = "job-requirements"
    SLOT_REQUIREMENTS = "slot-requirements"
    TOO_BIG = "too-big"
    BUSY = "busy"
    FAIR_SHARE = "fair-share"
    QUOTA = "quota"
    CEILING = "ceiling"
    CONCURRENCY_LIMIT = "concurrency-limit"
    RETIREMENT = "retirement"
    RESERVED = "reserved"
    GANG_INCOMPLETE = "gang-incomplete"
    GANG_NO_ROOM = "gang-no-room"
    TOPOLOGY = "topology"


class Why(NamedTuple):
    """Why a job stays idle. `detail` is a sentence for the user, so decide by the other fields."""

    reason: Reason
    detail: str
    permanent: bool = False  # the empty pool would refuse it too
    gave_up: bool = False  # the gang search reached its step bound, so a placement may exist


class Cause(StrEnum):
    """Why a job loses its slot."""

    RANK = "rank"
    PRIORITY = "priority"
    GANG = "gang"
    POLICY = "policy"


@frozen
class Match:
    """The decision that a job shall run on a slot. `Ledger.grant` makes it.

    On a partitionable slot, `slot` is the parent and `takes` is what to carve out of it. `MatchSummary` lists
    the fields that are stored and shown.
    """

    job: str
    slot: str
    submitter: str
    ad: ClassAd = field(eq=False, repr=False)  # the job
    preempts: Cause | None = None
    gang: str | None = None
    role: str | None = None
    schedd: str | None = None
    takes: Resources = field(factory=dict)
    victims: tuple[str, ...] = ()  # slots to empty first: `slot` itself, or dynamic slots to merge into it
    cost: float = 0.0
    limits: Mapping[str, float] = field(factory=dict)
    group: str | None = None
    negotiating_group: str | None = None
    numa_node: int | None = None  # a position in the slot's `NumaNodes`
    request: ResourceRequest | None = field(default=None, eq=False, repr=False)  # that the job came from
    gpus: tuple[str, ...] = ()  # the entries of the slot's `AvailableGPUs` that it takes
    key: JobKey = field(init=False, eq=False, repr=False)

    @key.default
    def _key(self) -> JobKey:
        return JobKey(self.job, self.schedd)


@frozen
class Eviction:
    """The decision that a running job shall leave its slot. `by` is the job that it makes way for."""

    job: str | None
    slot: str
    submitter: str
    by: str | None
    reason: Cause
    retires_at: int  # when the victim's guaranteed run ends
    by_submitter: str | None = None
    rule: str = ""  # a sentence: the rule that allowed it, with its values
    schedd: str | None = None


@frozen
class Unmatched:
    """Idle jobs of one schedd that wait for the same reason. `detail` is a sentence for the user."""

    jobs: Sequence[str]  # their number and the first are cheap; reading another spells out all
    reason: Reason
    detail: str
    schedd: str | None = None
    permanent: bool = False
    gave_up: bool = False
    requests: tuple[ResourceRequest, ...] = field(default=(), eq=False, repr=False)  # that the jobs came from

    @classmethod
    def of(
        cls, jobs: Iterable[str], why: Why, schedd: str | None, requests: tuple[ResourceRequest, ...] = ()
    ) -> "Unmatched":
        ids = jobs if isinstance(jobs, JobIds) else tuple(jobs)
        return cls(ids, why.reason, why.detail, schedd or None, why.permanent, why.gave_up, requests)

    @property
    def why(self) -> Why:
        return Why(self.reason, self.detail, self.permanent, self.gave_up)


@frozen
class Share:
    """A submitter after the cycle. `due` is the weight that its priority entitles it to."""

    submitter: str
    group: str | None
    priority: float  # effective: real priority times factor
    factor: float
    usage: float
    due: float
    idle_jobs: int


@frozen
class GroupShare:
    """An accounting group after the cycle."""

    group: str
    quota: float  # without its subgroups
    subtree_quota: float
    allocation: float
    demand: float
    usage: float


@frozen
class Plan:
    """All that one cycle decided, and the memory for the next cycle."""

    now: int
    matches: tuple[Match, ...] = ()
    evictions: tuple[Eviction, ...] = ()
    reservations: tuple[Reservation, ...] = ()
    unmatched: tuple[Unmatched, ...] = ()
    shares: tuple[Share, ...] = ()
    groups: tuple[GroupShare, ...] = ()
    gangs: tuple[GangStatus, ...] = ()
    memory: Memory = field(factory=Memory)
    counts: Mapping[str, int] = field(factory=dict)  # slots, idle_jobs, requests, submitters, spins

    def with_job_ids(self, real: Mapping[JobKey, str]) -> "Plan":
        """The plan with real ids in place of these provisional ones, for the jobs that it matched."""
        if not real:
            return self
        evictor = {slot: real[it.key] for it in self.matches if it.key in real for slot in it.victims}
        in_flight = tuple(
            evolve(it, job=JobKey(real[it.job], it.job.schedd)) if it.job in real else it
            for it in self.memory.in_flight
        )
        return evolve(
            self,
            matches=tuple(evolve(it, job=real[it.key]) if it.key in real else it for it in self.matches),
            evictions=tuple(evolve(it, by=evictor.get(it.slot, it.by)) for it in self.evictions),
            memory=evolve(self.memory, in_flight=in_flight),
        )
