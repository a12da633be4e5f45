"""Locks a state directory, checks its database, and migrates that to the current version."""

import fcntl
import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from classads.errors import InputError
from negotiator.store.schema import APPLICATION_ID, MIGRATIONS

DATABASE_NAME = "state.db"
_LOCK_NAME = "daemon.lock"
_ADVICE = "it was left untouched: `negotiator restore` a backup, or move state.db* away to start afresh"


class StoreError(Exception):
    """The state cannot be opened or written. Nothing stored has changed."""


def lock_directory(state: Path) -> BinaryIO:
    """The lock lasts until the file is closed or the process ends."""
    state.mkdir(mode=0o755, parents=True, exist_ok=True)
    lock = os.fdopen(os.open(state / _LOCK_NAME, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+b", 0)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with lock:
            holder = lock.read().decode().strip()
        raise StoreError(
            f"another daemon (pid {holder}) is using {state}: stop it, or give another --state"
        ) from None
    with suppress(OSError):  # on a full disk the lock works without the pid
        lock.truncate(lock.write(b"%d\n" % os.getpid()))
    return lock


def files_of(database: Path) -> list[Path]:
    """The database's existing files. They include the write-ahead log, which holds the latest commits."""
    return [path for suffix in ("", "-wal", "-shm") if (path := Path(f"{database}{suffix}")).exists()]


def open_for_reading(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)


def open_for_writing(path: Path) -> sqlite3.Connection:
    if not files_of(path):  # created atomically, so an empty file always means damage
        with written_whole(path) as draft, closing(sqlite3.connect(draft, isolation_level=None)) as new:
            _migrate(new, 0)
    if not path.exists():
        raise StoreError(f"{path} is missing, though its log is there; {_ADVICE}")
    if (owner := path.lstat().st_uid) != os.geteuid():
        # Whoever can write the database can choose the user that a job runs as.
        raise StoreError(f"{path} belongs to user {owner}: start the daemon as that user, or chown the state")
    version = checked_version(path)
    if not version:
        raise damaged(path, "it is empty")
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        _migrate(connection, version)
    except sqlite3.Error as error:
        connection.close()
        raise StoreError(f"cannot write {path}: {error}") from None
    return connection


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a temporary file that replaces `path` on success. It is private, as it holds jobs'
    environments.
    """
    try:
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as directory:
            draft = Path(directory, path.name)
            draft.touch(0o600)
            yield draft
            _sync(draft)
            draft.replace(path)
        _sync(path.parent)
    except sqlite3.Error as error:
        raise StoreError(f"cannot make {path}: {error}") from None
    except OSError as error:
        raise StoreError(f"cannot make {path}: {error.strerror}") from None


def checked_version(path: Path, shown: Path | None = None) -> int:
    """Return the database's version. Raise `StoreError` if it is damaged, another program's, or too new."""
    shown = shown or path
    try:
        with closing(open_for_reading(path)) as connection:
            application, version, health, has_tables = (
                connection.execute(f"PRAGMA {question}").fetchone()[0]
                for question in ("application_id", "user_version", "quick_check(1)", "schema_version")
            )
    except sqlite3.Error as error:
        raise unreadable(shown, error) from None
    if health != "ok":
        raise damaged(shown, " ".join(health.split()))
    if has_tables and application != APPLICATION_ID:
        raise StoreError(f"{shown} is another program's database; {_ADVICE}")
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{shown} has version {version}, and this negotiator reads up to {len(MIGRATIONS)}; "
            "it was left untouched: upgrade the negotiator"
        )
    return int(version)


def damaged(path: Path, how: object) -> StoreError:
    return StoreError(f"{path} is damaged ({how}); {_ADVICE}")


def unreadable(path: Path, error: sqlite3.Error) -> StoreError:
    """The error for a failed read. It tells a full disk or a missing permission from damage."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
        return StoreError(f"cannot open {path}: {error}; is the disk full, or the directory read-only?")
    return damaged(path, error)


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Report a row that cannot be decoded as damage. SQLite's own check does not look inside rows."""
    try:
        yield
    except (InputError, ValueError, LookupError, TypeError, ExceptionGroup) as error:
        raise damaged(path, f"a row cannot be read: {error}") from None


def _migrate(connection: sqlite3.Connection, version: int) -> None:
    for number, step in enumerate(MIGRATIONS[version:], version + 1):
        stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {number}"
        connection.executescript(f"BEGIN; {step}; {stamp}; COMMIT")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
