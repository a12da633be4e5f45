"""The ClassAd: an immutable mapping from names, in any letter case, to expressions."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter, countOf
from typing import TypeVar, overload

from classads.entries import Entry, Layout, entry_for, layout_for
from classads.errors import ParseError
from classads.nodes import Expr, Record
from classads.values import UNDEFINED, Value

_T = TypeVar("_T")
_key = attrgetter("key")
_token = attrgetter("token")
_layout = attrgetter("layout")
_all_entries = attrgetter("entries")


class ClassAd(Mapping[str, Value]):
    """An immutable ad. Names ignore case, and looking a name up evaluates its expression.

    Build it from text (`[ a = 1 ]`, or lines of `a = 1`) or from a mapping, in which a str is a string value
    and not an expression. Two ads are equal if they have the same names with the same expressions.
    """

    __slots__ = ("entries", "layout")
    entries: tuple[Entry, ...]
    layout: Layout

    def __init__(self, source: str | Mapping[str, object] = "[]") -> None:
        self.layout, self.entries = _arranged(
            _parsed(source) if isinstance(source, str) else _entries(source)
        )

    @staticmethod
    def from_entries(entries: Iterable[Entry]) -> ClassAd:
        """Build an ad from entries. A repeated name keeps its first spelling and position, and takes its last
        value.
        """
        return assembled(*_arranged(entries))

    def entry(self, key: str) -> Entry | None:
        """The attribute with this lower-cased name."""
        place = self.layout.index.get(key)
        return None if place is None else self.entries[place]

    def expr(self, name: str) -> Expr | None:
        entry = self.entry(name.lower())
        return None if entry is None else entry.expr

    def text(self, name: str) -> str | None:
        """An attribute's expression in new syntax."""
        entry = self.entry(name.lower())
        return None if entry is None else str(entry.expr)

    def _value(self, name: str) -> Value:
        place = self.layout.index.get(name.lower())
        if place is None:
            return UNDEFINED
        entry = self.entries[place]
        if entry.value is not None:
            return entry.value
        from classads.scalar import evaluate

        return evaluate(entry.expr, self)

    @overload
    def number(self, name: str) -> float | None: ...
    @overload
    def number(self, name: str, default: _T) -> float | _T: ...
    def number(self, name: str, default: object = None) -> object:
        """Return an attribute's value if it is an integer or a real, or else the default."""
        value = self._value(name)
        return value if type(value) is int or type(value) is float else default

    @overload
    def integer(self, name: str) -> int | None: ...
    @overload
    def integer(self, name: str, default: _T) -> int | _T: ...
    def integer(self, name: str, default: object = None) -> object:
        """An integer, or a real that is a whole number; else the default."""
        value = self._value(name)
        if type(value) is int:
            return value
        return int(value) if type(value) is float and value.is_integer() else default

    @overload
    def string(self, name: str) -> str | None: ...
    @overload
    def string(self, name: str, default: _T) -> str | _T: ...
    def string(self, name: str, default: object = None) -> object:
        value = self._value(name)
        return value if isinstance(value, str) else default

    def flag(self, name: str, default: bool = False) -> bool:
        """A boolean, or whether a number is not zero, as HTCondor reads flags; else the default."""
        value = self._value(name)
        return bool(value) if isinstance(value, (int, float)) else default

    def updated(self, changes: Mapping[str, object]) -> ClassAd:
        """This ad with attributes added or replaced."""
        return self.with_entries(_entries(changes))

    def with_entries(self, changes: Iterable[Entry]) -> ClassAd:
        index = self.layout.index
        entries = list(self.entries)
        added: dict[str, Entry] = {}
        for entry in changes:
            if entry.key in index:
                entries[index[entry.key]] = entry
            else:
                added[entry.key] = entry
        entries += added.values()
        return assembled(self.layout.extended(tuple(added)) if added else self.layout, tuple(entries))

    def without(self, *names: str) -> ClassAd:
        layout, places = self.layout.reduced(names)
        if layout is None:
            return self
        entries = list(self.entries)
        for place in places:
            del entries[place]
        return assembled(layout, tuple(entries))

    def projected(self, names: Iterable[str]) -> ClassAd:
        """Only those of the names that this ad has, in the order given."""
        return ClassAd.from_entries(filter(None, map(self.entry, map(str.lower, names))))

    def signature(self, keys: tuple[str, ...]) -> Hashable:
        """Return a key that is equal for ads that agree on these lower-cased names, present or not."""
        present, pick = self.layout.selections.get(keys) or self.layout.select(keys)
        return present, *map(_token, pick(self.entries))

    def glance(self, keys: tuple[str, ...]) -> Hashable:
        """A faster `signature` that compares entries by identity. Equal ads may get different keys."""
        return (self.layout.selections.get(keys) or self.layout.select(keys))[1](self.entries)

    def __getitem__(self, name: str) -> Value:
        if name not in self:
            raise KeyError(name)
        return self._value(name)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name.lower() in self.layout.index

    def __iter__(self) -> Iterator[str]:
        return (entry.name for entry in self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ClassAd):
            return NotImplemented
        if self.layout is other.layout and self.entries == other.entries:
            return True
        return self.layout.index.keys() == other.layout.index.keys() and all(
            _agree(entry, other.entries[other.layout.index[entry.key]]) for entry in self.entries
        )

    def __hash__(self) -> int:
        return hash(
            frozenset((entry.key, entry.value) for entry in self.entries if entry.value == entry.value)
        )

    def __reduce__(self) -> tuple[type[ClassAd], tuple[dict[str, Expr]]]:
        return ClassAd, ({entry.name: entry.expr for entry in self.entries},)

    def __deepcopy__(self, memo: object) -> ClassAd:
        return self

    def __str__(self) -> str:
        from classads.formats.new import ad_text

        return ad_text(self)

    def __repr__(self) -> str:
        return f"ClassAd({str(self)!r})"


