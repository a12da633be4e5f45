"""Runs jobs as local processes, each under a supervisor of its own.

Every supervisor shares the runner's lock on the state directory until its job's last process is gone. So
whoever gets the lock knows that no job of an earlier daemon still runs.
"""

import fcntl
import logging
import os
import signal
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from pathlib import Path
from types import MappingProxyType

from attrs import define, evolve

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.jobs import JobKey, job_key
from negotiator.pools.embedded.starter import usage
from negotiator.pools.embedded.starter.child.messages import CANNOT_START, SUPERVISE, Launch, Report, framed
from negotiator.pools.embedded.starter.child.system import remove_tree
from negotiator.pools.embedded.starter.forking import Launcher, answers
from negotiator.pools.embedded.starter.launch import launch_of, soft_kill_signal
from negotiator.pools.embedded.starter.run_files import RunFiles
from negotiator.pools.embedded.starter.usage import RunUsage, SupervisorProcess
from negotiator.pools.schedd.endings import HoldReason, JobExit

SHORTAGE_PAUSE = 3  # seconds for which a job that met a shortage keeps its slot, before it is tried again
_IDLE_SECONDS = 5  # for which a supervisor waits for another job, which saves a fork
_SHORTEST_MEASUREMENT = 0.5  # seconds; over less, a count of clock ticks says little

_log = logging.getLogger(__name__)


class Progress(Enum):
    """A step in a job's run. The values are the words that a supervisor sends."""

    STAGED = "staged"  # its inputs are in its sandbox, and it starts
    SAVED = "saved"  # it has a checkpoint, from which its next run can go on
    RESTARTED = "restarted"  # its checkpoint was copied from its sandbox, and it starts again in place
    READY = "ready"  # by its readiness probe
    UNREADY = "unready"


@define
class _RunningJob:
    launch: Launch
    channel: socket.socket
    soft_kill: int
    memory_kb: float  # of its slot
    usage: RunUsage
    supervisor: SupervisorProcess | None = None  # once it has answered
    disk_kb: int = 0


def may_run_as(uid: int) -> bool:
    return os.geteuid() in (0, uid)


