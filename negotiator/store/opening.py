"""Take a state directory for this process alone, and bring its database up to date."""

import fcntl
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TextIO

from negotiator.store.schema import APPLICATION_ID, MIGRATIONS

DATABASE_NAME = "state.db"
_LOCK_NAME = "daemon.lock"


class StoreError(Exception):
    """The state cannot be opened or written. Nothing stored has changed."""


def lock_directory(state: Path) -> TextIO:
    """The lock lasts until the file is closed or the process ends."""
    state.mkdir(mode=0o755, parents=True, exist_ok=True)
    lock = os.fdopen(os.open(state / _LOCK_NAME, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        with lock:
            holder = lock.read().strip()
        raise StoreError(
            f"another daemon (pid {holder}) is using {state}: stop it, or give this one another --state"
        ) from None
    lock.truncate()
    print(os.getpid(), file=lock, flush=True)
    return lock


def open_for_reading(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)


def open_for_writing(path: Path) -> sqlite3.Connection:
    # Jobs' environments are in it, so it is private from its first moment.
    os.close(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600))
    version = _checked_version(path)
    connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
        for number, step in enumerate(MIGRATIONS[version:], version + 1):
            stamp = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {number}"
            connection.executescript(f"BEGIN; {step}; {stamp}; COMMIT")
    except sqlite3.Error as error:
        connection.close()
        raise StoreError(f"cannot write {path}: {error}") from None
    return connection


def _checked_version(path: Path) -> int:
    advice = "it was left untouched: restore a backup, or move it away to start afresh"
    try:
        with closing(open_for_reading(path)) as connection:
            application, version, health, has_tables = (
                connection.execute(f"PRAGMA {question}").fetchone()[0]
                for question in ("application_id", "user_version", "quick_check(1)", "schema_version")
            )
    except sqlite3.Error as error:
        raise StoreError(f"{path} is damaged ({error}); {advice}") from None
    if health != "ok":
        raise StoreError(f"{path} is damaged ({' '.join(health.split())}); {advice}")
    if has_tables and application != APPLICATION_ID:
        raise StoreError(f"{path} is another program's database; {advice}")
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} has version {version}, and this negotiator reads up to {len(MIGRATIONS)}; "
            "it was left untouched: upgrade the negotiator"
        )
    return int(version)
