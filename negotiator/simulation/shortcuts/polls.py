"""Schedule a startd's periodic checks of `PREEMPT` and retirement, skipping those that would change
nothing.
"""

from collections.abc import Callable

from negotiator.model.jobs import JobKey
from negotiator.pools.startd.ads import claim_ad
from negotiator.pools.startd.policy import review
from negotiator.pools.startd.registry import Deadlines, Registry

_LONGEST_STRIDE = 300
_FURTHEST = 6 * 3600  # look no further ahead, since the job may have ended by then


def first_time(holds: Callable[[int], bool], after: int, before: int, step: int, sparse: bool) -> int | None:
    """Return the first of `after + step`, `after + 2 * step`, ... before `before` at which `holds` is true.

    If `sparse`, the checks grow further apart, and a condition that holds for under five minutes may be
    missed.
    """
    time = after
    while True:
        stride = min((time - after) // 4, _LONGEST_STRIDE) if sparse else 0
        last, time = time, min(time + step * max(1, stride // step), before - 1 - (before - 1 - after) % step)
        if time <= last:
            return None
        if holds(time):
            return next(filter(holds, range(last + step, time, step)), time)


class Polls(Deadlines[JobKey]):
    """For each running job, the next time at which a check of its claim could change something."""

    def __init__(self, registry: Registry, interval: int) -> None:
        super().__init__()
        self._registry, self._interval = registry, max(1, interval)

    def plan(self, job: JobKey, now: int, exits_at: int | None) -> None:
        slot, claim = self._registry.locate(job) if job in self._registry.running else (None, None)
        if slot is None or claim is None or exits_at is None or not claim.terms.read_clock:
            self.set(job, None)
            return
        ad = claim_ad(slot, claim)

        def differs(time: int) -> bool:
            terms, preempt = review(ad, claim.ad, claim.started_at, time)
            return terms != claim.terms or (preempt and not claim.notice) or claim.signalled_at is not None

        last = now - now % self._interval
        furthest = last + self._interval * (_FURTHEST // self._interval + 1)
        self.set(
            job, first_time(differs, last, min(exits_at, furthest), self._interval, sparse=True) or furthest
        )
