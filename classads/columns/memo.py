"""Remembers the column of each sub-expression, under the values that it read from the other ad."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TypeAlias

from classads.ad import ClassAd
from classads.columns.bitsets import BitSet
from classads.columns.column import Column
from classads.columns.row_mapping import RowMapping
from classads.columns.versions import Names, NameSet, Versions

_BASE_BYTES = 2**25
_BYTES_PER_ROW = 1000
_RESULT_BYTES = 700
_MAX_READ_SETS = 16


@dataclass(slots=True)
class MemoEntry:
    """A column as it was at `stamp`, except in the `unknown` rows, which nobody wanted.

    A `costly` one took scalar calls, so it is mended where rows have changed and not computed anew.
    `steps` is about the most that the scalar evaluator would spend on the attributes behind it.
    """

    column: Column
    unknown: BitSet
    row_reads: NameSet
    other_reads: NameSet
    stamp: int
    costly: bool
    steps: int


# What was evaluated -> the names that it read from the other ad -> that ad's signature on them.
_Generation: TypeAlias = dict[Hashable, dict[NameSet, dict[Hashable, MemoEntry]]]


class Signatures(dict[NameSet, Hashable]):
    """One ad's signature on each set of names, worked out once for all sub-expressions."""

    def __init__(self, ad: ClassAd, names: Names) -> None:
        self._ad = ad
        self._names = names

    def __missing__(self, names: NameSet) -> Hashable:
        signature = self[names] = self._ad.signature(self._names.keys(names)) if names else None
        return signature


class Memo:
    """When the young generation is full it becomes the old one. What is used again moves back."""

    def __init__(self, versions: Versions) -> None:
        self._versions = versions
        self._budget = _BASE_BYTES + _BYTES_PER_ROW * versions.size
        self._spent = 0
        self._unweighed: Column | None = None
        self._young: _Generation = {}
        self._old: _Generation = {}
        self._inherited: _Generation = {}
        self._inherited_from: tuple[Versions, RowMapping] | None = None

    def find(self, topic: Hashable, other: Signatures) -> MemoEntry | None:
        """The latest result for an ad like the other. Its stamp is the present one if it still holds."""
        latest = self._latest(self._young.get(topic), other)
        if latest is None and (latest := self._latest(self._old.get(topic), other)):
            self.keep(topic, other[latest.other_reads], latest)
        if latest is None and topic in self._inherited and (moved := self._moved(topic, other)):
            self.keep(topic, other[moved.other_reads], moved)
            return self.find(topic, other)
        return latest

    def _latest(
        self, read_sets: dict[NameSet, dict[Hashable, MemoEntry]] | None, other: Signatures
    ) -> MemoEntry | None:
        if read_sets is None:
            return None
        latest, versions = None, self._versions
        for names, results in read_sets.items():
            result = results.get(other[names])
            if result is None:
                continue
            if result.stamp == versions.stamp or not result.row_reads & versions.changed_since(result.stamp):
                result.stamp = versions.stamp
                return result
            if latest is None or result.stamp > latest.stamp:
                latest = result
        return latest

    def keep(self, topic: Hashable, signature: Hashable, result: MemoEntry) -> None:
        # A column is weighed a step late, when its user has asked for the arrays that it then keeps.
        if self._unweighed is not None:
            self._spent += self._unweighed.weight() + _RESULT_BYTES
            if self._spent > self._budget:
                self._old, self._young, self._spent = self._young, {}, 0
        read_sets = self._young.get(topic, {})
        results = read_sets.get(result.other_reads)
        if results is None:
            results = read_sets[result.other_reads] = {}
            # A wider set of names goes first, lest a result that knows fewer rows hide it for ever.
            latest = list(read_sets.items())[-_MAX_READ_SETS:]
            self._young[topic] = dict(sorted(latest, key=lambda item: -item[0].bit_count()))
        self._unweighed = None if signature in results else result.column
        results[signature] = result

    def inherit(self, earlier: "Memo", move: RowMapping) -> None:
        """Takes over the costly results, each when it is asked for. The rest are as soon computed."""
        for topic, read_sets in (*earlier._old.items(), *earlier._young.items()):
            for names, results in read_sets.items():
                if costly := {signature: result for signature, result in results.items() if result.costly}:
                    self._inherited.setdefault(topic, {}).setdefault(names, {}).update(costly)
        self._inherited_from = earlier._versions, move

    def _moved(self, topic: Hashable, other: Signatures) -> MemoEntry | None:
        read_sets = self._inherited[topic]
        found = [old for names, results in read_sets.items() if (old := results.pop(other[names], None))]
        if not found or self._inherited_from is None:
            return None
        old, (versions, move) = max(found, key=lambda result: result.stamp), self._inherited_from
        unknown = move.mask(old.unknown | versions.changed_rows(old.row_reads, old.stamp)) | move.new
        return replace(old, column=move.column(old.column), unknown=unknown, stamp=0)
