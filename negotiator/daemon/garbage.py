"""When the daemon looks for unreachable objects.

Left alone, Python would walk every ad of a snapshot two or three times, at an eighth of a cycle's cost. Ads
hold no loops, so they need no looking at.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from classads.garbage import without_collection

_CYCLES_PER_FULL_SWEEP = 10


class Sweeper:
    def __init__(self) -> None:
        self._cycles = 0

    @contextmanager
    def after_cycle(self) -> Iterator[None]:
        """Nothing is swept within the block, and what it left behind is swept once, at its end."""
        self._cycles += 1
        with without_collection():
            try:
                yield
            finally:
                gc.collect(1 if self._cycles % _CYCLES_PER_FULL_SWEEP else 2)

    def spare(self) -> None:
        """All that exists now counts as old, and only a full sweep will look at it."""
        gc.freeze()
        gc.unfreeze()
