"""Applies operators to whole columns with numpy. A function returns None if it cannot handle its operands."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from classads.columns.bitsets import BitSet, Flags, Floats, full, minus, pack, unpack
from classads.columns.building import from_truth, largest
from classads.columns.column import MAX_EXACT, Coded, Column, Constant, NumberColumn, Truth, Truths
from classads.values import UNDEFINED, Value, fold_case

_Operator: TypeAlias = Callable[[NumberColumn, NumberColumn], Column | None]


def binary(symbol: str, left: Column, right: Column) -> Column | None:
    """Apply a binary operator. At least one operand must vary by row."""
    if symbol in ("==", "!=", "is", "isnt"):
        fixed, varying = (left, right) if isinstance(left, Constant) else (right, left)
        if isinstance(fixed, Constant) and (
            equal := _equal(varying, fixed.constant, exactly=symbol[0] == "i")
        ):
            same = from_truth(left.size, *equal)
            return same if symbol in ("==", "is") else unary("!", same)
    apply = _BINARY.get(symbol)
    if apply is None or (first := left.numeric()) is None or (second := right.numeric()) is None:
        return None
    return apply(first, second)


def unary(symbol: str, operand: Column) -> Column | None:
    if symbol == "!":
        true, undefined, error = operand.truth()
        return from_truth(operand.size, full(operand.size) ^ true ^ undefined ^ error, undefined, error)
    if symbol != "-" or not isinstance(operand, NumberColumn) or operand.booleans:
        return None
    data = _without_negative_zero(-operand.data, operand.reals, operand.undefined | operand.error)
    return NumberColumn(operand.size, data, operand.bound, *operand.tags())


def _equal(column: Column, constant: Value, *, exactly: bool) -> Truth | None:
    """Compare a column with a constant by `==` or `=?=`, if an index can find the matching rows."""
    if isinstance(constant, str) and isinstance(column, Coded):
        strings = column.strings(any_case=not exactly)
        code = strings.codes.get(constant if exactly else fold_case(constant))
        found = 0 if code is None else pack(strings.by_row == code)
        if exactly:
            return Truth(found, 0, 0)
        undefined = column.truth().undefined
        return Truth(found, undefined, full(column.size) ^ strings.rows ^ undefined)
    if exactly and constant is UNDEFINED:
        return Truth(column.undefined if isinstance(column, NumberColumn) else column.truth().undefined, 0, 0)
    if exactly and constant is True and isinstance(column, Truths):
        return Truth(column.truth().true, 0, 0)
    return None


def _missing(left: NumberColumn, right: NumberColumn) -> tuple[BitSet, BitSet]:
    """Return the rows whose result is UNDEFINED, and those whose result is ERROR."""
    error = left.error | right.error
    return minus(left.undefined | right.undefined, error), error


def _compare(test: Callable[[Floats, Floats], Flags], left: NumberColumn, right: NumberColumn) -> Column:
    undefined, error = _missing(left, right)
    true = minus(pack(test(left.data, right.data)), undefined | error)
    return from_truth(left.size, true, undefined, error)


def _identical(left: NumberColumn, right: NumberColumn, *, negated: bool = False) -> Column:
    same = pack(left.data == right.data) | left.undefined | left.error
    for ours, theirs in zip(left.tags(), right.tags(), strict=True):
        same = minus(same, ours ^ theirs)
    return from_truth(left.size, full(left.size) ^ same if negated else same, 0, 0)


def _sum(
    combine: Callable[[Floats, Floats], Floats], left: NumberColumn, right: NumberColumn
) -> Column | None:
    bound = left.bound + right.bound
    return _result(_quietly(combine, left, right, bound), bound, left, right)


def _product(left: NumberColumn, right: NumberColumn) -> Column | None:
    bound = left.bound * right.bound
    data = _quietly(operator.mul, left, right, bound)
    missing = left.undefined | right.undefined | left.error | right.error
    return _result(_without_negative_zero(data, left.reals | right.reals, missing), bound, left, right)


def _quotient(left: NumberColumn, right: NumberColumn) -> Column | None:
    size, reals = left.size, left.reals | right.reals
    data = _quietly(operator.truediv, left, right, math.inf)
    whole = minus(full(size), reals)
    if not whole:
        return _result(data, math.inf, left, right)
    by_zero = whole & _zeros(right)
    data = np.where(unpack(whole, size), np.trunc(data) + 0.0, data) if reals else np.trunc(data) + 0.0
    return _result(data, math.inf, left, right, failed=by_zero)


def _remainder(left: NumberColumn, right: NumberColumn) -> Column | None:
    data = _quietly(np.fmod, left, right, math.inf) + 0.0
    return _result(data, math.inf, left, right, failed=left.reals | right.reals | _zeros(right))


def _zeros(numbers: NumberColumn) -> BitSet:
    if numbers.data.ndim:
        return pack(numbers.data == 0)
    return 0 if numbers.data else full(numbers.size)


def _quietly(
    combine: Callable[[Floats, Floats], Floats], left: NumberColumn, right: NumberColumn, bound: float
) -> Floats:
    if bound < math.inf:
        return combine(left.data, right.data)
    with np.errstate(all="ignore"):
        return combine(left.data, right.data)


def _without_negative_zero(data: Floats, reals: BitSet, missing: BitSet) -> Floats:
    """Turn -0.0 into 0.0 in the integer rows of `data`, in place, because integers have no negative zero."""
    if not reals:
        data += 0.0
    elif reals | missing != full(len(data)):
        data += np.where(unpack(reals, len(data)), -0.0, 0.0)
    return data


def _result(
    data: Floats, bound: float, left: NumberColumn, right: NumberColumn, failed: BitSet = 0
) -> Column | None:
    """Build the column for an arithmetic result. None if a float cannot hold some integer exactly."""
    size = left.size
    undefined, error = _missing(left, right)
    error |= minus(failed, undefined)
    reals = minus(left.reals | right.reals, undefined | error)
    if not bound <= MAX_EXACT:
        if undefined | error:
            data[unpack(undefined | error, size)] = 0.0
        bound = largest(data)
    if not bound <= MAX_EXACT:
        if minus(pack(np.abs(data) > MAX_EXACT), reals):
            return None
        overflowed = data == math.inf
        data[overflowed] = 0.0
        error |= pack(overflowed)
        reals = minus(reals, error)
    return NumberColumn(size, data, bound, reals, 0, undefined, error)


_BINARY: dict[str, _Operator] = {
    "==": partial(_compare, operator.eq),
    "!=": partial(_compare, operator.ne),
    "<": partial(_compare, operator.lt),
    "<=": partial(_compare, operator.le),
    ">": partial(_compare, operator.gt),
    ">=": partial(_compare, operator.ge),
    "is": _identical,
    "isnt": partial(_identical, negated=True),
    "+": partial(_sum, operator.add),
    "-": partial(_sum, operator.sub),
    "*": _product,
    "/": _quotient,
    "%": _remainder,
}
