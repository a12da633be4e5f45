"""The embedded pool: this machine's slots and advertised ones, over a queue in SQLite."""

import logging
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from attrs import evolve

from classads.ad import ClassAd
from negotiator.model.gang.members import gang_key
from negotiator.model.gang.state import GangKey
from negotiator.model.job_lookup import JobName, ScheddReport
from negotiator.model.jobs import JobKey, JobStatus, job_key
from negotiator.model.memory import Memory
from negotiator.model.plan import Match, Plan
from negotiator.model.pool_health import PoolHealth
from negotiator.model.snapshot import Snapshot
from negotiator.pools import clock
from negotiator.pools.embedded.alarm import WATCHED_JOBS, CycleAlarm
from negotiator.pools.embedded.claim_driver import ClaimDriver
from negotiator.pools.embedded.gangs import EmbeddedGangs
from negotiator.pools.embedded.host import detect
from negotiator.pools.embedded.job_log.events import OUTPUT_TRANSFER, staged
from negotiator.pools.embedded.job_log.writer import JobLogs
from negotiator.pools.embedded.monitor import Monitor
from negotiator.pools.embedded.periodic import PeriodicRules
from negotiator.pools.embedded.queue import JobQueue, is_done
from negotiator.pools.embedded.slots import configure
from negotiator.pools.embedded.starter.runner import Progress, Runner
from negotiator.pools.embedded.starter.transfer import is_sandboxed
from negotiator.pools.gang_controller.status import GangHealth
from negotiator.pools.protocol import Delivery, LocalPool, PeriodicTask, ScheddHistory, Timing
from negotiator.pools.schedd.callers import Denied
from negotiator.pools.schedd.endings import JobExit
from negotiator.pools.schedd.job_states import (
    ASSIGNMENT,
    PROBE_PASSED,
    checkpointed,
    is_halted,
    is_stopping,
    may_start,
    status_of,
)
from negotiator.pools.startd import actions, events
from negotiator.pools.startd.ads import as_of
from negotiator.store import history
from negotiator.store.database import Database
from negotiator.store.events import EventLog
from negotiator.store.state_writer import StateWriter
from policies.policy import Policy
from policies.schedd import SystemRules, system_rules, unlisted_rules

_SHUTDOWN_GRACE = 3  # seconds from SIGTERM to SIGKILL when the daemon stops

_log = logging.getLogger(__name__)


