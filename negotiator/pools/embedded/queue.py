"""The job queue: submitting jobs, and changing them for users and for their own policies."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import wait
from functools import partial

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.members import job_count
from negotiator.model.jobs import JobStatus, job_id
from negotiator.model.outcomes import OUTCOME
from negotiator.pools import clock
from negotiator.pools.embedded.entitlement import check_entitled
from negotiator.pools.embedded.job_log.events import SUBMITTED, LogEvent, between
from negotiator.pools.embedded.job_log.writer import JobLogs, Written, has_log
from negotiator.pools.embedded.starter.runner import may_run_as
from negotiator.pools.gang_controller.reports import with_report
from negotiator.pools.schedd import job_states
from negotiator.pools.schedd.callers import Caller, Denied
from negotiator.pools.schedd.changes import Change, ChangeResult
from negotiator.pools.schedd.endings import JobExit
from negotiator.pools.schedd.job_states import is_placed, status_of
from negotiator.pools.schedd.submission import Submission
from negotiator.store.database import Database
from negotiator.store.jobs import JobTable
from negotiator.store.state_writer import StateWriter
from policies.access import AccessLists

_MAX_RESERVED = 10_000
_STEPS_OF_A_REQUEST = 1_000_000
_LOG_SECONDS = 5
_MOST_COMPLAINTS = 3


class JobQueue:
    """Any thread may call it, and the work is done on the state writer's thread.

    It calls `withdraw` with jobs that may no longer run, `notice` with every job that it stores, and
    `wake` when a cycle may have work.
    """

    def __init__(
        self,
        database: Database,
        state_writer: StateWriter,
        logs: JobLogs,
        withdraw: Callable[[Sequence[ClassAd]], None],
        notice: Callable[[Sequence[ClassAd]], None],
        wake: Callable[[], None],
    ) -> None:
        self.table = JobTable(database)
        self.schedd = self.domain = ""
        self.access = AccessLists({}, None)
        self.capacity = 0
        self.outcomes: Counter[str] = Counter()  # of the jobs that have left since the daemon started
        self._database = database
        self._state_writer = state_writer
        self._logs = logs
        self._withdraw = withdraw
        self._notice = notice
        self._wake = wake
        self._reserved: dict[int, int] = {}  # the uid that each unused cluster id was given to

    def in_order(self, clusters: Collection[int]) -> Iterator[ClassAd]:
        return self.table.in_order(clusters)

    def reserve_cluster(self, caller: Caller) -> int:
        _check_can_run_for(caller)

        def reserve() -> int:
            cluster = self.table.new_cluster()
            self._database.after_commit(partial(self._reserved.__setitem__, cluster, caller.uid))
            if len(self._reserved) >= _MAX_RESERVED:
                del self._reserved[next(iter(self._reserved))]
            return cluster

        return self._state_writer.request(reserve)

    def submit(
        self,
        caller: Caller,
        ads: Sequence[ClassAd],
        cluster: int | None,
        directory: str | None,
        warn: Callable[[str], None],
    ) -> list[str]:
        """Queue the ads and return the job ids. The first cluster gets the reserved id `cluster`, if one is
        given.
        """
        _check_can_run_for(caller)
        count = job_count(ads)
        logged: list[Written] = []

        def add() -> list[str]:
            if len(self.table.current) + count > self.capacity:
                raise Denied(f"the queue is full: MAX_JOBS_SUBMITTED is {self.capacity:,}")
            reserved = [] if cluster is None else [self._take_reserved(cluster, caller)]
            submission = Submission(caller, self.domain, self.schedd, directory, clock.now())
            jobs = submission.jobs(ads, lambda: reserved.pop() if reserved else self.table.new_cluster())
            check_entitled(caller, jobs, self.access, self.domain)
            self.table.put(jobs)
            logged.extend(self._logs.add(((job, SUBMITTED) for job in filter(has_log, jobs)), submission.now))
            self._notice(jobs)
            self._database.after_commit(self._wake)
            return [job_id(job) for job in jobs]

        ids = self._state_writer.request(add, _STEPS_OF_A_REQUEST)
        # The submitter's next step may be to read the log.
        complaints = filter(None, (written.result() for written in wait(logged, _LOG_SECONDS).done))
        for complaint in sorted(complaints)[:_MOST_COMPLAINTS]:
            warn(complaint)
        return ids

    def change(
        self, caller: Caller, job_ids: Iterable[str], change: Change, *, is_edit: bool = False
    ) -> ChangeResult:
        def apply() -> ChangeResult:
            result, jobs, now = ChangeResult(), [], clock.now()
            for name in job_ids:
                try:
                    changed = change(self._controlled(caller, name), now)
                    if is_edit:
                        check_entitled(caller, [changed], self.access, self.domain)
                    jobs.append(changed)
                    result.changed.append(name)
                except Denied as refusal:
                    result.refused[name] = str(refusal)
            self.replace(jobs, now)
            return result

        return self._state_writer.request(apply, _STEPS_OF_A_REQUEST)

    def report(self, caller: Caller, name: str, report: ClassAd) -> None:
        """Put the values that a running job reports into its ad. Jobs may report often, so this starts no
        cycle.
        """

        def apply() -> None:
            job = self._controlled(caller, name)
            if status_of(job) is not JobStatus.RUNNING or job_states.GATED in job:
                raise Denied("it is not running")
            self.file([with_report(job, report)], clock.now())

        try:
            self._state_writer.request(apply)
        except Denied as refusal:
            raise Denied(f"job {name[:40]} cannot report: {refusal}") from None

    def apply_verdicts(self, verdicts: Iterable[tuple[ClassAd, ClassAd | None]]) -> None:
        """Replace jobs by what periodic rules have made of them. A job that has changed meanwhile stays."""
        changes = [(job, after) for job, after in verdicts if after is not None]

        def apply() -> None:
            jobs = [after for job, after in changes if self.table.get(job_id(job)) is job]
            self.replace(jobs, clock.now(), by_rule=True)

        if changes:
            self._state_writer.request(apply)

    def file(
        self, jobs: Sequence[ClassAd], now: int, ending: JobExit | None = None, *, by_rule: bool = False
    ) -> None:
        """Store and log changed jobs, and move the finished ones to the history. Call on the state writer's
        thread. `ending` is given with a job whose run has just ended.
        """
        self._log_changes(jobs, now, ending, by_rule)
        self.table.put([job for job in jobs if not is_done(job)])
        if done := list(filter(is_done, jobs)):
            self.table.archive(done, now)
            self._database.after_commit(lambda: self.outcomes.update(job.string(OUTCOME, "") for job in done))
        self._notice(jobs)

    def replace(self, jobs: Sequence[ClassAd], now: int, *, by_rule: bool = False) -> None:
        """Store changed jobs as `file` does, and stop those that may no longer run."""
        self.file(jobs, now, by_rule=by_rule)
        if halted := list(filter(job_states.is_halted, jobs)):
            self._database.after_commit(partial(self._withdraw, halted))
        if jobs:
            self._database.after_commit(self._wake)

    def _log_changes(self, jobs: Sequence[ClassAd], now: int, ending: JobExit | None, by_rule: bool) -> None:
        events: list[tuple[ClassAd, LogEvent]] = []
        for job in filter(has_log, jobs):
            before = self.table.get(job_id(job))
            own = [SUBMITTED] if before is None else between(before, job, ending, by_rule=by_rule)
            events += [(job, event) for event in own]
        self._logs.add(events, now)

    def _controlled(self, caller: Caller, name: str) -> ClassAd:
        job = self.table.get(name)
        if job is None:
            raise Denied("it is not in the queue")
        if not caller.controls(job):
            raise Denied(f"permission denied: it belongs to {job.string('Owner')}")
        if status_of(job) is JobStatus.REMOVED:
            raise Denied("it is already being removed")
        return job

    def _take_reserved(self, cluster: int, caller: Caller) -> int:
        if self._reserved.get(cluster) != caller.uid:
            raise InputError(f"cluster {cluster} is not reserved for you", fix="reserve one and submit again")
        self._database.after_commit(partial(self._reserved.pop, cluster))
        return cluster


def is_done(job: ClassAd) -> bool:
    return status_of(job) in (JobStatus.COMPLETED, JobStatus.REMOVED) and not is_placed(job)


def _check_can_run_for(caller: Caller) -> None:
    if not may_run_as(caller.uid):
        raise Denied(
            f"this daemon cannot run jobs as {caller.name}: only one started by root runs others' jobs"
        )
