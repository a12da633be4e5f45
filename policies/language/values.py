"""What HTCondor makes of a macro's text when it wants a list, a number or a boolean."""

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
    """Text that cannot be used. Whoever knows where it was written turns this into an InputError."""

    def __init__(self, cause: str, fix: str | None = None, offset: int = 0) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.offset = offset


def quoted(text: str) -> str:
    """Text as a message shows it: on one line, and short."""
    return repr(text if len(text) <= 120 else text[:117] + "...")


def items(text: str) -> list[str]:
    return text.replace(",", " ").split()


def value_of(text: str) -> Value:
    try:
        return evaluate(parse_old(text))
    except ParseError:
        return ERROR


def number(text: str) -> float | None:
    """A literal, or the value of a constant expression. Integers stay integers."""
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
