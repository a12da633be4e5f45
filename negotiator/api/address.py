"""The location of the state directory, and of the daemon's socket in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

_SOCKET_NAME = "api.sock"
_MAX_SOCKET_PATH = 100  # the longest path that a socket address holds on every Unix


def state_directory(given: str | os.PathLike[str] | None = None) -> str:
    """The directory given, else NEGOTIATOR_STATE, else one in the user's state directory."""
    chosen = given or os.environ.get("NEGOTIATOR_STATE")
    if not chosen:
        base = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
        chosen = os.path.join(base, "negotiator")
    return os.path.abspath(chosen)


@contextmanager
def socket_address(state: str) -> Iterator[str]:
    """Yield a path for the socket that fits a Unix socket address, even if the directory's own path is too
    long.
    """
    path = os.path.join(state, _SOCKET_NAME)
    if len(os.fsencode(path)) <= _MAX_SOCKET_PATH:
        yield path
        return
    directory = os.open(state, getattr(os, "O_PATH", os.O_RDONLY))
    try:
        yield f"/proc/self/fd/{directory}/{_SOCKET_NAME}"
    finally:
        os.close(directory)
