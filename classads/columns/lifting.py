"""Splits an expression into its literals and a skeleton without them.

Expressions that share a skeleton can be evaluated as one column.
"""

from collections.abc import Iterator
from typing import Final

from classads import nodes
from classads.functions.registry import lookup
from classads.nodes import Expr
from classads.scalar import evaluate
from classads.values import Value

MAX_DEPTH: Final = 64

_TRANSPARENT = (nodes.Parentheses, nodes.Unary, nodes.Chain, nodes.Logical, nodes.Conditional, nodes.Elvis)


class Parameter(Expr):
    """A node that stands for a literal that differs from row to row: number `place` in a skeleton.

    The skeleton is that of the rows' attribute `key` or, unless `clause` is -1, of that clause of it.
    """

    __slots__ = __match_args__ = ("key", "skeleton", "clause", "place")
    key: str
    skeleton: Expr
    clause: int
    place: int


_BLANK = nodes.Literal(0)  # marks the place of a literal in a skeleton


def is_if_then_else(call: nodes.Call) -> bool:
    return call.key == "ifthenelse" and len(call.arguments) == 3


def is_constant(expr: Expr) -> bool:
    """Whether it is a literal, or a list of them."""
    if isinstance(expr, nodes.ListExpr):
        return all(isinstance(item, nodes.Literal) for item in expr.items)
    return isinstance(expr, nodes.Literal)


def value_of(constant: Expr) -> Value:
    return constant.value if isinstance(constant, nodes.Literal) else evaluate(constant)


def is_transparent(expr: Expr) -> bool:
    """Whether the column evaluator evaluates this node's children. Only such a node may contain a
    `Parameter`.
    """
    if isinstance(expr, nodes.Call):
        function = lookup(expr.key)
        return is_if_then_else(expr) or (function is not None and function.pure)
    return isinstance(expr, _TRANSPARENT)


class Lifter:
    """Splits expressions. It has a cache, because those of one attribute share most of their parts."""

    def __init__(self) -> None:
        self._lifted: dict[Expr, tuple[Expr, tuple[Expr, ...]]] = {}

    def lift(self, expr: Expr) -> tuple[Expr, tuple[Expr, ...]]:
        """Return the skeleton of an expression, and its literals in the order written."""
        lifted = self._lifted.get(expr)
        if lifted is not None:
            return lifted
        if is_constant(expr):
            lifted = _BLANK, (expr,)
        elif expr.height > MAX_DEPTH or not is_transparent(expr):
            lifted = expr, ()
        else:
            parts = [self.lift(child) for child in nodes.children(expr)]
            skeleton = nodes.with_children(expr, tuple([part for part, _ in parts]))
            lifted = skeleton, tuple([literal for _, literals in parts for literal in literals])
        self._lifted[expr] = lifted
        return lifted


def filled(skeleton: Expr, fillings: Iterator[Expr]) -> Expr:
    if skeleton is _BLANK:
        return next(fillings)
    if skeleton.height > MAX_DEPTH or not is_transparent(skeleton):
        return skeleton
    return nodes.with_children(
        skeleton, tuple([filled(child, fillings) for child in nodes.children(skeleton)])
    )
