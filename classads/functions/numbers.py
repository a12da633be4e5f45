"""Rounding, powers and random numbers."""

import math
from collections.abc import Callable

from classads.functions.conversions import to_real, truncated
from classads.functions.registry import function, impure
from classads.limits import Abandoned
from classads.operators import divide_integers
from classads.scopes import Evaluation
from classads.values import ERROR, Special, Value, wrapped

_NEGLIGIBLE_STEP = 1e-8


def _rounded(value: Value, rounding: Callable[[float], int]) -> Value:
    if type(value) is int:
        return value
    real = to_real(value)
    if isinstance(real, Special):
        return ERROR
    return truncated(rounding(real) if math.isfinite(real) else real)


@function("floor")
def floor(value: Value) -> Value:
    return _rounded(value, math.floor)


@function("ceiling", "ceil")
def ceiling(value: Value) -> Value:
    return _rounded(value, math.ceil)


@function("round")
def round_to_even(value: Value) -> Value:
    return _rounded(value, round)


@function("pow")
def power(base: Value, exponent: Value) -> Value:
    real_base, real_exponent = to_real(base), to_real(exponent)
    if isinstance(real_base, Special) or isinstance(real_exponent, Special):
        return ERROR
    result = _real_power(real_base, real_exponent)
    return (
        truncated(result + 0.5) if type(base) is int and type(exponent) is int and exponent >= 0 else result
    )


def _real_power(base: float, exponent: float) -> float:
    """As C's pow, which answers where Python's raises."""
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and not exponent.is_integer():
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


@function("quantize")
def quantize(value: Value, step: Value) -> Value:
    """Round up to a step. Of a list, take the first item that is enough, else round up to its last."""
    amount = to_real(value)
    if isinstance(amount, Special):
        return ERROR
    last: Value = 0
    size = 0.0
    for last in step if isinstance(step, list) else [step]:
        real = to_real(last)
        if isinstance(real, Special):
            return ERROR
        size = real
        if isinstance(step, list) and size >= amount:
            return last
    if abs(size) <= _NEGLIGIBLE_STEP:
        return value
    if type(value) is int and type(last) is int:
        whole = divide_integers(wrapped(value + last - 1), last)
        return wrapped(whole * last) if isinstance(whole, int) else whole
    count = amount / size
    return (math.copysign(math.ceil(count), count) if math.isfinite(count) else count) * size


@impure("random")
def random_below(run: Evaluation, limit: int | float = 1.0) -> Value:
    if limit <= 0:
        raise Abandoned
    fraction = run.random()
    return fraction * limit if isinstance(limit, float) else min(int(fraction * limit), limit - 1)
