"""The values of the language, as Python objects."""

from __future__ import annotations

import enum
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Final, TypeAlias

if TYPE_CHECKING:
    from classads.ad import ClassAd


class Special(enum.Enum):
    """The two values that stand for no answer. Both are false to Python."""

    UNDEFINED = "undefined"
    ERROR = "error"

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return self.name

    def __str__(self) -> str:
        return self.value


UNDEFINED: Final = Special.UNDEFINED
ERROR: Final = Special.ERROR

Scalar: TypeAlias = bool | int | float | str | datetime | timedelta | Special
Value: TypeAlias = "Scalar | list[Value] | ClassAd"

MIN_INTEGER: Final = -(2**63)
MAX_INTEGER: Final = 2**63 - 1


def is_true(value: object) -> bool:
    """Whether a value satisfies a requirement: true, or a number other than zero."""
    return value is True or (isinstance(value, (int, float)) and value != 0)


def wrapped(number: int, bits: int = 64) -> int:
    """An integer as a signed machine word holds it."""
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def to_bytes(text: str) -> bytes:
    """The bytes that a string stands for. Those that are not UTF-8 are kept in it as lone surrogates."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def fold_case(text: str) -> str:
    """Lower case as the language knows it: for ASCII letters only."""
    return text.lower() if text.isascii() else from_bytes(to_bytes(text).lower())
