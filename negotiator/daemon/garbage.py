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
_PAUSE_PER_SWEEP = 100  # times as long as the last full sweep took, if that is longer


class GarbageCollector:
    def __init__(self) -> None:
        self._cycles = 0  # since the last full sweep
        self._next_sweep_at = -math.inf

    @contextmanager
    def after_cycle(self) -> Iterator[None]:
        """Turn collection off within the block, and collect once at its end."""
        self._cycles += 1
        with without_collection():
            try:
                yield
            finally:
                self._collect()

    def spare(self) -> None:
        """Move all existing objects to the oldest generation, which only a full sweep collects."""
        gc.freeze()
        gc.unfreeze()

    def _collect(self) -> None:
        if self._cycles < _CYCLES_PER_FULL_SWEEP or time.monotonic() < self._next_sweep_at:
            gc.collect(1)
            return
        began = time.thread_time()
        gc.collect()
        pause = max(_SECONDS_PER_FULL_SWEEP, _PAUSE_PER_SWEEP * (time.thread_time() - began))
        self._cycles, self._next_sweep_at = 0, time.monotonic() + pause
