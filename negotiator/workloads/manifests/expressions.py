"""Builds ClassAd expressions. Text from a manifest goes in as a literal, so it cannot inject code."""

import re
from collections.abc import Iterable

from classads.nodes import (
    Call,
    Chain,
    Conditional,
    Elvis,
    Expr,
    Logical,
    Parentheses,
    Reference,
    Select,
    Subscript,
    literal,
)


def target(name: str) -> Expr:
    return Select(Reference("TARGET"), name)


def my(name: str) -> Expr:
    return Select(Reference("MY"), name)


def call(function: str, *arguments: object) -> Expr:
    return Call(function, tuple(map(literal, arguments)))


def binary(left: object, operator: str, right: object) -> Expr:
    return Chain((operator,), (_grouped(left), _grouped(right)))


def or_else(preferred: Expr, fallback: object) -> Expr:
    return Elvis(_grouped(preferred), _grouped(fallback))


def lookup(record: Expr, key: str) -> Expr:
    return Subscript(record, literal(key))


def total(terms: Iterable[object]) -> Expr:
    return call("sum", list(terms))


def all_of(conditions: Iterable[Expr]) -> Expr:
    return _joined("&&", conditions, if_none=True)


def any_of(conditions: Iterable[Expr]) -> Expr:
    return _joined("||", conditions, if_none=False)


def identifier(text: str) -> str:
    """Make a valid name for an attribute, group or limit: `example.com/fpga` gives `example_com_fpga`."""
    return re.sub(r"\W|^(?=\d)", "_", text, flags=re.ASCII)


def _joined(operator: str, conditions: Iterable[Expr], *, if_none: bool) -> Expr:
    parts: list[Expr] = []
    for condition in conditions:
        is_alike = isinstance(condition, Logical) and condition.operator == operator
        parts += condition.operands if isinstance(condition, Logical) and is_alike else [condition]
    parts = [part for part in dict.fromkeys(parts) if part is not literal(if_none)]
    if len(parts) > 1:
        return Logical(operator, tuple(part if isinstance(part, Chain) else _grouped(part) for part in parts))
    return parts[0] if parts else literal(if_none)


def _grouped(value: object) -> Expr:
    """Put a compound expression in parentheses, because the unparser adds none."""
    expr = literal(value)
    return Parentheses(expr) if isinstance(expr, Chain | Logical | Conditional | Elvis) else expr
