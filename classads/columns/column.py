"""`Column`: an immutable value for each row of a table, stored in the cheapest of four forms."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Final, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from classads.ad import ClassAd
from classads.columns.bitsets import BitSet, Flags, Floats, Indices, full, minus, pack, unpack
from classads.entries import token_of
from classads.operators import truth
from classads.values import ERROR, UNDEFINED, Value, fold_case

# Integers up to here are exact as floats, and so are their truncated quotients. Larger ones are `Coded`.
MAX_EXACT: Final = 2**50

_Element = TypeVar("_Element", bound=np.generic)


class Truth(NamedTuple):
    """The rows where a condition is true, undefined and error. In all other rows it is false."""

    true: BitSet
    undefined: BitSet
    error: BitSet


class Strings(NamedTuple):
    """An index for finding the rows that hold a given string."""

    codes: dict[str, int]
    by_row: NDArray[np.int32]
    rows: BitSet


class Column:
    """The value of an expression for each row of a table. The arrays that it hands out are read-only."""

    __slots__ = ("_codes", "_flags", "_floats", "size")

    def __init__(self, size: int) -> None:
        self.size = size
        self._flags: Flags | None = None
        self._floats: tuple[float, Floats] | None = None
        self._codes: tuple[Indices, list[Value]] | None = None

    def __len__(self) -> int:
        return self.size

    def value(self, row: int) -> Value:
        raise NotImplementedError

    def reader(self) -> Callable[[int], Value]:
        """Return a function like `value` that is faster over many calls."""
        return self.value

    def is_true(self) -> Flags:
        """Return a flag for each row: whether its value is true, or a number other than zero."""
        if self._flags is None:
            self._flags = _frozen(unpack(self.truth().true, self.size))
        return self._flags

    def numbers(self, default: float) -> Floats:
        """Return the values as floats. Booleans become 0 and 1, and other non-numbers become `default`."""
        if self._floats is None or (self._floats[0] is not default and self._floats[0] != default):
            self._floats = default, _frozen(self._numbers(default))
        return self._floats[1]

    def codes(self) -> tuple[Indices, list[Value]]:
        """The distinct values, and each row's index among them."""
        if self._codes is None:
            codes, values = self._distinct()
            self._codes = _frozen(codes), values
        return self._codes

    def truth(self) -> Truth:
        raise NotImplementedError

    def numeric(self) -> NumberColumn | None:
        """The same values as `NumberColumn`, if that form can hold them."""
        raise NotImplementedError

    def weight(self) -> int:
        """Estimate the column's memory in bytes, including the arrays that it has cached."""
        per_row = (self._flags is not None) + 8 * (self._floats is not None) + 8 * (self._codes is not None)
        return per_row * self.size

    def _numbers(self, default: float) -> Floats:
        codes, values = self.codes()
        numbers = [value if isinstance(value, (int, float)) else default for value in values]
        return np.array(numbers, np.float64)[codes]

    def _distinct(self) -> tuple[Indices, list[Value]]:
        raise NotImplementedError


class Constant(Column):
    __slots__ = ("_numeric", "_truth", "constant")

    def __init__(self, size: int, constant: Value) -> None:
        super().__init__(size)
        self.constant = constant
        self._truth: Truth | None = None
        self._numeric: NumberColumn | None = None

    def value(self, row: int) -> Value:
        return self.constant

    def truth(self) -> Truth:
        if self._truth is None:
            state, rows = truth(self.constant), full(self.size)
            self._truth = Truth(*(rows if state is each else 0 for each in (True, UNDEFINED, ERROR)))
        return self._truth

    def numeric(self) -> NumberColumn | None:
        value = self.constant
        if self._numeric is None and fits_numbers(value):
            number = float(value) if isinstance(value, (int, float)) else 0.0
            tags = [0, 0, 0, 0]
            if (tag := tag_of(value)) is not None:
                tags[tag] = full(self.size)
            self._numeric = NumberColumn(self.size, np.array(number), abs(number), *tags)
        return self._numeric

    def weight(self) -> int:
        return self.size // 4 + self.size * (self._flags is not None)

    def _numbers(self, default: float) -> Floats:
        number = self.constant if isinstance(self.constant, (int, float)) else default
        return np.ndarray((self.size,), np.float64, np.array(number, np.float64).data, strides=(0,))

    def _distinct(self) -> tuple[Indices, list[Value]]:
        return np.broadcast_to(np.intp(0), self.size), [self.constant] if self.size else []