def assembled(layout: Layout, entries: tuple[Entry, ...]) -> ClassAd:
    """An ad from entries that are known to fit the layout."""
    ad = object.__new__(ClassAd)
    ad.layout = layout
    ad.entries = entries
    return ad


def share_entries(ads: Sequence[ClassAd], keys: tuple[str, ...]) -> bool:
    """Whether all the ads have the same entry objects for these names, as ads from one file mostly do.

    It is a quick way to show that their signatures are equal. False proves nothing.
    """
    layout = ads[0].layout
    if countOf(map(_layout, ads), layout) < len(ads):
        return False
    _, pick = layout.selections.get(keys) or layout.select(keys)
    return countOf(map(pick, map(_all_entries, ads)), pick(ads[0].entries)) == len(ads)


def from_record(record: Record) -> ClassAd:
    return ClassAd.from_entries(map(entry_for, record.names, record.values))


def _agree(one: Entry, other: Entry) -> bool:
    return (one.source is not None and one.source == other.source) or one.token == other.token


def _entries(mapping: Mapping[str, object]) -> Iterable[Entry]:
    if isinstance(mapping, ClassAd):
        return mapping.entries
    if not hasattr(mapping, "keys"):
        raise TypeError(f"a ClassAd is made from a string or a dict, not from {type(mapping).__name__}")
    return map(entry_for, mapping.keys(), mapping.values())


def _parsed(text: str) -> Iterable[Entry]:
    from classads.formats.reading import read_ads

    ads = read_ads(text)
    if len(ads) > 1:
        raise ParseError(f"expected one ad, found {len(ads)}", fix="read several with classads.read")
    return ads[0].entries if ads else ()


def _arranged(given: Iterable[Entry]) -> tuple[Layout, tuple[Entry, ...]]:
    entries = tuple(given)
    layout = layout_for(tuple(map(_key, entries)))
    if len(layout.index) == len(entries):
        return layout, entries
    unique: dict[str, Entry] = {}
    for entry in entries:
        first = unique.get(entry.key, entry)
        unique[entry.key] = entry if first.name == entry.name else entry_for(first.name, entry.expr)
    return layout_for(tuple(unique)), tuple(unique.values())
