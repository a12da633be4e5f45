"""Bounds the work of many evaluations together, such as those of one query."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextvars import ContextVar, Token

from classads.limits import MAX_STEPS

FREE_STEPS = 300  # of each evaluation, so that ordinary expressions can be tried on any number of ads


class AllowanceSpent(Exception):
    """The evaluations have together done all the work that they may."""


class NoLongerWanted(Exception):
    """Whoever wanted the result has gone."""


class EvaluationAllowance:
    """A context in which every evaluation of this thread draws on one allowance.

    An evaluation of more than `each` steps gives ERROR, and is counted in `overruns`. Once `total` steps are
    spent, or `is_unwanted` is true here or in an enclosing allowance, the next evaluation raises.
    """

    def __init__(
        self, *, total: float = math.inf, each: int = MAX_STEPS, is_unwanted: Callable[[], bool] | None = None
    ) -> None:
        outer = CURRENT.get()
        self.overruns = 0
        self._left, self._each = total, each
        self._checks: list[Callable[[], bool]] = [
            *(outer._checks if outer else ()),
            *filter(None, [is_unwanted]),
        ]
        self._token: Token[EvaluationAllowance | None]

    def __enter__(self) -> EvaluationAllowance:
        self._token = CURRENT.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        CURRENT.reset(self._token)

    def grant(self) -> int:
        """The steps that the next evaluation may take."""
        if self._left < 0:
            raise AllowanceSpent
        for is_unwanted in self._checks:
            if is_unwanted():
                raise NoLongerWanted
        return self._each

    def charge(self, steps: int) -> None:
        if steps > FREE_STEPS:
            self._left -= steps - FREE_STEPS
        self.overruns += steps > self._each


CURRENT: ContextVar[EvaluationAllowance | None] = ContextVar("allowance", default=None)
