"""Builds columns from values and from other columns, choosing the cheapest form for each."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from classads.columns.bitsets import BitSet, Floats, Indices, full, mask_of, minus, pack, unpack
from classads.columns.column import (
    MAX_EXACT,
    Coded,
    Column,
    Constant,
    NumberColumn,
    Truth,
    Truths,
    deduplicated,
    fits_numbers,
    spread,
    tag_of,
)
from classads.values import ERROR, UNDEFINED, Special, Value

_FEW_ROWS = 32


def from_codes(codes: Indices, values: list[Value]) -> Column:
    """The column that has `values[code]` in each row."""
    size = len(codes)
    if len(values) <= 1:
        return Constant(size, values[0] if values else UNDEFINED)
    kinds = set(map(type, values))
    if kinds <= {bool, Special}:
        if kinds == {bool}:
            return from_truth(size, spread(list(map(bool, values)), codes), 0, 0)
        true, undefined, error = (
            spread([value is each for value in values], codes) for each in (True, UNDEFINED, ERROR)
        )
        return from_truth(size, true, undefined, error)
    if kinds == {int} and (most := max(map(abs, cast(list[int], values)))) <= MAX_EXACT:
        return NumberColumn(size, np.array(values, np.float64).take(codes), float(most), 0, 0, 0, 0)
    if not kinds <= {int, float, bool, Special} or not all(map(fits_numbers, values)):
        return Coded(codes, values)
    numbers = np.array([0 if isinstance(value, Special) else value for value in values], np.float64)
    tags = np.array([-1 if (tag := tag_of(value)) is None else tag for value in values], np.int8).take(codes)
    masks = [pack(tags == each) for each in range(4)]
    return NumberColumn(size, numbers.take(codes), largest(numbers), *masks)


def from_truth(size: int, true: BitSet, undefined: BitSet, error: BitSet) -> Column:
    return Truths(size, Truth(true, undefined, error))


def from_rows(size: int, rows: Indices, codes: Indices, values: list[Value]) -> Column:
    """Like `from_codes`, but only for `rows`. The other rows get arbitrary values."""
    everywhere = np.zeros(size, np.intp)
    everywhere[rows] = codes
    return from_codes(everywhere, values)


def kinds_in(column: Column) -> set[type]:
    """The types that a column's values may have."""
    if isinstance(column, Constant):
        return {type(column.constant)}
    return set(map(type, column.values)) if isinstance(column, Coded) else {bool, int, float, Special}


def largest(numbers: Floats) -> float:
    """Return the largest absolute value, or NaN if any number is NaN."""
    return float(np.abs(numbers).max(initial=0.0))


def patched(column: Column, rows: list[int], values: list[Value]) -> Column:
    """Return a copy of the column with new values in some rows."""
    if isinstance(column, Constant):
        if all(_same_value(column.constant, value) for value in values):
            return column
    elif isinstance(column, NumberColumn) and not any(column.tags()) and set(map(type, values)) == {int}:
        if (most := max(map(abs, cast(list[int], values)))) <= MAX_EXACT:
            data = column.data.copy()
            data[rows] = np.array(values, np.float64)
            return NumberColumn(column.size, data, max(column.bound, most), *column.tags())
    elif len(rows) <= _FEW_ROWS:
        if isinstance(column, NumberColumn) and all(map(fits_numbers, values)):
            return _patched_numbers(column, rows, values)
        if isinstance(column, Truths) and all(isinstance(value, (bool, Special)) for value in values):
            return _patched_truths(column, rows, values)
        if isinstance(column, Coded) and len(column.values) <= _FEW_ROWS + column.size // 8:
            return _patched_codes(column, rows, values)
    changes = from_rows(column.size, np.array(rows, np.intp), *deduplicated(values))
    return chosen(column, [(mask_of(rows, column.size), changes)])


def _patched_truths(column: Truths, rows: list[int], values: list[Value]) -> Column:
    changed = mask_of(rows, column.size)
    true, undefined, error = (
        minus(mask, changed) | sum(1 << row for row, value in zip(rows, values, strict=True) if value is each)
        for each, mask in zip((True, UNDEFINED, ERROR), column.truth(), strict=True)
    )
    return from_truth(column.size, true, undefined, error)


