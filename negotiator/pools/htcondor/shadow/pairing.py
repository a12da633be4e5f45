"""Follows the cycles of the pool's negotiator through its Negotiator ad."""

import threading
from itertools import count, takewhile
from typing import NamedTuple

from classads.ad import ClassAd
from negotiator.pools.htcondor.shadow.rewind import TheirCycles

SETTLING_SECONDS = 4  # from a match until the collector shows its claim
_PREFIX = "LastNegotiationCycle"


class _TheirCycle(NamedTuple):
    ended: int
    matches: int
    idle_jobs: int


class CycleWatcher:
    """Remembers the cycles that ended after `since` until they are taken for comparison."""

    def __init__(self, since: int) -> None:
        self._lock = threading.Lock()
        self._taken_until = since - 1
        self._cycles: dict[int, _TheirCycle] = {}  # by when they began

    def note(self, ad: ClassAd) -> None:
        with self._lock:
            for age in takewhile(lambda age: f"{_PREFIX}Time{age}" in ad, count()):
                began, *figures = (
                    ad.integer(f"{_PREFIX}{it}{age}", 0) for it in ("Time", "End", "Matches", "NumIdleJobs")
                )
                if began > self._taken_until:
                    self._cycles[began] = _TheirCycle(*figures)

    def has_settled(self, now: float) -> bool:
        with self._lock:
            return bool(self._settled(now))

    def take(self, now: float) -> TheirCycles | None:
        """Remove and return the cycles whose claims have had time to show."""
        with self._lock:
            if not (starts := self._settled(now)):
                return None
            self._taken_until = starts[-1]
            cycles = [self._cycles.pop(began) for began in starts]
            matches = sum(cycle.matches for cycle in cycles)
            saw_jobs = bool(matches) or any(cycle.idle_jobs for cycle in cycles)
            next_began = min(self._cycles, default=None)
            return TheirCycles(len(cycles), starts[0], cycles[-1].ended, next_began, matches, saw_jobs)

    def _settled(self, now: float) -> list[int]:
        # While a cycle runs, its End moves on with each submitter's turn.
        return sorted(began for began, cycle in self._cycles.items() if cycle.ended + SETTLING_SECONDS <= now)
