"""How much slot weight a submitter may take in one turn."""

from math import inf
from typing import TypeVar

from attrs import define

from negotiator.cycle.arrays import Numbers

_Cost = TypeVar("_Cost", float, Numbers)


@define
class WeightLimit:
    """A limit on slot weight, and how much of it has been used."""

    limit: float = inf
    used: float = 0.0

    @property
    def spent(self) -> bool:
        return self.used >= self.limit

    def overrun(self, cost: _Cost) -> _Cost:
        """How far a slot of this cost would pass the limit. A turn may always take its first slot."""
        return cost * 0.0 if self.used <= 0 < self.limit else self.used + cost - self.limit


@define
class Allowance:
    """A submitter's slice of a pie. `idle` is the part for idle slots, which a group quota may reduce."""

    total: WeightLimit
    idle: WeightLimit
    rank_past_limit: bool = False  # once `total` is spent, continue with rank preemption only
    idle_only: bool = False

    @classmethod
    def of(cls, limit: float, idle_only: bool = False) -> "Allowance":
        return cls(WeightLimit(limit), WeightLimit(limit), idle_only=idle_only)

    def spend(self, cost: float, idle: bool) -> None:
        self.total.used += cost
        if idle:
            self.idle.used += cost
