"""Caches an expression's value for one pair of ads, under the values that the evaluation read.

A table of a few slots is evaluated row by row. Its rows change in every cycle, but seldom in what an
expression such as `Rank` reads.
"""

from collections.abc import Hashable
from typing import NamedTuple, cast

from classads.ad import ClassAd
from classads.columns.building import from_codes
from classads.columns.column import Column, deduplicated
from classads.entries import token_of
from classads.values import ERROR, Scalar, Special, Value

_MOST_VALUES = 20_000
_MOST_READ_SETS = 12
_MOST_COLUMNS = 2000
_SCALARS = frozenset({bool, int, float, str, Special})


class ReadSet(NamedTuple):
    """The names that one path through an expression reads from each ad, and whether it reads the clock."""

    row: tuple[str, ...]
    other: tuple[str, ...]
    clock: bool


class PairCache:
    """Holds numbers, strings and the like, and is emptied when it is full.

    ERROR is never kept, because it may come from a work limit and not from the ads.
    """

    def __init__(self) -> None:
        self._values: dict[Hashable, dict[ReadSet, dict[Hashable, Value]]] = {}
        self._size = 0
        self._columns: dict[Hashable, Column] = {}

    def column(self, values: list[Value]) -> Column:
        """The column with these values. Equal ones are one object, so that its arrays are built only once."""
        if not _SCALARS.issuperset(map(type, values)):
            return from_codes(*deduplicated(values))
        key = tuple(map(token_of, cast(list[Scalar], values)))
        if (column := self._columns.get(key)) is None:
            if len(self._columns) >= _MOST_COLUMNS:
                self._columns.clear()
            column = self._columns[key] = from_codes(*deduplicated(values))
        return column

    def find(self, topic: Hashable, row: ClassAd, other: ClassAd, now: int) -> tuple[Value, ReadSet] | None:
        for read, values in self._values.get(topic, {}).items():
            value = values.get((row.signature(read.row), other.signature(read.other), read.clock and now))
            if value is not None:
                return value, read
        return None

    def keep(
        self, topic: Hashable, row: ClassAd, other: ClassAd, now: int, value: Value, read: ReadSet
    ) -> None:
        if value is ERROR or isinstance(value, list | ClassAd):
            return
        if self._size >= _MOST_VALUES:
            self._values, self._size = {}, 0
        read_sets = self._values.setdefault(topic, {})
        if read in read_sets or len(read_sets) < _MOST_READ_SETS:
            key = row.signature(read.row), other.signature(read.other), read.clock and now
            read_sets.setdefault(read, {})[key] = value
            self._size += 1