class Truths(Column):
    """A column of booleans, UNDEFINED and ERROR, stored as sets of rows."""

    __slots__ = ("_numeric", "_truth")

    def __init__(self, size: int, truth: Truth) -> None:
        super().__init__(size)
        self._truth = truth
        self._numeric: NumberColumn | None = None

    def value(self, row: int) -> Value:
        true, undefined, error = self._truth
        return ERROR if error >> row & 1 else UNDEFINED if undefined >> row & 1 else bool(true >> row & 1)

    def reader(self) -> Callable[[int], Value]:
        return self.value if self._truth.undefined or self._truth.error else self.is_true().item

    def truth(self) -> Truth:
        return self._truth

    def numeric(self) -> NumberColumn:
        if self._numeric is None:
            true, undefined, error = self._truth
            data = unpack(true, self.size).astype(np.float64)
            booleans = full(self.size) ^ undefined ^ error
            self._numeric = NumberColumn(self.size, data, 1.0, 0, booleans, undefined, error)
        return self._numeric

    def weight(self) -> int:
        true, undefined, error = self._truth
        masks = (true.bit_length() + undefined.bit_length() + error.bit_length()) // 7
        return masks + super().weight() + 8 * self.size * (self._numeric is not None)

    def _numbers(self, default: float) -> Floats:
        return self.numeric().numbers(default)

    def _distinct(self) -> tuple[Indices, list[Value]]:
        true, undefined, error = self._truth
        false = full(self.size) ^ true ^ undefined ^ error
        codes = np.zeros(self.size, np.intp)
        values: list[Value] = []
        for value, rows in ((False, false), (True, true), (UNDEFINED, undefined), (ERROR, error)):
            if rows:
                codes += unpack(rows, self.size) * len(values)
                values.append(value)
        return codes, values


