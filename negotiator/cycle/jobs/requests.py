"""Idle jobs, grouped into requests: runs of jobs that no evaluation has told apart."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from itertools import count
from operator import attrgetter
from sys import intern
from typing import NamedTuple

from classads.ad import ClassAd, share_entries
from negotiator.cycle.arrays import Reads
from negotiator.model.jobs import JobKey, schedd_of

_PRIORITIES = ("prejobprio1", "prejobprio2", "jobprio", "postjobprio1", "postjobprio2")
# Jobs start out apart if they differ in whose they are, or in what nearly every judgement reads.
_FIRST_KEYS = (
    *("jobstatus", "user", "owner", "accountinggroup"),
    *("requirements", "rank", "concurrencylimits", "requestcpus", "requestmemory", "requestdisk"),
)
_FIRST_KEYS_AND_PRIORITIES = _FIRST_KEYS + _PRIORITIES
_arrivals = count()


class IdleJob(NamedTuple):
    """Jobs sort into the order in which their submitter's turn takes them."""

    urgency: tuple[float, ...]
    cluster: int
    proc: int
    schedd: str
    arrival: int  # only ads that repeat an id get this far
    ad: ClassAd
    id: str

    @property
    def key(self) -> JobKey:
        return JobKey(self.id, self.schedd or None)


class Request:
    """Jobs of one submitter, in order, that agree on the attributes in `keys`."""

    __slots__ = ("jobs", "keys")

    def __init__(self, jobs: Iterable[IdleJob], keys: frozenset[str]) -> None:
        self.jobs = deque(jobs)
        self.keys = keys

    def __lt__(self, other: "Request") -> bool:
        return self.jobs[0] < other.jobs[0]

    def split(self, reads: Reads) -> list["Request"]:
        """Keep the jobs that a judgement of the first one holds for, and give back the others."""
        if len(self.jobs) < 2 or reads <= self.keys:
            return []
        unshared = tuple(sorted(reads - self.keys))
        self.keys |= reads
        if share_entries(list(map(attrgetter("ad"), self.jobs)), unshared):
            return []
        parts: dict[Hashable, list[IdleJob]] = defaultdict(list)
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


Filed = tuple[Hashable, IdleJob]
"""A key that is equal for the jobs that start out in one request, and the job."""


class JobIndexer:
    """Reads from a job's ad where it stands in its queue. What jobs share is read once, and stored once."""

    def __init__(self) -> None:
        self._kinds: dict[Hashable, Hashable] = {}
        self._shared: dict[Hashable, tuple[Hashable, tuple[float, ...]]] = {}

    def file(self, ad: ClassAd) -> Filed:
        glance = ad.glance(_FIRST_KEYS_AND_PRIORITIES)
        if (shared := self._shared.get(glance)) is None:
            shared = self._shared[glance] = self._read(ad)
        cluster, proc = ad.integer("ClusterId", 0), ad.integer("ProcId", 0)
        schedd = intern(schedd_of(ad) or "")
        return shared[0], IdleJob(shared[1], cluster, proc, schedd, next(_arrivals), ad, f"{cluster}.{proc}")

    def _read(self, ad: ClassAd) -> tuple[Hashable, tuple[float, ...]]:
        signature = ad.signature(_FIRST_KEYS_AND_PRIORITIES)
        if signature not in self._shared:
            kind = frozenset([ad.signature(_FIRST_KEYS)])  # unlike a tuple, it remembers its hash
            urgency = tuple(-ad.number(name, 0) for name in _PRIORITIES)
            self._shared[signature] = self._kinds.setdefault(kind, kind), urgency
        return self._shared[signature]


def requests_of(filed: Iterable[Filed]) -> list[Request]:
    parts: dict[Hashable, list[IdleJob]] = defaultdict(list)
    for kind, job in filed:
        parts[kind].append(job)
    keys = frozenset(_FIRST_KEYS)
    return sorted(Request(sorted(jobs), keys) for jobs in parts.values())


def group_alike(ads: Iterable[ClassAd]) -> list[Request]:
    return requests_of(map(JobIndexer().file, ads))
