"""Runs the gang controller on the embedded pool's queue, whenever a member changes or a deadline comes."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.ad import gang_name, is_gang_ad, read_gang
from negotiator.model.gang.members import gang_key
from negotiator.model.gang.state import GangKey, GangRecord
from negotiator.model.jobs import JobStatus, job_id, submitter_of
from negotiator.model.memory import Memory
from negotiator.pools import clock
from negotiator.pools.embedded.claim_driver import ClaimDriver
from negotiator.pools.embedded.entitlement import check_entitled
from negotiator.pools.embedded.queue import JobQueue
from negotiator.pools.gang_controller import assignments, scaling
from negotiator.pools.gang_controller.failures import to_stop
from negotiator.pools.gang_controller.record import ControllerRecord
from negotiator.pools.gang_controller.rules import apply_rules
from negotiator.pools.gang_controller.starting import free_to_start
from negotiator.pools.gang_controller.state import GangState, departure_of
from negotiator.pools.gang_controller.status import GangHealth, describe
from negotiator.pools.gang_controller.variables import GangVariables
from negotiator.pools.schedd.callers import Caller, Denied
from negotiator.pools.schedd.job_states import is_stopping, status_of
from negotiator.store.database import Database
from negotiator.store.documents import delete_document, load_document, save_document
from negotiator.store.state_writer import StateWriter

_MARKS = frozenset({"gang", "gangname", "gangsize"})

_log = logging.getLogger(__name__)


class EmbeddedGangs:
    """The embedded pool's gangs. Any thread may use `scale`, `update` and `published`; the rest runs on the
    writer's thread.
    """

    def __init__(
        self, database: Database, state_writer: StateWriter, queue: JobQueue, driver: ClaimDriver
    ) -> None:
        self.published: Mapping[GangKey, GangHealth] = {}
        self._database, self._state_writer, self._queue, self._driver = (
            database,
            state_writer,
            queue,
            driver,
        )
        self._ids: dict[GangKey, dict[str, None]] = {}
        self._health: dict[GangKey, GangHealth] = {}
        self._due: dict[GangKey, int] = {}
        self._touched: set[GangKey] = set()
        self._closed = False
        for job in queue.table.published.values():
            if key := _key_of(job):
                self._ids.setdefault(key, {})[job_id(job)] = None
        self._records = {
            key: load_document(database, _document(key), ControllerRecord()) for key in self._ids
        }
        self._touched.update(self._ids)

    def notice(self, jobs: Iterable[ClassAd]) -> None:
        """Call with each job that enters, changes in or leaves the queue."""
        was_idle = not self._touched
        for job in jobs:
            if key := _key_of(job):
                self._touched.add(key)
                self._add_member(key, job_id(job))
                if status_of(job) is JobStatus.COMPLETED:
                    record = self._record(key)
                    departures = {**record.departures, job_id(job): departure_of(job)}
                    self._store(key, evolve(record, departures=departures))
        if was_idle and self._touched:
            self._state_writer.post(self.attend)

    def attend(self) -> None:
        """Review the gangs that have changed or are due. A review that changes a job leads to another
        review.
        """
        now = clock.now()
        keys = self._touched | {key for key, due in self._due.items() if due <= now}
        self._touched = set()
        if keys and not self._closed:
            for key in sorted(keys):
                try:
                    self._review(key, now)
                except Exception:  # one gang's fault must not keep the others from starting
                    _log.exception("Gang %s could not be reviewed", key.name)
            self._database.after_commit(self._publish)

    def close(self) -> None:
        self._closed = True

    def for_the_cycle(self, memory: Memory) -> Memory:
        """Return the memory with each gang's record corrected by what the queue knows about its members."""
        records = {record.key: record for record in memory.gangs}
        for key in self._ids:
            controller_record = self._record(key)
            if key in records or controller_record.departures:
                shown = [job for job in self._jobs(key) if not is_stopping(job)]
                records[key] = assignments.corrected(
                    records.get(key, GangRecord(key)), shown, controller_record
                )
        return evolve(memory, gangs=tuple(records.values()))

    def scale(self, caller: Caller, name: str, role_name: str | None, replicas: int) -> list[str]:
        """Change a role's replicas, and return the ids of the members that the gang now has."""

        def scaled(state: GangState) -> ClassAd:
            role = scaling.role_to_scale(state.gang, role_name)
            return scaling.scaled(scaling.gang_ad_of(state), role, replicas)

        return self._state_writer.request(partial(self._reshape, caller, name, scaled))

    def update(self, caller: Caller, ads: Sequence[ClassAd], directory: str | None) -> list[str]:
        """Replace the ad of each queued gang that these ads name. Either all are replaced or none."""
        if not ads or not all(map(is_gang_ad, ads)):
            raise InputError("an update takes gang ads, and nothing else", fix="submit other jobs anew")
        place = ClassAd({"Iwd": directory} if directory else {})

        def entitled(ad: ClassAd, state: GangState) -> ClassAd:
            owner = state.jobs[0].projected(("Owner", "User"))
            members = [role.attributes.updated(owner) for role in read_gang(ad).member_roles]
            check_entitled(caller, members, self._queue.access, self._queue.domain)
            return ad

        def one(ad: ClassAd) -> list[str]:
            return self._reshape(caller, gang_name(ad), partial(entitled, place.updated(ad)))

        return self._state_writer.request(lambda: [job for ad in ads for job in one(ad)])

    def _review(self, key: GangKey, now: int) -> None:
        self._due.pop(key, None)
        jobs = self._jobs(key)
        if not jobs:
            for known in (self._ids, self._health, self._records):
                known.pop(key, None)
            delete_document(self._database, _document(key))
            return
        self._ids[key] = dict.fromkeys(map(job_id, jobs))
        state = self._gang_state(key, jobs, now)
        apply_rules(state)
        self._health[key] = describe(state, submitter_of(jobs[0], self._queue.domain))
        self._carry_out(key, state)
        if not state.changed:
            for member, is_overdue in to_stop(state):
                self._driver.stop_for_restart(member.ad, kill=is_overdue)
            self._start_members(state)
        if state.due is not None:
            self._due[key] = state.due

    def _start_members(self, state: GangState) -> None:
        if starting := list(free_to_start(state)):
            placed = [member for member in state.members if member.is_placed]
            is_local = not any(self._driver.is_advertised(member.ad) for member in placed)
            # A machine's own name need not resolve, but its loopback always works.
            variables = GangVariables(state, {member.id: "127.0.0.1" for member in placed if is_local})
            for member in starting:
                self._driver.launch(member.ad, variables.of(member), state.now)

    def _reshape(self, caller: Caller, name: str, new_ad: Callable[[GangState], ClassAd]) -> list[str]:
        key = self._find(caller, name)
        state = self._gang_state(key, self._jobs(key), clock.now())
        scaling.reshape(state, new_ad(state))
        state.record.slack = {}
        self._carry_out(key, state)
        return [name for name, job in state.changed.items() if status_of(job) is not JobStatus.REMOVED]

    def _gang_state(self, key: GangKey, jobs: Sequence[ClassAd], now: int) -> GangState:
        return GangState(jobs, self._record(key), now, self._queue.capacity - len(self._queue.table.current))

    def _find(self, caller: Caller, name: str) -> GangKey:
        """Find a gang by name or cluster, preferring the caller's own among gangs of one name."""
        named = [key for key in self._ids if name in (key.name, str(key.cluster)) and self._is_live(key)]
        keys = [key for key in named if key.owner == caller.name] or named
        if not keys:
            raise Denied(f"no gang {name} is in the queue")
        if len(keys) > 1:
            clusters = ", ".join(str(key.cluster) for key in keys)
            raise InputError(f"several gangs are named {name}", fix=f"name one by its cluster: {clusters}")
        if not caller.controls(self._jobs(keys[0])[0]):
            raise Denied(f"permission denied: gang {name} belongs to {keys[0].owner}")
        return keys[0]

    def _is_live(self, key: GangKey) -> bool:
        return any(status_of(job) is not JobStatus.REMOVED for job in self._jobs(key))

    def _carry_out(self, key: GangKey, state: GangState) -> None:
        if state.record != self._record(key):
            self._store(key, state.record)
        self._queue.replace(list(state.changed.values()), state.now)

    def _jobs(self, key: GangKey) -> list[ClassAd]:
        return [job for job in map(self._queue.table.get, self._ids.get(key, ())) if job is not None]

    def _add_member(self, key: GangKey, job: str) -> None:
        ids = self._ids.setdefault(key, {})
        if job not in ids:
            ids[job] = None
            self._database.on_rollback(partial(ids.pop, job))

    def _record(self, key: GangKey) -> ControllerRecord:
        return self._records.get(key) or ControllerRecord()

    def _store(self, key: GangKey, record: ControllerRecord) -> None:
        self._database.on_rollback(partial(self._records.__setitem__, key, self._record(key)))
        self._records[key] = record
        save_document(self._database, _document(key), record)

    def _publish(self) -> None:
        self.published = self._health.copy()


def _key_of(job: ClassAd) -> GangKey | None:
    return None if job.layout.index.keys().isdisjoint(_MARKS) else gang_key(job)


def _document(key: GangKey) -> str:
    return f"gang {tuple(key)!a}"
