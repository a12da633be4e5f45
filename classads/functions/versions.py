"""Comparing strings so that runs of digits count as numbers."""

import re
from itertools import zip_longest

from classads.functions.registry import Undefined, function
from classads.functions.strings import compare_as_strings
from classads.values import ERROR, UNDEFINED, Value, wrapped

_DIGITS = b"0123456789"
_NUMBER = re.compile(rb"(0*(?=\d))?(\d*)")


def _order(left: bytes, right: bytes) -> int:
    """Compare as strverscmp does, returning a negative number, zero or a positive one. Leading zeros sort
    first.
    """
    if left == right:
        return 0
    pairs = enumerate(zip_longest(left, right, fillvalue=0))
    at, ours, theirs = next((at, ours, theirs) for at, (ours, theirs) in pairs if ours != theirs)
    difference = wrapped(ours, bits=8) - wrapped(theirs, bits=8)
    start = len(left[:at].rstrip(_DIGITS))
    if start == at and not (ours in _DIGITS and theirs in _DIGITS):
        return difference
    our_zeros, our_digits = _number_at(left, start)
    their_zeros, their_digits = _number_at(right, start)
    if our_zeros or their_zeros:
        return their_zeros - our_zeros or difference
    return our_digits - their_digits or difference


def _number_at(text: bytes, start: int) -> tuple[int, int]:
    """Return the count of leading zeros and the count of other digits in the number at `start`."""
    zeros, digits = next(_NUMBER.finditer(text, start)).groups(b"")
    return len(zeros), len(digits)


@function("versioncmp", undefined=Undefined.WINS)
def versioncmp(left: Value, right: Value) -> Value:
    return compare_as_strings(left, right, _order)


@function("versionLT", undefined=Undefined.WINS)
def version_lt(left: Value, right: Value) -> Value:
    return compare_as_strings(left, right, lambda first, second: _order(first, second) < 0)


@function("versionLE", undefined=Undefined.WINS)
def version_le(left: Value, right: Value) -> Value:
    return compare_as_strings(left, right, lambda first, second: _order(first, second) <= 0)


@function("versionEQ", undefined=Undefined.WINS)
def version_eq(left: Value, right: Value) -> Value:
    return compare_as_strings(left, right, lambda first, second: _order(first, second) == 0)


@function("versionGE", undefined=Undefined.WINS)
def version_ge(left: Value, right: Value) -> Value:
    return version_le(right, left)


@function("versionGT", undefined=Undefined.WINS)
def version_gt(left: Value, right: Value) -> Value:
    return version_lt(right, left)


@function("version_in_range")
def version_in_range(version: Value, least: Value, most: Value) -> Value:
    if least is UNDEFINED or most is UNDEFINED:
        return UNDEFINED
    above, below = version_le(least, version), version_le(version, most)
    return ERROR if above is ERROR or below is ERROR else above and below
