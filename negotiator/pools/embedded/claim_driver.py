"""Sends events to the claim state machine, and carries out its actions on the queue, the log and the
runner.
"""

import shutil
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.members import gang_key
from negotiator.model.gang.probe import READINESS_PROBE
from negotiator.model.jobs import JobKey, JobStatus, job_key
from negotiator.pools import clock
from negotiator.pools.embedded import usage_log
from negotiator.pools.embedded.eviction_log import EvictionLog
from negotiator.pools.embedded.job_policy import JobPolicy
from negotiator.pools.embedded.periodic import PeriodicRules
from negotiator.pools.embedded.queue import JobQueue
from negotiator.pools.embedded.starter.runner import Runner
from negotiator.pools.gang_controller.failures import replaced_if_lost
from negotiator.pools.gang_controller.reports import without_reports
from negotiator.pools.gang_controller.variables import match_attributes
from negotiator.pools.schedd import dollars, job_states
from negotiator.pools.schedd.callers import OWNER_UID
from negotiator.pools.schedd.endings import HoldReason, JobExit
from negotiator.pools.schedd.job_states import ASSIGNMENT, GATED, Assignment, HoldCode, is_placed, status_of
from negotiator.pools.schedd.retries import with_larger_request
from negotiator.pools.startd import actions
from negotiator.pools.startd.events import Cancelled, Event, Exited, Restarted
from negotiator.pools.startd.machine import ClaimMachine
from negotiator.store.claims import load_claims, save_claims
from negotiator.store.database import Database
from negotiator.store.events import EventLog
from negotiator.store.opening import decoding
from negotiator.workloads.command_line import join_variables


