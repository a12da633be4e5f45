"""Idle jobs, grouped into requests: sets of jobs that agree on every attribute that has been read so far."""

import heapq
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter, countOf
from typing import NamedTuple

from classads.ad import ClassAd, share_entries
from negotiator.cycle.arrays import Reads
from negotiator.model.jobs import JobKey
from negotiator.model.requests import ID_KEYS, ResourceRequest, with_id

SUBMITTER_KEYS = frozenset(
    {
        *("submitteruserprio", "submittorprio", "submitteruserresourcesinuse", "submitternegotiatinggroup"),
        *("submitterautoregroup", "submittergroup", "submittergroupquota", "submittergroupresourcesinuse"),
    }
)
"""The attributes that the negotiator inserts into a job about its submitter."""

_MOST_PARTITIONS = 8
_PER_PROC = ID_KEYS - {"clusterid"}
_size, _place = attrgetter("size"), attrgetter("urgency", "schedd")


class IdleJob(NamedTuple):
    """A job, or a run of `size` jobs with consecutive ids. They sort as a turn takes them."""

    urgency: tuple[float, ...]
    cluster: int
    proc: int
    schedd: str
    after: int  # for a job with a provisional id: how many places it comes after `proc`
    arrival: int  # only ads that repeat an id get this far
    ad: ClassAd
    id: str
    size: int = 1
    source: ResourceRequest | None = None

    @property
    def key(self) -> JobKey:
        return JobKey(self.id, self.schedd or None)

    def id_order(self) -> tuple[int, int, int]:
        return self.cluster, self.proc, self.after

    def part(self, skip: int, size: int) -> "IdleJob":
        """`size` jobs of this run, leaving out its first `skip`."""
        if not skip:
            return self._replace(size=size)
        if self.after:
            after = self.after + skip
            return self._replace(after=after, id=f"{self.cluster}.{self.proc}+{after}", size=size)
        proc = self.proc + skip
        ad = with_id(self.ad, self.cluster, proc)
        return self._replace(proc=proc, ad=ad, id=f"{self.cluster}.{proc}", size=size)

    def singly(self) -> Iterable["IdleJob"]:
        return (self,) if self.size == 1 else (self.part(skip, 1) for skip in range(self.size))

    def told_apart_by(self, keys: Iterable[str]) -> Iterable["IdleJob"]:
        """This run, in parts whose jobs agree on these attributes."""
        if self.size == 1 or self.after or _PER_PROC.isdisjoint(keys):
            return (self,)
        return self.singly()


class JobGroup:
    """Similar idle jobs, in order. The group and its splits by attribute are kept between cycles."""

    __slots__ = ("_partitions", "from_requests", "places", "runs", "size")

    def __init__(self, runs: Iterable[IdleJob] = ()) -> None:
        self.runs = sorted(runs)
        self.size: int = sum(map(_size, self.runs))
        self.places = Counter(map(_place, self.runs))
        """How many runs have each urgency and schedd."""
        self.from_requests = len(self.runs) - countOf(map(attrgetter("source"), self.runs), None)
        self._partitions: dict[tuple[str, ...], dict[Hashable, JobGroup]] = {}

    def add(self, run: IdleJob) -> None:
        insort(self.runs, run)
        self._count(run, 1)
        for keys, parts in list(self._partitions.items()):
            for piece in run.told_apart_by(keys):
                signature = piece.ad.signature(keys)
                if (part := parts.get(signature)) is None and self in parts.values():
                    del self._partitions[keys]  # the jobs agreed until now
                    break
                if part is not self:
                    parts.setdefault(signature, JobGroup()).add(piece)

    def remove(self, run: IdleJob) -> None:
        del self.runs[bisect_left(self.runs, run[:6])]
        self._count(run, -1)
        for keys, parts in self._partitions.items():
            for piece in run.told_apart_by(keys):
                if (part := parts[signature := piece.ad.signature(keys)]) is not self:
                    part.remove(piece)
                    if not part.size:
                        del parts[signature]

    def _count(self, run: IdleJob, sign: int) -> None:
        self.size += sign * run.size
        self.from_requests += sign * (run.source is not None)
        self.places[place := _place(run)] += sign
        if not self.places[place]:
            del self.places[place]

    def parts(self, keys: tuple[str, ...]) -> list["JobGroup"]:
        """The groups of those jobs that agree on these attributes."""
        return [self] if self._is_one_ad(keys) else list(self._partition(keys).values())

    def signature(self, keys: tuple[str, ...]) -> Hashable:
        """The signature that all the jobs have on these attributes. None if they differ."""
        if self._is_one_ad(keys):
            return self.runs[0].ad.signature(keys)
        return next(iter(parts)) if len(parts := self._partition(keys)) == 1 else None

    def _is_one_ad(self, keys: tuple[str, ...]) -> bool:
        return len(self.runs) == 1 and (self.size == 1 or _PER_PROC.isdisjoint(keys))

    def _partition(self, keys: tuple[str, ...]) -> dict[Hashable, "JobGroup"]:
        if keys not in self._partitions:
            if len(self._partitions) >= _MOST_PARTITIONS:
                self._partitions.clear()
            self._partitions[keys] = self._divided(keys)
        return self._partitions[keys]

    def _divided(self, keys: tuple[str, ...]) -> dict[Hashable, "JobGroup"]:
        pieces = self.runs
        if self.size > len(pieces):
            pieces = [piece for run in pieces for piece in run.told_apart_by(keys)]
        if share_entries(list(map(attrgetter("ad"), pieces)), keys):
            return {pieces[0].ad.signature(keys): self}
        parts: dict[Hashable, list[IdleJob]] = defaultdict(list)
        for piece in pieces:
            parts[piece.ad.signature(keys)].append(piece)
        return {key: self if len(parts) == 1 else JobGroup(part) for key, part in parts.items()}