class Runner:
    def __init__(
        self,
        directory: Path,
        on_exit: Callable[[JobExit], None],
        on_progress: Callable[[JobKey, Progress], None] = lambda *_: None,
    ) -> None:
        """Waits until an earlier daemon's jobs are gone. The callbacks are called from any thread."""
        self.polling_interval = 5.0
        self._on_exit, self._on_progress = on_exit, on_progress
        self._lock: int | None = _lock(directory / "jobs.lock")
        self.files = RunFiles(directory)
        self.launcher = Launcher(self._lock)
        self._guard = threading.Condition()
        self._runs: dict[JobKey, _RunningJob] = {}
        self._postponed: deque[tuple[float, JobExit]] = deque()
        self._idle: deque[tuple[float, socket.socket]] = deque()  # supervisors, and when each is to end
        self._stopping = False

    def start(
        self,
        job: JobKey,
        ad: ClassAd,
        slot_ad: ClassAd,
        uid: int,
        environment: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        """Each start is answered by one `JobExit`, also if the job cannot be started."""
        if self._stopping:
            return
        try:
            if not may_run_as(uid):
                raise InputError(f"only a daemon that runs as root can run a job as user {uid}")
            launch = launch_of(ad, slot_ad, uid, environment, self.files, self.polling_interval)
            channel = self._idle_supervisor() or self.launcher.fork(SUPERVISE)
        except InputError as error:
            self._ended(JobExit(job, failure=HoldReason(f"Cannot start the job: {error}", CANNOT_START)))
        except OSError as error:
            self._ended(JobExit(job, shortage=error.strerror or str(error)))
        else:
            memory_kb = slot_ad.number("Memory", 0) * 1024
            self._supervise(
                job, _RunningJob(launch, channel, soft_kill_signal(ad), memory_kb, RunUsage(time.monotonic()))
            )

    def recorded_exit(self, job: ClassAd) -> JobExit | None:
        """How the job's present run ended, if it did so by itself."""
        report = self.files.report_of(job)
        return _reported_exit(job_key(job), report) if report else None

    def terminate(self, job: JobKey, ad: ClassAd | None = None) -> None:
        """Send SIGTERM, or the job's own signal. Its present `ad` says whether it is being removed."""
        if run := self._runs.get(job):
            self._signal(job, soft_kill_signal(ad) if ad else run.soft_kill)

    def kill(self, job: JobKey) -> None:
        self._signal(job, signal.SIGKILL)

    def measure(self) -> dict[JobKey, RunUsage]:
        """Measure the running jobs, except those that have only just started or been measured."""
        with self._guard:
            due = time.monotonic() - _SHORTEST_MEASUREMENT
            runs = {job: run for job, run in self._runs.items() if run.usage.measured_at <= due}
        children = usage.children_by_parent() if runs else {}
        for run in runs.values():
            if run.supervisor:
                run.usage = usage.measure(run.supervisor, children, run.usage, run.disk_kb, run.memory_kb)
        return {job: run.usage for job, run in runs.items() if run.supervisor and self._runs.get(job) is run}

    def tick(self) -> None:
        """End supervisors that have long been idle, and report shortages after a pause. Call each second."""
        with self._guard:
            while self._idle and self._idle[0][0] <= time.monotonic():
                self._idle.popleft()[1].close()
        while self._postponed and self._postponed[0][0] <= time.monotonic():
            self._on_exit(self._postponed.popleft()[1])

    def stop_jobs(self) -> None:
        """Kill all jobs and wait until they are gone. Their exits are not reported."""
        with self._guard:
            self._stopping = True
            for run in self._runs.values():
                with suppress(OSError):
                    run.channel.shutdown(socket.SHUT_WR)
            self._guard.wait_for(lambda: not self._runs)
            while self._idle:
                self._idle.pop()[1].close()

    def close(self) -> None:
        self.stop_jobs()
        self.launcher.close()
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def _idle_supervisor(self) -> socket.socket | None:
        with self._guard:
            while self._idle:
                _, channel = self._idle.pop()
                try:
                    channel.recv(1, socket.MSG_DONTWAIT)
                except BlockingIOError:  # only one that has died has something to say
                    return channel
                except ConnectionError:
                    pass
                channel.close()
        return None

    def _supervise(self, job: JobKey, run: _RunningJob) -> None:
        with self._guard:
            try:
                threading.Thread(target=self._watch, args=(job, run), name="job", daemon=True).start()
            except RuntimeError as error:
                run.channel.close()
                self._ended(JobExit(job, shortage=str(error)))
                return
            self._runs[job] = run
            with suppress(ConnectionError):  # its watcher will find that it died
                run.channel.sendall(framed(run.launch))

    def _signal(self, job: JobKey, number: int) -> None:
        with self._guard, suppress(ConnectionError):
            if job in self._runs:
                self._runs[job].channel.sendall(framed(int(number)))

    def _watch(self, job: JobKey, run: _RunningJob) -> None:
        ending, status = None, -signal.SIGKILL
        for answer in answers(run.channel):
            run.disk_kb = answer.get("disk", run.disk_kb)
            status = answer.get("died", status)
            if "report" in answer:
                ending = _reported_exit(job, answer["report"])
                break
            if "pid" in answer:
                run.supervisor = SupervisorProcess(answer["pid"], *answer["earlier_cpu"])
            elif "progress" in answer:
                self._on_progress(job, Progress(answer["progress"]))
        may_serve_again = ending is not None and not ending.shortage
        if ending is None:
            remove_tree(run.launch["scratch"])
            ending = _unreported_exit(job, run, status)
        with self._guard:
            del self._runs[job]
            if may_serve_again:
                self._idle.append((time.monotonic() + _IDLE_SECONDS, run.channel))
            else:
                run.channel.close()
            self._guard.notify_all()
        if not self._stopping:
            self._ended(evolve(ending, max_rss_kb=max(ending.max_rss_kb, run.usage.peak_resident_kb)))

    def _ended(self, ending: JobExit) -> None:
        if ending.shortage:
            _log.warning("Job %s will be tried again: %s", ending.job.id, ending.shortage)
            self._postponed.append((time.monotonic() + SHORTAGE_PAUSE, ending))
        else:
            self._on_exit(ending)


def _lock(path: Path) -> int:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        _log.warning("Waiting for the jobs of the previous daemon to end: they hold %s", path)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


def _reported_exit(job: JobKey, report: Report) -> JobExit:
    if shortage := report.get("shortage"):
        return JobExit(job, shortage=shortage)
    user_cpu, system_cpu, resident = report["usage"]
    ending = JobExit(
        job,
        user_cpu=user_cpu,
        system_cpu=system_cpu,
        max_rss_kb=int(resident),
        disk_kb=report.get("disk", 0),
        transferred=report.get("transferred", False),
    )
    if failure := report["failure"]:
        return evolve(ending, failure=HoldReason(*failure))
    status = report["status"]
    ending = evolve(ending, code=status) if status >= 0 else evolve(ending, signal=-status)
    return evolve(ending, unprompted=not report.get("signalled", False))


def _unreported_exit(job: JobKey, run: _RunningJob, supervisor_status: int) -> JobExit:
    if run.supervisor is None:
        return JobExit(job, shortage="no supervisor could be started for it")
    if supervisor_status > 0:
        reason = f"The job's supervisor failed with status {supervisor_status}"
        return JobExit(job, failure=HoldReason(reason, CANNOT_START))
    if run.launch["transfer"]:  # its outputs are lost, so it must run again
        return JobExit(job)
    return JobExit(job, signal=int(signal.SIGKILL))
