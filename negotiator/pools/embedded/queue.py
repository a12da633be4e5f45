"""The job queue: submitting jobs, and changing them for users and for their own policies."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.members import job_count
from negotiator.model.jobs import JobStatus, job_id
from negotiator.model.outcomes import OUTCOME
from negotiator.pools import clock
from negotiator.pools.embedded import job_policy
from negotiator.pools.embedded.entitlement import check_entitled
from negotiator.pools.embedded.starter.runner import may_run_as
from negotiator.pools.gang_controller.reports import with_report
from negotiator.pools.schedd import job_states
from negotiator.pools.schedd.callers import Caller, Denied
from negotiator.pools.schedd.changes import Change, ChangeResult
from negotiator.pools.schedd.job_states import is_placed, status_of
from negotiator.pools.schedd.submission import Submission
from negotiator.store.database import Database
from negotiator.store.jobs import JobTable
from negotiator.store.state_writer import StateWriter
from policies.access import AccessLists

_MAX_RESERVED = 10_000


class JobQueue:
    """Any thread may call it, and the work is done on the state writer's thread.

    It calls `withdraw` with jobs that may no longer run, `notice` with every job that it stores, and
    `wake` when a cycle may have work.
    """

    def __init__(
        self,
        database: Database,
        state_writer: StateWriter,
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
        self._withdraw = withdraw
        self._notice = notice
        self._wake = wake
        self._reserved: dict[int, int] = {}  # the uid that each unused cluster id was given to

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
        self, caller: Caller, ads: Sequence[ClassAd], cluster: int | None, directory: str | None
    ) -> list[str]:
        """Queue the ads and return the job ids. The first cluster gets the reserved id `cluster`, if one is
        given.
        """
        _check_can_run_for(caller)
        count = job_count(ads)

        def add() -> list[str]:
            if len(self.table.current) + count > self.capacity:
                raise Denied(f"the queue is full: MAX_JOBS_SUBMITTED is {self.capacity:,}")
            reserved = [] if cluster is None else [self._take_reserved(cluster, caller)]
            submission = Submission(caller, self.domain, self.schedd, directory, clock.now())
            jobs = submission.jobs(ads, lambda: reserved.pop() if reserved else self.table.new_cluster())
            check_entitled(caller, jobs, self.access, self.domain)
            self.table.put(jobs)
            self._notice(jobs)
            self._database.after_commit(self._wake)
            return [job_id(job) for job in jobs]

        return self._state_writer.request(add)

    def change(self, caller: Caller, job_ids: Iterable[str], change: Change) -> ChangeResult:
        def apply() -> ChangeResult:
            result, jobs, now = ChangeResult(), [], clock.now()
            for name in job_ids:
                try:
                    jobs.append(change(self._controlled(caller, name), now))
                    result.changed.append(name)
                except Denied as refusal:
                    result.refused[name] = str(refusal)
            self.replace(jobs, now)
            return result

        return self._state_writer.request(apply)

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

    def apply_job_policies(self, jobs: Iterable[ClassAd]) -> None:
        """Evaluate periodic rules on the caller's thread. A job that changes meanwhile is left for next
        time.
        """
        now = clock.now()
        verdicts = [(job, after) for job in jobs if (after := job_policy.periodically(job, now))]

        def apply() -> None:
            self.replace([after for job, after in verdicts if self.table.get(job_id(job)) is job], now)

        if verdicts:
            self._state_writer.request(apply)

    def file(self, jobs: Sequence[ClassAd], now: int) -> None:
        """Store changed jobs, and move the finished ones to the history. Call on the state writer's
        thread.
        """
        self.table.put([job for job in jobs if not _is_done(job)])
        if done := list(filter(_is_done, jobs)):
            self.table.archive(done, now)
            self._database.after_commit(lambda: self.outcomes.update(job.string(OUTCOME, "") for job in done))
        self._notice(jobs)

    def replace(self, jobs: Sequence[ClassAd], now: int) -> None:
        """Store changed jobs as `file` does, and stop those that may no longer run."""
        self.file(jobs, now)
        if halted := list(filter(job_states.is_halted, jobs)):
            self._database.after_commit(partial(self._withdraw, halted))
        if jobs:
            self._database.after_commit(self._wake)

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


def _is_done(job: ClassAd) -> bool:
    return status_of(job) in (JobStatus.COMPLETED, JobStatus.REMOVED) and not is_placed(job)


def _check_can_run_for(caller: Caller) -> None:
    if not may_run_as(caller.uid):
        raise Denied(
            f"this daemon cannot run jobs as {caller.name}: only one started by root runs others' jobs"
        )
