"""Hold the idle jobs, grouped so that a long backlog does not make cycles slower."""

import math
from collections.abc import Collection, Hashable, Iterator, Sequence, Set
from itertools import islice

from sortedcontainers import SortedList

from classads.ad import ClassAd
from classads.caching import ENTRY_OVERHEAD, BoundedCache
from negotiator.cycle.jobs.index import JobReader
from negotiator.cycle.jobs.limits import fixed_limits
from negotiator.cycle.jobs.requests import IdleJob, JobGroup
from negotiator.model.attributes import JOB_KEYS, JOB_WIDTHS, keys_in
from negotiator.model.jobs import JobKey
from negotiator.simulation.jobs import SimulatedJob

# These only identify a job, or are read only while it runs.
_NOT_COMPARED = keys_in("ClusterId ProcId GlobalJobId AutoClusterId RemoteHost JobCurrentStartDate")


_MOST_EMPTIED_KINDS = 2000


class Kind:
    """The idle jobs that a cycle cannot tell from the one that `ad` describes, in order."""

    def __init__(self, key: Hashable, job: SimulatedJob, most_shown: int | None) -> None:
        self.key, self.ad, self.submitter, self._most_shown = key, job.ad, job.submitter, most_shown
        self.request_key = JobReader().job(job.ad)[0]
        """Equal for kinds that start a cycle in one request."""
        self.limits = fixed_limits(job.ad)
        self.widths = tuple(job.ad.number(name, 0) for name in JOB_WIDTHS)
        self.weight: float | None = None
        """The slot weight that each job asks for, once a cycle has worked it out."""
        self._queue: SortedList[IdleJob] = SortedList()
        self._jobs: dict[int, SimulatedJob] = {}
        self._group: JobGroup | None = None

    def __len__(self) -> int:
        return len(self._jobs)

    def add(self, job: SimulatedJob) -> IdleJob:
        queued = JobReader().job(job.ad)[1]
        self._queue.add(queued)
        self._jobs[queued.arrival], self._group = job, None
        return queued

    def pop(self, queued: IdleJob) -> SimulatedJob:
        self._queue.remove(queued)
        self._group = None
        return self._jobs.pop(queued.arrival)

    def jobs(self, most: int | None = None) -> list[SimulatedJob]:
        return [self._jobs[queued.arrival] for queued in islice(self._queue, most)]

    def count_shown(self) -> int:
        return min(len(self._jobs), self._most_shown or len(self._jobs))

    def group_shown(self) -> JobGroup:
        if self._group is None:
            self._group = JobGroup(islice(self._queue, self._most_shown))
        return self._group


class Backlog:
    """The idle jobs, by kind.

    A cycle is shown only as many jobs of each kind as would fill the pool twice. It could not match more of
    them, and demand beyond the whole pool changes no share.
    """

    def __init__(self, slots: Sequence[ClassAd], mentioned: Set[str]) -> None:
        self.keys = tuple(sorted({*mentioned, *(JOB_KEYS - _NOT_COMPARED)}))
        self._slots = len(slots)
        self._cpus = sum(slot.number("Cpus", 1) for slot in slots)
        by_cpus = all("ConsumptionCpus" not in slot and slot.text("SlotWeight") == "Cpus" for slot in slots)
        self._may_truncate = by_cpus and "eval" not in mentioned
        self._kinds: dict[Hashable, Kind] = {}
        # A kind that comes back is the same object, so that what is known of it can be used again.
        self._emptied = BoundedCache[Hashable, Kind](_MOST_EMPTIED_KINDS * ENTRY_OVERHEAD)
        self._jobs: dict[JobKey, tuple[Kind, IdleJob]] = {}

    def __len__(self) -> int:
        return len(self._jobs)

    def __contains__(self, key: JobKey) -> bool:
        return key in self._jobs

    def add(self, job: SimulatedJob) -> None:
        key = job.key if job.needs_gang_search else job.ad.signature(self.keys)
        if (kind := self._kinds.get(key)) is None:
            kind = self._emptied.get(key)
            kind = self._kinds[key] = Kind(key, job, self.enough(job)) if kind is None else kind
        self._jobs[job.key] = kind, kind.add(job)

    def pop(self, key: JobKey) -> SimulatedJob:
        kind, queued = self._jobs.pop(key)
        if len(kind) == 1:
            self._emptied.put(kind.key, self._kinds.pop(kind.key), 0)
        return kind.pop(queued)

    def shown(self) -> Iterator[SimulatedJob]:
        for kind in self._kinds.values():
            yield from kind.jobs(kind.count_shown())

    def kinds(self) -> Collection[Kind]:
        return self._kinds.values()

    def kind_of(self, key: JobKey) -> Kind:
        return self._jobs[key][0]

    def alike(self, key: JobKey) -> list[SimulatedJob]:
        """Return the job and the others of its kind, or nothing if the job is not idle."""
        return self.kind_of(key).jobs() if key in self._jobs else []

    def enough(self, job: SimulatedJob) -> int | None:
        """Return how many jobs with this one's CPUs would fill the pool twice, or None if that is unknown."""
        cpus = job.ad.number("RequestCpus", 0)
        if not self._may_truncate or not cpus > 0:
            return None
        return 2 * max(self._slots, math.ceil(self._cpus / cpus)) + 1
