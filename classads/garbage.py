"""Pauses Python's garbage collector while many ads are built."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_pauses = 0
_was_enabled = False


@contextmanager
def without_collection() -> Iterator[None]:
    """Pause the garbage collector, which would scan the new ads over and over although they hold no cycles.

    Pauses may overlap, in one thread or several. The last one to end restores the collector.
    """
    global _pauses, _was_enabled
    with _lock:
        if not _pauses:
            _was_enabled = gc.isenabled()
        gc.disable()
        _pauses += 1
    try:
        yield
    finally:
        with _lock:
            _pauses -= 1
            if _was_enabled and not _pauses:
                gc.enable()
