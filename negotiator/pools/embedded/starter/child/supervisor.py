"""Runs one job at a time: stages its files, relays signals to it, and reports how it ended.

When the socket to the daemon closes, as it does however the daemon dies, the job is killed. The report is
sent once every process of the job is gone. If the job ended by itself, the report is also left in a file.
"""

import errno
import json
import os
import resource
import select
import signal
import time
from contextlib import suppress

from negotiator.pools.embedded.starter.child import system
from negotiator.pools.embedded.starter.child.job_process import JobProcess
from negotiator.pools.embedded.starter.child.messages import (
    CANNOT_TRANSFER_OUTPUT,
    DAEMON,
    Launch,
    Report,
    answer,
    read_request,
)
from negotiator.pools.embedded.starter.child.prober import start_probing
from negotiator.pools.embedded.starter.child.sandbox import Sandbox
from negotiator.pools.embedded.starter.child.system import JobFailure, acting_as, trying

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

_EXIT_FILE_BYTES = 4096
_REST_PER_DISK_WALK = 20  # times as long as the walk took


class _StopRequested(Exception):
    """The daemon wants the job gone, so its start or a copy of its files is abandoned."""


def main() -> None:
    system.adopt_orphans()
    exits = system.child_exits()
    while (request := read_request()) is not None:
        if not isinstance(request, int):  # which is a signal that came too late for the last job
            _Supervisor(request, exits).supervise()


