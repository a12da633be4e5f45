"""Runs one job and outlives it. A program of its own, which imports only the standard library.

Standard input is a socket to the daemon: a `Launch` in JSON, after its size, and then one byte for each
signal to send. When the socket closes, as it does however the daemon dies, the job is killed. Once every
process of the job is gone, a report in JSON goes back. If the job ended by itself, it is also left in a file.

Only a process that this one has not yet reaped is ever signalled, so its id cannot have been reused.
"""

import contextlib
import ctypes
import json
import os
import resource
import select
import shutil
import signal
import sys
from collections.abc import Iterator
from typing import TypedDict

DAEMON = 0
SIZE_BYTES = 4
_NOTE_BYTES = 4096
_SET_CHILD_SUBREAPER, _SET_PARENT_DEATH_SIGNAL = 36, 1  # options of prctl(2)
_AMBIENT_CAPABILITIES, _CLEAR_ALL = 47, 4

# HTCondor's HoldReasonCode values
CANNOT_START, CANNOT_OPEN_OUTPUT, CANNOT_OPEN_INPUT, BAD_DIRECTORY = 6, 7, 8, 14


class Identity(TypedDict):
    uid: int
    gid: int
    groups: list[int]


class Launch(TypedDict):
    argv: list[str]
    environment: dict[str, str]
    directory: str
    scratch: str  # a directory to make, and to remove afterwards
    scratch_files: dict[str, str]
    input: str
    output: str
    error: str
    exit_note: str  # the file for the report
    cpus: list[int]  # to bind it to; empty for any
    identity: Identity | None  # None stays the daemon's user


class _CannotStart(Exception):
    """Its arguments are a hold reason, its code and its subcode."""


@contextlib.contextmanager
def _trying(what: str, code: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _CannotStart(f"Cannot {what}: {error.strerror}", code, error.errno or 0) from None
    except ValueError as error:
        raise _CannotStart(f"Cannot {what}: {error}", code, 0) from None


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _become_job(launch: Launch, supervisor: int) -> None:
    os.setpgid(0, 0)
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    if launch["cpus"]:
        with _trying("bind the job to its NUMA node", CANNOT_START):
            os.sched_setaffinity(0, launch["cpus"])
    if identity := launch["identity"]:
        with _trying(f"become user {identity['uid']}", CANNOT_START):
            os.setgroups(identity["groups"])
            os.setgid(identity["gid"])
            os.setuid(identity["uid"])
    _prctl(_AMBIENT_CAPABILITIES, _CLEAR_ALL)
    _prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)  # after the change of user, which clears it
    if os.getppid() != supervisor:
        return
    os.umask(0o022)
    _make_scratch(launch["scratch"], launch["scratch_files"])
    with _trying(f"enter the directory {launch['directory']}", BAD_DIRECTORY):
        os.chdir(launch["directory"])
    _open_streams(launch)
    with _trying(f"execute {launch['argv'][0]}", CANNOT_START):
        os.execve(launch["argv"][0], launch["argv"], launch["environment"])


def _make_scratch(path: str, files: dict[str, str]) -> None:
    with _trying(f"make the scratch directory {path}", CANNOT_START):
        os.mkdir(path, 0o700)
        for name, text in files.items():
            with open(os.path.join(path, name), "wb") as file:
                file.write(os.fsencode(text))


def _open_streams(launch: Launch) -> None:
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):  # or a job that names /dev/stderr would open the daemon's log
        os.dup2(nothing, stream)
    writing = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    with _trying(f"open {launch['input']} as standard input", CANNOT_OPEN_INPUT):
        os.dup2(os.open(launch["input"], os.O_RDONLY), 0)
    with _trying(f"open {launch['output']} as standard output", CANNOT_OPEN_OUTPUT):
        os.dup2(os.open(launch["output"], writing, 0o666), 1)
    with _trying(f"open {launch['error']} as standard error", CANNOT_OPEN_OUTPUT):
        error = os.open(launch["error"], writing, 0o666)
        os.dup2(1 if os.path.sameopenfile(1, error) else error, 2)


