"""Keeps an expression that runs to the work limit from doing so for each of thousands of rows or requests."""

from collections import defaultdict
from collections.abc import Hashable
from math import prod

from classads import nodes
from classads.ad import ClassAd
from classads.columns.lifting import is_transparent
from classads.functions.registry import Function
from classads.limits import COSTLY_STEPS, MAX_COLUMN_STEPS, MAX_STEPS, Budget
from classads.values import ERROR, Value

_HARMLESS_SIZE = 200


class ColumnBudget:
    """What the costly evaluations of one column may still spend. After that, its other rows are error."""

    def __init__(self) -> None:
        self.is_spent = False
        self._left = MAX_COLUMN_STEPS

    def charge(self, steps: int) -> None:
        if steps > COSTLY_STEPS:
            self._left -= steps
            self.is_spent = self._left < 0

    def call(self, function: Function, *values: Value) -> Value:
        if self.is_spent:
            return ERROR
        budget = Budget()
        value = function.call_within(budget, values)
        self.charge(MAX_STEPS - budget.steps)
        return value


class OverLimitAds:
    """Ads that ran to the work limit by their own fault. Whoever they meet next gets error at once."""

    def __init__(self) -> None:
        self._known: dict[Hashable, dict[tuple[str, ...], set[Hashable]]] = {}

    def note(self, role: Hashable, ad: ClassAd, keys: set[str], other: ClassAd, other_keys: set[str]) -> None:
        """Only if the other ad is above suspicion, or one job could get a sound slot shunned by all."""
        if _is_harmless(other, other_keys) and not _is_harmless(ad, keys):
            names = tuple(sorted(keys))
            self._known.setdefault(role, defaultdict(set))[names].add(ad.signature(names))

    def convicting(self, role: Hashable, ad: ClassAd) -> tuple[str, ...]:
        """The names on which the ad agrees with one that was noted in this role; none if it does not."""
        known = self._known.get(role, {})
        return next((names for names, signatures in known.items() if ad.signature(names) in signatures), ())

    def __bool__(self) -> bool:
        return bool(self._known)


def _is_harmless(ad: ClassAd, keys: set[str]) -> bool:
    """Whether these attributes are small and free of loops, however they refer to each other."""
    exprs = [entry.expr for entry in map(ad.entry, keys) if entry]
    parts = (node for expr in exprs for node in nodes.walk(expr))
    return prod(expr.size for expr in exprs) <= _HARMLESS_SIZE and all(
        is_transparent(node) or isinstance(node, nodes.Literal | nodes.Reference | nodes.Select)
        for node in parts
    )
