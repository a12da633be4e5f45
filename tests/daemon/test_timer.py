import threading
import time

from negotiator.daemon.timer import Timer
from tests.daemon.running import until


def test_wishes_made_during_a_cycle_come_to_one_more_after_the_delay():
    starts, ends, may_end = [], [], threading.Event()

    def cycle():
        starts.append(time.monotonic())
        may_end.wait(60)
        ends.append(time.monotonic())

    timer = Timer(cycle)
    timer.pace(interval=3600, delay=0.3, spacing=0)
    timer.start()
    timer.wake()
    until(lambda: starts)
    for _ in range(100):
        timer.wake()
    may_end.set()
    until(lambda: len(ends) == 2 and not timer._busy)
    timer.stop()

    assert len(starts) == 2
    assert starts[1] - ends[0] > 0.29
