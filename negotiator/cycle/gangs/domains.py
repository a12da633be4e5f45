"""Finds the domain, such as the rack, of each slot under a `Pack` or `Spread`."""

from collections import Counter
from copy import copy
from functools import partial

import numpy as np

from classads.ad import ClassAd
from classads.nodes import Expr
from classads.values import Value, fold_case
from negotiator.cycle.arrays import Reads
from negotiator.cycle.gang_search.problem import NO_DOMAIN
from negotiator.cycle.gangs.reuse import reused
from negotiator.cycle.gangs.tree import ConstraintScope
from negotiator.cycle.slots.table import Slots
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.gangs import CycleGang


class Domains:
    """Numbers the values that a `By` expression takes over the slots.

    Values are compared without regard to case, as `==` does. A dynamic slot lies in its parent's domain.
    """

    def __init__(self, slots: Slots, by: Expr, job: ClassAd, reads: Reads) -> None:
        self.names: list[str] = []
        self._numbers: dict[str, int] = {}
        codes, values = slots.table.evaluate_from(job, by, reads).codes()
        used, first_rows = np.unique(codes, return_index=True)
        numbers = np.full(len(values), NO_DOMAIN)
        for code in used[np.argsort(first_rows)].tolist():
            numbers[code] = self.number_of(_name_of(values[code]))
        self.of_rows = numbers[codes][slots.host]

    def copy(self) -> "Domains":
        other = copy(self)
        other.names, other._numbers = self.names.copy(), self._numbers.copy()
        return other

    def number_of(self, name: str | None) -> int:
        if name is None:
            return NO_DOMAIN
        number = self._numbers.setdefault(fold_case(name), len(self.names))
        if number == len(self.names):
            self.names.append(name)
        return number

    def present(self, gang: CycleGang, scope: ConstraintScope) -> Counter[int]:
        """Count a constraint's placed members by domain.

        If none of their slots is known any more, a `Pack` keeps the domain recorded in the last cycle.
        """
        placed = [member for member in scope.members if member.is_placed]
        counts = Counter(int(self.of_rows[member.row]) for member in placed if member.row is not None)
        del counts[NO_DOMAIN]
        remembered = gang.record.domains.get(scope.name)
        if placed and not counts and remembered is not None and not scope.constraint.max_skew:
            counts[self.number_of(remembered)] = 0
        return counts


def _name_of(value: Value) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list):
        names = [name for name in map(_name_of, value) if name is not None]
        return "/".join(names) if len(names) == len(value) else None
    return str(value) if isinstance(value, str | int | float) else None


def domains_of(cycle: Cycle, by: Expr, job: ClassAd, reads: Reads) -> Domains:
    """The domains of the cycle's slots. Gangs share the evaluation, but each may add names to its own."""
    return reused(cycle, ("domains of", by), job, reads, partial(Domains, cycle.slots, by, job)).copy()
