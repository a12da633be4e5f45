"""Backs up the database while the daemon runs, and restores it while the daemon is stopped."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from attrs import frozen

from negotiator.store.jobs import LAST_CLUSTER
from negotiator.store.opening import (
    DATABASE_NAME,
    StoreError,
    checked_version,
    files_of,
    lock_directory,
    open_for_reading,
    written_whole,
)

_READ_LAST_CLUSTER = "SELECT max(CAST(body AS INTEGER)) FROM documents WHERE name = ?"


@frozen
class Contents:
    jobs: int
    history: int
    events: int

    def __str__(self) -> str:
        return f"{self.jobs} queued jobs, {self.history} in the history, {self.events} events"


@frozen
class Restored:
    contents: Contents
    replaced: Path | None  # the directory that holds the database that was there
    ids_may_repeat: bool


def back_up(state: Path, destination: Path) -> Contents:
    """Copy the database as of one moment. The copy holds everything acknowledged before the call."""
    database = state / DATABASE_NAME
    if not os.access(database, os.R_OK):
        raise StoreError(f"cannot read {database}: run this as the daemon's user, with the daemon's --state")
    if os.path.lexists(destination):
        raise StoreError(f"{destination} exists already: a backup never replaces a file")
    with written_whole(destination) as draft:
        contents = _copy(database, draft)
        checked_version(draft, shown=database)
    return contents


def restore(backup: Path, state: Path) -> Restored:
    database = state / DATABASE_NAME
    if not checked_version(backup):
        raise StoreError(f"{backup} is not a backup")
    with lock_directory(state), written_whole(database) as draft:
        contents = _copy(backup, draft)
        last_cluster = _last_cluster(database)
        if last_cluster > _last_cluster(draft):
            with closing(sqlite3.connect(draft)) as connection, connection:
                connection.execute("REPLACE INTO documents VALUES (?, ?)", (LAST_CLUSTER, last_cluster))
        return Restored(contents, _set_aside(database), ids_may_repeat=not last_cluster)


def _copy(source: Path, draft: Path) -> Contents:
    with closing(open_for_reading(source)) as original, closing(sqlite3.connect(draft)) as copy:
        original.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")  # so that it is one file, and can be read anywhere
        tables = ("jobs", "history", "events")
        return Contents(*(copy.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables))


def _last_cluster(database: Path) -> int:
    """The highest cluster id given out, or 0 if the database cannot be read."""
    with suppress(sqlite3.Error), closing(open_for_reading(database)) as connection:
        return int(connection.execute(_READ_LAST_CLUSTER, (LAST_CLUSTER,)).fetchone()[0] or 0)
    return 0


def _set_aside(database: Path) -> Path | None:
    """Keep the old database in a new folder. It is linked, not moved, so a crash cannot leave no database."""
    files = files_of(database)
    if not files:
        return None
    aside = Path(tempfile.mkdtemp(prefix="replaced-", dir=database.parent))
    for file in files:
        os.link(file, aside / file.name)
    for file in set(files) - {database}:
        file.unlink()
    return aside