class ClaimDriver:
    """Runs on the state writer's thread. Processes are started and signalled only after the commit."""

    def __init__(
        self,
        database: Database,
        queue: JobQueue,
        events: EventLog,
        runner: Runner,
        rules: PeriodicRules,
        wake: Callable[[], None],
    ) -> None:
        with decoding(database.path):
            self.machine = ClaimMachine(load_claims(database))
        self.published_slots = self.machine.slot_ads()
        self.processes: set[JobKey] = set()
        self._never_run: list[JobExit] = []  # jobs that have a claim, and will have no process
        self._restarting: dict[JobKey, Assignment] = {}  # gang members told to stop, and how
        self._rules = rules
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

    def handle(self, event: Event, *endings: JobExit) -> list[actions.Action]:
        now = clock.now()
        taken = self.machine.handle(event, now)
        by_job = {ending.job: ending for ending in endings}
        ended_at = event.ended_at if isinstance(event, Restarted) else {}
        for action in taken:
            if isinstance(action, actions.Finished | actions.Requeue | actions.Stopped):
                self._leave(action, by_job.get(action.job), ended_at.get(action.job, now), now)
            else:
                self._carry_out(action, now)
        self._end_never_run()
        if changes := self.machine.take_changes():
            save_claims(self._database, changes)
        self._database.after_commit(self._publish)
        return taken

    def exited(self, ending: JobExit, advertised_slot: str | None = None) -> None:
        self.processes.discard(ending.job)
        job, unprompted = self.queued(ending.job), ending.unprompted
        if job is not None and gang_key(job):
            unprompted &= ending.code == 0  # a member that is being evicted may die of its peers' eviction
            if was_stopped := self._restarting.pop(ending.job, None) is not None and not unprompted:
                ending = evolve(ending, code=None, signal=None)  # we stopped it, so these mean nothing
            if self._keep_slot(job, ending, was_stopped=was_stopped and not ending.failure):
                return
        self.handle(Exited(ending.job, advertised_slot, unprompted), ending)

    def restart(self) -> None:
        """Call when no job process is left. Requeues the jobs that had not exited by themselves."""
        files, now = self._runner.files, clock.now()
        placed = [
            job for job in self._queue.table.current.values() if is_placed(job) and ASSIGNMENT not in job
        ]
        endings = list(filter(None, map(self._runner.recorded_exit, placed)))
        ended_at = {
            job_key(job): min(now, max(files.last_seen(job), job.integer("JobCurrentStartDate", now)))
            for job in placed
        }
        self._database.after_commit(lambda: files.clear(self._queue.table.current.values()))
        self.handle(Restarted(frozenset(ending.job for ending in endings), ended_at), *endings)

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
        if advertised:
            job = job.updated({"GangEnvironment": join_variables(environment)})
        elif READINESS_PROBE in job:
            job = job.updated({job_states.PROBE_PASSED: False})
        self._run(job, slot_ad.updated(match_attributes(environment)), advertised, variables, now)
        self._end_never_run()

    def stop_for_restart(self, job: ClassAd, *, kill: bool) -> None:
        """Stop the process of a gang member. It keeps its slot, and waits there to be launched again."""
        key, order = job_key(job), Assignment.KILL if kill else Assignment.TERMINATE
        if self._restarting.get(key) is not order:
            self._restarting[key] = order
            self._signal(key, ASSIGNMENT in job, order, self._runner.kill if kill else self._runner.terminate)

    def is_advertised(self, job: ClassAd) -> bool:
        """Whether a placed job's slot is an advertised one."""
        return self.machine.registry.locate(job_key(job))[0].advertised

    def queued(self, key: JobKey) -> ClassAd | None:
        """The queued job with this key. A foreign job on an advertised slot may have the same id as one of
        ours.
        """
        job = self._queue.table.get(key.id)
        return job if job is not None and job_key(job) == key else None

    def _keep_slot(self, job: ClassAd, ending: JobExit, *, was_stopped: bool) -> bool:
        """If a gang member whose process has ended is to run again, let it wait on its slot."""
        key, now = ending.job, clock.now()
        if (
            status_of(job) is not JobStatus.RUNNING
            or GATED in job
            or key not in self.machine.registry.running
        ):
            return False
        slot, claim = self.machine.registry.locate(key)
        has_exited = ending.code is not None or ending.signal is not None
        if claim.notice or claim.cancelled or slot.draining or not (has_exited or was_stopped):
            return False
        after = job_states.off_its_slot(job, ending, now)
        if was_stopped:
            after = job_states.vacated(after, "its gang was restarted", now)
        elif status_of(after := self._after_run(after, ending, now)) is not JobStatus.IDLE:
            return False
        self._database.after_commit(partial(self._runner.files.forget_exit, job))
        self._queue.file([after := without_reports(after)], now, ending)
        usage_log.log_run(self._database, after, interrupted=True)
        self._queue.file([job_states.placed_again(after, job, now)], now)
        return True

    def _publish(self) -> None:
        self.published_slots = self.machine.slot_ads()

    def _end_never_run(self) -> None:
        while self._never_run:
            self.exited(self._never_run.pop())

    def _carry_out(self, action: actions.Action, now: int) -> None:
        match action:
            case actions.Start():
                self._start(action, now)
            case actions.Terminate(job, _, advertised):
                terminate = partial(self._runner.terminate, ad=self.queued(job))
                self._signal(job, advertised, Assignment.TERMINATE, terminate)
            case actions.Kill(job, _, advertised):
                self._signal(job, advertised, Assignment.KILL, self._runner.kill)
            case actions.Retiring(record):
                self._evictions.retiring(record)
            case actions.EvictionEnded(record):
                victim, winner = self.queued(record.job), self._queue.table.get(record.by or "")
                self._evictions.evicted(record, victim)
                usage_log.log_eviction(self._database, now, victim, winner)
            case actions.Spared(job, slot):
                self._evictions.spared(job.id, slot, now)

    def _start(self, start: actions.Start, now: int) -> None:
        job = self.queued(start.match.key)
        if job is None or not job_states.may_start(job):  # held or removed, and the machine has not heard yet
            self._never_run.append(JobExit(start.match.key))
            return
        if gang_key(job):
            self._queue.file([job_states.placed(job, start, now).updated({GATED: True})], now)
        else:
            self._run(job_states.placed(job, start, now), start.slot_ad, start.advertised, {}, now)

    def _run(
        self, placed: ClassAd, slot_ad: ClassAd, advertised: bool, environment: Mapping[str, str], now: int
    ) -> None:
        job, key = job_states.launched(placed, now, advertised=advertised), job_key(placed)
        if advertised:
            self._queue.file([job], now)
            return
        try:
            to_run = dollars.expanded(job, slot_ad, now)
        except InputError as error:
            self._queue.file([placed.updated({GATED: True})], now)
            self._never_run.append(JobExit(key, failure=HoldReason(error.cause, HoldCode.UNSPECIFIED)))
            return
        self._queue.file([job], now)
        self.processes.add(key)
        uid = int(job.number(OWNER_UID, -1))
        self._database.after_commit(partial(self._runner.start, key, to_run, slot_ad, uid, environment))

    def _signal(
        self, key: JobKey, advertised: bool, order: Assignment, send: Callable[[JobKey], None]
    ) -> None:
        job = self.queued(key)
        if job and GATED in job:  # there is no process to wait for
            self._never_run.append(JobExit(key))
        elif not advertised:
            self._database.after_commit(partial(send, key))
        elif job:
            self._queue.table.put([job.updated({ASSIGNMENT: order.value})])

    def _leave(
        self,
        action: actions.Finished | actions.Requeue | actions.Stopped,
        ending: JobExit | None,
        ended_at: int,
        now: int,
    ) -> None:
        self._database.after_commit(self._wake)
        self._restarting.pop(action.job, None)
        job = self.queued(action.job)
        if job is None or not is_placed(job):
            return
        self._database.after_commit(partial(self._runner.files.forget_exit, job))
        job = job_states.off_its_slot(job, ending, ended_at)
        runs_again = not isinstance(action, actions.Finished) and status_of(job) is not JobStatus.REMOVED
        usage_log.log_run(self._database, job, interrupted=runs_again)
        if status_of(job) is JobStatus.RUNNING:
            if isinstance(action, actions.Requeue):
                job = _after_losing_slot(job, action, now)
            else:
                job = self._after_run(job, ending, ended_at)
        if status_of(job) in (JobStatus.IDLE, JobStatus.HELD):
            job = without_reports(job)
        self._queue.file([job], now, ending)

    def _after_run(self, job: ClassAd, ending: JobExit | None, now: int) -> ClassAd:
        if ending and ending.failure:
            return job_states.held(job, ending.failure, now)
        if ending and ending.shortage:
            return job_states.never_started(job, now)
        if ending is None or (ending.code is None and ending.signal is None):
            return job_states.vacated(job, "its slot gave it back", now)
        ended = job_states.exited(job, ending)
        after = JobPolicy(ended, self._rules.system, now).on_exit()
        return (status_of(after) is JobStatus.COMPLETED and replaced_if_lost(ended, now)) or after


def _after_losing_slot(job: ClassAd, requeue: actions.Requeue, now: int) -> ClassAd:
    if requeue.hold_reason is None:
        return job_states.vacated(job, requeue.why, now)
    hold = HoldReason(requeue.hold_reason, HoldCode.STARTD_HELD_JOB, requeue.hold_subcode)
    job = job_states.vacated(job, hold.reason, now, (int(hold.code), hold.subcode))
    return with_larger_request(job, now) or job_states.held(job, hold, now)
