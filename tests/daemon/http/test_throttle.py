import asyncio

import pytest

from negotiator.daemon.http import throttle
from negotiator.daemon.http.throttle import MAX_OPEN_REQUESTS, Throttle, TooManyRequests


async def ask(gate, caller, rate, until=None):
    async with gate.turn(caller, rate):
        if until:
            await until.wait()


def test_after_a_burst_a_caller_is_served_at_the_rate(monkeypatch):
    gate, now = Throttle(), [1000.0]
    monkeypatch.setattr(throttle.time, "monotonic", lambda: now[0])
    for pause, allowed in ((0, 40), (1, 4), (3600, 40)):
        now[0] += pause
        for _ in range(allowed):
            asyncio.run(ask(gate, "ann", 4))
        with pytest.raises(TooManyRequests):
            asyncio.run(ask(gate, "ann", 4))


def test_one_callers_slow_requests_do_not_pile_up_or_hold_up_another():
    async def scenario():
        gate, released = Throttle(), asyncio.Event()
        slow = [asyncio.create_task(ask(gate, "ann", 500, released)) for _ in range(MAX_OPEN_REQUESTS)]
        await asyncio.sleep(0)
        with pytest.raises(TooManyRequests, match="of yours wait"):
            await ask(gate, "ann", 500)
        await asyncio.wait_for(ask(gate, "bob", 500), 60)
        released.set()
        await asyncio.gather(*slow, ask(gate, "bob", 500))
        await ask(gate, "ann", 500)

    asyncio.run(scenario())
