"""Evaluates one expression against one pair of ads. This is the definition of the language."""

from __future__ import annotations

from typing import TYPE_CHECKING

from classads.ad import ClassAd
from classads.allowance import CURRENT
from classads.compiler import compiled
from classads.limits import MAX_STEPS, Abandoned
from classads.nodes import Expr
from classads.scopes import Evaluation, LazyList, NamesRead, NestedAd
from classads.values import ERROR, Value

if TYPE_CHECKING:
    from random import Random

__all__ = ["NamesRead", "evaluate"]

_EMPTY = ClassAd({})


def evaluate(
    expr: Expr,
    my: ClassAd | None = None,
    target: ClassAd | None = None,
    now: int | None = None,
    *,
    rng: Random | None = None,
    reads: NamesRead | None = None,
) -> Value:
    """Return the value of an expression with `my` as MY and `target` as TARGET.

    The result is deterministic if `now` and `rng` are given. A nested ad still sees the ads that enclose it,
    unless it is given a `target` of its own.
    """
    ad = outermost = _EMPTY if my is None else my
    if target is None:
        while type(outermost) is NestedAd:
            target, outermost = outermost.partner, outermost.enclosing
    run = Evaluation(compiled, outermost, target, now, rng, reads)
    allowance, granted = CURRENT.get(), MAX_STEPS
    if allowance is not None:
        granted = run.steps = allowance.grant()
    try:
        value = (expr.code or compiled(expr))(ad, run)
        return run.force(value) if type(value) is LazyList else value
    except (Abandoned, RecursionError):
        return ERROR
    finally:
        if reads is not None:
            reads.steps = granted - run.steps
        if allowance is not None:
            allowance.charge(granted - run.steps)
