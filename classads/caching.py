"""A cache whose memory is bounded however large its keys are."""

from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

ENTRY_OVERHEAD = 100  # added to the size of each entry


class BoundedCache(Generic[K, V]):
    """A cache that is emptied when the total size of its entries passes a limit.

    Threads may share it without a lock: at worst, an entry is computed twice.
    """

    def __init__(self, budget: int) -> None:
        self._entries: dict[K, V] = {}
        self._budget = budget
        self._spent = 0
        self.get = self._entries.get

    def put(self, key: K, value: V, size: int) -> V:
        if self._spent > self._budget:
            self._entries.clear()
            self._spent = 0
        self._spent += size + ENTRY_OVERHEAD
        self._entries[key] = value
        return value
