"""The types that a knob can have."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Generic, TypeVar

import attrs

from classads.errors import ParseError
from classads.nodes import Expr
from classads.parser import parse_old
from policies.language import values
from policies.language.values import BadValue, quoted

T_co = TypeVar("T_co", covariant=True)


@attrs.frozen
class KnobType(Generic[T_co]):
    """The type of a knob: its name in the manual, and a parser that raises `BadValue`.

    A knob set to nothing gets its default, unless `may_be_empty` says that empty text is a value of the
    type.
    """

    description: str
    parse: Callable[[str], T_co]
    may_be_empty: bool = False


def optional(kind: KnobType[T_co]) -> KnobType[T_co | None]:
    """Return the same type, but with empty text read as None."""
    return KnobType(kind.description, lambda text: kind.parse(text) if text else None, may_be_empty=True)


def real(minimum: float = 0, maximum: float = math.inf) -> KnobType[float]:
    description = f"number {_range(minimum, maximum)}".strip()
    return KnobType(description, lambda text: float(_within(text, minimum, maximum, description)))


def integer(minimum: int = 0, maximum: float = math.inf) -> KnobType[int]:
    description = f"whole number {_range(minimum, maximum)}"
    return KnobType(description, lambda text: int(_within(text, minimum, maximum, description)))


def _range(minimum: float, maximum: float) -> str:
    if minimum == -math.inf:
        return ""
    return f"from {minimum:g}" if maximum == math.inf else f"from {minimum:g} to {maximum:g}"


def _within(text: str, minimum: float, maximum: float, description: str) -> float:
    value = values.number(text)
    if value is None:
        raise BadValue(f"{quoted(text)} is not a number", _fix(text, f"give a {description}"))
    if not minimum <= value <= maximum:
        raise BadValue(f"{value:g} is out of range", f"give a {description}")
    return value


def _boolean(text: str) -> bool:
    value = values.boolean(text)
    if value is None:
        raise BadValue(f"{quoted(text)} is not a boolean", _fix(text, "write True or False"))
    return value


def _expression(text: str) -> Expr:
    try:
        return parse_old(text)
    except ParseError as error:
        fix = _fix(text, error.fix or "correct the expression")
        raise BadValue(f"{error.cause} in {quoted(text)}", fix, (error.column or 1) - 1) from None


def _fix(text: str, otherwise: str) -> str:
    return "move the comment to a line of its own" if " #" in text or "\t#" in text else otherwise


BOOLEAN = KnobType("boolean", _boolean)
EXPRESSION = KnobType("expression", _expression)
TEXT = KnobType("text", str)
NAMES = KnobType("list", lambda text: tuple(values.items(text)), may_be_empty=True)
