"""Sets of rows, as the bits of a Python int: smaller than arrays, and faster to combine and to test."""

from collections.abc import Hashable, Sequence
from itertools import count
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

BitSet: TypeAlias = int
Flags: TypeAlias = NDArray[np.bool_]
Indices: TypeAlias = NDArray[np.intp]
Floats: TypeAlias = NDArray[np.float64]

_FEW = 8
_Item = TypeVar("_Item", bound=Hashable)


def full(size: int) -> BitSet:
    return (1 << size) - 1


def pack(flags: Flags) -> BitSet:
    return int.from_bytes(np.packbits(flags, bitorder="little").data, "little")


def unpack(mask: BitSet, size: int) -> Flags:
    octets = np.frombuffer(mask.to_bytes((size + 7) // 8, "little"), np.uint8)
    return np.unpackbits(octets, count=size, bitorder="little").view(np.bool_)


def minus(mask: BitSet, removed: BitSet) -> BitSet:
    """Return `mask & ~removed`. This form avoids negative ints, which are slower."""
    return mask ^ (mask & removed) if removed else mask


def mask_of(rows: list[int] | Indices, size: int) -> BitSet:
    if isinstance(rows, list) and len(rows) <= _FEW:
        return sum(1 << row for row in rows)
    flags = np.zeros(size, np.bool_)
    flags[rows] = True
    return pack(flags)


def numbered(items: Sequence[_Item]) -> tuple[Indices, list[_Item]]:
    """Return each item's index among the distinct items, and the distinct items in order of appearance."""
    numbering = dict(zip(dict.fromkeys(items), count()))
    if len(numbering) == 1:
        return np.zeros(len(items), np.intp), list(numbering)
    return np.fromiter(map(numbering.__getitem__, items), np.intp, len(items)), list(numbering)


def rows_of(mask: BitSet) -> Indices:
    return unpack(mask, mask.bit_length()).nonzero()[0]
