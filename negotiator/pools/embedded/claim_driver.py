"""Sends events to the claim state machine, and carries out its actions on the queue, the log and the
runner.
"""

import shutil
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from classads.ad import ClassAd
from negotiator.model.gang.members import gang_key
from negotiator.model.jobs import JobKey, JobStatus, job_key
from negotiator.pools import clock
from negotiator.pools.embedded import job_policy, usage_log
from negotiator.pools.embedded.eviction_log import EvictionLog
from negotiator.pools.embedded.queue import JobQueue
from negotiator.pools.embedded.starter.runner import Runner
from negotiator.pools.gang_controller.reports import without_reports
from negotiator.pools.gang_controller.starting import replaced_if_lost
from negotiator.pools.schedd import job_states
from negotiator.pools.schedd.callers import OWNER_UID
from negotiator.pools.schedd.endings import HoldReason, JobExit
from negotiator.pools.schedd.job_states import ASSIGNMENT, GATED, Assignment, HoldCode, is_placed, status_of
from negotiator.pools.startd import actions
from negotiator.pools.startd.events import Cancelled, Event, Exited, Restarted
from negotiator.pools.startd.machine import ClaimMachine
from negotiator.store.claims import load_claims, save_claims
from negotiator.store.database import Database
from negotiator.store.events import EventLog
from negotiator.store.opening import decoding


