"""Finds which objects have entered and left a long list since it was last seen."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

_T = TypeVar("_T")
_SHORT = 200  # for shorter lists, numpy costs more than it saves


class ListChanges(Generic[_T]):
    """Objects are compared by identity. It is fastest if those that stay keep their order."""

    def __init__(self) -> None:
        self.present: dict[int, _T] = {}
        """The objects of the latest list by their `id`."""
        self._ids = np.zeros(0, np.intp)  # in the order of the list; empty if that had an object twice

    def update(self, items: Sequence[_T]) -> tuple[list[_T], list[_T]]:
        """Take the next list. Return the objects that have gone, and the new ones in their order."""
        before, ids = self._ids, np.zeros(0, np.intp)
        if len(items) > _SHORT:
            ids = np.fromiter(map(id, items), np.intp, len(items))
        if len(before) and len(ids):
            moved_from, moved_to = _not_in_place(before, ids)
            left, come = set(before[moved_from].tolist()), ids[moved_to].tolist()
            others = dict(zip(come, map(items.__getitem__, moved_to.tolist()), strict=True))
            if len(others) == len(come) and all(key in left for key in others.keys() & self.present.keys()):
                self._ids = ids
                return self._exchange(left - others.keys(), others)
        others = dict(zip(map(id, items), items, strict=True))
        self._ids = ids if len(others) == len(items) else ids[:0]
        return self._exchange(self.present.keys() - others.keys(), others)

    def _exchange(self, gone: set[int], candidates: dict[int, _T]) -> tuple[list[_T], list[_T]]:
        present = self.present
        new = {key: item for key, item in candidates.items() if key not in present} if present else candidates
        present.update(new)
        return [present.pop(key) for key in gone], list(new.values())


def _not_in_place(before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places in each array of what is not in the other, and perhaps of some that has only moved."""
    size = min(len(before), len(after))
    stays, stayed = np.zeros(len(before), bool), np.zeros(len(after), bool)
    stays[:size] = stayed[:size] = before[:size] == after[:size]
    from_the_end = (before[-size:] == after[-size:]) & ~stays[-size:] & ~stayed[-size:]
    stays[-size:] |= from_the_end
    stayed[-size:] |= from_the_end
    return np.flatnonzero(~stays), np.flatnonzero(~stayed)
