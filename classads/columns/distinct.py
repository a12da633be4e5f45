"""Applies a scalar function to columns, calling it once for each distinct tuple of arguments."""

from collections.abc import Callable, Sequence
from itertools import repeat

import numpy as np

from classads.columns.bitsets import BitSet, Indices, full, rows_of
from classads.columns.building import coded, from_codes, from_rows
from classads.columns.column import Coded, Column, Constant, NumberColumn, deduplicated, renumbered
from classads.values import Value

_FEW_ROWS = 16
_FEW_VALUES = 128


def apply(
    function: Callable[..., Value], arguments: Sequence[Column], wanted: BitSet
) -> tuple[Column, BitSet]:
    """Return the results, and the unwanted rows that were skipped. At least one argument must vary by row."""
    size = arguments[0].size
    varying = [argument for argument in arguments if not isinstance(argument, Constant)]
    if len(varying) == 1 and _has_few_values(varying[0], wanted):
        codes, values = coded(varying[0])
        inputs = [values if each is varying[0] else repeat(each.value(0)) for each in arguments]
        answers = list(map(function, *inputs))
        if set(map(type, answers)) == {bool} and len(set(answers)) == 2:
            return from_codes(codes, answers), 0
        merged, results = deduplicated(answers)
        return from_codes(codes, [results[code] for code in merged.tolist()] if results[1:] else results), 0
    rows = rows_of(wanted)
    if len(rows) <= _FEW_ROWS:
        codes, samples = np.arange(len(rows)), rows
    else:
        codes, samples = _combinations(varying, rows)
    merged, results = deduplicated(list(map(function, *[_values_at(each, samples) for each in arguments])))
    return from_rows(size, rows, merged[codes], results), full(size) ^ wanted


def _has_few_values(column: Column, wanted: BitSet) -> bool:
    if isinstance(column, Coded):
        return len(column.values) <= min(_FEW_VALUES, _FEW_ROWS * wanted.bit_count())
    if isinstance(column, NumberColumn):
        return wanted.bit_count() > _FEW_ROWS and len(column.codes()[1]) <= _FEW_VALUES
    return True


def _combinations(columns: Sequence[Column], rows: Indices) -> tuple[Indices, Indices]:
    """Number the distinct combinations of values. Return each row's number, and one sample row for each
    number.
    """
    combined, count = np.zeros(len(rows), np.intp), 1
    for column in columns:
        codes, values = coded(column)
        used, combined = renumbered(combined * len(values) + codes[rows], count * len(values))
        count = len(used)
    samples = np.empty(count, np.intp)
    samples[combined] = rows
    return combined, samples


def _values_at(column: Column, rows: Indices) -> list[Value]:
    if isinstance(column, Constant) or len(rows) <= _FEW_ROWS:
        return list(map(column.value, rows.tolist()))
    codes, values = coded(column)
    return [values[code] for code in codes[rows].tolist()]
