"""Reading keys and tokens, which only root may read, in a daemon that has dropped root."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_MAX_BYTES = 2**20


def starting_uid() -> int:
    """The user who started this process. A daemon that has dropped root keeps it as its saved user id."""
    return os.getresuid()[2] if sys.platform == "linux" else os.getuid()


@contextmanager
def as_root() -> Iterator[None]:
    """Let this thread, and no other, open files as root, if root started the process."""
    if starting_uid() != 0 or os.geteuid() == 0:
        yield
        return
    set_file_user = ctypes.CDLL(None).setfsuid
    previous = set_file_user(0)
    try:
        yield
    finally:
        set_file_user(previous)


def read_secret(path: Path) -> bytes:
    """Raise `OSError` unless the file belongs to whoever started us and is closed to all others."""
    with as_root(), path.open("rb") as file:
        found = os.fstat(file.fileno())
        if found.st_uid != starting_uid() or found.st_mode & 0o077:
            raise PermissionError(0, f"it must belong to user {starting_uid()} and have mode 600", str(path))
        return file.read(_MAX_BYTES)


def files_in(directory: Path | None) -> list[Path]:
    """A directory's files in order of name, without hidden ones. Empty if it cannot be read."""
    try:
        with as_root():
            paths = sorted(directory.iterdir()) if directory else []
            return [path for path in paths if not path.name.startswith(".") and path.is_file()]
    except OSError:
        return []