class NumberColumn(Column):
    """A column of numbers, stored as floats, with sets of rows that give each row's type.

    Rows in no set are integers. No absolute value exceeds `bound`. `data` holds an arbitrary finite number
    for UNDEFINED and ERROR. During an operation, `data` may be one number for all rows.
    """

    __slots__ = ("_truth", "booleans", "bound", "data", "error", "reals", "undefined")

    def __init__(
        self,
        size: int,
        data: Floats,
        bound: float,
        reals: BitSet,
        booleans: BitSet,
        undefined: BitSet,
        error: BitSet,
    ) -> None:
        super().__init__(size)
        self.data = data
        self.bound = bound
        self.reals = reals
        self.booleans = booleans
        self.undefined = undefined
        self.error = error
        self._truth: Truth | None = None

    def tags(self) -> tuple[BitSet, BitSet, BitSet, BitSet]:
        """Return the sets of rows for each type, in the order of `tag_of`."""
        return self.reals, self.booleans, self.undefined, self.error

    def value(self, row: int) -> Value:
        for tag, rows in enumerate((self.reals, self.booleans, self.undefined, self.error)):
            if rows and rows >> int(row) & 1:
                return _tagged(self.data.item(row), tag)
        return int(self.data.item(row))

    def reader(self) -> Callable[[int], Value]:
        item = self.data.item
        if self.reals == full(self.size):
            return item
        return self.value if any(self.tags()) else lambda row: int(item(row))

    def truth(self) -> Truth:
        if self._truth is None:
            true = minus(pack(self.data != 0), self.undefined | self.error)
            self._truth = Truth(true, self.undefined, self.error)
        return self._truth

    def numeric(self) -> NumberColumn:
        return self

    def weight(self) -> int:
        shares_data = self._floats is not None and self._floats[1] is self.data
        return super().weight() + self.size * (1 if shares_data else 9)

    def _numbers(self, default: float) -> Floats:
        missing = self.undefined | self.error
        return np.where(unpack(missing, self.size), default, self.data) if missing else self.data

    def _distinct(self) -> tuple[Indices, list[Value]]:
        patterns, codes = np.unique(self._numbers(0.0).view(np.int64), return_inverse=True)
        codes *= 5
        for tag, rows in enumerate(self.tags(), 1):
            if rows:
                codes += unpack(rows, self.size) * tag
        used, codes = renumbered(codes, 5 * len(patterns))
        numbers, tags = patterns.view(np.float64)[used // 5].tolist(), (used % 5).tolist()
        return codes, [_tagged(n, tag - 1 if tag else None) for n, tag in zip(numbers, tags, strict=True)]


class Coded(Column):
    """A column of any values, stored as an index into a list for each row. The list may have repeated or
    unused values.
    """

    __slots__ = ("_strings", "_truth", "indices", "values")

    def __init__(self, indices: Indices, values: list[Value]) -> None:
        super().__init__(len(indices))
        self.indices = indices
        self.values = values
        self._strings: dict[bool, Strings] = {}
        self._truth: Truth | None = None

    def value(self, row: int) -> Value:
        return self.values[self.indices.item(row)]

    def truth(self) -> Truth:
        if self._truth is None:
            states = [truth(value) for value in self.values]
            self._truth = Truth(
                *(
                    spread([state is each for state in states], self.indices)
                    for each in (True, UNDEFINED, ERROR)
                )
            )
        return self._truth

    def numeric(self) -> None:
        return None

    def strings(self, *, any_case: bool) -> Strings:
        if any_case not in self._strings:
            spell = fold_case if any_case else str
            index: dict[str, int] = {}
            codes = [
                index.setdefault(spell(v), len(index)) if isinstance(v, str) else -1 for v in self.values
            ]
            by_row = np.array(codes, np.int32)[self.indices]
            self._strings[any_case] = Strings(index, by_row, pack(by_row >= 0))
        return self._strings[any_case]

    def weight(self) -> int:
        return 8 * self.size + 64 * len(self.values) + super().weight()

    def _distinct(self) -> tuple[Indices, list[Value]]:
        used, codes = renumbered(self.indices, len(self.values))
        merged, values = deduplicated([self.values[index] for index in used.tolist()])
        return (codes if len(values) == len(used) else merged[codes]), values


def tag_of(value: Value) -> int | None:
    """Return the index of a value's type in `Numbers.tags`. Integers have no set of their own."""
    if value is UNDEFINED:
        return 2
    return 3 if value is ERROR else 0 if type(value) is float else 1 if type(value) is bool else None


def _tagged(number: float, tag: int | None) -> Value:
    return int(number) if tag is None else (number, number != 0, UNDEFINED, ERROR)[tag]


def fits_numbers(value: Value) -> bool:
    if type(value) is int:
        return -MAX_EXACT <= value <= MAX_EXACT
    return type(value) is float or type(value) is bool or value is UNDEFINED or value is ERROR


def spread(flags: list[bool], codes: Indices) -> BitSet:
    """The rows whose code is flagged."""
    return pack(np.array(flags, np.bool_).take(codes)) if any(flags) else 0


def renumbered(codes: Indices, count: int) -> tuple[Indices, Indices]:
    """The codes below `count` that occur, and each row's index among those."""
    if count > 8 * len(codes) + 64:
        return np.unique(codes, return_inverse=True)
    occurs = np.zeros(count, np.bool_)
    occurs[codes] = True
    used = occurs.nonzero()[0]
    return used, codes if len(used) == count else (occurs.cumsum() - 1)[codes]


def deduplicated(values: list[Value]) -> tuple[Indices, list[Value]]:
    """The distinct values in the order first met, and the index of each value among them."""
    kinds = set(map(type, values))
    keys = values if len(kinds) == 1 and kinds <= {str, int, bool} else list(map(_identity, values))
    distinct = dict(zip(keys, values, strict=True))
    numbering = dict(zip(distinct, range(len(distinct)), strict=True))
    return np.fromiter(map(numbering.__getitem__, keys), np.intp, len(keys)), list(distinct.values())


def _identity(value: Value) -> Hashable:
    if isinstance(value, list):
        return list, getattr(value, "source", None), *map(_identity, value)
    if isinstance(value, ClassAd):
        return ClassAd, id(value)
    return token_of(value)


def _frozen(array: NDArray[_Element]) -> NDArray[_Element]:
    array.setflags(write=False)
    return array
