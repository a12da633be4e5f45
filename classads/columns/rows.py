"""Stores the ads of a table, with their updates and overlays."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import count, repeat
from operator import getitem, is_

import numpy as np

from classads.ad import ClassAd
from classads.columns.bitsets import Indices, numbered
from classads.columns.versions import Names, Versions
from classads.entries import Entry, Layout, entry_for

_NEARLY_ALL = 0.99


class Overlay:
    """An attribute added to many rows without copying their ads: `values[code]`, or none for code -1."""

    def __init__(self, name: str, codes: Indices, values: list[object]) -> None:
        self.name = name
        self.codes = codes
        self.values = values
        self._entries: dict[int, Entry] = {}

    def entry(self, row: int) -> Entry | None:
        code = self.codes.item(row)
        if code >= 0 and code not in self._entries:
            self._entries[code] = entry_for(self.name, self.values[code])
        return self._entries.get(code)

    def over(self, earlier: "Overlay") -> "Overlay":
        """Combine with an earlier overlay of the same attribute, which fills the rows that this skips."""
        showing = (self.codes < 0) & (earlier.codes >= 0)
        if not showing.any():
            return self
        used, renumbered = np.unique(earlier.codes[showing], return_inverse=True)
        codes = self.codes.copy()
        codes[showing] = renumbered + len(self.values)
        return Overlay(self.name, codes, self.values + [earlier.values[code] for code in used.tolist()])


class TableRows:
    """The ads of a table. An update is only recorded; ads and columns are rebuilt when they are next read.

    `stale` maps each attribute that has a column to the rows that were updated since it was built.
    """

    def __init__(self, ads: Sequence[ClassAd], names: Names) -> None:
        self.originals = ads
        self.versions = Versions(len(ads), names)
        self.overlays: dict[str, Overlay] = {}
        self.stale: dict[str, set[int]] = {}
        self.altered: set[int] = set()
        self._ads = list(ads)
        self._updates: dict[int, dict[str, Entry]] = {}
        self._watched = names.bits
        self._all_ads: list[ClassAd] | None = None

    def __len__(self) -> int:
        return len(self._ads)

    def ad(self, row: int) -> ClassAd:
        ad = self.own_ad(row)
        if not self.overlays:
            return ad
        laid = [entry for overlay in self.overlays.values() if (entry := overlay.entry(row)) is not None]
        return ad.with_entries(laid) if laid else ad

    def all_ads(self) -> list[ClassAd]:
        """Return every row's ad with its overlays. This copies the ads, so use it only for small tables."""
        if self._all_ads is None:
            self._all_ads = list(map(self.ad, range(len(self))))
        return self._all_ads

    def own_ad(self, row: int) -> ClassAd:
        """Return a row's ad with its updates, and without overlays."""
        updates = self._updates.pop(row, None)
        if updates:
            self._ads[row] = self._ads[row].with_entries(updates.values())
        return self._ads[row]

    def own_entries(self, key: str) -> list[Entry | None] | None:
        """Return `own_entry` for every row, faster than a loop would. None if no row has the attribute."""
        layouts, layout_codes, entries = self._storage
        places = [layout.index.get(key, -1) for layout in layouts]
        if max(places) < 0 and not any(self.own_entry(row, key) for row in self.altered):
            return None
        by_row = np.array(places)[layout_codes]
        found: list[Entry | None] = list(map(getitem, entries, by_row.tolist()))
        for row in (by_row < 0).nonzero()[0].tolist():
            found[row] = None
        for row in self.altered:
            found[row] = self.own_entry(row, key)
        return found

    @cached_property
    def _storage(self) -> tuple[list[Layout], Indices, list[Sequence[Entry | None]]]:
        codes, layouts = numbered([ad.layout for ad in self.originals])
        return layouts, codes, [ad.entries or (None,) for ad in self.originals]

    def entry(self, row: int, key: str) -> Entry | None:
        if key in self.overlays and (laid := self.overlays[key].entry(row)):
            return laid
        if (updates := self._updates.get(row)) and key in updates:
            return updates[key]
        ad = self._ads[row]
        place = ad.layout.index.get(key)
        return None if place is None else ad.entries[place]

    def own_entry(self, row: int, key: str) -> Entry | None:
        updates = self._updates.get(row)
        return updates[key] if updates and key in updates else self._ads[row].entry(key)

    def token(self, row: int, key: str) -> Hashable:
        entry = self.entry(row, key)
        return entry and entry.token

    def update(self, row: int, entries: Iterable[Entry]) -> None:
        self.altered.add(row)
        self._all_ads = None
        updates, changed = self._updates.setdefault(row, {}), 0
        for entry in entries:
            key = entry.key
            if key in self.overlays:
                self.overlays[key].codes[row] = -1
            if key in self.stale:
                self.stale[key].add(row)
            changed |= self._watched.get(key, 0)
            updates[key] = entry
        if changed:
            self.versions.touch(changed, row)

    def lay(self, overlay: Overlay) -> None:
        key, self._all_ads = overlay.name.lower(), None
        earlier = self.overlays.get(key)
        self.overlays[key] = overlay if earlier is None else overlay.over(earlier)
        if key in self._watched:
            self.versions.touch(self._watched[key], overlay.codes >= 0)

    def sources_of(self, ads: Sequence[ClassAd]) -> Indices:
        """For each ad, return the row that holds the same object and was never updated, or -1."""
        if len(ads) == len(self):
            same = np.fromiter(map(is_, ads, self.originals), bool, len(ads))
            same[list(self.altered)] = False
            if np.count_nonzero(same) >= len(ads) * _NEARLY_ALL:
                return np.where(same, np.arange(len(ads)), -1)
        places = dict(zip(map(id, self.originals), count()))
        for row in self.altered:
            places.pop(id(self.originals[row]), None)
        return np.fromiter(map(places.get, map(id, ads), repeat(-1)), np.intp, len(ads))

    def remove_overlays(self) -> None:
        """Remove all overlays."""
        for key, overlay in self.overlays.items():
            if key in self._watched:
                self.versions.touch(self._watched[key], overlay.codes >= 0)
        self.overlays.clear()
        self._all_ads = None
