"""Keeps the hourly usage up to date, and adds the running jobs to it when it is read.

A run is stored once, when it has ended. The embedded pool does that itself. For an HTCondor pool, the jobs
come from the schedds' histories.
"""

import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

from attrs import evolve, field, frozen

from classads.ad import ClassAd
from negotiator.model.jobs import submitter_of
from negotiator.model.plan import Plan
from negotiator.model.slots import user_running_on
from negotiator.model.snapshot import Snapshot
from negotiator.model.usage import (
    HourlyUsage,
    SlotUse,
    Usage,
    UsageKey,
    eviction,
    first_start,
    hours_between,
    usage_of_history,
)
from negotiator.pools import clock
from negotiator.pools.protocol import Delivery, Pool, PoolError
from negotiator.pools.schedd.job_states import is_placed
from negotiator.store import usage
from negotiator.store.documents import load_document, save_document
from negotiator.store.stores import Stores

_DOCUMENT = "usage"
_PATIENCE_SECONDS = 10
_STALE_SLOT_SECONDS = 900  # for how long a collector may still show a job that has ended

_log = logging.getLogger(__name__)


@frozen
class UsageProgress:
    """When recording began, and the `GlobalJobId` last read from each schedd's history. It is stored."""

    began_at: int = 0
    last_read: Mapping[str, str] = field(factory=dict)


class UsageRecorder:
    def __init__(self, pool: Pool, stores: Stores, uid_domain: Callable[[], str]) -> None:
        self._uid_domain = uid_domain
        self._pool, self._database, self._state_writer = pool, stores.database, stores.state_writer
        self.progress = load_document(self._database, _DOCUMENT, UsageProgress())
        if not self.progress.began_at:
            self._state_writer.record(partial(self._save, UsageProgress(clock.now()), ()))
        self.unread: Mapping[str, str] = {}
        """Why a history could not be read the last time, by schedd."""
        self._keys: dict[str, UsageKey] = {}  # by submitter, from one of its jobs
        self._dues: Sequence[tuple[UsageKey, float]] = ()
        self._dues_since = 0
        self._ended_at: Mapping[str, int] = {}  # when a job was read from a history, by GlobalJobId
        self._reading = threading.Lock()

    def note_cycle(self, snapshot: Snapshot, plan: Plan, delivery: Delivery) -> None:
        """Store what was due since the last cycle, and this one's evictions. Call it on the state writer."""
        self._learn_keys(snapshot, plan)
        rows = [
            HourlyUsage(hour, key, Usage(due_weight_seconds=due * seconds))
            for key, due in self._dues
            for hour, seconds in hours_between(self._dues_since, plan.now)
        ]
        for order in delivery.evictions:
            winner = self._key(order.by_submitter) if order.by_submitter else None
            rows += eviction(plan.now, self._key(order.submitter), winner)
        usage.add(self._database, rows)
        self._dues = [(self._key(share.submitter), share.due) for share in plan.shares if share.due > 0]
        self._dues_since = plan.now

    def read_histories(self) -> None:
        """Store the usage of the jobs that have left an HTCondor pool's queues since the last call."""
        with self._reading:
            progress = self.progress
            try:
                histories = self._pool.ended_jobs(progress.last_read, progress.began_at)
            except PoolError as error:
                self._note_unread({"any schedd": str(error)})
                return
            self._note_unread({name: each.failure for name, each in histories.items() if each.failure})
            jobs, now = [job for each in histories.values() for job in each.jobs], clock.now()
            if not jobs:
                return
            newest = {name: _global_id(each.jobs[0]) for name, each in histories.items() if each.jobs}
            rows = [row for job in jobs for row in usage_of_history(job, self._uid_domain(), now)]
            self._keys |= {row.key.submitter: row.key for row in rows}
            recent = {job: time for job, time in self._ended_at.items() if time > now - _STALE_SLOT_SECONDS}
            self._ended_at = recent | dict.fromkeys(map(_global_id, jobs), now)
            progress = evolve(progress, last_read={**progress.last_read, **newest})
            self._state_writer.record(partial(self._save, progress, rows))

    def catch_up(self) -> list[str]:
        """Read the schedds' histories, but wait only briefly, since a user is waiting. Return warnings."""
        reading = threading.Thread(target=self.read_histories, name="histories", daemon=True)
        reading.start()
        reading.join(_PATIENCE_SECONDS)
        late = "a schedd's history is still being read, so the jobs that ended lately may be missing"
        return [late] if reading.is_alive() else []

    def running(self, slots: Sequence[ClassAd]) -> tuple[list[SlotUse], list[HourlyUsage]]:
        """Return the runs that are not stored yet, and the waits of those that are a job's first."""
        if self._pool.local is None:
            return list(self._runs_on(slots)), []
        jobs = list(filter(is_placed, self._pool.local.jobs()))
        runs = [SlotUse.of_job(job, "") for job in jobs]
        first_runs = (pair for pair in zip(jobs, runs, strict=True) if pair[0].integer("JobRunCount", 1) == 1)
        return runs, [first_start(job, run.key) for job, run in first_runs]

    def _runs_on(self, slots: Sequence[ClassAd]) -> Iterator[SlotUse]:
        for slot in slots:
            if (user := user_running_on(slot)) and _global_id(slot) not in self._ended_at:
                run = SlotUse.of_slot(slot, self._key(user))
                if run.since:
                    yield run

    def _key(self, submitter: str) -> UsageKey:
        if submitter not in self._keys:
            return UsageKey.of_name(submitter)
        return self._keys[submitter]

    def _learn_keys(self, snapshot: Snapshot, plan: Plan) -> None:
        """Find the group and VO of each new submitter. Its jobs are the latest, so the search ends soon."""
        unknown = {share.submitter for share in plan.shares} - self._keys.keys()
        domain = self._uid_domain()
        for job in chain((request.ad for request in snapshot.requests), reversed(snapshot.jobs)):
            if not unknown:
                return
            if (name := submitter_of(job, domain)) in unknown:
                unknown.remove(name)
                self._keys[name] = UsageKey.of_job(job, domain)
        self._keys |= {name: UsageKey.of_name(name) for name in unknown}

    def _save(self, progress: UsageProgress, rows: Sequence[HourlyUsage]) -> None:
        usage.add(self._database, rows)
        save_document(self._database, _DOCUMENT, progress)
        self.progress = progress

    def _note_unread(self, failures: Mapping[str, str]) -> None:
        for name, failure in failures.items() - self.unread.items():
            _log.warning("Usage is incomplete, as the history of %s could not be read: %s", name, failure)
        self.unread = failures


def _global_id(ad: ClassAd) -> str:
    return ad.string("GlobalJobId", "")
