"""Controls when Python's garbage collector runs in the daemon.

By default it would walk every ad of a snapshot two or three times, which costs an eighth of a cycle. Ads
hold no reference cycles, so that work finds nothing.
"""

import gc
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from classads.garbage import without_collection

_CYCLES_PER_FULL_SWEEP = 10
_SECONDS_PER_FULL_SWEEP = 10  # at least; cycles that come faster are small, and leave little


class GarbageCollector:
    def __init__(self) -> None:
        self._cycles = 0  # since the last full sweep
        self._swept_at = -math.inf

    @contextmanager
    def after_cycle(self) -> Iterator[None]:
        """Turn collection off within the block, and collect once at its end."""
        self._cycles += 1
        with without_collection():
            try:
                yield
            finally:
                gc.collect(2 if self._full_sweep_is_due() else 1)

    def spare(self) -> None:
        """Move all existing objects to the oldest generation, which only a full sweep collects."""
        gc.freeze()
        gc.unfreeze()

    def _full_sweep_is_due(self) -> bool:
        now = time.monotonic()
        if self._cycles < _CYCLES_PER_FULL_SWEEP or now - self._swept_at < _SECONDS_PER_FULL_SWEEP:
            return False
        self._cycles, self._swept_at = 0, now
        return True
