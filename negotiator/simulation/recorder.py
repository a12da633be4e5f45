"""Record what happens during a simulation, and compute its figures."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from attrs import define, field

from negotiator.model.plan import Share
from negotiator.simulation.jobs import SimulatedJob
from negotiator.simulation.results import Figures, JobRun, Run, Unfinished


@define
class _Totals:
    jobs: list[SimulatedJob] = field(factory=list)
    completed: int = 0
    useful: float = 0.0
    lost: float = 0.0
    claimed: float = 0.0  # CPU-seconds, like `useful` and `lost`
    received: float = 0.0  # slot weight times seconds, like `due`
    due: float = 0.0


class Recorder:
    def __init__(self, began_at: int) -> None:
        self.began_at = self.ended_at = began_at
        self.cycles = 0
        self.settled = 0
        """How many jobs have left the queue."""
        self._vos: dict[str, _Totals] = defaultdict(_Totals)
        self._stays: list[JobRun] = []
        self._unfinished: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._queued: dict[str, Counter[str]] = defaultdict(Counter)  # jobs, by submitter and VO
        self._dues: Mapping[str, float] = {}
        self._dues_since = began_at

    def arrived(self, job: SimulatedJob) -> None:
        self._vos[job.vo].jobs.append(job)
        self._queued[job.submitter][job.vo] += 1

    def stayed(self, stay: JobRun, weight: float, useful: bool) -> None:
        totals, seconds = self._vos[stay.vo], stay.ended_at - stay.began_at
        totals.claimed += stay.cpus * seconds
        totals.received += weight * seconds
        totals.useful += stay.cpus * seconds * useful
        totals.lost += stay.cpus * seconds * stay.evicted
        self._stays.append(stay)
        self.ended_at = stay.ended_at

    def completed(self, job: SimulatedJob) -> None:
        self._vos[job.vo].completed += job.counts
        self._left(job)

    def gave_up(self, job: SimulatedJob, reason: str, detail: str) -> None:
        if job.counts:
            self._unfinished[reason, detail].append(job.key.id)
        self._left(job)

    def note_dues(self, by_submitter: Mapping[str, float], now: int) -> None:
        """Record the weight that each submitter is due from now on.

        If a submitter has jobs of several VOs, its due is split between them by their numbers of jobs.
        """
        for vo, due in self._dues.items():
            self._vos[vo].due += due * (now - self._dues_since)
        dues: dict[str, float] = defaultdict(float)
        for submitter, due in by_submitter.items():
            queued = +self._queued[submitter]
            for vo, jobs in queued.items():
                dues[vo] += due * jobs / queued.total()
        self._dues, self._dues_since = dues, now

    def note_shares(self, shares: Sequence[Share], anything_runs: bool, now: int) -> None:
        self.cycles += 1
        self.note_dues({share.submitter: share.due for share in shares} if anything_runs else {}, now)

    def run(self, name: str, cpus: float) -> Run:
        every = list(self._vos.values())
        capacity = cpus * (self.ended_at - self.began_at)
        return Run(
            name,
            self.began_at,
            self.ended_at,
            cpus,
            self.cycles,
            _figures(every, every, capacity),
            {vo: _figures([self._vos[vo]], every, capacity) for vo in sorted(self._vos)},
            [Unfinished(tuple(jobs), *why) for why, jobs in self._unfinished.items()],
            self._stays,
        )

    def _left(self, job: SimulatedJob) -> None:
        self._queued[job.submitter][job.vo] -= 1
        self.settled += 1


def _figures(own: Sequence[_Totals], every: Sequence[_Totals], capacity: float) -> Figures:
    jobs = [job for totals in own for job in totals.jobs if job.counts]
    waits = [job.waited for job in jobs if job.starts]
    median, p95, longest = np.percentile(waits, (50, 95, 100)).round(1).tolist() if waits else (None,) * 3
    return Figures(
        jobs=len(jobs),
        completed=sum(totals.completed for totals in own),
        never_ran=len(jobs) - len(waits),
        wait_median=median,
        wait_p95=p95,
        wait_mean=round(sum(waits) / len(waits), 1) if waits else None,
        wait_max=longest,
        utilization=_part(sum(totals.claimed for totals in own), capacity),
        useful_cpu_seconds=round(sum(totals.useful for totals in own), 3),
        evictions=sum(job.evictions for job in jobs),
        most_evictions_of_one_job=max((job.evictions for job in jobs), default=0),
        lost_cpu_seconds=round(sum(totals.lost for totals in own), 3),
        share_received=_part(sum(each.received for each in own), sum(each.received for each in every)),
        share_due=_part(sum(each.due for each in own), sum(each.due for each in every)),
    )


def _part(amount: float, whole: float) -> float:
    return round(amount / whole, 6) if whole else 0.0
