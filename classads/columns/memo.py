"""Caches the column of each sub-expression, keyed by the values that it read from the other ad."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TypeAlias

from classads.ad import ClassAd
from classads.columns.bitsets import BitSet
from classads.columns.clock import Horizon
from classads.columns.column import Column
from classads.columns.row_mapping import RowMapping
from classads.columns.versions import Names, NameSet, Versions

_BASE_BYTES = 2**25
_BYTES_PER_ROW = 1000
_RESULT_BYTES = 700
_MAX_READ_SETS = 16


@dataclass(slots=True)
class MemoEntry:
    """A cached column, with the attributes that it depends on.

    It was right at version `stamp`, except in the `unknown` rows, which were not evaluated. A `costly` column
    needed scalar calls, so it is patched when rows change. `steps` estimates the scalar evaluator's work.
    """

    column: Column
    unknown: BitSet
    row_reads: NameSet
    other_reads: NameSet
    stamp: int
    costly: bool
    steps: int
    horizon: Horizon


# Keyed by the subject, then by the names read from the other ad, then by that ad's values for them.
_Generation: TypeAlias = dict[Hashable, dict[NameSet, dict[Hashable, MemoEntry]]]


class Signatures(dict[NameSet, Hashable]):
    """Caches `ad.signature(names)` for one ad, since many sub-expressions read the same names."""

    def __init__(self, ad: ClassAd, names: Names) -> None:
        self._ad = ad
        self._names = names

    def __missing__(self, names: NameSet) -> Hashable:
        signature = self[names] = self._ad.signature(self._names.keys(names)) if names else None
        return signature


class Memo:
    """A cache of bounded size, in two generations.

    When the young generation is full it replaces the old one. An old entry that is used becomes young again.
    """

    def __init__(self, versions: Versions) -> None:
        self._versions = versions
        self._budget = _BASE_BYTES + _BYTES_PER_ROW * versions.size
        self._spent = 0
        self._unmeasured: Column | None = None
        self._young: _Generation = {}
        self._old: _Generation = {}
        self._inherited: _Generation = {}
        self._inherited_from: tuple[Versions, RowMapping] | None = None

    def find(self, topic: Hashable, other: Signatures) -> MemoEntry | None:
        """Return the latest entry that fits the other ad. If it is still valid, its stamp is current."""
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
        # Measure each column on the next call, because it grows as its user asks it for arrays.
        if self._unmeasured is not None:
            self._spent += self._unmeasured.weight() + _RESULT_BYTES
            if self._spent > self._budget:
                self._old, self._young, self._spent = self._young, {}, 0
        read_sets = self._young.get(topic, {})
        results = read_sets.get(result.other_reads)
        if results is None:
            results = read_sets[result.other_reads] = {}
            # Try larger sets of names first. Otherwise an entry with fewer known rows could always hide a
            # fuller one.
            latest = list(read_sets.items())[-_MAX_READ_SETS:]
            self._young[topic] = dict(sorted(latest, key=lambda item: -item[0].bit_count()))
        self._unmeasured = None if signature in results else result.column
        results[signature] = result

    def inherit(self, earlier: "Memo", mapping: RowMapping) -> None:
        """Adopt the costly entries of the previous table's memo. Cheap ones are faster to compute again."""
        for topic, read_sets in (*earlier._old.items(), *earlier._young.items()):
            for names, results in read_sets.items():
                if costly := {signature: result for signature, result in results.items() if result.costly}:
                    self._inherited.setdefault(topic, {}).setdefault(names, {}).update(costly)
        self._inherited_from = earlier._versions, mapping

    def _moved(self, topic: Hashable, other: Signatures) -> MemoEntry | None:
        read_sets = self._inherited[topic]
        found = [old for names, results in read_sets.items() if (old := results.pop(other[names], None))]
        if not found or self._inherited_from is None:
            return None
        old, (versions, mapping) = max(found, key=lambda result: result.stamp), self._inherited_from
        unknown = mapping.mask(old.unknown | versions.changed_rows(old.row_reads, old.stamp)) | mapping.new
        return replace(old, column=mapping.column(old.column), unknown=unknown, stamp=0)