class EmbeddedPool:
    """The `Pool` of this machine. It calls `wake` when a cycle might find new work.

    With `own_slots` false the machine offers no slots, and only advertised ones are used.
    """

    name = "embedded"

    def __init__(
        self,
        policy: Policy,
        database: Database,
        state_writer: StateWriter,
        log: EventLog,
        wake: Callable[[], None],
        *,
        own_slots: bool = True,
    ) -> None:
        self._database = database
        self._state_writer = state_writer
        self._wake = wake
        self._host = detect()
        self._own_slots = own_slots
        self._closing = False
        self._all_exited = threading.Event()
        self._last_plan: Plan | None = None
        self._alarm: CycleAlarm | None = None
        configured, rules = self._configuration(policy), system_rules(policy)
        self._runner = Runner(database.path.parent, self._on_exit, self._on_progress)
        self._logs = JobLogs(database, self._runner.launcher)
        self.queue = JobQueue(
            database, state_writer, self._logs, lambda jobs: self._driver.withdraw(jobs), self._notice, wake
        )
        self._rules = PeriodicRules(self.queue)
        self._rules.system = rules
        self._driver: ClaimDriver = ClaimDriver(database, self.queue, log, self._runner, self._rules, wake)
        self._monitor = Monitor(state_writer, self.queue, self._driver, self._runner, wake)
        self.gangs: EmbeddedGangs = EmbeddedGangs(database, state_writer, self.queue, self._driver)
        state_writer.record(self._driver.restart)
        self._apply(policy, configured, rules)
        state_writer.record(self._withdraw_halted)
        state_writer.record(self.gangs.attend)

    @property
    def local(self) -> LocalPool:
        return self

    def health(self) -> PoolHealth:
        return PoolHealth()

    def gang_health(self) -> Mapping[GangKey, GangHealth]:
        return self.gangs.published

    def timing(self, policy: Policy) -> Timing:
        """HTCondor's default pauses spare a collector and schedds. Here they apply only if they are set."""
        return Timing(
            policy.negotiator_interval,
            policy.negotiator_cycle_delay if policy.is_set("NEGOTIATOR_CYCLE_DELAY") else 0,
            policy.negotiator_min_interval if policy.is_set("NEGOTIATOR_MIN_INTERVAL") else 0,
            [
                PeriodicTask("clock tick", self.tick, 1),
                PeriodicTask("check of job policies", self._rules.run_pass, policy.periodic_expr_interval),
                PeriodicTask("measurement of jobs", self._monitor.poll, self._runner.polling_interval),
            ],
        )

    def snapshot(self, policy: Policy, memory: Memory) -> Snapshot:
        def look() -> tuple[Sequence[ClassAd], Sequence[ClassAd], Memory]:
            machine = self._driver.machine
            known = evolve(self.gangs.for_the_cycle(memory), in_flight=machine.in_flight())
            jobs = self.jobs()
            if stopping := set(map(id, self.queue.table.selected(is_stopping))):
                jobs = [job for job in jobs if id(job) not in stopping]
            return machine.slot_ads(), jobs, known

        self._state_writer.record(self._pass_time)
        # A request fails while the disk is full, so no cycle plans what could not be stored.
        slots, jobs, known = self._state_writer.request(look)
        now = clock.now()
        return Snapshot(slots, jobs, now, seed=now, memory=known)

    def deliver(self, plan: Plan, store: Callable[[Delivery], None]) -> Delivery:
        """Starts jobs and stores their matches in one transaction, so that no job starts unrecorded."""

        def deliver_and_store() -> Delivery:
            store(delivery := self._deliver(plan))
            return delivery

        return self._state_writer.record(deliver_and_store)

    def present(self, policy: Policy, memory: Memory) -> Snapshot:
        """Adds, as templates, the slots that a reconfig will create once running jobs have ended."""
        snapshot = self.snapshot(policy, memory)
        coming = self._state_writer.request(self._driver.machine.successors)
        return evolve(snapshot, slots=(*snapshot.slots, *map(_as_template, coming)))

    def slots(self) -> Sequence[ClassAd]:
        now = clock.now()
        return [as_of(slot, now) for slot in self._driver.published_slots]

    def jobs(self) -> Sequence[ClassAd]:
        return tuple(self.queue.table.published.values())

    def look_up(self, names: Collection[JobName]) -> Sequence[ScheddReport]:
        clusters = {name.cluster for name in names}
        queued = [job for job in self.jobs() if job.integer("ClusterId") in clusters] if clusters else []
        ended = list(history.newest_first(self._database, clusters)) if clusters else []
        return [ScheddReport(self.queue.schedd, queued, ended)]

    def ended_jobs(self, last_read: Mapping[str, str], since: int) -> Mapping[str, ScheddHistory]:
        return {}  # the queue is the daemon's own, and `usage_log` counts its runs

    def reconfigure(self, policy: Policy) -> None:
        self._apply(policy, self._configuration(policy), system_rules(policy))

    def advertise(self, slots: Sequence[ClassAd], *, lasting: bool = False) -> None:
        self._state_writer.record(partial(self._driver.handle, events.Advertised(slots, lasting)))
        self._wake()

    def withdraw(self, names: Sequence[str]) -> None:
        self._state_writer.record(partial(self._driver.handle, events.Withdrawn(names)))

    def report_end(self, job_id: str, slot: str | None, code: int | None, signal: int | None) -> None:
        def end() -> None:
            job = self.queue.table.get(job_id)
            if job is None or ASSIGNMENT not in job or slot not in (None, job.string("RemoteHost")):
                raise Denied(f"job {job_id} is not assigned to {slot or 'an advertised slot'}")
            ending = JobExit(job_key(job), code, signal)
            self._driver.exited(ending, job.string("RemoteHost"))

        self._state_writer.record(end)

    def tick(self) -> None:
        """Handle the deadlines that have come, and ask for a cycle if one has. Call each second."""
        self._state_writer.record(self._pass_time)
        self._state_writer.post(self._logs.forget_written)
        self._runner.tick()
        self._rules.enforce_time_limits()
        if self._alarm_rings():
            self._wake()

    def close(self) -> None:
        """Stop this machine's jobs and put them back in the queue. Advertised slots keep theirs."""
        if self._state_writer.record(self._terminate_all):
            self._all_exited.wait(_SHUTDOWN_GRACE)
        self._runner.stop_jobs()
        self._state_writer.record(self._driver.restart)
        self._state_writer.record(self._logs.close)
        self._runner.close()

    def _alarm_rings(self) -> bool:
        """Whether a start delay, retirement, guarantee or reservation has ended since the last cycle."""
        plan, now = self._last_plan, clock.now()
        if plan is None or not plan.unmatched or plan.now >= now:
            return False
        if self._alarm is None or self._alarm.plan is not plan:
            slots = self._state_writer.record(self._driver.machine.registry.slots.copy)
            idle = filter(may_start, self.queue.table.sample(WATCHED_JOBS))
            self._alarm = CycleAlarm(plan, self._policy, self._driver.published_slots, slots, idle)
        return self._alarm.rings(now)

    def _notice(self, jobs: Sequence[ClassAd]) -> None:
        self.gangs.notice(jobs)
        self._database.after_commit(partial(self._rules.notice, jobs))
        for job in jobs:
            if "lastremotehost" in job.layout.index and is_done(job) and is_sandboxed(job):
                self._database.after_commit(partial(self._runner.files.remove_checkpoint, job))

    def _configuration(self, policy: Policy) -> events.Configured:
        configured = configure(policy, self._host)
        return configured if self._own_slots else evolve(configured, slots=())

    def _apply(self, policy: Policy, configured: events.Configured, rules: SystemRules) -> None:
        self._policy = policy
        for rule, listing in unlisted_rules(policy):
            _log.warning("%s: %s is never tried: add its name to %s", rule.location, rule.name, listing)
        self._runner.polling_interval = configured.settings.polling_interval
        self._rules.configure(rules, policy.periodic_expr_interval)
        self.queue.schedd = self._host.name
        self.queue.domain = policy.uid_domain
        self.queue.access, self.queue.capacity = policy.access, policy.max_jobs_submitted
        self._state_writer.record(partial(self._monitor.configure, configured))

    def _withdraw_halted(self) -> None:
        """Stop held and removed jobs that the last daemon died too soon to stop."""
        driver = self._driver
        driver.withdraw([job for job in self.jobs() if is_halted(job)])
        for match in driver.machine.in_flight():
            if driver.queued(match.job) is None:
                driver.handle(events.Cancelled(match.job))

    def _pass_time(self) -> None:
        deadline = self._driver.machine.next_deadline()
        if deadline is not None and deadline <= clock.now() and not self._closing:
            taken = self._driver.handle(events.TimePassed())
            if any(isinstance(action, actions.Refused) for action in taken):
                self._database.after_commit(self._wake)
        self.gangs.attend()

    def _deliver(self, plan: Plan) -> Delivery:
        self._last_plan = plan
        if self._closing or not (plan.matches or plan.evictions):
            return Delivery()
        matches = self._still_wanted(plan.matches)
        dropped = {match.job for match in plan.matches} - {match.job for match in matches}
        evictions = [eviction for eviction in plan.evictions if eviction.by not in dropped]
        taken = self._driver.handle(events.Planned(matches, evictions))
        self.gangs.attend()
        accepted = {
            action.match.job for action in taken if isinstance(action, actions.Booked | actions.Start)
        }
        corrections = self._policy.corrections
        # A stock cycle leaves slots unused. So does a dropped match, and so may an eviction or a gang.
        is_final = corrections.fill_slots and corrections.no_stranding and not (plan.evictions or plan.gangs)
        if dropped or (accepted and not (is_final and len(accepted) == len(matches))):
            self._database.after_commit(self._wake)
        return Delivery(tuple(match for match in matches if match.job in accepted))

    def _still_wanted(self, matches: Sequence[Match]) -> list[Match]:
        """Drop the matches of jobs that were removed or held during the cycle, and of the rest of their
        gangs.
        """
        queued = {match.job: self.queue.table.get(match.job) for match in matches}
        stale = {name for name, job in queued.items() if not may_start(job)}
        broken = {gang_key(match.ad) for match in matches if match.job in stale} - {None}
        return [
            match
            for match in matches
            if match.job not in stale and not (broken and gang_key(match.ad) in broken)
        ]

    def _on_exit(self, ending: JobExit) -> None:
        self._state_writer.post(partial(self._exited, ending))

    def _on_progress(self, key: JobKey, progress: Progress) -> None:
        def note() -> None:
            job = self._driver.queued(key)
            if job is None or status_of(job) is JobStatus.REMOVED:
                return
            if progress is Progress.SAVED:
                self.queue.table.put([checkpointed(job, clock.now())])
            else:
                own = staged(job) if progress is Progress.STAGED else OUTPUT_TRANSFER
                self._logs.add([(job, event) for event in own], clock.now())

        def note_readiness() -> None:
            if (job := self._driver.queued(key)) and PROBE_PASSED in job:
                self.queue.file([job.updated({PROBE_PASSED: progress is Progress.READY})], clock.now())

        self._state_writer.post(note_readiness if progress in (Progress.READY, Progress.UNREADY) else note)

    def _exited(self, ending: JobExit) -> None:
        if not self._closing:
            self._driver.exited(ending)
            return
        self._driver.processes.discard(ending.job)
        if not self._driver.processes:
            self._all_exited.set()

    def _terminate_all(self) -> bool:
        self._closing = True
        self.gangs.close()
        for job in self._driver.processes:
            self._runner.terminate(job)
        return bool(self._driver.processes)


def _as_template(slot: ClassAd) -> ClassAd:
    name = f"the reconfigured {slot.string('Name')}"
    return slot.updated({"MyType": "SlotTemplate", "Name": name, "MaxCount": 1})
