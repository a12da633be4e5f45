"""Runs the gang controller's deadlines, `ScheduleTimeout` and `TerminationDelay`, in the simulator. A
running member counts as ready.
"""

from collections.abc import Iterator

from attrs import Factory, define

from classads.ad import ClassAd
from negotiator.model.gang.members import gang_key, gang_of, role_of
from negotiator.model.gang.state import GangKey
from negotiator.model.jobs import JobKey, JobStatus, job_id, job_key
from negotiator.model.outcomes import OUTCOME
from negotiator.pools.gang_controller.deadlines import keep_deadlines
from negotiator.pools.gang_controller.record import ControllerRecord, Departure
from negotiator.pools.gang_controller.state import GangState
from negotiator.pools.schedd.job_states import status_of
from negotiator.pools.startd import actions
from negotiator.pools.startd.registry import Deadlines
from negotiator.simulation.jobs import SimulatedJob
from negotiator.simulation.queue import SimulatedQueue


@define
class _Gang:
    jobs: dict[JobKey, SimulatedJob] = Factory(dict)
    record: ControllerRecord = Factory(ControllerRecord)
    is_timed: bool = False  # no other is worth a review


def _departure(gang: _Gang, job: JobKey, now: int) -> Departure:
    """Return the record of a member that has finished, numbered as the controller numbers it."""
    ad = gang.jobs[job].ad
    if "GangIndex" not in ad:
        ad = GangState([each.ad for each in gang.jobs.values()], gang.record, now).latest(ad)
    return Departure(role_of(ad, gang_of(ad)).path, ad.integer("GangIndex", 0), succeeded=True)


class SimulatedGangs:
    def __init__(self, queue: SimulatedQueue) -> None:
        self.deadlines: Deadlines[GangKey] = Deadlines()
        self._queue = queue
        self._gangs: dict[GangKey, _Gang] = {}
        self._keys: dict[JobKey, GangKey] = {}
        self._stopping: set[JobKey] = set()

    def arrived(self, job: SimulatedJob, now: int) -> None:
        if key := gang_key(job.ad):
            gang = self._gangs.setdefault(key, _Gang())
            gang.jobs[job.key], self._keys[job.key] = job, key
            gang.is_timed |= gang_of(job.ad).schedule_timeout is not None or "ScheduleTimeout" in job.ad
            self._touch(key, now)

    def note(self, action: actions.Action, now: int) -> None:
        if isinstance(action, actions.Start):
            job = action.match.key
        elif isinstance(action, actions.Finished | actions.Requeue | actions.Stopped):
            job = action.job
        else:
            return
        if key := self._keys.get(job):
            gang = self._gangs[key]
            self._stopping.discard(job)
            if isinstance(action, actions.Finished):
                gang.record.departures[job.id] = _departure(gang, job, now)
                del gang.jobs[job]
            gang.is_timed |= isinstance(action, actions.Requeue)
            self._touch(key, now)

    def review(self, now: int) -> Iterator[JobKey]:
        """Apply the deadlines that are due, and yield each job whose claim or pending match must be
        cancelled.
        """
        for key in list(self.deadlines.take_due(now)):
            gang = self._gangs[key]
            ads = [ad for job in gang.jobs.values() if (ad := self._ad_of(job)) is not None]
            if not ads:
                gang.record = ControllerRecord()
                continue
            company = GangState(ads, gang.record, now)
            keep_deadlines(company)
            gang.record = company.record
            self.deadlines.set(key, company.due)
            for before in ads:
                after = company.changed.get(job_id(before), before)
                if status_of(after) is not status_of(before):
                    self._halt(after)
                    self._touch(key, now)
                    yield job_key(after)

    def _halt(self, job: ClassAd) -> None:
        if status_of(job) is JobStatus.REMOVED and job_key(job) not in self._queue.running:
            why = job.string("RemoveReason", "")
            self._queue.give_up(job_key(job), job.string(OUTCOME, ""), f"The {why}.")
        else:
            self._stopping.add(job_key(job))

    def _ad_of(self, job: SimulatedJob) -> ClassAd | None:
        if job.key in self._stopping:
            return job.ad.updated({"JobStatus": int(JobStatus.HELD)})  # neither placed nor waiting
        if job.key in self._queue.running:
            return job.ad.updated({"JobStatus": int(JobStatus.RUNNING), "Ready": True})
        return job.ad if self._queue.idle.alike(job.key) else None

    def _touch(self, key: GangKey, now: int) -> None:
        if self._gangs[key].is_timed:
            self.deadlines.set(key, now)
