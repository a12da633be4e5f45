"""Remembers the column of each sub-expression, under the values that it read from the other ad."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from classads.ad import ClassAd
from classads.columns.column import Column
from classads.columns.masks import Mask
from classads.columns.versions import NameSet, Versions

_BASE_BYTES = 2**24
_BYTES_PER_ROW = 1000
_RESULT_BYTES = 700
_MAX_READ_SETS = 16


@dataclass(slots=True)
class Result:
    """A column as it was at `stamp`, except in the `unknown` rows, which nobody wanted.

    A `costly` one took scalar calls, so it is mended where rows have changed and not computed anew.
    """

    column: Column
    unknown: Mask
    row_reads: NameSet
    other_reads: NameSet
    stamp: int
    costly: bool


_Generation: TypeAlias = dict[Hashable, dict[tuple[str, ...], dict[Hashable, Result]]]


class Memo:
    """When the young generation is full it becomes the old one. What is used again moves back."""

    def __init__(self, versions: Versions) -> None:
        self._versions = versions
        self._budget = _BASE_BYTES + _BYTES_PER_ROW * versions.size
        self._spent = 0
        self._young: _Generation = {}
        self._old: _Generation = {}

    def find(self, subject: Hashable, other: ClassAd) -> tuple[Result | None, bool]:
        """The latest result for an ad like `other`, and whether the rows that it read are still the same."""
        best = None
        for generation in (self._young, self._old):
            read_sets = generation.get(subject)
            if read_sets is None:
                continue
            for keys, results in read_sets.items():
                signature = other.signature(keys) if keys else None
                result = results.get(signature)
                if result is None:
                    continue
                if result.stamp == self._versions.stamp or self._revalidated(result):
                    if generation is self._old:
                        self.keep(subject, keys, signature, results.pop(signature))
                    return result, True
                if best is None or result.stamp > best.stamp:
                    best = result
            if best is not None:
                break
        return best, False

    def _revalidated(self, result: Result) -> bool:
        if self._versions.changed(result.row_reads, result.stamp):
            return False
        result.stamp = self._versions.stamp
        return True

    def keep(self, subject: Hashable, keys: tuple[str, ...], signature: Hashable, result: Result) -> None:
        if self._spent > self._budget:
            self._old, self._young, self._spent = self._young, {}, 0
        read_sets = self._young.setdefault(subject, {})
        results = read_sets.get(keys)
        if results is None:
            if len(read_sets) >= _MAX_READ_SETS:
                del read_sets[min(read_sets, key=lambda each: len(read_sets[each]))]
            # A wider set of names goes first, lest a result that knows fewer rows hide it for ever.
            results = read_sets[keys] = {}
            self._young[subject] = dict(sorted(read_sets.items(), key=lambda item: -len(item[0])))
        if signature not in results:
            self._spent += result.column.weight() + _RESULT_BYTES
        results[signature] = result

    def recent(self) -> Iterator[tuple[Hashable, tuple[str, ...], Hashable, Result]]:
        for subject, read_sets in self._young.items():
            for keys, results in read_sets.items():
                for signature, result in results.items():
                    yield subject, keys, signature, result
