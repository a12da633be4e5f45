"""Limits each caller's request rate, so that one caller cannot starve the others."""

import asyncio
import time
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager

from attrs import define, field

BURST_SECONDS = 10
MAX_OPEN_REQUESTS = 256
_SERVED_AT_ONCE = 2  # per caller; there are at least five worker threads
_CALLERS_KEPT = 1024


class TooManyRequests(Exception):
    """The request was not processed, and may be sent again."""


@define
class _CallerBudget:
    whole_at: float = 0.0  # when the caller's full burst is available again
    open_requests: int = 0
    turns: asyncio.Semaphore = field(factory=lambda: asyncio.Semaphore(_SERVED_AT_ONCE))


class Throttle:
    """Tracks each caller's load. Use it only from the event loop's thread."""

    def __init__(self) -> None:
        self._allowances: dict[Hashable, _CallerBudget] = {}

    @asynccontextmanager
    async def turn(self, caller: Hashable, rate: float) -> AsyncIterator[None]:
        now = time.monotonic()
        allowance = self._allowance_of(caller, now)
        if allowance.whole_at - now >= BURST_SECONDS:
            raise TooManyRequests(f"too many requests: MAX_REQUEST_RATE is {rate:g} a second; try again soon")
        if allowance.open_requests >= MAX_OPEN_REQUESTS:
            raise TooManyRequests(f"too many requests: {MAX_OPEN_REQUESTS} of yours wait; try again soon")
        allowance.whole_at = max(now, allowance.whole_at) + 1 / rate
        allowance.open_requests += 1
        try:
            async with allowance.turns:
                yield
        finally:
            allowance.open_requests -= 1

    def _allowance_of(self, caller: Hashable, now: float) -> _CallerBudget:
        if caller not in self._allowances:
            if len(self._allowances) >= _CALLERS_KEPT:
                known = self._allowances.items()
                self._allowances = {who: own for who, own in known if own.open_requests or own.whole_at > now}
            self._allowances[caller] = _CallerBudget()
        return self._allowances[caller]
