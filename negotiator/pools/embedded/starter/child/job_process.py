"""Starts a job's first process, with its user, directory and standard streams."""

import fcntl
import os
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from negotiator.pools.embedded.starter.child import system
from negotiator.pools.embedded.starter.child.messages import (
    BAD_DIRECTORY,
    CANNOT_OPEN_INPUT,
    CANNOT_OPEN_OUTPUT,
    CANNOT_START,
    Launch,
)
from negotiator.pools.embedded.starter.child.system import acting_as, trying

_CHECK_SECONDS = 0.5


class JobProcess:
    """It is signalled only until it is reaped, so its id cannot have been reused."""

    def __init__(self, launch: Launch, check_stop: Callable[[], None], *, append: bool) -> None:
        """Raises `JobFailure` if the job cannot start. With `append`, its earlier output is kept.

        `check_stop` is called now and then while a stream is slow to open, as a named pipe is. It may raise.
        """
        with ExitStack() as cleanup:
            cleanup.callback(os.chdir, "/")
            with acting_as(launch["identity"]), _calling_meanwhile(check_stop):
                with trying(f"enter the directory {launch['directory']}", BAD_DIRECTORY):
                    os.chdir(launch["directory"])
                streams = _open_streams(launch, append, cleanup)
            if launch["cpus"]:
                cleanup.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
                with trying("bind the job to its NUMA node", CANNOT_START):
                    os.sched_setaffinity(0, launch["cpus"])
            with trying(f"execute {launch['argv'][0]}", CANNOT_START):
                self._process = subprocess.Popen(
                    launch["argv"],
                    env=launch["environment"],
                    process_group=0,
                    **streams,
                    **user_options(launch),
                )
        self.pid = self._process.pid
        self._lifeline = _kill_group_with_this_process(self.pid)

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
        """Kill all that is left of the job. Return its status and its peak resident KB."""
        self.send(signal.SIGKILL)
        _, status, usage = os.wait4(self.pid, 0)
        self._process.returncode = code = os.waitstatus_to_exitcode(status)
        system.kill_children()
        for end in self._lifeline:
            os.close(end)
        return code, usage.ru_maxrss


def user_options(launch: Launch) -> dict[str, Any]:
    """Nothing is asked for if nothing would change, as `Popen` can then do without a costly fork."""
    identity = launch["identity"]
    if identity is None:
        return {}
    uid, gid, groups = identity["uid"], identity["gid"], identity["groups"]
    if (uid, gid, {gid, *groups}) == (os.getuid(), os.getgid(), {gid, *os.getgroups()}):
        return {}
    return {"user": uid, "group": gid, "extra_groups": groups}


def _open_streams(launch: Launch, append: bool, cleanup: ExitStack) -> dict[str, Any]:
    def opened(path: str, flags: int, name: str, code: int) -> int:
        with trying(f"open {path} as standard {name}", code):
            descriptor = os.open(os.devnull if path == "/dev/stdin" else path, flags | os.O_NOCTTY, 0o666)
        cleanup.callback(os.close, descriptor)
        return descriptor

    writing = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if append else os.O_TRUNC)
    stdin = opened(launch["input"], os.O_RDONLY, "input", CANNOT_OPEN_INPUT)
    stdout = opened(launch["output"], writing, "output", CANNOT_OPEN_OUTPUT)
    stderr = opened(launch["error"], writing, "error", CANNOT_OPEN_OUTPUT)
    is_one_file = launch["error"] == "/dev/stdout" or os.path.sameopenfile(stdout, stderr)
    return {"stdin": stdin, "stdout": stdout, "stderr": stdout if is_one_file else stderr}


@contextmanager
def _calling_meanwhile(check: Callable[[], None]) -> Iterator[None]:
    signal.signal(signal.SIGALRM, lambda *_: check())
    signal.setitimer(signal.ITIMER_REAL, _CHECK_SECONDS, _CHECK_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _kill_group_with_this_process(group: int) -> tuple[int, int]:
    """Return a pipe whose closing makes the kernel kill the group, as happens however this process dies.

    When one end of a pipe closes, the owner of the other end gets that end's I/O signal, here SIGKILL.
    """
    ends = os.pipe()
    for end in ends:
        fcntl.fcntl(end, fcntl.F_SETOWN, -group)
        fcntl.fcntl(end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(end, fcntl.F_SETFL, os.O_ASYNC)
    return ends
