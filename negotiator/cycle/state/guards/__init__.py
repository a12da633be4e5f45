"""Guards: optional limits on eviction, each switched on by a knob.

To add one, write a subclass of `Guard` in a file of its own, and list it in `GUARDS`.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from classads.ad import ClassAd
from negotiator.cycle.arrays import Mask, Reads
from negotiator.cycle.slots.offers import Victim
from negotiator.cycle.state.guards.growing_guarantee import GrowingGuarantee
from negotiator.cycle.state.guards.guard import Guard, GuardContext
from negotiator.cycle.state.guards.guests_share import GuestsShare
from negotiator.cycle.state.guards.hourly_budget import HourlyBudget
from negotiator.model.jobs import JobKey, job_key
from negotiator.model.memory import Memory
from negotiator.model.plan import Why
from policies.policy import Policy

GUARDS: tuple[type[Guard], ...] = (HourlyBudget, GuestsShare, GrowingGuarantee)
"""In the order in which they are asked."""
_G = TypeVar("_G", bound=Guard)


def has_guards(policy: Policy) -> bool:
    return any(guard.is_on(policy) for guard in GUARDS)


def guard_deadlines(memory: Memory, started_at: Mapping[JobKey, int], policy: Policy) -> Iterator[int]:
    """The times at which some guard may allow more, given when each running job started."""
    return (time for guard in GUARDS for time in guard.deadlines(memory, started_at, policy))


class Guards:
    """Asks all the guards that the policy switches on, and notes their reasons."""

    def __init__(self, context: GuardContext) -> None:
        self._all = [guard(context) for guard in GUARDS]
        self._on = [guard for guard in self._all if guard.is_on(context.slots.policy)]
        self.active = bool(self._on)
        self.stopped: dict[JobKey, Why] = {}
        """The jobs that a guard has kept from evicting, and why."""

    def get(self, kind: type[_G]) -> _G:
        return next(guard for guard in self._all if isinstance(guard, kind))

    def shielded(self, job: ClassAd, claims: Mask, reads: Reads) -> Mask:
        """Mark those of `claims` that some guard forbids this job to evict, even one at a time."""
        shielded = np.zeros(len(claims), dtype=bool)
        for guard in self._on:
            if (rest := claims & ~shielded).any() and (found := guard.shield(job, rest, reads)):
                shielded |= found.claims
                self.stopped[job_key(job)] = found.why
        return shielded

    def allow(self, job: ClassAd, victims: Sequence[Victim]) -> bool:
        """Whether the job may evict all of these, with the gangs that would fall with them."""
        for guard in self._on if victims else ():
            if why := guard.objection(victims):
                self.stopped[job_key(job)] = why
                return False
        return True

    def remembered(self, memory: Memory) -> Memory:
        """The memory with this cycle's evictions in it."""
        for guard in self._all:
            memory = guard.remembered(memory)
        return memory
