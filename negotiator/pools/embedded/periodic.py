"""Applies periodic rules to the jobs that need it, within a bounded time and with each owner in turn."""

import threading
import time
from collections import OrderedDict
from collections.abc import Iterable, Sequence

from classads.ad import ClassAd
from classads.allowance import FREE_STEPS
from negotiator.model.jobs import JobStatus, job_id
from negotiator.pools import clock
from negotiator.pools.embedded.job_policy import JobPolicy, RuleTooCostly, has_periodic_rules, overrun_at
from negotiator.pools.embedded.queue import JobQueue
from negotiator.pools.schedd.callers import OWNER_UID
from negotiator.pools.schedd.job_states import is_placed, status_of
from policies.schedd import SystemRules

_LONGEST_PASS = 20  # seconds


class _JobsByOwner:
    """Jobs that wait to be judged. `take` gives one of each owner in turn."""

    def __init__(self) -> None:
        self._owners: OrderedDict[int | None, OrderedDict[str, None]] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, jobs: Iterable[ClassAd]) -> None:
        with self._lock:
            for job in jobs:
                self._owners.setdefault(job.integer(OWNER_UID), OrderedDict())[job_id(job)] = None

    def take(self) -> str | None:
        with self._lock:
            if not self._owners:
                return None
            owner, jobs = self._owners.popitem(last=False)
            name, _ = jobs.popitem(last=False)
            if jobs:
                self._owners[owner] = jobs
            return name


class PeriodicRules:
    """A job is judged after it changes, and again in each pass only if its rules read the clock.

    Rules that take many steps wait until all cheap ones have been tried, so they delay no other job.
    """

    def __init__(self, queue: JobQueue) -> None:
        self.system: SystemRules = {}
        self._queue = queue
        self._interval = 0.0
        self._due, self._costly = _JobsByOwner(), _JobsByOwner()
        self._overruns: dict[str, int] = {}  # when each running job that has a time limit passes it

    def configure(self, system: SystemRules, interval: float) -> None:
        self.system, self._interval = system, interval
        self.notice(tuple(self._queue.table.published.values()))

    def notice(self, jobs: Sequence[ClassAd]) -> None:
        """Call with each job that has entered or changed in the queue, once that is committed."""
        for job in filter(is_placed, jobs):
            if status_of(job) is JobStatus.RUNNING and (limit := overrun_at(job)) is not None:
                self._overruns[job_id(job)] = limit
        if self._interval:
            self._due.add(jobs if self.system else filter(has_periodic_rules, jobs))

    def enforce_time_limits(self) -> None:
        """Call each second."""
        now, verdicts = clock.now(), []
        for name in [name for name, limit in self._overruns.copy().items() if limit <= now]:
            job = self._queue.table.published.get(name)
            if job and status_of(job) is JobStatus.RUNNING and (limit := overrun_at(job)) and limit <= now:
                verdicts.append((job, JobPolicy(job, self.system, now).periodic()))
            elif self._overruns[name] <= now:
                del self._overruns[name]
        self._queue.apply_verdicts(verdicts)

    def run_pass(self) -> None:
        """Judge the jobs that are due. Those for which there is no time come first in the next pass."""
        seconds = min(self._interval, _LONGEST_PASS) / 2
        self._judge(self._due, seconds)
        self._judge(self._costly, seconds)

    def _judge(self, waiting: _JobsByOwner, seconds: float) -> None:
        deadline, now = time.monotonic() + seconds, clock.now()
        verdicts, again = [], []
        try:
            while time.monotonic() < deadline and (name := waiting.take()):
                if (job := self._queue.table.published.get(name)) is None:
                    continue
                policy = JobPolicy(job, self.system, now)
                try:
                    after = policy.quick_periodic(FREE_STEPS) if waiting is self._due else policy.periodic()
                except RuleTooCostly:
                    self._costly.add([job])
                    continue
                if after is not None:
                    verdicts.append((job, after))
                if after is not None or policy.depends_on_time:  # the disk may be too full for a verdict
                    again.append(job)
        finally:
            self._due.add(again)
        self._queue.apply_verdicts(verdicts)
