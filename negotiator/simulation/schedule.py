"""Decide when simulated cycles run. The rules are the embedded pool's, in whole seconds."""

import math

from policies.policy import Policy


class CycleSchedule:
    def __init__(self, policy: Policy, now: int) -> None:
        knobs = {
            "NEGOTIATOR_CYCLE_DELAY": policy.negotiator_cycle_delay,
            "NEGOTIATOR_MIN_INTERVAL": policy.negotiator_min_interval,
        }
        self._gap = math.ceil(max((gap for name, gap in knobs.items() if policy.is_set(name)), default=0))
        self.period = max(math.ceil(policy.negotiator_interval), self._gap)
        self.due: int | None = None
        self._last = now - self._gap

    def ran(self, now: int) -> None:
        self._last, self.due = now, None

    def wake(self, now: int) -> None:
        """Schedule a cycle as soon as the minimum gap after the last one, run or skipped, allows."""
        since = now - self._last
        self.want(now if since and not since % self.period else now + max(0, self._gap - since % self.period))

    def tick(self, now: int) -> None:
        """Schedule the next regular cycle, so that it is not skipped."""
        self.want(max(now + (self._last - now) % self.period, self._last + self.period))

    def want(self, time: int | None) -> None:
        self.due = earliest(self.due, time)


def earliest(*times: int | None) -> int | None:
    return min((time for time in times if time is not None), default=None)
