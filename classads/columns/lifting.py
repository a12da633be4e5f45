"""Lifts the literals out of expressions, so that those which differ only in them are evaluated together."""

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
    """The literal at some place of a skeleton, in each row whose attribute `key` has that skeleton.

    With a `clause` other than -1, it is that clause of the attribute that has the skeleton.
    """

    __slots__ = __match_args__ = ("key", "skeleton", "clause", "place")
    key: str
    skeleton: Expr
    clause: int
    place: int


_BLANK = nodes.Literal(0)  # Stands for every literal of a skeleton.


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
    """Whether its children are evaluated as columns. The scalar evaluator must meet no `Parameter`."""
    if isinstance(expr, nodes.Call):
        function = lookup(expr.key)
        return is_if_then_else(expr) or (function is not None and function.pure)
    return isinstance(expr, _TRANSPARENT)


class Lifter:
    """Remembers what it has lifted, as the expressions of one attribute share most of their parts."""

    def __init__(self) -> None:
        self._lifted: dict[Expr, tuple[Expr, tuple[Expr, ...]]] = {}

    def lift(self, expr: Expr) -> tuple[Expr, tuple[Expr, ...]]:
        """The skeleton, and the literals in the order written."""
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
