"""Tracks which attributes of which rows have changed since a column was computed."""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from classads.columns.bitsets import BitSet, Flags, pack, rows_of

NameSet: TypeAlias = int

CLOCK: Final[NameSet] = 1
UNREPEATABLE: Final[NameSet] = 2
RARE: Final[NameSet] = 4
_MAX_NEW_NAMES = 64
_MAX_NAMES = 1024
_MAX_KEY_TUPLES = 4096


class Names:
    """Gives each attribute name a bit, so that a set of names is an int.

    The lowest three bits are `CLOCK`, `UNREPEATABLE` and `RARE`.
    """

    def __init__(self) -> None:
        self.bits: dict[str, NameSet] = {}
        self._by_position = ["", "", ""]
        self._keys_of: dict[NameSet, tuple[str, ...]] = {}

    def bit(self, key: str) -> NameSet:
        bit = self.bits.get(key)
        if bit is None:
            bit = self.bits[key] = 1 << len(self._by_position)
            self._by_position.append(key)
        return bit

    def set_of(self, keys: Iterable[str]) -> NameSet:
        return reduce(or_, map(self.bit, keys), 0)

    def rough_set_of(self, keys: set[str]) -> NameSet:
        """Like `set_of`, but when there are very many new names, such as one for each GPU, all get the bit
        `RARE`.
        """
        new = [key for key in keys if key not in self.bits]
        if len(new) > _MAX_NEW_NAMES or len(self._by_position) > _MAX_NAMES:
            self.bits.update(dict.fromkeys(new, RARE))
        return self.set_of(keys)

    def keys(self, names: NameSet) -> tuple[str, ...]:
        keys = self._keys_of.get(names)
        if keys is None:
            if len(self._keys_of) > _MAX_KEY_TUPLES:
                self._keys_of.clear()
            keys = tuple(self._by_position[place] for place in rows_of(names).tolist() if place > 2)
            self._keys_of[names] = keys
        return keys


class Versions:
    """Numbers the changes to the rows. `stamp` is the latest number. Attributes that were never read are
    ignored.
    """

    def __init__(self, size: int, names: Names) -> None:
        self.size = size
        self.names = names
        self.stamp = 0
        self._last_change: dict[NameSet, int] = {}  # in order of change
        self._row_stamps: dict[NameSet, NDArray[np.int64]] = {}

    def touch(self, names: NameSet, rows: int | Flags | slice) -> None:
        """Record that the attributes `names` have changed in these rows."""
        self.stamp += 1
        if self._last_change.pop(names, None) is None:
            self._row_stamps[names] = np.zeros(self.size, np.int64)
        self._last_change[names] = self._row_stamps[names][rows] = self.stamp

    def changed_since(self, stamp: int) -> NameSet:
        names = 0
        for name, last in reversed(self._last_change.items()):
            if last <= stamp:
                break
            names |= name
        return names

    def changed_rows(self, names: NameSet, since: int) -> BitSet:
        rows = 0
        for name, last in self._last_change.items():
            if last > since and name & names:
                rows |= pack(self._row_stamps[name] > since)
        return rows