class _Supervisor:
    def __init__(self, launch: Launch, exits: int) -> None:
        self._launch = launch
        self._job: JobProcess | None = None
        self._signals: list[int] = []  # those that the daemon has asked for
        self._daemon_lives = True
        self._has_run = False
        self._shutting_down = False  # someone has signalled this process itself
        self._next_poll = time.monotonic() + launch["polling_interval"]
        self._report = Report(status=-signal.SIGKILL, failure=None)
        self._exits = exits
        self._peak_resident_kb = 0
        self._exit_file = _blank_exit_file(launch["exit_file"])
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: setattr(self, "_shutting_down", True))

    def supervise(self) -> None:
        earlier = resource.getrusage(resource.RUSAGE_CHILDREN)
        answer(pid=os.getpid(), earlier_cpu=[earlier.ru_utime, earlier.ru_stime])
        report, is_final = self._report, False
        try:
            is_final = self._run()
        except _StopRequested:
            report["signalled"] = True
        except OSError as error:
            report["shortage"] = error.strerror
        except JobFailure as failure:
            reason, code, number = failure.args
            if number in system.SHORTAGES:
                report["shortage"] = reason
            else:
                report["failure"], is_final = [reason, code, number], True
        system.kill_children()
        system.remove_tree(self._launch["scratch"])
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        report["usage"] = [
            usage.ru_utime - earlier.ru_utime,
            usage.ru_stime - earlier.ru_stime,
            self._peak_resident_kb,
        ]
        if self._exit_file is not None:
            with suppress(OSError):  # the file's time says when the run ended
                os.pwrite(self._exit_file, json.dumps(report).encode() if is_final else b" ", 0)
            os.close(self._exit_file)
        answer(report=report)

    def _run(self) -> bool:
        """Run the job to its end. Return whether that end stands even if the daemon has died."""
        launch, transfer = self._launch, self._launch["transfer"]
        sandbox = self._prepare()
        resumed = sandbox is not None and sandbox.resumed
        status = self._run_process(append=resumed and launch["checkpoint_code"] is not None)
        while status == launch["checkpoint_code"] and self._daemon_lives and not self._signals:
            if sandbox:
                self._save_checkpoint(sandbox)
                answer(progress="restarted")
            else:
                answer(progress="saved")
            if self._signals:
                raise _StopRequested
            status = self._run_process(append=True)
        signalled = bool(self._signals)
        self._report.update({"status": status, "signalled": signalled})
        if signalled or status == launch["checkpoint_code"] or not self._ended_by_itself(status):
            saves = signalled and transfer and transfer["save_on_eviction"]
            if sandbox and (saves or status == launch["checkpoint_code"]) and status != -signal.SIGKILL:
                self._report["transferred"] = True
                self._save_checkpoint(sandbox)
            elif status == launch["checkpoint_code"]:
                answer(progress="saved")
            return False
        if sandbox:
            self._report.update({"transferred": True, "disk": self._disk_usage()})
            with acting_as(launch["identity"]):
                sandbox.send_out(status)
        return status >= 0 and not self._shutting_down

    def _ended_by_itself(self, status: int) -> bool:
        """A failure that comes after the daemon's death may come of it, as when a gang loses its peers."""
        self._listen(0)
        return status == 0 or self._daemon_lives

    def _prepare(self) -> Sandbox | None:
        launch, transfer, scratch = self._launch, self._launch["transfer"], self._launch["scratch"]
        with acting_as(launch["identity"]):
            try:
                os.mkdir(scratch, 0o700)
                for name, text in launch["scratch_files"].items():
                    with open(os.path.join(scratch, name), "wb") as file:
                        file.write(os.fsencode(text))
            except OSError as error:
                raise OSError(errno.EAGAIN, f"cannot make {scratch}: {error.strerror}") from None
            if transfer is None:
                return None
            sandbox = Sandbox(transfer, scratch, self._stop_copying_if_asked)
            sandbox.bring_in()
        answer(progress="staged")
        return sandbox

    def _run_process(self, *, append: bool) -> int:
        job = self._job = JobProcess(self._launch, self._stop_if_unwanted, append=append)
        if probe := self._launch["probe"]:
            start_probing(probe, self._launch, job.pid)
        while self._daemon_lives and not job.has_ended():
            self._listen(max(0, self._next_poll - time.monotonic()))
            if time.monotonic() >= self._next_poll:
                self._poll()
        self._job, self._has_run = None, True
        status, resident_kb = job.finish()
        self._peak_resident_kb = max(self._peak_resident_kb, resident_kb)
        return status

    def _save_checkpoint(self, sandbox: Sandbox) -> None:
        transfer, identity = self._launch["transfer"], self._launch["identity"]
        assert transfer is not None
        with trying("make a directory for the checkpoint", CANNOT_TRANSFER_OUTPUT):
            os.makedirs(transfer["spool"], 0o700, exist_ok=True)
            if identity:
                os.chown(transfer["spool"], identity["uid"], identity["gid"])
        with acting_as(identity):
            sandbox.save_checkpoint()
        answer(progress="saved")

    def _listen(self, seconds: float) -> None:
        """Wait until a child ends or the daemon sends signals, and relay those."""
        watched = [self._exits, DAEMON] if self._daemon_lives else [self._exits]
        ready = select.select(watched, [], [], seconds)[0]
        if self._exits in ready:
            os.read(self._exits, 4096)
        if DAEMON not in ready or (self._job and self._job.has_ended()):
            return
        if (number := read_request()) is None:
            self._daemon_lives = False
            return
        self._signals.append(number)
        if self._job:
            self._job.send(number)

    def _stop_if_unwanted(self) -> None:
        self._listen(0)
        if self._signals or not self._daemon_lives:
            raise _StopRequested

    def _stop_copying_if_asked(self) -> None:
        """Any signal stops the copying of inputs. What a job has made is given up only for SIGKILL."""
        if not self._has_run:
            self._stop_if_unwanted()
        self._listen(0)
        if signal.SIGKILL in self._signals:
            raise _StopRequested

    def _poll(self) -> None:
        """Report the disk usage, and mark the exit file with a time at which the job was still running."""
        began = time.monotonic()
        if (used := self._disk_usage()) != self._report.get("disk"):
            self._report["disk"] = used
            answer(disk=used)
        if self._exit_file is not None:
            with suppress(OSError):
                os.utime(self._exit_file)
        now = time.monotonic()
        self._next_poll = now + max(self._launch["polling_interval"], (now - began) * _REST_PER_DISK_WALK)

    def _disk_usage(self) -> int:
        """The KB in the scratch directory."""
        total, folders = 0, [self._launch["scratch"]]
        while folders and signal.SIGKILL not in self._signals:
            self._listen(0)
            with suppress(OSError), os.scandir(folders.pop()) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
                    else:
                        with suppress(OSError):
                            total += entry.stat(follow_symlinks=False).st_size
        return -(-total // 1024)


def _blank_exit_file(path: str) -> int | None:
    """Its space is taken now, as the disk may be full by the time that the job ends."""
    with suppress(OSError):
        file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        os.write(file, b" " * _EXIT_FILE_BYTES)
        return file
    return None