class IdleJobs:
    """The jobs of a group that are still idle in this cycle. Taking one leaves the group as it is."""

    __slots__ = ("_heap", "_size", "group")

    def __init__(self, jobs: JobGroup | Iterable[IdleJob] = ()) -> None:
        self.group = jobs if isinstance(jobs, JobGroup) else JobGroup(jobs)
        self._heap, self._size = self.group.runs, self.group.size

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[IdleJob]:
        """Each single job, in order. `runs` is cheaper."""
        return iter(sorted(chain.from_iterable(run.singly() for run in self._heap)))

    @property
    def first(self) -> IdleJob:
        """The next job, perhaps as the start of a run."""
        return self._heap[0]

    @property
    def runs(self) -> Sequence[IdleJob]:
        """All the jobs, in no particular order."""
        return self._heap

    def popleft(self) -> IdleJob:
        if self._heap is self.group.runs:
            self._heap = self._heap.copy()
        self._size -= 1
        if (run := self._heap[0]).size == 1:
            return heapq.heappop(self._heap)
        heapq.heapreplace(self._heap, run.part(1, run.size - 1))
        return run.part(0, 1)

    def lowest(self) -> IdleJob:
        """The job with the lowest id."""
        return self.first if len(self.group.places) == 1 else min(self._heap, key=IdleJob.id_order)

    def sources(self) -> list[ResourceRequest]:
        """The snapshot's requests that these jobs came from."""
        return [run.source for run in sorted(self._heap) if run.source] if self.group.from_requests else []

    def by_schedd(self) -> list["IdleJobs"]:
        if len({schedd for _, schedd in self.group.places}) == 1:
            return [self]
        parts: dict[str, list[IdleJob]] = defaultdict(list)
        for run in self._heap:
            parts[run.schedd].append(run)
        return list(map(IdleJobs, parts.values()))

    def parts(self, keys: tuple[str, ...]) -> list["IdleJobs"]:
        """The queues of those jobs that agree on these attributes, in the order of their first jobs."""
        if len(groups := self.group.parts(keys)) == 1:
            return [self]
        queues, place = list(map(IdleJobs, groups)), self.first[:6]
        for queue in queues:
            while queue and queue.first[:6] < place:
                queue.popleft()
        return sorted(filter(None, queues), key=attrgetter("first"))


class Request:
    """Jobs of one submitter, in order, that agree on the attributes in `keys`."""

    __slots__ = ("jobs", "keys")

    def __init__(self, jobs: IdleJobs, keys: frozenset[str]) -> None:
        self.jobs = jobs
        self.keys = keys

    def __lt__(self, other: "Request") -> bool:
        return self.jobs.first < other.jobs.first

    def split(self, reads: Reads) -> list["Request"]:
        """Keep the jobs that agree with the first on the attributes that were read, and return the others."""
        if len(self.jobs) < 2 or reads <= self.keys:
            return []
        unshared = tuple(sorted(reads - self.keys))
        self.keys |= reads
        self.jobs, *others = self.jobs.parts(unshared)
        return [Request(jobs, self.keys) for jobs in others]


class GangRequest(Request):
    """The waiting members of one gang, which take their turn together."""

    __slots__ = ()
