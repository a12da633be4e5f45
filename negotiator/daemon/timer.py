"""Schedules cycles and periodic tasks."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from classads.allowance import EvaluationAllowance, NoLongerWanted
from negotiator.pools.clock import uptime

_GATHER_SECONDS = 0.05  # lets the rest of a burst of submits or exits arrive
_PAST_THE_SECOND = 0.01  # tasks run just after a whole second, when deadlines fall
_WATCH_SECONDS = 0.5
_LEAST_JUMP = 1  # second

_log = logging.getLogger(__name__)


class _Every(IntervalTrigger):  # type: ignore[misc]
    """An interval trigger that skips missed runs. APScheduler's own would enumerate every run that a clock
    jump passed over.
    """

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        following: datetime = now + self.interval - (now - self.start_date) % self.interval
        return following


class Timer:
    """Runs one cycle at a time. All calls of `wake` during a cycle result in one further cycle."""

    def __init__(self, cycle: Callable[[], None]) -> None:
        self._cycle = cycle
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(4), "cycle": ThreadPoolExecutor(1)},
            job_defaults={"coalesce": True, "misfire_grace_time": None},
        )
        self._lock = threading.Lock()
        self._wanted = self._busy = False
        self._stopped = threading.Event()
        self._delay = self._spacing = 0.0
        self._last_started = self._last_ended = -float("inf")

    def pace(self, interval: float, delay: float, spacing: float) -> None:
        """Run a cycle every `interval` seconds, at least `delay` after the last one ended and `spacing`
        after it began.
        """
        self._delay, self._spacing = delay, spacing
        self.repeat("interval", self.wake, interval)

    def repeat(self, name: str, task: Callable[[], object], seconds: float) -> None:
        """Run `task` every `seconds`, replacing the task of the same name. Zero seconds turns it off."""
        if self._scheduler.get_job(name):
            self._scheduler.remove_job(name)
        if seconds > 0:
            start = datetime.fromtimestamp(int(time.time()) + _PAST_THE_SECOND, UTC)
            every = _Every(seconds=seconds, start_date=start, timezone=UTC)
            self._scheduler.add_job(_logged, every, [name, partial(self._until_stopped, task)], id=name)

    def wake(self) -> None:
        with self._lock:
            self._wanted = True
            self._schedule()

    def start(self) -> None:
        self._scheduler.start()
        threading.Thread(target=self._watch_clock, args=[_booted_at()], name="clock", daemon=True).start()

    def stop(self) -> None:
        """Stop, after waiting for the cycle and tasks that are running."""
        with self._lock:
            self._stopped.set()
        if self._scheduler.running:
            self._scheduler.remove_all_jobs()  # otherwise a job that is just starting makes shutdown raise
            self._scheduler.shutdown()

    def _until_stopped(self, task: Callable[[], object]) -> None:
        with suppress(NoLongerWanted), EvaluationAllowance(is_unwanted=self._stopped.is_set):
            task()

    def _watch_clock(self, booted_at: float) -> None:
        """Run all tasks at once when the clock jumps back. Otherwise APScheduler would wait for the old date
        to return.
        """
        while not self._stopped.wait(_WATCH_SECONDS):
            before, booted_at = booted_at, _booted_at()
            if abs(jump := booted_at - before) < _LEAST_JUMP:
                continue
            _log.warning("The system's clock jumped by %+.0f s. Deadlines and accounts are kept steady", jump)
            for job in self._scheduler.get_jobs() if jump < 0 else ():
                with suppress(JobLookupError):
                    job.modify(next_run_time=datetime.now(UTC))

    def _schedule(self) -> None:
        if self._wanted and not self._busy and not self._stopped.is_set():
            self._busy = True
            earliest = max(self._last_ended + self._delay, self._last_started + self._spacing)
            wait = max(_GATHER_SECONDS, earliest - time.monotonic())
            at = datetime.fromtimestamp(time.time() + wait, UTC)
            self._scheduler.add_job(self._run, "date", run_date=at, executor="cycle")

    def _run(self) -> None:
        self._wanted = False
        self._last_started = time.monotonic()
        _logged("cycle", self._cycle)
        with self._lock:
            self._busy = False
            self._last_ended = time.monotonic()
            self._schedule()


def _booted_at() -> float:
    return time.time() - uptime()


def _logged(name: str, work: Callable[[], object]) -> None:
    try:
        work()
    except Exception:
        _log.exception("The %s failed", name)
