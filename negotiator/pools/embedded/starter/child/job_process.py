"""Forks a job's first process, and gives it its user, directory and standard streams."""

import json
import os
import signal
from contextlib import suppress

from negotiator.pools.embedded.starter.child import system
from negotiator.pools.embedded.starter.child.messages import (
    BAD_DIRECTORY,
    CANNOT_OPEN_INPUT,
    CANNOT_OPEN_OUTPUT,
    CANNOT_START,
    Launch,
)
from negotiator.pools.embedded.starter.child.system import JobFailure, trying

_HANDLED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGCHLD, signal.SIGPIPE, signal.SIGXFSZ)


class JobProcess:
    """It is signalled only until it is reaped, so its id cannot have been reused."""

    def __init__(self, launch: Launch, *, append: bool) -> None:
        """With `append`, the job's output follows that of its earlier runs."""
        self._failure, failure_out = os.pipe()
        supervisor = os.getpid()
        # Until the child has restored the default handlers, a signal for it must wait and not be swallowed.
        signal.pthread_sigmask(signal.SIG_BLOCK, _HANDLED)
        try:
            self.pid = os.fork()
        except OSError:
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            os.close(self._failure)
            os.close(failure_out)
            raise
        if self.pid == 0:
            try:
                _execute(launch, supervisor, append)
            except JobFailure as failure:
                os.write(failure_out, json.dumps(failure.args).encode())
            finally:
                os._exit(127)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        with suppress(OSError):  # whichever of the two runs first makes the group
            os.setpgid(self.pid, self.pid)
        os.close(failure_out)

    def send(self, number: int) -> None:
        """Signal the job's process group, and the first process if it has left that."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)
        with suppress(PermissionError):
            if os.getpgid(self.pid) != self.pid:
                os.kill(self.pid, number)

    def has_ended(self) -> bool:
        """Whether the first process has ended. Orphans that have ended are reaped."""
        while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if ended.si_pid == self.pid:
                return True
            os.waitpid(ended.si_pid, 0)
        return False

    def finish(self) -> tuple[int, int]:
        """Kill all that is left of the job. Return its status and its peak resident KB, or raise `JobFailure`
        if it never began.
        """
        self.send(signal.SIGKILL)
        _, status, usage = os.wait4(self.pid, 0)
        system.kill_children()
        failure = os.read(self._failure, 65536)
        os.close(self._failure)
        if failure:
            raise JobFailure(*json.loads(failure))
        return os.waitstatus_to_exitcode(status), usage.ru_maxrss


def _execute(launch: Launch, supervisor: int, append: bool) -> None:
    os.setpgid(0, 0)
    for number in _HANDLED:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    if launch["cpus"]:
        with trying("bind the job to its NUMA node", CANNOT_START):
            os.sched_setaffinity(0, launch["cpus"])
    with trying("become the job's user", CANNOT_START):
        system.become(launch["identity"])
    if os.getppid() != supervisor:
        return
    with trying(f"enter the directory {launch['directory']}", BAD_DIRECTORY):
        os.chdir(launch["directory"])
    _open_streams(launch, append)
    with trying(f"execute {launch['argv'][0]}", CANNOT_START):
        os.execve(launch["argv"][0], launch["argv"], launch["environment"])


def _open_streams(launch: Launch, append: bool) -> None:
    with trying(f"open {os.devnull}", CANNOT_START):
        nothing = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):  # or a job that names /dev/stderr would open the daemon's log
        os.dup2(nothing, stream)
    writing = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if append else os.O_TRUNC)
    with trying(f"open {launch['input']} as standard input", CANNOT_OPEN_INPUT):
        os.dup2(os.open(launch["input"], os.O_RDONLY), 0)
    with trying(f"open {launch['output']} as standard output", CANNOT_OPEN_OUTPUT):
        os.dup2(os.open(launch["output"], writing, 0o666), 1)
    with trying(f"open {launch['error']} as standard error", CANNOT_OPEN_OUTPUT):
        error = os.open(launch["error"], writing, 0o666)
        os.dup2(1 if os.path.sameopenfile(1, error) else error, 2)
