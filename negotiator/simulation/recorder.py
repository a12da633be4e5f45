"""Record what happens during a simulation, and compute its figures."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from attrs import define, field

from negotiator.model.plan import Share
from negotiator.simulation.jobs import SimulatedJob
from negotiator.simulation.occupancy import bottleneck
from negotiator.simulation.results import Capacity, Figures, JobRun, Run, Unfinished

_Key = TypeVar("_Key")


class _Owner(NamedTuple):
    """The finest division of the jobs. Each row of a table sums the totals of some owners."""

    vo: str
    group: str
    is_sponsor: bool


def _owner_of(job: SimulatedJob) -> _Owner:
    return _Owner(job.vo, job.group, job.is_sponsor)


@define
class _Totals:
    jobs: list[SimulatedJob] = field(factory=list)
    completed: int = 0
    runs: list[JobRun] = field(factory=list)
    useful_runs: list[JobRun] = field(factory=list)
    received: float = 0.0  # slot weight times seconds, like `due`
    due: float = 0.0


class Recorder:
    """Collects each job's arrival, runs and end, and each submitter's fair share over time."""

    def __init__(self, began_at: int) -> None:
        self.began_at = self.ended_at = began_at
        self.cycles = 0
        self.departed = 0
        """How many jobs have left the queue."""
        self._totals: dict[_Owner, _Totals] = defaultdict(_Totals)
        self._runs: list[JobRun] = []
        self._unfinished: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._queued: dict[str, Counter[_Owner]] = defaultdict(Counter)  # jobs, by submitter
        self._dues: Mapping[_Owner, float] = {}
        self._dues_since = began_at

    def arrived(self, job: SimulatedJob) -> None:
        self._totals[owner := _owner_of(job)].jobs.append(job)
        self._queued[job.submitter][owner] += 1

    def ran(self, job: SimulatedJob, run: JobRun, weight: float, useful: bool) -> None:
        totals = self._totals[_owner_of(job)]
        totals.received += weight * (run.ended_at - run.began_at)
        totals.runs.append(run)
        if useful:
            totals.useful_runs.append(run)
        self._runs.append(run)
        self.ended_at = run.ended_at

    def completed(self, job: SimulatedJob) -> None:
        self._totals[_owner_of(job)].completed += job.counts
        self._left(job)

    def gave_up(self, job: SimulatedJob, reason: str, detail: str) -> None:
        if job.counts:
            self._unfinished[reason, detail].append(job.key.id)
        self._left(job)

    def note_dues(self, by_submitter: Mapping[str, float], now: int) -> None:
        """Record the weight that each submitter is due from now on.

        If a submitter has jobs of several VOs, its due is split between them by their numbers of jobs.
        """
        for owner, due in self._dues.items():
            self._totals[owner].due += due * (now - self._dues_since)
        dues: dict[_Owner, float] = defaultdict(float)
        for submitter, due in by_submitter.items():
            queued = self._queued[submitter]
            total = sum(queued.values())
            for owner, jobs in queued.items():
                if jobs:
                    dues[owner] += due * jobs / total
        self._dues, self._dues_since = dues, now

    def note_shares(self, shares: Sequence[Share], anything_runs: bool, now: int) -> None:
        self.cycles += 1
        self.note_dues({share.submitter: share.due for share in shares} if anything_runs else {}, now)

    def run(self, name: str, capacity: Capacity) -> Run:
        every = list(self._totals.values())
        offered = Capacity(*(amount * (self.ended_at - self.began_at) for amount in capacity))

        def by(key: Callable[[_Owner], _Key]) -> dict[_Key, Figures]:
            parts = defaultdict(list)
            for owner in sorted(self._totals):
                parts[key(owner)].append(self._totals[owner])
            return {value: _figures(own, every, offered) for value, own in parts.items()}

        groups: dict[str, dict[str, Figures]] = defaultdict(dict)
        for (vo, group), figures in by(lambda owner: (owner.vo, owner.group)).items():
            groups[vo][group] = figures
        sides = by(lambda owner: owner.is_sponsor)
        return Run(
            name,
            self.began_at,
            self.ended_at,
            capacity,
            self.cycles,
            pool=_figures(every, every, offered),
            vos=by(lambda owner: owner.vo),
            groups={vo: own for vo, own in groups.items() if own.keys() - {"", vo}},
            sponsor=sides[True] if len(sides) == 2 else None,
            guests=sides[False] if len(sides) == 2 else None,
            bottleneck=bottleneck(self._runs, capacity),
            unfinished=[Unfinished(tuple(jobs), *why) for why, jobs in self._unfinished.items()],
            job_runs=self._runs,
        )

    def _left(self, job: SimulatedJob) -> None:
        self._queued[job.submitter][_owner_of(job)] -= 1
        self.departed += 1


def _figures(own: Sequence[_Totals], every: Sequence[_Totals], offered: Capacity) -> Figures:
    jobs = [job for totals in own for job in totals.jobs if job.counts]
    waits = [job.waited for job in jobs if job.starts]
    median, p95, longest = np.percentile(waits, (50, 95, 100)).round(1).tolist() if waits else (None,) * 3
    runs = [run for totals in own for run in totals.runs]
    claimed, lost = _resource_seconds(runs), _resource_seconds([run for run in runs if run.evicted])
    useful = _resource_seconds([run for totals in own for run in totals.useful_runs])
    return Figures(
        jobs=len(jobs),
        completed=sum(totals.completed for totals in own),
        never_ran=len(jobs) - len(waits),
        wait_median=median,
        wait_p95=p95,
        wait_mean=round(sum(waits) / len(waits), 1) if waits else None,
        wait_max=longest,
        utilization=_part(claimed.cpus, offered.cpus),
        useful_cpu_seconds=useful.cpus,
        evictions=sum(job.evictions for job in jobs),
        most_evictions_of_one_job=max((job.evictions for job in jobs), default=0),
        lost_cpu_seconds=lost.cpus,
        share_received=_part(sum(each.received for each in own), sum(each.received for each in every)),
        share_due=_part(sum(each.due for each in own), sum(each.due for each in every)),
        gpu_utilization=_part(claimed.gpus, offered.gpus),
        memory_utilization=_part(claimed.memory, offered.memory),
        useful_gpu_seconds=useful.gpus,
        lost_gpu_seconds=lost.gpus,
    )


def _resource_seconds(runs: Sequence[JobRun]) -> Capacity:
    seconds = np.array([run.ended_at - run.began_at for run in runs], dtype=np.float64)
    amounts = np.array([run.claimed for run in runs], dtype=np.float64).reshape(-1, len(Capacity._fields))
    return Capacity(*(seconds @ amounts).round(3).tolist())


def _part(amount: float, whole: float) -> float:
    return round(amount / whole, 6) if whole else 0.0
