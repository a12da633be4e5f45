"""Runs the gang controller in the simulator. No program runs there, so a running member counts as ready,
unless it has `Ready = false`.
"""

from collections.abc import Iterator

from attrs import Factory, define

from classads.ad import ClassAd
from classads.nodes import literal
from negotiator.model.gang.failure import ON_FAILURE, ends_gang
from negotiator.model.gang.members import gang_key, gang_of
from negotiator.model.gang.state import GangKey
from negotiator.model.jobs import JobKey, JobStatus, job_id, job_key
from negotiator.model.outcomes import OUTCOME, Outcome
from negotiator.pools.gang_controller.failures import to_stop
from negotiator.pools.gang_controller.record import ControllerRecord, Departure
from negotiator.pools.gang_controller.rules import apply_rules
from negotiator.pools.gang_controller.starting import free_to_start
from negotiator.pools.gang_controller.state import GangState, departure_of
from negotiator.pools.schedd.job_states import GATED, status_of
from negotiator.pools.startd import actions, events
from negotiator.pools.startd.registry import Deadlines
from negotiator.simulation.jobs import SimulatedJob
from negotiator.simulation.queue import SimulatedQueue


@define
class _Gang:
    jobs: dict[JobKey, SimulatedJob] = Factory(dict)
    record: ControllerRecord = Factory(ControllerRecord)
    has_start_order: bool = False
    needs_reviews: bool = False  # most gangs only start and finish, and no rule would act on them


def _departure(gang: _Gang, job: JobKey, now: int) -> Departure:
    """Return the record of a member that has finished, numbered as the controller numbers it."""
    ad = gang.jobs[job].ad
    if "GangIndex" not in ad:
        ad = GangState([each.ad for each in gang.jobs.values()], gang.record, now).latest(ad)
    return departure_of(ad.updated({"ExitCode": 0}))


class SimulatedGangs:
    def __init__(self, queue: SimulatedQueue) -> None:
        self.deadlines: Deadlines[GangKey] = Deadlines()
        self._queue = queue
        self._gangs: dict[GangKey, _Gang] = {}
        self._keys: dict[JobKey, GangKey] = {}
        self._stopping: set[JobKey] = set()

    def arrived(self, job: SimulatedJob, now: int) -> None:
        if key := gang_key(job.ad):
            gang, description = self._gangs.setdefault(key, _Gang()), gang_of(job.ad)
            gang.jobs[job.key], self._keys[job.key] = job, key
            gang.has_start_order = any(role.starts_after for role in description.walk())
            has_timeout = description.schedule_timeout is not None or "ScheduleTimeout" in job.ad
            gang.needs_reviews |= has_timeout or gang.has_start_order or ON_FAILURE in job.ad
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
            if isinstance(action, actions.Start) and gang.has_start_order:
                self._queue.gate(job)
            elif isinstance(action, actions.Finished):
                gang.record.departures[job.id] = _departure(gang, job, now)
                gang.needs_reviews |= ends_gang(gang.jobs.pop(job).ad)
            gang.needs_reviews |= isinstance(action, actions.Requeue)
            self._touch(key, now)

    def review(self, now: int) -> Iterator[events.Event]:
        """Apply the rules to the gangs that are due, and yield what the claim machine must be told."""
        for key in list(self.deadlines.take_due(now)):
            gang = self._gangs[key]
            ads = [ad for job in gang.jobs.values() if (ad := self._ad_of(job)) is not None]
            if not ads:
                gang.record = ControllerRecord()
                continue
            state = GangState(ads, gang.record, now)
            apply_rules(state, may_add_jobs=False)
            gang.record = state.record
            halted = [
                after
                for before in ads
                if status_of(after := state.changed.get(job_id(before), before)) is not status_of(before)
            ] or [member.ad for member, _ in to_stop(state)]
            starting = [] if halted else list(free_to_start(state))
            self.deadlines.set(key, now if halted or starting else state.due)
            for member in starting:
                self._queue.launch(job_key(member.ad), now)
                yield events.Polled(job_key(member.ad))
            yield from (events.Cancelled(job_key(job)) for job in halted if self._halt(job, now))

    def _halt(self, job: ClassAd, now: int) -> bool:
        """Return whether the job's claim or match must be cancelled."""
        key = job_key(job)
        if job.string(OUTCOME) == Outcome.RETIRED and key in self._queue.running:
            self._queue.exit_by(key, now)  # its gang is done, and so is its own work
            return False
        if status_of(job) is JobStatus.REMOVED and key not in self._queue.running:
            self._queue.give_up(key, job.string(OUTCOME, ""), f"The {job.string('RemoveReason', '')}.")
        else:
            self._stopping.add(key)
        return True

    def _ad_of(self, job: SimulatedJob) -> ClassAd | None:
        if job.key in self._stopping:
            return job.ad.updated({"JobStatus": int(JobStatus.HELD)})  # neither placed nor waiting
        if job.key in self._queue.running:
            is_ready = job.ad.expr("Ready") is not literal(False)
            gate = {GATED: True} if job.key in self._queue.gated else {}
            return job.ad.updated({"JobStatus": int(JobStatus.RUNNING), "Ready": is_ready, **gate})
        return job.ad if self._queue.idle.alike(job.key) else None

    def _touch(self, key: GangKey, now: int) -> None:
        if self._gangs[key].needs_reviews:
            self.deadlines.set(key, now)
