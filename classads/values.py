"""The values of the language, as Python objects."""

from __future__ import annotations

import enum
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Final, TypeAlias

if TYPE_CHECKING:
    from classads.ad import ClassAd


class Special(enum.Enum):
    """UNDEFINED and ERROR. Both are false in Python."""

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
    """Wrap an integer around as a signed integer of `bits` bits would."""
    half = 1 << bits - 1
    return (number + half) % (2 * half) - half


def to_bytes(text: str) -> bytes:
    """Encode a string as UTF-8. Lone surrogates turn back into the invalid bytes that they stand for."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def fold_case(text: str) -> str:
    """Lower the case of ASCII letters only, as HTCondor does."""
    return text.lower() if text.isascii() else from_bytes(to_bytes(text).lower())
