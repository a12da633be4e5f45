"""Testing and changing a value's type."""

import math
import re
from datetime import datetime, timedelta

from classads.ad import ClassAd
from classads.functions.registry import function
from classads.nodes import Expr, ListExpr, literal
from classads.scopes import EvaluatedList
from classads.times import epoch_seconds, format_duration, format_moment
from classads.unparser import display
from classads.values import ERROR, MIN_INTEGER, UNDEFINED, Special, Value, fold_case

_LEADING_REAL = re.compile(
    r"""\s* (?: (?P<hex> [+-]? 0x (?:[\da-f]+\.?[\da-f]* | \.[\da-f]+) (?:p[+-]?\d+)? )
              | (?P<decimal> [+-]? (?: (?:\d+\.?\d* | \.\d+) (?:e[+-]?\d+)? | inf | nan ) ) )""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)


def leading_real(text: str) -> float | Special:
    """The number that a string starts with, as C's strtod reads it."""
    match = _LEADING_REAL.match(text)
    if not match:
        return ERROR
    try:
        return float.fromhex(match["hex"]) if match["hex"] else float(match["decimal"])
    except OverflowError:
        return -math.inf if match["hex"][0] == "-" else math.inf


def truncated(number: float) -> int:
    """A real as an integer. What does not fit becomes the least integer, as in HTCondor on x86-64."""
    return int(number) if abs(number) < 2**63 else MIN_INTEGER


@function("real")
def to_real(value: Value) -> float | Special:
    if isinstance(value, (int, float)):
        return float(value)
    if isinstance(value, str):
        return leading_real(value)
    if isinstance(value, datetime):
        return float(epoch_seconds(value))
    if isinstance(value, timedelta):
        return float(int(value.total_seconds()))
    return UNDEFINED if value is UNDEFINED else ERROR


@function("int")
def to_integer(value: Value) -> int | Special:
    if isinstance(value, int):
        return int(value)
    real = to_real(value)
    return real if isinstance(real, Special) else truncated(real)


@function("string")
def to_string(value: Value) -> str | Special:
    if isinstance(value, (str, Special)):
        return value
    if type(value) is int:
        return str(value)
    if isinstance(value, datetime):
        return format_moment(value)
    if isinstance(value, timedelta):
        return format_duration(int(value.total_seconds()))
    return display(_as_written(value))


def _as_written(value: Value) -> Expr:
    if isinstance(value, EvaluatedList):
        return value.source
    return ListExpr(tuple(map(_as_written, value))) if isinstance(value, list) else literal(value)


@function("bool")
def to_boolean(value: Value) -> Value:
    if isinstance(value, str):
        return {"true": True, "false": False}.get(fold_case(value), UNDEFINED)
    if isinstance(value, timedelta):
        return int(value.total_seconds()) != 0
    if isinstance(value, (int, float)):
        return value != 0
    return UNDEFINED if value is UNDEFINED else ERROR


@function("isUndefined")
def is_undefined(value: Value) -> bool:
    return value is UNDEFINED


@function("isError")
def is_error(value: Value) -> bool:
    return value is ERROR


@function("isBoolean")
def is_boolean(value: Value) -> bool:
    return isinstance(value, bool)


@function("isInteger")
def is_integer(value: Value) -> bool:
    return type(value) is int


@function("isReal")
def is_real(value: Value) -> bool:
    return isinstance(value, float)


@function("isString")
def is_string(value: Value) -> bool:
    return isinstance(value, str)


@function("isList")
def is_list(value: Value) -> bool:
    return isinstance(value, list)


@function("isClassAd")
def is_classad(value: Value) -> bool:
    return isinstance(value, ClassAd)


@function("isAbsTime")
def is_abstime(value: Value) -> bool:
    return isinstance(value, datetime)


@function("isRelTime")
def is_reltime(value: Value) -> bool:
    return isinstance(value, timedelta)
