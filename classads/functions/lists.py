"""Functions of lists."""

from collections.abc import Callable
from functools import reduce

from classads.ad import ClassAd
from classads.functions.registry import Undefined, function
from classads.operators import BINARY, identical
from classads.values import ERROR, UNDEFINED, Value, to_bytes

_COMPARISONS = ("<", "<=", "==", "!=", ">=", ">", "is", "isnt")


@function("size", undefined=Undefined.WINS)
def size(value: str | list[Value] | ClassAd) -> Value:
    return len(to_bytes(value) if isinstance(value, str) else value)


@function("member", undefined=Undefined.WINS)
def member(value: Value, items: list[Value]) -> Value:
    if value is ERROR or isinstance(value, (list, ClassAd)):
        return ERROR
    equal = BINARY["=="]
    return any(equal(item, value) is True for item in items)


@function("identicalMember")
def identical_member(value: Value, items: Value) -> Value:
    if items is UNDEFINED:
        return UNDEFINED
    if not isinstance(items, list) or isinstance(value, (list, ClassAd)):
        return ERROR
    return any(identical(item, value) is True for item in items)


def _over_numbers(items: list[Value], summary: Callable[[list[Value]], Value], empty: Value) -> Value:
    numbers: list[Value] = [item for item in items if item is not UNDEFINED]
    if not all(isinstance(number, (int, float)) for number in numbers):
        return ERROR
    return summary(numbers) if numbers else empty


def _total(numbers: list[Value]) -> Value:
    return reduce(BINARY["+"], numbers)


def _extreme(numbers: list[Value], beats: str) -> Value:
    best = reduce(lambda best, number: number if BINARY[beats](number, best) else best, numbers)
    if len(numbers) == 1 or not isinstance(best, int):
        return best
    return float(best) if any(isinstance(number, float) for number in numbers) else int(best)


@function("sum", undefined=Undefined.WINS)
def total(items: list[Value]) -> Value:
    return _over_numbers(items, _total, empty=0)


@function("avg", undefined=Undefined.WINS)
def average(items: list[Value]) -> Value:
    return _over_numbers(items, lambda numbers: BINARY["/"](_total(numbers), float(len(numbers))), empty=0)


@function("min", undefined=Undefined.WINS)
def least(items: list[Value]) -> Value:
    return _over_numbers(items, lambda numbers: _extreme(numbers, "<"), empty=UNDEFINED)


@function("max", undefined=Undefined.WINS)
def greatest(items: list[Value]) -> Value:
    return _over_numbers(items, lambda numbers: _extreme(numbers, ">"), empty=UNDEFINED)


def _compare_each(symbol: Value, items: Value, value: Value, decisive: bool) -> Value:
    if not isinstance(symbol, str) or symbol not in _COMPARISONS:
        return UNDEFINED if symbol is UNDEFINED else ERROR
    if not isinstance(items, list):
        return UNDEFINED if items is UNDEFINED else ERROR
    for item in items:
        outcome = BINARY[symbol](item, value)
        if outcome is UNDEFINED:
            return False
        if outcome is ERROR or outcome is decisive:
            return outcome
    return not decisive


@function("anyCompare")
def any_compare(symbol: Value, items: Value, value: Value) -> Value:
    return _compare_each(symbol, items, value, decisive=True)


@function("allCompare")
def all_compare(symbol: Value, items: Value, value: Value) -> Value:
    return _compare_each(symbol, items, value, decisive=False)
