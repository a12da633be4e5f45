"""The log of matches and evictions."""

import json
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import TypeVar

from negotiator.model.events import Evicted, EvictionOutcome, LoggedEvent, Matched
from negotiator.store.database import Database
from negotiator.store.documents import from_json, to_json

E = TypeVar("E", Matched, Evicted)

_KINDS = {Matched: "match", Evicted: "eviction"}


class EventLog:
    """Calls `observe` with each event once it is stored, and with whether it is new or amended."""

    def __init__(self, database: Database, observe: Callable[[LoggedEvent, bool], None]) -> None:
        self._database = database
        self._observe = observe
        [(self._last_id,)] = database.read("SELECT coalesce(max(id), 0) FROM events")

    def add(self, events: Sequence[LoggedEvent]) -> range:
        """Store events, and return their ids."""
        ids = range(self._last_id + 1, self._last_id + 1 + len(events))
        self._last_id += len(events)
        self._store(list(zip(ids, events, strict=True)), is_new=True)
        return ids

    def amend(self, event_id: int, event: Evicted) -> None:
        self._store([(event_id, event)], is_new=False)

    def newest_first(self, kind: type[E], since: int = 0) -> Iterator[E]:
        query = "SELECT body FROM events WHERE kind = ? AND time >= ? ORDER BY time DESC, id DESC"
        for (body,) in self._database.read(query, _KINDS[kind], since):
            yield from_json(body, kind)

    def mentioning(self, kind: type[E], texts: Collection[str], since: int, most: int) -> list[E]:
        """Return the latest events in whose stored form any of these texts occurs. The caller sifts them."""
        query = """
            SELECT body FROM events WHERE kind = ? AND time >= ?
            AND EXISTS (SELECT 1 FROM json_each(?) WHERE instr(body, value))
            ORDER BY time DESC, id DESC LIMIT ?
        """
        rows = self._database.read(query, _KINDS[kind], since, json.dumps(list(texts)), most)
        return [from_json(body, kind) for (body,) in rows]

    def count(self, kind: type[LoggedEvent], since: int) -> int:
        query = "SELECT count(*) FROM events WHERE kind = ? AND time >= ?"
        [(count,)] = self._database.read(query, _KINDS[kind], since)
        return int(count)

    def first_time(self) -> int | None:
        rows = list(self._database.read("SELECT time FROM events ORDER BY id LIMIT 1"))
        return int(rows[0][0]) if rows else None

    def retiring(self) -> Iterator[tuple[int, Evicted]]:
        """The evictions that have not ended, with their ids."""
        query = "SELECT id, body FROM events WHERE kind = ? AND json_extract(body, '$.outcome') = ?"
        for event_id, body in self._database.read(query, _KINDS[Evicted], EvictionOutcome.RETIRING.value):
            yield event_id, from_json(body, Evicted)

    def prune(self, before: int) -> None:
        for kind in _KINDS.values():
            self._database.write("DELETE FROM events WHERE kind = ? AND time < ?", kind, before)

    def _store(self, events: Sequence[tuple[int, LoggedEvent]], *, is_new: bool) -> None:
        rows = [(event_id, _KINDS[type(event)], event.time, to_json(event)) for event_id, event in events]
        self._database.put("events", rows)
        for _, event in events:
            self._database.after_commit(partial(self._observe, event, is_new))
