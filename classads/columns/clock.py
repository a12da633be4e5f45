"""Works out for how long a result that read the clock stays right.

`time() + 600 < Deadline` keeps its value until the clock crosses `Deadline - 600`, and can never turn true
again. Any other use of the clock is taken to change every second.
"""

from collections.abc import Callable, Iterable
from math import floor, inf, nan
from typing import Final, NamedTuple

from classads import nodes
from classads.columns.column import Column, Constant
from classads.columns.versions import UNREPEATABLE, Names, NameSet
from classads.nodes import Expr, unwrapped

COMPARISONS: Final = {"<": -1, "<=": -1, ">": 1, ">=": 1}
"""For each, the sign of a change in `left - right` that can turn it true."""


class Horizon(NamedTuple):
    """The earliest times at which some row's value may change, and at which some row may turn true."""

    changes_at: float
    rises_at: float

    def with_(self, other: "Horizon") -> "Horizon":
        return Horizon(min(self.changes_at, other.changes_at), min(self.rises_at, other.rises_at))

    def either_way(self) -> "Horizon":
        """The horizon of an expression that may turn true whenever this part of it changes."""
        return Horizon(self.changes_at, self.changes_at)


FOR_EVER: Final = Horizon(inf, inf)
UNRELIABLE: Final = Horizon(-inf, -inf)


def slope(expr: Expr, slope_of_term: Callable[[Expr], int]) -> int:
    """By how much a sum grows in a second."""
    expr = unwrapped(expr)
    if not (isinstance(expr, nodes.Chain) and {"+", "-"}.issuperset(expr.operators)):
        return slope_of_term(expr)
    signs = (1, *(1 if symbol == "+" else -1 for symbol in expr.operators))
    return sum(sign * slope(term, slope_of_term) for sign, term in zip(signs, expr.operands, strict=True))


def crossing(symbol: str, left: Column, right: Column, rate: int, now: int) -> Horizon:
    """The horizon of a comparison of numbers whose difference grows by `rate` in a second."""
    if not rate:
        return FOR_EVER
    if type(left) is Constant is type(right):
        waits = (right.numbers(nan)[:1] - left.numbers(nan)[:1]) / rate
    else:
        waits = (right.numbers(nan) - left.numbers(nan)) / rate
    soonest = waits[waits > -1].min(initial=inf)
    at = inf if soonest == inf else now + max(1, floor(soonest))
    return Horizon(at, at if rate * COMPARISONS[symbol] > 0 else inf)


class Basis:
    """What some evaluations of a table rested on, for a caller that wants to keep their outcome."""

    def __init__(self, row_names: Names) -> None:
        self._names = row_names
        self._row_reads: NameSet = 0
        self._horizons: dict[Expr | str, Horizon] = {}

    def add(self, subject: Expr | str, row_reads: NameSet, horizon: Horizon) -> None:
        self._row_reads |= row_reads
        horizon = UNRELIABLE if row_reads & UNREPEATABLE else horizon
        self._horizons[subject] = horizon.with_(self._horizons.get(subject, FOR_EVER))

    def read_any(self, keys: Iterable[str]) -> bool:
        """Whether one of these lower-cased names may have been read from a row."""
        return any(self._names.bits.get(key, 0) & self._row_reads for key in keys)

    def keys(self) -> list[str]:
        """The lower-cased names that may have been read from a row."""
        return [key for key, bit in self._names.bits.items() if bit & self._row_reads]

    def until(self, unless_it_turns_true: str = "") -> float:
        """The time before which they would all give the same. Of the attribute named, only rises count."""
        ends = (
            it.rises_at if key == unless_it_turns_true else it.changes_at
            for key, it in self._horizons.items()
        )
        return min(ends, default=inf)
