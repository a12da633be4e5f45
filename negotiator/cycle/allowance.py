"""How much a submitter may take in one turn."""

from math import inf
from typing import TypeVar

from attrs import define

from negotiator.cycle.arrays import Numbers

_Cost = TypeVar("_Cost", float, Numbers)


@define
class Budget:
    limit: float = inf
    used: float = 0.0

    @property
    def spent(self) -> bool:
        return self.used >= self.limit

    def overrun(self, cost: _Cost) -> _Cost:
        """Above zero if a slot of this cost is refused. A turn's first slot may cost anything."""
        return cost * 0.0 if self.used <= 0 < self.limit else self.used + cost - self.limit


@define
class Allowance:
    """A submitter's slice of a pie. Idle slots have a budget of their own, which a group's quota may cut."""

    total: Budget
    idle: Budget
    rank_past_limit: bool = False  # whether the turn goes on, for rank preemption only, once `total` is spent
    idle_only: bool = False

    @classmethod
    def of(cls, limit: float, idle_only: bool = False) -> "Allowance":
        return cls(Budget(limit), Budget(limit), idle_only=idle_only)

    def spend(self, cost: float, idle: bool) -> None:
        self.total.used += cost
        if idle:
            self.idle.used += cost