class ClaimDriver:
    """Runs on the state writer's thread. Processes are started and signalled only after the commit."""

    def __init__(
        self, database: Database, queue: JobQueue, events: EventLog, runner: Runner, wake: Callable[[], None]
    ) -> None:
        with decoding(database.path):
            self.machine = ClaimMachine(load_claims(database))
        self.published_slots = self.machine.slot_ads()
        self.processes: set[JobKey] = set()
        self.time_limits: dict[str, int] = {}  # when each running job that has a limit overruns it
        self._unwanted: list[JobKey] = []
        self._database = database
        self._queue = queue
        self._evictions = EvictionLog(events, queue.table)
        self._runner = runner
        self._wake = wake
        command = shutil.which("negotiator", path=sysconfig.get_path("scripts")) or shutil.which("negotiator")
        self._callback_variables = {
            "NEGOTIATOR_STATE": str(database.path.parent.absolute()),
            "NEGOTIATOR_COMMAND": command or "negotiator",
        }
        for job in filter(is_placed, queue.table.published.values()):
            self._watch_time(job)

    def handle(self, event: Event, *endings: JobExit) -> list[actions.Action]:
        now = clock.now()
        taken = self.machine.handle(event, now)
        by_job = {ending.job: ending for ending in endings}
        for action in taken:
            self._carry_out(action, by_job, now)
        while self._unwanted:
            self.handle(Exited(self._unwanted.pop()))
        if changes := self.machine.take_changes():
            save_claims(self._database, changes)
        self._database.after_commit(self._publish)
        return taken

    def exited(self, ending: JobExit, advertised_slot: str | None = None) -> None:
        self.processes.discard(ending.job)
        self.handle(Exited(ending.job, advertised_slot), ending)

    def restart(self) -> None:
        """Call when no job process is left. Requeues the jobs that had not exited by themselves."""
        placed = filter(is_placed, self._queue.table.current.values())
        endings = list(filter(None, map(self._runner.noted_exit, placed)))
        self._database.after_commit(self._runner.notes.forget_all)
        self.handle(Restarted(frozenset(ending.job for ending in endings)), *endings)

    def withdraw(self, jobs: Sequence[ClassAd]) -> None:
        """Make held and removed jobs give up the slots that they have or wait for."""
        booked = {match.job for match in self.machine.in_flight()}
        for job in jobs:
            if is_placed(job) or (booked and job_key(job) in booked):
                self.handle(Cancelled(job_key(job)))

    def launch(self, job: ClassAd, environment: Mapping[str, str], now: int) -> None:
        """Start the process of a gang member that was waiting on its slot for the others."""
        slot_ad, advertised = self.machine.slot_of(job_key(job))
        variables = {**environment, **self._callback_variables, "NEGOTIATOR_JOB": job_key(job).id}
        self._run(job_states.launched(job, now, advertised=advertised), slot_ad, variables, now)

    def queued(self, key: JobKey) -> ClassAd | None:
        """The queued job with this key. A foreign job on an advertised slot may have the same id as one of
        ours.
        """
        job = self._queue.table.get(key.id)
        return job if job is not None and job_key(job) == key else None

    def _publish(self) -> None:
        self.published_slots = self.machine.slot_ads()

    def _carry_out(self, action: actions.Action, endings: Mapping[JobKey, JobExit], now: int) -> None:
        match action:
            case actions.Start():
                self._start(action, now)
            case actions.Terminate(job, _, advertised):
                self._signal(job, advertised, Assignment.TERMINATE, self._runner.terminate)
            case actions.Kill(job, _, advertised):
                self._signal(job, advertised, Assignment.KILL, self._runner.kill)
            case actions.Finished() | actions.Requeue() | actions.Stopped():
                self._leave(action, endings.get(action.job), now)
                self._database.after_commit(self._wake)
            case actions.Retiring(record):
                self._evictions.retiring(record)
            case actions.EvictionEnded(record):
                self._evictions.evicted(record)
                winner = self._queue.table.get(record.by or "")
                usage_log.log_eviction(self._database, now, self.queued(record.job), winner)
            case actions.Spared(job, slot):
                self._evictions.spared(job.id, slot, now)

    def _start(self, start: actions.Start, now: int) -> None:
        job = self.queued(start.match.key)
        if job is None or not job_states.may_start(job):  # held or removed, and the machine has not heard yet
            self._unwanted.append(start.match.key)
            return
        if gang_key(job):
            self._queue.file([job_states.placed(job, start, now).updated({GATED: True})], now)
        else:
            self._run(job_states.started(job, start, now), start.slot_ad, {}, now)

    def _run(self, job: ClassAd, slot_ad: ClassAd, environment: Mapping[str, str], now: int) -> None:
        self._queue.file([job], now)
        self._watch_time(job)
        if ASSIGNMENT not in job:
            key, uid = job_key(job), int(job.number(OWNER_UID, -1))
            self.processes.add(key)
            self._database.after_commit(partial(self._runner.start, key, job, slot_ad, uid, environment))

    def _watch_time(self, job: ClassAd) -> None:
        if (limit := job_policy.overrun_at(job)) is not None:
            self.time_limits[job_key(job).id] = limit

    def _signal(
        self, key: JobKey, advertised: bool, order: Assignment, send: Callable[[JobKey], None]
    ) -> None:
        job = self.queued(key)
        if job and GATED in job:  # there is no process to wait for
            self._unwanted.append(key)
        elif not advertised:
            self._database.after_commit(partial(send, key))
        elif job:
            self._queue.table.put([job.updated({ASSIGNMENT: order.value})])

    def _leave(
        self, action: actions.Finished | actions.Requeue | actions.Stopped, ending: JobExit | None, now: int
    ) -> None:
        job = self.queued(action.job)
        if job is None or not is_placed(job):
            return
        self.time_limits.pop(action.job.id, None)
        self._database.after_commit(partial(self._runner.notes.forget, job))
        job = job_states.off_its_slot(job, ending, now)
        usage_log.log_run(self._database, job, lost=isinstance(action, actions.Requeue))
        if status_of(job) is JobStatus.RUNNING:
            if isinstance(action, actions.Requeue):
                job = _after_losing_slot(job, action, now)
            else:
                job = _after_run(job, ending, now)
        if status_of(job) in (JobStatus.IDLE, JobStatus.HELD):
            job = without_reports(job)
        self._queue.file([job], now)


def _after_losing_slot(job: ClassAd, requeue: actions.Requeue, now: int) -> ClassAd:
    job = job_states.vacated(job, requeue.why, now)
    if requeue.hold_reason is None:
        return job
    return job_states.held(job, HoldReason(requeue.hold_reason, HoldCode.STARTD_HELD_JOB), now)


def _after_run(job: ClassAd, ending: JobExit | None, now: int) -> ClassAd:
    if ending and ending.failure:
        return job_states.held(job, ending.failure, now)
    if ending is None or (ending.code is None and ending.signal is None):
        return job_states.vacated(job, "its slot gave it back", now)
    ended = job_states.exited(job, ending)
    after = job_policy.on_exit(ended, now)
    return (status_of(after) is JobStatus.COMPLETED and replaced_if_lost(ended, now)) or after
