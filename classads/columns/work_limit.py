"""Stops an expression that hits the work limit from costing that much again for every row and request."""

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
    """The total work allowed for the costly rows of one column. After that, the other rows are ERROR."""

    def __init__(self) -> None:
        self.is_spent = False
        self.left = MAX_COLUMN_STEPS

    def charge(self, steps: int) -> None:
        if steps > COSTLY_STEPS:
            self.left -= steps
            self.is_spent = self.left < 0

    def call(self, function: Function, *values: Value) -> Value:
        if self.is_spent:
            return ERROR
        budget = Budget()
        value = function.call_within(budget, values)
        self.charge(MAX_STEPS - budget.steps)
        return value


class OverLimitAds:
    """Remembers ads whose own expressions hit the work limit, so that they give ERROR at once."""

    def __init__(self) -> None:
        self._known: dict[Hashable, dict[tuple[str, ...], set[Hashable]]] = {}

    def note(self, role: Hashable, ad: ClassAd, keys: set[str], other: ClassAd, other_keys: set[str]) -> None:
        """Blame `ad` for hitting the limit, but only if `other` cannot be the cause.

        Otherwise one bad job could make a good slot fail for everyone.
        """
        if _is_harmless(other, other_keys) and not _is_harmless(ad, keys):
            names = tuple(sorted(keys))
            self._known.setdefault(role, defaultdict(set))[names].add(ad.signature(names))

    def blamed_names(self, role: Hashable, ad: ClassAd) -> tuple[str, ...]:
        """If `ad` equals a blamed ad in the attributes that hit the limit, return their names. Else return
        ().
        """
        known = self._known.get(role, {})
        return next((names for names, signatures in known.items() if ad.signature(names) in signatures), ())

    def __bool__(self) -> bool:
        return bool(self._known)


def _is_harmless(ad: ClassAd, keys: set[str]) -> bool:
    """Whether these attributes are too small and simple to hit the work limit."""
    exprs = [entry.expr for entry in map(ad.entry, keys) if entry]
    parts = (node for expr in exprs for node in nodes.walk(expr))
    return prod(expr.size for expr in exprs) <= _HARMLESS_SIZE and all(
        is_transparent(node) or isinstance(node, nodes.Literal | nodes.Reference | nodes.Select)
        for node in parts
    )
