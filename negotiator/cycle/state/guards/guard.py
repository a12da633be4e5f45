"""The questions that a cycle asks of a guard, and what a guard may read to answer them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from classads.ad import ClassAd
from negotiator.cycle.accounting.ledger import Ledger
from negotiator.cycle.arrays import Mask, Reads
from negotiator.cycle.slots.base import BaseSlots
from negotiator.cycle.slots.offers import Victim
from negotiator.cycle.state.gangs import GangIndex
from negotiator.model.jobs import JobKey
from negotiator.model.memory import Memory
from negotiator.model.plan import Why
from negotiator.model.snapshot import Snapshot
from policies.policy import Policy


class GuardContext(NamedTuple):
    snapshot: Snapshot
    slots: BaseSlots
    ledger: Ledger
    gangs: GangIndex
    pool_weight: float

    def lost_with(self, victims: Sequence[Victim]) -> Mask:
        """Mark the claims that are lost if this cycle evicts these victims too.

        That includes its earlier evictions, and the rest of each gang that falls below its minimum.
        """
        row_of = self.slots.row_of
        lost = np.zeros(len(self.slots), dtype=bool)
        lost[[row_of[each.slot] for each in self.ledger.evictions if each.slot in row_of]] = True
        lost[[victim.claim.row for victim in victims if victim.claim.row is not None]] = True
        for running_gang in self.gangs.running_gangs:
            lost[list(running_gang.lost_with(row for row in running_gang.members if lost[row]))] = True
        return lost


class Shielded(NamedTuple):
    """Claims that a job may not evict, and the reason to give if it stays idle."""

    claims: Mask
    why: Why


class Guard(ABC):
    """A limit on eviction. It lives for one cycle.

    It should count nothing itself, but read the ledger, so that a failed attempt leaves no trace in it.
    """

    def __init__(self, context: GuardContext) -> None:
        self.context = context
        self.slots, self.ledger = context.slots, context.ledger
        self.policy, self.now = context.slots.policy, context.snapshot.now

    @staticmethod
    @abstractmethod
    def is_on(policy: Policy) -> bool: ...

    @abstractmethod
    def shield(self, job: ClassAd, claims: Mask, reads: Reads) -> Shielded | None:
        """Return which of `claims` the job may not evict, even one at a time. None if it may evict any."""

    def objection(self, victims: Sequence[Victim]) -> Why | None:
        """Return why these victims may not be evicted together, although each is allowed alone, or None."""
        return None

    def remembered(self, memory: Memory) -> Memory:
        """Return the memory for the next cycle. A guard that is off is asked too, so that it can forget."""
        return memory

    @staticmethod
    def deadlines(memory: Memory, started_at: Mapping[JobKey, int], policy: Policy) -> Iterable[int]:
        """The times at which the guard may begin to allow more evictions. A cycle is run at each."""
        return ()