def _spawn(launch: Launch) -> tuple[int, int]:
    """The job's process id, and a pipe that will hold why it could not start."""
    failure_in, failure_out = os.pipe()
    supervisor = os.getpid()
    # Until the child has restored the default handlers, a signal for it must wait and not be swallowed.
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    job = os.fork()
    if job == 0:
        try:
            _become_job(launch, supervisor)
        except _CannotStart as failure:
            reason, *codes = failure.args
            os.write(failure_out, json.dumps([reason[:2000], *codes]).encode())
        finally:
            os._exit(127)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    with contextlib.suppress(OSError):  # whichever of the two runs first makes the group
        os.setpgid(job, job)
    os.close(failure_out)
    return job, failure_in


def _signal(job: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(job, number)
    with contextlib.suppress(PermissionError):
        if os.getpgid(job) != job:
            os.kill(job, number)


def _watch(job: int, child_ended: int, signals: list[int]) -> bool:
    """Relay and note `signals` until the job's first process ends, unreaped. False if the daemon died."""
    while True:
        while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if ended.si_pid == job:
                return True
            os.waitpid(ended.si_pid, 0)
        ready, _, _ = select.select([DAEMON, child_ended], [], [])
        if child_ended in ready:
            os.read(child_ended, 4096)
        elif DAEMON in ready:
            try:
                numbers = os.read(DAEMON, 64)
            except ConnectionError:
                return False
            if not numbers:
                return False
            signals += numbers
            for number in numbers:
                _signal(job, number)


def processes() -> Iterator[tuple[int, int, int]]:
    """The id, parent and session of every process that is still running."""
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            state, parent, _, session, *rest = file.read().rpartition(b")")[2].split()
            if state != b"Z" or rest[13] != b"1":  # a dead first thread may leave others running
                yield int(name), int(parent), int(session)


def _kill_stragglers() -> None:
    """A process that left the job's group still becomes this one's child when its parent dies."""
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            for pid, parent, _ in processes():
                if parent == os.getpid():
                    with contextlib.suppress(PermissionError):
                        os.kill(pid, signal.SIGKILL)
            os.wait()


def remove_scratch(path: str) -> None:
    """As far as it can: whatever a job leaves there must not keep its exit from being reported."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)


def _read_launch() -> Launch | None:
    """None if the daemon died while sending it. Reads not a byte more, since signals may follow."""
    size = int.from_bytes(os.read(DAEMON, SIZE_BYTES))
    text = b""
    while len(text) < size and (part := os.read(DAEMON, size - len(text))):
        text += part
    launch: Launch | None = json.loads(text) if text and len(text) == size else None
    return launch


def _blank_note(path: str) -> int | None:
    """Its room is taken now, as the disk may be full by the time that the job ends."""
    with contextlib.suppress(OSError):
        note = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        os.write(note, b" " * _NOTE_BYTES)
        return note
    return None


def _ended_by_itself(code: int, signals: list[int]) -> bool:
    """A failure that comes after the daemon's death may come of it, as when a gang loses its peers."""
    return not signals and (code == 0 or (code > 0 and not select.select([DAEMON], [], [], 0)[0]))


def main(lock: int) -> None:
    os.set_inheritable(lock, False)
    launch = _read_launch()
    if launch is None:
        return
    _prctl(_SET_CHILD_SUBREAPER, 1)
    child_ended, wake_up = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake_up, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signals: list[int] = []
    # Whoever stops the daemon's whole process tree must leave this one to clear up.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda caught, _: signals.append(caught))
    note = _blank_note(launch["exit_note"])
    job, failure = _spawn(launch)
    daemon_lives = _watch(job, child_ended, signals)
    _signal(job, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(job, 0)[1])
    is_final = _ended_by_itself(code, signals)
    _kill_stragglers()
    remove_scratch(launch["scratch"])
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    report = {
        "status": code,
        "usage": [usage.ru_utime, usage.ru_stime, usage.ru_maxrss],
        "failure": json.loads(os.read(failure, 65536) or "null"),
    }
    if is_final and note is not None:
        with contextlib.suppress(OSError):
            os.pwrite(note, json.dumps(report).encode(), 0)
    if daemon_lives:
        with contextlib.suppress(ConnectionError):
            os.write(DAEMON, json.dumps(report).encode())


if __name__ == "__main__":
    main(int(sys.argv[1]))
