"""Keeps the outcome of the last exchange with each collector and schedd."""

import threading
import time
from collections.abc import Collection

from attrs import evolve

from negotiator.model.pool_health import PeerKind, PeerState, PoolHealth


class PeerStates:
    """Any thread may use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._full_reads = self._stale_slots = 0
        self._states: dict[tuple[PeerKind, str], PeerState] = {}

    def health(self) -> PoolHealth:
        with self._lock:
            peers = [self._states[key] for key in sorted(self._states)]
        return PoolHealth(peers, full_reads=self._full_reads, stale_slots=self._stale_slots)

    def count_full_read(self, stale_slots: int) -> None:
        self._full_reads += 1
        self._stale_slots += stale_slots

    def record(self, kind: PeerKind, name: str, error: str | None = None) -> None:
        with self._lock:
            state = self._states.get((kind, name)) or PeerState(kind, name, is_up=False)
            if error is None:
                state = evolve(state, is_up=True, last_success_at=time.time())
            else:
                state = evolve(state, is_up=False, last_error_at=time.time(), last_error=error)
            self._states[kind, name] = state

    def keep_only(self, kind: PeerKind, names: Collection[str]) -> None:
        """Forget the peers of this kind that have left the pool."""
        with self._lock:
            self._states = {
                key: state for key, state in self._states.items() if state.kind != kind or state.name in names
            }
