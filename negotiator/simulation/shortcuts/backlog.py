"""Hold the idle jobs, grouped so that a long backlog does not make cycles slower."""

import math
from collections.abc import Hashable, Iterator, Sequence, Set

from sortedcontainers import SortedKeyList

from classads.ad import ClassAd
from negotiator.model.attributes import JOB_KEYS, keys_in
from negotiator.model.jobs import JobKey
from negotiator.simulation.jobs import SimulatedJob

# These only identify a job, or are read only while it runs.
_NOT_COMPARED = keys_in("ClusterId ProcId GlobalJobId AutoClusterId RemoteHost JobCurrentStartDate")


class Backlog:
    """The idle jobs, in groups that a cycle cannot tell apart.

    A cycle is shown only as many jobs of each group as would fill the pool twice. It could not match more of
    them, and demand beyond the whole pool changes no share.
    """

    def __init__(self, slots: Sequence[ClassAd], jobs: Sequence[SimulatedJob], mentioned: Set[str]) -> None:
        requests = {key for job in jobs for key in job.ad.layout.index if key.startswith("request")}
        self.keys = tuple(sorted({*mentioned, *requests, *(JOB_KEYS - _NOT_COMPARED)}))
        self._slots = len(slots)
        self._cpus = sum(slot.number("Cpus", 1) for slot in slots)
        by_cpus = all("ConsumptionCpus" not in slot and slot.text("SlotWeight") == "Cpus" for slot in slots)
        self._may_truncate = by_cpus and "eval" not in mentioned
        self._kinds: dict[Hashable, SortedKeyList[SimulatedJob, tuple[int, int, str]]] = {}
        self._jobs: dict[JobKey, tuple[SimulatedJob, Hashable]] = {}

    def __len__(self) -> int:
        return len(self._jobs)

    def __contains__(self, key: JobKey) -> bool:
        return key in self._jobs

    def add(self, job: SimulatedJob) -> None:
        kind = job.key if job.needs_gang_search else job.ad.signature(self.keys)
        if kind not in self._kinds:
            self._kinds[kind] = SortedKeyList(key=turn_of)
        self._kinds[kind].add(job)
        self._jobs[job.key] = job, kind

    def pop(self, key: JobKey) -> SimulatedJob:
        job, kind = self._jobs.pop(key)
        self._kinds[kind].remove(job)
        if not self._kinds[kind]:
            del self._kinds[kind]
        return job

    def shown(self) -> Iterator[SimulatedJob]:
        for alike in self._kinds.values():
            yield from alike.islice(stop=self.enough(alike[0])) if len(alike) > self._slots else alike

    def kinds(self) -> list[tuple[ClassAd, int]]:
        """One ad of each group, and how many of its jobs a cycle is shown."""
        groups = self._kinds.values()
        return [(alike[0].ad, min(len(alike), self.enough(alike[0]) or len(alike))) for alike in groups]

    def alike(self, key: JobKey) -> list[SimulatedJob]:
        """Return the job and the others of its group, or nothing if the job is not idle."""
        return list(self._kinds[self._jobs[key][1]]) if key in self._jobs else []

    def enough(self, job: SimulatedJob) -> int | None:
        """Return how many jobs with this one's CPUs would fill the pool twice, or None if that is unknown."""
        cpus = job.ad.number("RequestCpus", 0)
        if not self._may_truncate or not cpus > 0:
            return None
        return 2 * max(self._slots, math.ceil(self._cpus / cpus)) + 1


def turn_of(job: SimulatedJob) -> tuple[int, int, str]:
    return job.ad.integer("ClusterId", 0), job.ad.integer("ProcId", 0), job.key.schedd or ""
