"""Jobs as local processes, each under a supervisor of its own.

Every supervisor shares the runner's lock on the directory, from before it is forked until its job's last
process is gone. So whoever gets the lock knows that no job of an earlier daemon still runs.
"""

import contextlib
import fcntl
import json
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from types import MappingProxyType

from attrs import frozen

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.jobs import JobKey, job_key
from negotiator.pools.embedded.starter import supervisor
from negotiator.pools.embedded.starter.exit_files import ExitFiles
from negotiator.pools.embedded.starter.launch import launch_of, soft_kill_signal
from negotiator.pools.embedded.starter.supervisor import Launch
from negotiator.pools.schedd.endings import HoldReason, JobExit

_log = logging.getLogger(__name__)


@frozen
class _Supervised:
    process: subprocess.Popen[bytes]
    channel: socket.socket
    scratch: str
    soft_kill: int


def may_run_as(uid: int) -> bool:
    return os.geteuid() in (0, uid)


class Runner:
    def __init__(self, directory: Path, on_exit: Callable[[JobExit], None]) -> None:
        """Waits until an earlier daemon's jobs are gone. `on_exit` is called from other threads."""
        self._on_exit = on_exit
        self._lock = _lock(directory / "jobs.lock")
        self.notes = ExitFiles(directory)
        self._guard = threading.Lock()
        self._jobs: dict[JobKey, _Supervised] = {}
        self._watchers: list[threading.Thread] = []
        self._closed = False

    def start(
        self,
        job: JobKey,
        ad: ClassAd,
        slot_ad: ClassAd,
        uid: int,
        environment: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        """Each start is answered by one `JobExit`, also if the job cannot be started."""
        if self._closed:
            return
        try:
            if not may_run_as(uid):
                raise InputError(f"only a daemon that runs as root can run a job as user {uid}")
            launch = launch_of(ad, slot_ad, uid, environment, str(self.notes.path_for(ad)))
            process, channel = self._supervise(launch)
        except (InputError, OSError) as error:
            self._fail(job, error)
            return
        supervised = _Supervised(process, channel, launch["scratch"], soft_kill_signal(ad))
        with self._guard:
            self._jobs[job] = supervised
        self._in_background(lambda: self._await(job, supervised))

    def noted_exit(self, job: ClassAd) -> JobExit | None:
        """How the job's present run ended, if it did so by itself."""
        report = self.notes.report_of(job)
        return _reported_exit(job_key(job), report) if report else None

    def terminate(self, job: JobKey) -> None:
        """Send SIGTERM, or the job's own KillSig."""
        if supervised := self._jobs.get(job):
            self._signal(job, supervised.soft_kill)

    def kill(self, job: JobKey) -> None:
        self._signal(job, signal.SIGKILL)

    def close(self) -> None:
        """Kill all jobs and wait until they are gone. Their exits are not reported."""
        with self._guard:
            if self._closed:
                return
            self._closed = True
            for supervised in self._jobs.values():
                supervised.channel.shutdown(socket.SHUT_WR)
        for watcher in self._watchers:
            watcher.join()
        os.close(self._lock)

    def _supervise(self, launch: Launch) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.callback(ours.close)
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-X", "utf8", supervisor.__file__, str(self._lock)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                pass_fds=[self._lock],
                cwd="/",
                start_new_session=True,
            )
            on_failure.pop_all()
        text = json.dumps(launch).encode()
        with contextlib.suppress(ConnectionError):  # its watcher will find that it died
            ours.sendall(len(text).to_bytes(supervisor.SIZE_BYTES) + text)
        return process, ours

    def _signal(self, job: JobKey, number: int) -> None:
        with self._guard, contextlib.suppress(ConnectionError):
            if job in self._jobs:
                self._jobs[job].channel.send(bytes([number]))

    def _await(self, job: JobKey, supervised: _Supervised) -> None:
        report = _receive(supervised.channel)
        if not report:
            _kill_session(supervised.process.pid)
            supervisor.remove_scratch(supervised.scratch)
        status = supervised.process.wait()
        with self._guard:
            del self._jobs[job]
            supervised.channel.close()
        if not self._closed:
            self._on_exit(_reported_exit(job, report) if report else _unreported_exit(job, status))

    def _fail(self, job: JobKey, error: InputError | OSError) -> None:
        subcode = (error.errno or 0) if isinstance(error, OSError) else 0
        failure = HoldReason(f"Cannot start the job: {error}", supervisor.CANNOT_START, subcode)
        self._in_background(lambda: self._on_exit(JobExit(job, failure=failure)))

    def _in_background(self, work: Callable[[], None]) -> None:
        watcher = threading.Thread(target=work, name="job", daemon=True)
        watcher.start()
        self._watchers = [*filter(threading.Thread.is_alive, self._watchers), watcher]


def _lock(path: Path) -> int:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        _log.warning("Waiting for the jobs of the previous daemon to end: they hold %s", path)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    return descriptor


def _receive(channel: socket.socket) -> bytes:
    received = b""
    with contextlib.suppress(ConnectionError):  # a signal that came too late to be read resets the socket
        while part := channel.recv(65536):
            received += part
    return received


def _reported_exit(job: JobKey, text: bytes) -> JobExit:
    report = json.loads(text)
    if report["failure"]:
        return JobExit(job, failure=HoldReason(*report["failure"]))
    status = report["status"]
    return JobExit(job, status if status >= 0 else None, -status if status < 0 else None, *report["usage"])


def _unreported_exit(job: JobKey, supervisor_status: int) -> JobExit:
    if supervisor_status < 0:
        return JobExit(job, signal=int(signal.SIGKILL))
    reason = f"The job's supervisor failed with status {supervisor_status}"
    return JobExit(job, failure=HoldReason(reason, supervisor.CANNOT_START))


def _kill_session(session: int) -> None:
    """Clear up after a supervisor that died. It is not reaped yet, so no other session can have its id."""
    while members := [pid for pid, _, found in supervisor.processes() if found == session]:
        for pid in members:
            with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
                process = os.pidfd_open(pid)
                opened.callback(os.close, process)
                if os.getsid(pid) == session:
                    signal.pidfd_send_signal(process, signal.SIGKILL)
        time.sleep(0.01)
