"""`MAX_EVICTIONS_PER_HOUR`: a limit on the evictions of the whole pool in any hour."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from negotiator.cycle.arrays import Mask, Reads
from negotiator.cycle.slots.offers import Victim
from negotiator.cycle.state.guards.guard import Guard, Shielded
from negotiator.model.jobs import JobKey
from negotiator.model.memory import Memory
from negotiator.model.plan import Reason, Why
from policies.policy import Policy

_HOUR = 3600


class HourlyBudget(Guard):
    @staticmethod
    def is_on(policy: Policy) -> bool:
        return policy.max_evictions_per_hour is not None

    def shield(self, job: ClassAd, claims: Mask, reads: Reads) -> Shielded | None:
        return Shielded(claims, self._why()) if self._left_after(()) <= 0 else None

    def objection(self, victims: Sequence[Victim]) -> Why | None:
        return self._why() if self._left_after(victims) < 0 else None

    def remembered(self, memory: Memory) -> Memory:
        times = (*self._recent, *[self.now] * len(self.ledger.evictions)) if self.is_on(self.policy) else ()
        return evolve(memory, evicted_at=times) if times or memory.evicted_at else memory

    @staticmethod
    def deadlines(memory: Memory, started_at: Mapping[JobKey, int], policy: Policy) -> Iterable[int]:
        return (time + _HOUR for time in memory.evicted_at)

    @cached_property
    def _recent(self) -> list[int]:
        """The times of the evictions of the past hour."""
        return [time for time in self.context.snapshot.memory.evicted_at if time > self.now - _HOUR]

    def _left_after(self, victims: Sequence[Victim]) -> int:
        """How many more evictions the budget allows if these are evicted too."""
        listed = int(np.count_nonzero(self.context.lost_with(victims)))
        unlisted = sum(eviction.slot not in self.slots.row_of for eviction in self.ledger.evictions)
        unlisted += sum(victim.claim.row is None for victim in victims)
        return (self.policy.max_evictions_per_hour or 0) - len(self._recent) - listed - unlisted

    def _why(self) -> Why:
        budget, spent = self.policy.max_evictions_per_hour, len(self._recent) + len(self.ledger.evictions)
        detail = f"It could preempt, but MAX_EVICTIONS_PER_HOUR is {budget}, with {spent} spent"
        if spent:
            detail += f"; the next is free in {min(self._recent, default=self.now) + _HOUR - self.now} s"
        return Why(Reason.RETIREMENT, f"{detail}.")