def _patched_codes(column: Coded, rows: list[int], values: list[Value]) -> Coded:
    indices, known = column.indices.copy(), column.values.copy()
    for row, value in zip(rows, values, strict=True):
        if isinstance(value, (str, Special)) and value in known:
            indices[row] = known.index(value)
        else:
            indices[row] = len(known)
            known.append(value)
    return Coded(indices, known)


def _patched_numbers(column: NumberColumn, rows: list[int], values: list[Value]) -> NumberColumn:
    data, bound, tags = column.data.copy(), column.bound, column.tags()
    for row, value in zip(rows, values, strict=True):
        data[row] = number = value if isinstance(value, (int, float)) else 0
        bound = bound if abs(number) <= bound else largest(data)
        tag = tag_of(value)
        if tag is not None or any(tags):
            reals, booleans, undefined, error = (
                mask | 1 << row if each == tag else minus(mask, 1 << row) for each, mask in enumerate(tags)
            )
            tags = reals, booleans, undefined, error
    return NumberColumn(column.size, data, bound, *tags)


def chosen(default: Column, choices: Sequence[tuple[BitSet, Column]]) -> Column:
    """Merge columns: each row comes from the choice whose set contains it, or else from `default`.

    The sets must not overlap.
    """
    rest = full(default.size)
    for mask, _ in choices:
        rest ^= mask
    parts = [(mask, column) for mask, column in ((rest, default), *choices) if mask]
    if not parts or all(_same(column, parts[0][1]) for _, column in parts[1:]):
        return parts[0][1] if parts else default
    if all(_is_logical(column) for _, column in parts):
        return _chosen_truths(default.size, parts)
    numeric = [(mask, numbers) for mask, column in parts if (numbers := column.numeric()) is not None]
    return _chosen_numbers(default.size, numeric) if len(numeric) == len(parts) else _chosen_codes(parts)


def _same(one: Column, other: Column) -> bool:
    if isinstance(one, Constant) and isinstance(other, Constant):
        return _same_value(one.constant, other.constant)
    return one is other


def _same_value(one: Value, other: Value) -> bool:
    return one is other or (type(one) is type(other) in (int, str) and one == other)


def _is_logical(column: Column) -> bool:
    if isinstance(column, Constant):
        return isinstance(column.constant, (bool, Special))
    return isinstance(column, Truths)


def _chosen_truths(size: int, parts: list[tuple[BitSet, Column]]) -> Column:
    true = undefined = error = 0
    for mask, column in parts:
        truth = column.truth()
        true |= truth.true & mask
        undefined |= truth.undefined & mask
        error |= truth.error & mask
    return from_truth(size, true, undefined, error)


def _chosen_numbers(size: int, parts: list[tuple[BitSet, NumberColumn]]) -> Column:
    data = parts[0][1].data
    for mask, numbers in parts[1:]:
        data = np.where(unpack(mask, size), numbers.data, data)
    tags = [0, 0, 0, 0]
    for mask, numbers in parts:
        tags = [rows | more & mask for rows, more in zip(tags, numbers.tags(), strict=True)]
    bounds = [numbers.bound for _, numbers in parts]
    return NumberColumn(size, data, max(bounds) if sum(bounds) <= MAX_EXACT else largest(data), *tags)


def _chosen_codes(parts: list[tuple[BitSet, Column]]) -> Column:
    size = parts[0][1].size
    indices = np.zeros(size, np.intp)
    values: list[Value] = []
    for mask, column in parts:
        codes, more = coded(column)
        np.add(codes, len(values), out=indices, where=unpack(mask, size))
        values += more
    merged = Coded(indices, values)
    return from_codes(*merged.codes()) if len(values) > 2 * size or len(values) <= _FEW_ROWS else merged


def coded(column: Column) -> tuple[Indices, list[Value]]:
    """Return each row's code, and the values that the codes index.

    It is faster than `column.codes()`, but two codes may stand for the same value.
    """
    return (column.indices, column.values) if isinstance(column, Coded) else column.codes()
