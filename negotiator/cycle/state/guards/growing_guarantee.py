"""`EVICTED_JOB_GUARANTEE`: an evicted job may next run undisturbed for a time, and for longer each time."""

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from negotiator.cycle.arrays import Mask, Numbers, Reads
from negotiator.cycle.state.guards.guard import Guard, Shielded
from negotiator.model.jobs import JobKey, job_key, schedd_of
from negotiator.model.memory import EvictionCount, Memory
from negotiator.model.plan import Reason, Why
from policies.policy import Policy

_FORGET_AFTER = 86400  # this often, the counts of jobs that have left the pool are dropped
_LONGEST = 2**31 - 1


def guarantee_after(evictions: int, policy: Policy) -> int:
    """The seconds of running that are promised to a job that was evicted this often."""
    growth = policy.evicted_job_guarantee_growth ** min(evictions - 1, 100)
    return int(min(policy.evicted_job_guarantee * growth, _LONGEST))


class GrowingGuarantee(Guard):
    @staticmethod
    def is_on(policy: Policy) -> bool:
        return bool(policy.evicted_job_guarantee)

    def shield(self, job: ClassAd, claims: Mask, reads: Reads) -> Shielded | None:
        promised = claims & (self._promised_until > self.now)
        return Shielded(promised, self._why(promised)) if promised.any() else None

    def remembered(self, memory: Memory) -> Memory:
        counts = self._next_counts() if self.is_on(self.policy) else ()
        return evolve(memory, setbacks=counts) if counts or memory.setbacks else memory

    @staticmethod
    def deadlines(memory: Memory, started_at: Mapping[JobKey, int], policy: Policy) -> Iterable[int]:
        running = (count for count in memory.setbacks if count.job in started_at)
        return (started_at[count.job] + guarantee_after(count.evictions, policy) for count in running)

    @cached_property
    def _counts(self) -> dict[JobKey, EvictionCount]:
        return {count.job: count for count in self.context.snapshot.memory.setbacks}

    @cached_property
    def _running(self) -> dict[JobKey, int]:
        """The row of each running job."""
        return {_job_on(self.slots.ads[row]): row for row in np.flatnonzero(self.slots.claimed).tolist()}

    @cached_property
    def _promised_until(self) -> Numbers:
        until = np.full(len(self.slots), -np.inf)
        for job, count in self._counts.items():
            began = self._began_at(job)
            if began is not None and began >= count.ordered_at:
                until[self._running[job]] = began + guarantee_after(count.evictions, self.policy)
        return until

    def _began_at(self, job: JobKey) -> int | None:
        return self.slots.ads[self._running[job]].integer("JobStart") if job in self._running else None

    def _next_counts(self) -> tuple[EvictionCount, ...]:
        """Add this cycle's evictions. One run of a job counts once, however often its eviction is ordered."""
        counts = dict(self._counts)
        if overdue := [count for count in counts.values() if count.seen_at + _FORGET_AFTER < self.now]:
            present = {*self._running, *map(job_key, self.context.snapshot.job_by_job().jobs)}
            for count in overdue:
                del counts[count.job]
                if count.job in present:
                    counts[count.job] = evolve(count, seen_at=self.now)
        for job in (JobKey(each.job, each.schedd) for each in self.ledger.evictions if each.job):
            began, last = self._began_at(job), counts.get(job)
            if last is None or began is None or began >= last.ordered_at:
                counts[job] = EvictionCount(job, last.evictions + 1 if last else 1, self.now, self.now)
        return tuple(counts.values())

    def _why(self, claims: Mask) -> Why:
        row = int(np.where(claims, self._promised_until, np.inf).argmin())
        count = self._counts[_job_on(self.slots.ads[row])]
        times = "once" if count.evictions == 1 else f"{count.evictions} times"
        return Why(
            Reason.RETIREMENT,
            f"It could preempt job {count.job.id}, but that was evicted {times}, so EVICTED_JOB_GUARANTEE"
            f" gives it {guarantee_after(count.evictions, self.policy)} s,"
            f" which end in {self._promised_until[row] - self.now:.0f} s.",
        )


def _job_on(slot: ClassAd) -> JobKey:
    return JobKey(slot.string("JobId", ""), schedd_of(slot))
