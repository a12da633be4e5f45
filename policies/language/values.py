"""Parses a macro's text as a list, number or boolean, by HTCondor's rules."""

from __future__ import annotations

import math
import re

from classads.errors import ParseError
from classads.parser import parse_old
from classads.scalar import evaluate
from classads.values import ERROR, Value

_PLAIN_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_PLAIN_REAL = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


class BadValue(Exception):
    """A macro's text cannot be parsed. The caller, which knows the file and line, turns this into an
    `InputError`.
    """

    def __init__(self, cause: str, fix: str | None = None, offset: int = 0) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.offset = offset


def quoted(text: str) -> str:
    """Quote text for an error message, shortened and on one line."""
    return repr(text if len(text) <= 120 else text[:117] + "...")


def items(text: str) -> list[str]:
    return text.replace(",", " ").split()


def value_of(text: str) -> Value:
    """Evaluate the text as a constant expression. Text that does not parse gives the ClassAd error value."""
    try:
        return evaluate(parse_old(text))
    except ParseError:
        return ERROR


def number(text: str) -> float | None:
    """Parse a number or a constant expression, or return None. Integers stay integers."""
    text = text.strip()
    if _PLAIN_INTEGER.fullmatch(text):
        return int(text)
    value = float(text) if _PLAIN_REAL.fullmatch(text) else value_of(text)
    if isinstance(value, int):
        return int(value)
    return value if isinstance(value, float) and math.isfinite(value) else None


def boolean(text: str) -> bool | None:
    word = text.strip().lower()
    if word in ("true", "false"):
        return word == "true"
    value = number(text)
    return None if value is None else value != 0
