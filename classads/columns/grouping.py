"""Groups the rows' expressions for one attribute, so that each group is evaluated as one column."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from classads import nodes
from classads.columns.bitsets import BitSet, mask_of, numbered
from classads.columns.building import from_rows, from_truth
from classads.columns.column import Column
from classads.columns.lifting import Lifter, Parameter, filled, value_of
from classads.nodes import Expr, unwrapped

# A group pays off only above some number of rows, which grows with the size of the table.
_MIN_GROUP = 8
_TABLE_ROWS_PER_GROUP_ROW = 2000
ALWAYS_GROUPED = 4

Members: TypeAlias = dict[Expr, list[int]]
"""The rows that have each expression."""


class Grouping:
    """Groups expressions that differ only in literals, replacing each such literal by a `Parameter`.

    Rows with rare expressions are left `ungrouped`.
    """

    def __init__(self, key: str, members: Members, size: int) -> None:
        self.groups: dict[Expr, BitSet] = {}
        self.parameters: dict[Parameter, tuple[Column, BitSet]] = {}
        self._key, self._size, self._lifter = key, size, Lifter()
        self._ungrouped_rows: list[int] = []
        if len(members) == 1:
            self.groups = {expr: mask_of(rows, size) for expr, rows in members.items()}
        else:
            self._group(members)
        self.ungrouped = mask_of(self._ungrouped_rows, size)

    def _group(self, members: Members) -> None:
        families = self._families(members)
        conjunctions = [skeleton for skeleton in families if _clauses(skeleton)]
        if len(conjunctions) > ALWAYS_GROUPED:
            self._group_by_clause(
                {e: rows for each in conjunctions for e, rows in families.pop(each).items()}
            )
        for skeleton, family in families.items():
            rows = _all_rows(family.values())
            if self._is_rare(rows) and len(families) > ALWAYS_GROUPED:
                self._ungrouped_rows += rows
            else:
                self.groups[self._template(skeleton, family, clause=-1)] = mask_of(rows, self._size)

    def _group_by_clause(self, members: Members) -> None:
        """Merge many `&&` expressions into one, in which each row skips the clauses that it lacks.

        A few kinds of clause occur in very many combinations, which would each be too rare for a group.
        """
        by_position: dict[int, Members] = defaultdict(lambda: defaultdict(list))
        for expr, rows in members.items():
            for position, clause in enumerate(_clauses(expr)):
                by_position[position][clause] += rows
        everyone = mask_of(_all_rows(members.values()), self._size)
        clauses: list[Expr] = []
        ungrouped: set[int] = set()
        for position, alternatives in by_position.items():
            for skeleton, family in self._families(alternatives).items():
                rows = _all_rows(family.values())
                if self._is_rare(rows):
                    ungrouped.update(rows)
                    continue
                clause = self._template(skeleton, family, position)
                if others := everyone ^ mask_of(rows, self._size):
                    skip = Parameter(self._key, skeleton, position, -1)
                    self.parameters[skip] = from_truth(self._size, others, 0, 0), everyone
                    clause = nodes.Logical("||", (skip, clause))
                clauses.append(clause)
        self._ungrouped_rows += ungrouped
        if grouped := everyone ^ mask_of(list(ungrouped), self._size):
            self.groups[nodes.Logical("&&", tuple(clauses))] = grouped

    def _families(self, members: Members) -> dict[Expr, Members]:
        families: dict[Expr, Members] = defaultdict(dict)
        for expr, rows in members.items():
            families[self._lifter.lift(expr)[0]][expr] = rows
        return families

    def _is_rare(self, rows: list[int]) -> bool:
        return len(rows) < _MIN_GROUP + self._size // _TABLE_ROWS_PER_GROUP_ROW

    def _template(self, skeleton: Expr, family: Members, clause: int) -> Expr:
        """Fill the skeleton: with a literal where all the expressions have the same one, else with a
        `Parameter`.
        """
        if len(family) == 1:
            return next(iter(family))
        rows = np.array(_all_rows(family.values()))
        variants = np.arange(len(family)).repeat(list(map(len, family.values())))
        fillings: list[Expr] = []
        for place, spellings in enumerate(zip(*(self._lifter.lift(expr)[1] for expr in family), strict=True)):
            codes, literals = numbered(spellings)
            if len(literals) == 1:
                fillings += literals
                continue
            parameter = Parameter(self._key, skeleton, clause, place)
            column = from_rows(self._size, rows, codes[variants], list(map(value_of, literals)))
            self.parameters[parameter] = column, mask_of(rows, self._size)
            fillings.append(parameter)
        return filled(skeleton, iter(fillings))


def _clauses(expr: Expr) -> tuple[Expr, ...]:
    """Return the operands of an `&&` expression, or () for any other expression."""
    expr = unwrapped(expr)
    return expr.operands if isinstance(expr, nodes.Logical) and expr.operator == "&&" else ()


def _all_rows(lists: Iterable[list[int]]) -> list[int]:
    return [row for rows in lists for row in rows]
