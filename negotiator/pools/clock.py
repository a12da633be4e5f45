"""The daemon's time. It follows the system's clock, but never jumps with it.

Retirements, leases, timeouts and usage are all differences of this time, so a jump spoils none of them.
"""

import threading
import time
from collections.abc import Callable
from functools import partial

CATCH_UP_RATE = 0.1  # seconds gained or lost in a second, while the two clocks differ

# Unlike the monotonic clock, this one runs on while the machine is suspended.
uptime: Callable[[], float] = partial(
    time.clock_gettime, getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
)


class SteadyClock:
    def __init__(self, system: Callable[[], float], elapsed: Callable[[], float]) -> None:
        self._system, self._elapsed = system, elapsed
        self._lock = threading.Lock()
        self._read_at = elapsed()
        self._epoch = system() - self._read_at

    def seconds(self) -> float:
        with self._lock:
            elapsed = self._elapsed()
            most, self._read_at = (elapsed - self._read_at) * CATCH_UP_RATE, elapsed
            self._epoch += max(-most, min(most, self._system() - elapsed - self._epoch))
            return self._epoch + elapsed


_clock = SteadyClock(time.time, uptime)


def now() -> int:
    """Whole seconds since 1970."""
    return int(_clock.seconds())


def lag() -> float:
    """How far the system's clock is ahead."""
    return round(time.time() - _clock.seconds(), 1)
