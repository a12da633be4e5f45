"""The SQLite database, with changes collected in memory and committed together."""

import logging
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from negotiator.store.opening import (
    DATABASE_NAME,
    StoreError,
    lock_directory,
    open_for_reading,
    open_for_writing,
    unreadable,
)

SqlValue = float | str | None
_VALUES_AT_ONCE = 999  # the most that SQLite before 3.32 takes in one statement

_log = logging.getLogger(__name__)


class Database:
    """Only the state writer's thread writes. Any thread may `read`, and sees what is committed."""

    def __init__(self, state: Path) -> None:
        self.path = state / DATABASE_NAME
        self._lock = lock_directory(state)
        try:
            self._connection = open_for_writing(self.path)
        except BaseException:
            self._lock.close()
            raise
        self._writes: list[tuple[str, Sequence[SqlValue]]] = []
        self._effects: list[Callable[[], object]] = []
        self._undoings: list[Callable[[], object]] = []

    def read(self, query: str, *parameters: SqlValue) -> Iterator[Any]:
        try:
            with closing(open_for_reading(self.path)) as connection:
                yield from connection.execute(query, parameters)
        except sqlite3.Error as error:
            raise unreadable(self.path, error) from None

    def write(self, statement: str, *parameters: SqlValue) -> None:
        self._writes.append((statement, parameters))

    def put(self, table: str, rows: Sequence[Sequence[SqlValue]]) -> None:
        """Insert or replace rows. They are batched, because each statement waits for the interpreter lock."""
        size = _VALUES_AT_ONCE // len(rows[0]) if rows else 1
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            places = ",".join([f"({','.join('?' * len(batch[0]))})"] * len(batch))
            self.write(f"REPLACE INTO {table} VALUES {places}", *(value for row in batch for value in row))

    def after_commit(self, effect: Callable[[], object]) -> None:
        """Run `effect` once the pending changes are stored."""
        self._effects.append(effect)

    def on_rollback(self, undo: Callable[[], object]) -> None:
        """Run `undo` if the pending changes are abandoned."""
        self._undoings.append(undo)

    def commit(self) -> None:
        """Store the pending changes and run their effects. After a `StoreError` they are all still
        pending.
        """
        if self._writes:
            self._store()
        effects = self._effects
        self._writes, self._effects, self._undoings = [], [], []
        for effect in effects:
            try:
                effect()
            except Exception:
                _log.exception("A stored decision could not be carried out")

    def rollback(self) -> None:
        for undo in reversed(self._undoings):
            undo()
        self._writes, self._effects, self._undoings = [], [], []

    def close(self) -> None:
        self._connection.close()
        self._lock.close()

    def _store(self) -> None:
        try:
            self._connection.execute("BEGIN IMMEDIATE")
            for statement, parameters in self._writes:
                self._connection.execute(statement, parameters)
            self._connection.execute("COMMIT")
        except sqlite3.Error as error:
            with suppress(sqlite3.Error):
                self._connection.rollback()
            raise StoreError(f"cannot write {self.path}: {error}") from None
