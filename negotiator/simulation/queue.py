"""The simulated schedd. It carries out the claim state machine's actions without running any process."""

from collections import Counter, defaultdict
from typing import NamedTuple

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey
from negotiator.pools.schedd import job_states
from negotiator.pools.startd import actions
from negotiator.pools.startd.registry import Deadlines
from negotiator.simulation.jobs import SimulatedJob
from negotiator.simulation.recorder import Recorder
from negotiator.simulation.results import Capacity, JobRun
from negotiator.simulation.shortcuts.backlog import Backlog

MOST_EVICTIONS_IN_A_STALL = 200
"""A job is given up after this many evictions during which no job arrived or completed."""
MOST_EVICTIONS = 10_000


class _Running(NamedTuple):
    job: SimulatedJob
    start: actions.Start
    began_at: int
    weight: float
    overruns: bool


class SimulatedQueue:
    def __init__(self, idle: Backlog, recorder: Recorder, weighted: bool) -> None:
        self.idle = idle
        self.running: dict[JobKey, _Running] = {}
        self.exits: Deadlines[JobKey] = Deadlines()
        self.described: dict[JobKey, ClassAd] = {}
        """The running jobs whose ads a cycle needs."""
        self.gated: dict[JobKey, int] = {}
        """The gang members that wait on their slots for others, each with the time that it will run for."""
        self._stall: Counter[JobKey] = Counter()
        self._usage: dict[str, float] = defaultdict(float)
        self._recorder, self._weighted = recorder, weighted

    def usage(self) -> dict[str, float]:
        """The slot weight that each submitter holds."""
        return {submitter: weight for submitter, weight in self._usage.items() if weight}

    def submit(self, job: SimulatedJob, now: int) -> None:
        self._recorder.arrived(job)
        self._stall.clear()
        self._enqueue(job, now)

    def give_up(self, key: JobKey, reason: str, detail: str) -> None:
        """Remove an idle job as unable to finish, with all the idle jobs that are identical to it."""
        for job in self.idle.alike(key):
            self._recorder.gave_up(self.idle.pop(job.key), reason, detail)

    def carry_out(self, action: actions.Action, now: int) -> None:
        match action:
            case actions.Start():
                self._start(action, now)
            case actions.Terminate(key):
                self.exit_by(key, now + self.running[key].job.vacate_time * (key not in self.gated))
            case actions.Kill(key):
                self.exit_by(key, now)
            case actions.Finished(key):
                self._finish(key, now)
            case actions.Requeue(key):
                self._requeue(self._leave(key, now, evicted=True), action, now)
            case actions.Stopped(key, slot):
                broken = actions.Requeue(key, slot, "its gang was below its minimum")
                self._requeue(self._leave(key, now, evicted=True), broken, now)

    def gate(self, key: JobKey) -> None:
        """Keep a job that has just got its slot from starting until `launch`."""
        self.gated[key] = (self.exits.get(key) or 0) - self.running[key].began_at
        self.exits.set(key, None)

    def launch(self, key: JobKey, now: int) -> None:
        self.exits.set(key, now + self.gated.pop(key))

    def exit_by(self, key: JobKey, time: int) -> None:
        if self.gated.pop(key, None) is not None:
            self.exits.set(key, time)
        elif (planned := self.exits.get(key)) is not None:
            self.exits.set(key, min(planned, time))

    def _enqueue(self, job: SimulatedJob, now: int) -> None:
        job.idle_since = now
        self.idle.add(job)

    def _start(self, start: actions.Start, now: int) -> None:
        job = self.idle.pop(start.match.key)
        job.starts += 1
        job.waited += now - job.idle_since
        allowed = job.ad.integer("AllowedExecuteDuration", 0)
        overruns = 0 < allowed < job.runtime
        weight = start.slot_ad.number("SlotWeight", 1) if self._weighted else 1
        self.running[job.key] = _Running(job, start, now, weight, overruns)
        self._charge(job, weight)
        self.exits.set(job.key, now + (allowed if overruns else job.runtime))
        if job.describes_its_claim:
            self.described[job.key] = job_states.started(job.ad, start, now)

    def _finish(self, key: JobKey, now: int) -> None:
        run = self._leave(key, now, evicted=False)
        self._stall.clear()
        if run.overruns:
            self._recorder.gave_up(run.job, "held", "It ran past its AllowedExecuteDuration.")
        else:
            self._recorder.completed(run.job)

    def _leave(self, key: JobKey, now: int, evicted: bool) -> _Running:
        run = self.running.pop(key)
        self.described.pop(key, None)
        self.gated.pop(key, None)
        self._charge(run.job, -run.weight)
        job, claimed = run.job, Capacity.of([run.start.slot_ad])
        ended = JobRun(
            key.id,
            job.vo,
            job.is_sponsor,
            run.start.slot,
            claimed,
            job.idle_since,
            run.began_at,
            now,
            evicted,
        )
        self._recorder.ran(job, ended, run.weight, useful=not (evicted or run.overruns))
        return run

    def _requeue(self, run: _Running, requeue: actions.Requeue, now: int) -> None:
        job = run.job
        job.evictions += 1
        self._stall[job.key] += 1
        if requeue.hold_reason is not None:
            self._recorder.gave_up(job, "held", requeue.hold_reason)
        elif self._stall[job.key] >= MOST_EVICTIONS_IN_A_STALL or job.evictions >= MOST_EVICTIONS:
            self._recorder.gave_up(job, "thrash", f"It is restarted without end. Last {requeue.why}.")
        else:
            ran = job_states.off_its_slot(job_states.started(job.ad, run.start, run.began_at), None, now)
            job.ad = job_states.vacated(ran, requeue.why, now)
            self._enqueue(job, now)

    def _charge(self, job: SimulatedJob, weight: float) -> None:
        self._usage[job.submitter] = round(self._usage[job.submitter] + weight, 9)
