"""Pausing Python's search for unreachable objects."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_pauses = 0
_was_enabled = False


@contextmanager
def without_collection() -> Iterator[None]:
    """Ads hold no loops, and the collector would walk all that were read so far again and again.

    Pauses may overlap, in one thread or several. The last to end puts things back as they were.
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
