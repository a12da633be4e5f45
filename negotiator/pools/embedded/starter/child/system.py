"""The Linux calls that the child processes share: changing user, adopting orphans and ending processes."""

import ctypes
import errno
import os
import shutil
import signal
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from negotiator.pools.embedded.starter.child.messages import CANNOT_START, Identity

SHORTAGES = frozenset({errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN})
"""The errors that say that the machine has run out of something. They are no fault of a job."""

_SET_CHILD_SUBREAPER, _AMBIENT_CAPABILITIES, _CLEAR_ALL = 36, 47, 4  # for prctl(2)
_LIBC_PRCTL = ctypes.CDLL(None).prctl


class JobFailure(Exception):
    """A job cannot go on. The arguments are a hold reason, its code and its subcode."""


@contextmanager
def trying(what: str, code: int) -> Iterator[None]:
    """Turn an error into a `JobFailure` that says what could not be done."""
    try:
        yield
    except OSError as error:
        raise JobFailure(f"Cannot {what[:1500]}: {error.strerror}", code, error.errno or 0) from None
    except (ValueError, RecursionError) as error:
        raise JobFailure(f"Cannot {what[:1500]}: {error}", code, 0) from None


@contextmanager
def acting_as(identity: Identity | None) -> Iterator[None]:
    """Use files with a user's rights. The real user stays root, so that user cannot signal this process."""
    if identity is None:
        yield
        return
    try:
        with trying(f"become user {identity['uid']}", CANNOT_START):
            os.setgroups(identity["groups"])
            os.setegid(identity["gid"])
            os.seteuid(identity["uid"])
        yield
    finally:
        os.seteuid(os.getuid())
        os.setegid(os.getgid())


def drop_ambient_capabilities() -> None:
    """Keep the programs that this process starts from inheriting its capabilities."""
    _prctl(_AMBIENT_CAPABILITIES, _CLEAR_ALL)


def adopt_orphans() -> None:
    """Become the parent of each descendant whose own parent dies."""
    _prctl(_SET_CHILD_SUBREAPER, 1)


def child_exits() -> int:
    """A descriptor that becomes readable whenever a child ends."""
    ended, wake_up = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake_up, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return ended


def kill_children(spared: Collection[int] = ()) -> None:
    """Kill and reap the children, and the orphans that their deaths leave to this process."""
    while children := [pid for pid in _children() if pid not in spared]:
        for pid in children:
            with suppress(PermissionError):
                os.kill(pid, signal.SIGKILL)
        for pid in children:
            os.waitpid(pid, 0)


def remove_tree(path: str) -> None:
    """Remove what can be removed: whatever a job leaves must not keep its exit from being reported."""
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
        if os.geteuid() != 0 and os.path.isdir(path):  # it has directories that are read-only
            for folder, folders, _ in os.walk(path):
                for inner in (os.path.join(folder, name) for name in folders):
                    with suppress(OSError):
                        if not os.path.islink(inner):
                            os.chmod(inner, 0o700)
            shutil.rmtree(path, ignore_errors=True)


def _children() -> Iterator[int]:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return
    own = os.getpid()
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == own:
                yield int(name)


def _prctl(option: int, value: int) -> None:
    _LIBC_PRCTL(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
