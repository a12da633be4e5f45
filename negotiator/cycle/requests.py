"""Idle jobs, grouped into requests: runs of jobs that no evaluation has told apart."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from classads.ad import ClassAd
from negotiator.cycle.arrays import Reads
from negotiator.model.jobs import JobKey, schedd_of

_PRIORITIES = ("prejobprio1", "prejobprio2", "jobprio", "postjobprio1", "postjobprio2")
# Jobs start out apart if they differ in whose they are, or in what nearly every judgement reads.
_FIRST_KEYS = (
    *("jobstatus", "user", "owner", "accountinggroup"),
    *("requirements", "rank", "concurrencylimits", "requestcpus", "requestmemory", "requestdisk"),
)


class Job(NamedTuple):
    """Jobs sort into the order in which their submitter's turn takes them."""

    urgency: tuple[float, ...]
    cluster: int
    proc: int
    schedd: str
    arrival: int  # only ads that repeat an id get this far
    ad: ClassAd

    @property
    def id(self) -> str:
        return f"{self.cluster}.{self.proc}"

    @property
    def key(self) -> JobKey:
        return JobKey(self.id, self.schedd or None)


class Request:
    """Jobs of one submitter, in order, that agree on the attributes in `keys`."""

    __slots__ = ("jobs", "keys")

    def __init__(self, jobs: Iterable[Job], keys: frozenset[str]) -> None:
        self.jobs = deque(jobs)
        self.keys = keys

    def __lt__(self, other: "Request") -> bool:
        return self.jobs[0] < other.jobs[0]

    def split(self, reads: Reads) -> list["Request"]:
        """Keep the jobs that a judgement of the first one holds for, and give back the others."""
        unshared = tuple(sorted(reads - self.keys))
        if not unshared:
            return []
        self.keys |= reads
        parts: dict[Hashable, list[Job]] = defaultdict(list)
        for job in self.jobs:
            parts[job.ad.signature(unshared)].append(job)
        if len(parts) < 2:
            return []
        first, *others = parts.values()
        self.jobs = deque(first)
        return [Request(jobs, self.keys) for jobs in others]


class GangRequest(Request):
    """The waiting members of one gang, which take their turn together."""

    __slots__ = ()


def group_alike(ads: Iterable[ClassAd]) -> list[Request]:
    urgencies: dict[Hashable, tuple[float, ...]] = {}
    parts: dict[Hashable, list[Job]] = defaultdict(list)
    for arrival, ad in enumerate(ads):
        priorities = ad.signature(_PRIORITIES)
        if (urgency := urgencies.get(priorities)) is None:
            urgency = urgencies[priorities] = tuple(-ad.number(name, 0) for name in _PRIORITIES)
        job = Job(
            urgency, ad.integer("ClusterId", 0), ad.integer("ProcId", 0), schedd_of(ad) or "", arrival, ad
        )
        parts[ad.signature(_FIRST_KEYS)].append(job)
    keys = frozenset(_FIRST_KEYS)
    return sorted(Request(sorted(jobs), keys) for jobs in parts.values())
