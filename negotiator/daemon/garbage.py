"""Controls when Python's garbage collector runs in the daemon.

By default it would walk every ad of a snapshot two or three times, which costs an eighth of a cycle. Ads
hold no reference cycles, so that work finds nothing.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from classads.garbage import without_collection

_CYCLES_PER_FULL_SWEEP = 10


class GarbageCollector:
    def __init__(self) -> None:
        self._cycles = 0

    @contextmanager
    def after_cycle(self) -> Iterator[None]:
        """Turn collection off within the block, and collect once at its end."""
        self._cycles += 1
        with without_collection():
            try:
                yield
            finally:
                gc.collect(1 if self._cycles % _CYCLES_PER_FULL_SWEEP else 2)

    def spare(self) -> None:
        """Move all existing objects to the oldest generation, which only every tenth cycle collects."""
        gc.freeze()
        gc.unfreeze()
