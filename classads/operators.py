"""The operators, applied to plain values. `BINARY` and `UNARY` hold those that always evaluate all their
operands.
"""

import math
import operator
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, TypeAlias

from classads.times import duration, epoch_seconds, moment, zone_offset
from classads.values import ERROR, MAX_INTEGER, MIN_INTEGER, UNDEFINED, Special, Value, to_bytes, wrapped

Binary: TypeAlias = Callable[[Value, Value], Value]

_NUMBERS = (int, float)


def truth(value: Value) -> bool | Special:
    """A value as a condition: numbers count as booleans, and other types are errors."""
    if value is True or value is False or value is UNDEFINED:
        return value
    return value != 0 if isinstance(value, _NUMBERS) else ERROR


def type_mismatch(left: Value, right: Value) -> Special:
    """Return the result for operands of the wrong type: UNDEFINED if one is undefined and neither is ERROR,
    else ERROR.
    """
    if left is ERROR or right is ERROR:
        return ERROR
    return UNDEFINED if left is UNDEFINED or right is UNDEFINED else ERROR


def _comparison(compare: Callable[[Any, Any], bool]) -> Binary:
    def apply(left: Value, right: Value) -> Value:
        if type(left) is int and type(right) is int:
            return compare(left, right)
        if isinstance(left, str) and isinstance(right, str):
            if left.isascii() and right.isascii():
                return compare(left.lower(), right.lower())
            return compare(to_bytes(left).lower(), to_bytes(right).lower())
        if isinstance(left, _NUMBERS) and isinstance(right, _NUMBERS):
            return compare(float(left), float(right))
        if isinstance(left, (datetime, timedelta)) and type(left) is type(right):
            return compare(left, right)
        return type_mismatch(left, right)

    return apply


def identical(left: Value, right: Value) -> bool | Special:
    """`=?=`: the same type and the same value. Two lists or two ads cannot be compared."""
    if isinstance(left, (str, int, float, Special, timedelta)):
        return type(left) is type(right) and left == right
    if isinstance(left, datetime):
        return isinstance(right, datetime) and left == right and left.utcoffset() == right.utcoffset()
    if isinstance(right, (str, int, float, Special, timedelta, datetime)):
        return False
    return ERROR if isinstance(left, list) == isinstance(right, list) else False


def _not_identical(left: Value, right: Value) -> Value:
    same = identical(left, right)
    return ERROR if same is ERROR else not same


def _arithmetic(
    on_integers: Callable[[int, int], int | Special],
    on_reals: Callable[[float, float], float | Special],
    on_times: Binary = type_mismatch,
) -> Binary:
    def apply(left: Value, right: Value) -> Value:
        if isinstance(left, int) and isinstance(right, int):
            whole = on_integers(left, right)
            return wrapped(whole) if type(whole) is int and not MIN_INTEGER <= whole <= MAX_INTEGER else whole
        if isinstance(left, _NUMBERS) and isinstance(right, _NUMBERS):
            real = on_reals(float(left), float(right))
            return ERROR if real == math.inf else real
        return on_times(left, right)

    return apply


def divide_integers(left: int, right: int) -> int | Special:
    if right == 0:
        return ERROR
    quotient = abs(left) // abs(right)
    return min(quotient, MAX_INTEGER) if (left < 0) == (right < 0) else -quotient


def _remainder(left: int, right: int) -> int | Special:
    if right == 0:
        return ERROR
    return -(-left % abs(right)) if left < 0 else left % abs(right)


def divide_reals(left: float, right: float) -> float:
    """Division as IEEE 754 defines it, by zero too."""
    return left / right if right else left * math.copysign(math.inf, right)


def _shifted(start: datetime, seconds: float) -> Value:
    return moment(epoch_seconds(start) + int(seconds), zone_offset(start))


def _add_times(left: Value, right: Value) -> Value:
    match left, right:
        case (datetime() as start, timedelta() as span) | (timedelta() as span, datetime() as start):
            return _shifted(start, span.total_seconds())
        case timedelta() as first, timedelta() as second:
            return duration(first.total_seconds() + second.total_seconds())
    return type_mismatch(left, right)


def _subtract_times(left: Value, right: Value) -> Value:
    if isinstance(left, datetime) and isinstance(right, datetime):
        return left - right
    if isinstance(right, timedelta):
        return _add_times(left, duration(-right.total_seconds()))
    return type_mismatch(left, right)


def _multiply_times(left: Value, right: Value) -> Value:
    span, factor = (left, right) if isinstance(left, timedelta) else (right, left)
    if isinstance(span, timedelta) and isinstance(factor, _NUMBERS) and not isinstance(factor, bool):
        return duration(span.total_seconds() * factor)
    return type_mismatch(left, right)


def _divide_times(left: Value, right: Value) -> Value:
    if isinstance(left, timedelta) and isinstance(right, _NUMBERS) and not isinstance(right, bool):
        return duration(divide_reals(left.total_seconds(), right))
    return type_mismatch(left, right)


def _bitwise(combine: Callable[[int, int], int]) -> Binary:
    def apply(left: Value, right: Value) -> Value:
        if type(left) is int and type(right) is int:
            return wrapped(combine(left, right))
        return type_mismatch(left, right)

    return apply


# Counts outside 0..63 give what HTCondor gives on x86-64.
def _shift_left(number: int, count: int) -> int:
    return number << count % 64


def _shift_right(number: int, count: int) -> int:
    return number >> (count % 64 if number >= 0 else min(max(count, 0), 64))


def _shift_right_unsigned(number: int, count: int) -> int:
    return number >> count % 64 if number >= 0 else number % 2**64 >> 1 + (count - 1) % 64


def _plus(value: Value) -> Value:
    return value if type(value) in (int, float, timedelta) or value is UNDEFINED else ERROR


def _negate(value: Value) -> Value:
    if type(value) is int:
        return wrapped(-value)
    if isinstance(value, timedelta):
        return duration(-value.total_seconds())
    return -value if isinstance(value, float) else type_mismatch(value, value)


def _invert(value: Value) -> Value:
    return ~value if type(value) is int else type_mismatch(value, value)


def _not(value: Value) -> Value:
    condition = truth(value)
    return not condition if isinstance(condition, bool) else condition


UNARY: dict[str, Callable[[Value], Value]] = {"+": _plus, "-": _negate, "~": _invert, "!": _not}

BINARY: dict[str, Binary] = {
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "is": identical,
    "isnt": _not_identical,
    "+": _arithmetic(operator.add, operator.add, _add_times),
    "-": _arithmetic(operator.sub, operator.sub, _subtract_times),
    "*": _arithmetic(operator.mul, operator.mul, _multiply_times),
    "/": _arithmetic(divide_integers, divide_reals, _divide_times),
    "%": _arithmetic(_remainder, lambda left, right: ERROR),
    "&": _bitwise(operator.and_),
    "|": _bitwise(operator.or_),
    "^": _bitwise(operator.xor),
    "<<": _bitwise(_shift_left),
    ">>": _bitwise(_shift_right),
    ">>>": _bitwise(_shift_right_unsigned),
}
