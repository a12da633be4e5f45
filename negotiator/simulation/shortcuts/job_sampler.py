"""Where idle jobs differ only in size, show a cycle copies of the smallest one in their place.

The cycle evaluates identical copies only once. If it leaves them idle, it would have left the larger,
real jobs idle too. If it matches a copy, the cycle is run again with that real job, and with the rest of
its group split in two.
"""

from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Sequence
from math import inf
from operator import attrgetter

from attrs import define, evolve

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey
from negotiator.model.plan import Plan
from negotiator.simulation.jobs import SimulatedJob
from negotiator.simulation.shortcuts.backlog import Backlog
from negotiator.simulation.shortcuts.mentions import Mentions

_Sizes = tuple[float, ...]


@define(eq=False)
class _WaitingJob:
    job: SimulatedJob
    ad: ClassAd  # the job's ad when `sizes` was read
    turn: tuple[int, int, str]
    family: Hashable  # equal for jobs that differ only in size
    sizes: _Sizes
    copy: tuple[_Sizes, SimulatedJob] | None = None


class JobSampler:
    def __init__(self, backlog: Backlog, mentions: Mentions) -> None:
        self._backlog, self._sizes = backlog, mentions.sizes
        self._keys = tuple(key for key in backlog.keys if key not in mentions.only_in_sizes)
        self._known: dict[JobKey, _WaitingJob] = {}
        self._runs: list[list[_WaitingJob]] = []  # each list holds jobs of one family, in queue order
        self.copied: set[str] = set()
        """The ids of the jobs that are replaced by copies."""

    def regroup(self, holders: Container[str]) -> None:
        """Group the jobs for a new cycle.

        A job is shown unchanged if it is new, is the first of its family, or is among the reservation
        `holders`.
        """
        known, self._known, self._runs = self._known, {}, []
        families: dict[Hashable, list[_WaitingJob]] = defaultdict(list)
        for job in self._backlog.shown():
            waiting = known.get(job.key)
            if waiting is None or waiting.ad is not job.ad or job.key.id in holders:
                self._runs.append([waiting := self._measured(job)])
            else:
                families[waiting.family].append(waiting)
            self._known[job.key] = waiting
        for family in families.values():
            family.sort(key=attrgetter("turn"))
            self._runs += filter(None, (family[:1], family[1:]))

    def jobs(self) -> list[SimulatedJob]:
        self.copied = set()
        return [job for run in self._runs for job in self._shown(run)]

    def refine(self, plan: Plan) -> bool:
        """If the plan used a copy, replace it with the real job and return True: the cycle must be run
        again.
        """
        taken = self.copied & {*(match.job for match in plan.matches), *(r.gang for r in plan.reservations)}
        if taken:
            self._runs = [part for run in self._runs for part in _split(run, taken) if part]
        return bool(taken)

    def show_all(self) -> None:
        self._runs = [[waiting] for run in self._runs for waiting in run]

    def _measured(self, job: SimulatedJob) -> _WaitingJob:
        sizes = tuple(job.ad.number(name, 0) for name in self._sizes)
        if job.needs_gang_search or not sizes or self._backlog.enough(job) is None:
            return _WaitingJob(job, job.ad, _turn_of(job), job.key, ())
        family = job.ad.signature(self._keys), tuple(0 < size < inf for size in sizes)
        # A frozenset caches its hash.
        return _WaitingJob(job, job.ad, _turn_of(job), frozenset([family]), sizes)

    def _shown(self, run: Sequence[_WaitingJob]) -> Iterator[SimulatedJob]:
        least = tuple(map(min, zip(*(waiting.sizes for waiting in run), strict=True)))
        if all(waiting.sizes == least for waiting in run):
            yield from (waiting.job for waiting in run)
            return
        smallest = {name: size for name, size in zip(self._sizes, least, strict=True) if 0 < size < inf}
        for waiting in run[: self._backlog.enough(run[0].job)]:
            if waiting.copy is None or waiting.copy[0] != least:
                waiting.copy = least, evolve(waiting.job, ad=waiting.ad.updated(smallest))
            self.copied.add(waiting.job.key.id)
            yield waiting.copy[1]


def _split(run: list[_WaitingJob], taken: Container[str]) -> list[list[_WaitingJob]]:
    rest = [waiting for waiting in run if waiting.job.key.id not in taken]
    if len(rest) == len(run):
        return [run]
    half = len(rest) // 2
    return [*([waiting] for waiting in run if waiting.job.key.id in taken), rest[:half], rest[half:]]


def _turn_of(job: SimulatedJob) -> tuple[int, int, str]:
    return job.ad.integer("ClusterId", 0), job.ad.integer("ProcId", 0), job.key.schedd or ""
