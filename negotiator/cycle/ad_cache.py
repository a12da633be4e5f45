"""Caches that carry work from one cycle to the next."""

from collections.abc import Callable, Hashable, Sequence
from itertools import compress, count, repeat
from operator import is_
from typing import Generic, TypeVar, cast

from classads.ad import ClassAd

_T = TypeVar("_T")
_UNKNOWN = object()


class AdCache(Generic[_T]):
    """A computed value for each ad object. An ad that the latest call did not pass in is forgotten."""

    def __init__(self) -> None:
        self._known: dict[Hashable, object] = {}
        self._ads: Sequence[ClassAd] = ()  # kept alive, so that no other ad gets one of their ids

    def of(self, ads: Sequence[ClassAd], work_out: Callable[[ClassAd], _T]) -> list[_T]:
        if self._known:
            return self.by_keys(list(map(id, ads)), ads, lambda place: work_out(ads[place]))
        found = list(map(work_out, ads))
        self._known, self._ads = dict(zip(map(id, ads), found, strict=True)), ads
        return found

    def by_keys(
        self, keys: Sequence[Hashable], ads: Sequence[ClassAd], work_out: Callable[[int], _T]
    ) -> list[_T]:
        """For keys made of the ids of these ads. `work_out` is given the place of a key that is new."""
        found = list(map(self._known.get, keys, repeat(_UNKNOWN)))
        for place in compress(count(), map(is_, found, repeat(_UNKNOWN))):
            found[place] = work_out(place)
        self._known, self._ads = dict(zip(keys, found, strict=True)), ads
        return cast(list[_T], found)


class RecentCache(Generic[_T]):
    """Values by key. One that goes unused between two calls of `forget_unused` is forgotten."""

    def __init__(self) -> None:
        self._used: dict[Hashable, _T] = {}
        self._earlier: dict[Hashable, _T] = {}

    def get(self, key: Hashable) -> _T | None:
        if (found := self._earlier.pop(key, None)) is None:
            return self._used.get(key)
        self._used[key] = found
        return found

    def __setitem__(self, key: Hashable, value: _T) -> None:
        self._used[key] = value

    def forget_unused(self) -> None:
        self._earlier, self._used = self._used, {}
