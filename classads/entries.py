"""The parts that ads share: an `Entry` is one attribute, and a `Layout` is the names of an ad in order."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import TypeAlias

from classads.errors import InputError
from classads.nodes import Expr, Literal, literal
from classads.values import ERROR, MAX_INTEGER, MIN_INTEGER, Scalar, Special

_MAX_SELECTIONS = 256
_MAX_EXTENSIONS = 8


class Entry:
    """One attribute of an ad.

    `key` is its name in lower case. `value` is its value if it is a literal, and otherwise None. `token` is
    equal for entries with the same expression. `source` is its long-form text, if that was kept.
    """

    __slots__ = ("key", "name")
    name: str
    key: str
    value: Scalar | None
    token: Hashable
    source: str | None = None

    @property
    def expr(self) -> Expr:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<Entry {self.name} = {self.source or self.expr}>"


class LiteralEntry(Entry):
    __slots__ = ("token", "value")
    value: Scalar

    def __init__(self, name: str, key: str, value: Scalar, token: Hashable) -> None:
        self.name = name
        self.key = key
        self.value = value
        self.token = token

    @property
    def expr(self) -> Expr:
        return Literal(self.value)


class ExpressionEntry(Entry):
    """An attribute that is not a literal. If it is given as text, it is parsed on first use."""

    __slots__ = ("_expr", "source")
    value = None

    def __init__(self, name: str, key: str, source: str | None, expr: Expr | None = None) -> None:
        self.name = name
        self.key = key
        self.source = source
        self._expr = expr

    @property
    def expr(self) -> Expr:
        if self._expr is None:
            from classads.parser import parse_old

            try:
                self._expr = parse_old(self.source or "")
            except InputError:
                self._expr = Literal(ERROR)
        return self._expr

    @property
    def token(self) -> Hashable:  # type: ignore[override]
        return self._expr or self.expr


class DeferredEntry(Entry):
    """An attribute that is costly to build and seldom read. `build` returns its list or ad."""

    __slots__ = ("_build", "_expr")
    value = None

    def __init__(self, name: str, build: Callable[[], object]) -> None:
        self.name = name
        self.key = name.lower()
        self._build = build
        self._expr: Expr | None = None

    @property
    def expr(self) -> Expr:
        if self._expr is None:
            self._expr = literal(self._build())
        return self._expr

    @property
    def token(self) -> Hashable:  # type: ignore[override]
        return self.expr


def token_of(value: Scalar) -> Hashable:
    """Return a key that distinguishes values which Python considers equal, such as 1, 1.0 and True."""
    kind = type(value)
    if kind is int or kind is str or kind is Special:
        return value
    if kind is bool:
        return b"true" if value else b"false"
    if kind is float:
        return (value,) if value and value == value else repr(value).encode()
    return Literal(value)


def entry_for(name: str, content: object) -> Entry:
    """The entry for an `Expr` or a Python value."""
    if type(content) is str or (type(content) is int and MIN_INTEGER <= content <= MAX_INTEGER):
        return LiteralEntry(name, name.lower(), content, content)
    if type(content) is float or type(content) is bool:
        return LiteralEntry(name, name.lower(), content, token_of(content))
    expr = literal(content)
    if isinstance(expr, Literal):
        return LiteralEntry(name, name.lower(), expr.value, token_of(expr.value))
    return ExpressionEntry(name, name.lower(), None, expr)


Picker: TypeAlias = Callable[[tuple[Entry, ...]], tuple[Entry, ...]]


class Layout:
    """Maps each name to its position in an ad's entries. Ads with the same names in the same order share a
    layout.
    """

    __slots__ = ("__weakref__", "_extensions", "_reductions", "index", "selections")

    def __init__(self, keys: tuple[str, ...]) -> None:
        self.index = dict(zip(keys, range(len(keys)), strict=True))
        self.selections: dict[tuple[str, ...], tuple[int, Picker]] = {}
        self._extensions: dict[tuple[str, ...], Layout] = {}
        self._reductions: dict[tuple[str, ...], tuple[Layout | None, list[int]]] = {}

    def extended(self, keys: tuple[str, ...]) -> Layout:
        """The layout with more names at its end."""
        layout = self._extensions.get(keys)
        if layout is None:
            if len(self._extensions) >= _MAX_EXTENSIONS:
                self._extensions.clear()
            layout = self._extensions[keys] = layout_for((*self.index, *keys))
        return layout

    def reduced(self, names: tuple[str, ...]) -> tuple[Layout | None, list[int]]:
        """The layout without these names, or None if it has none of them, and their places, last first."""
        if (reduction := self._reductions.get(names)) is None:
            if len(self._reductions) >= _MAX_EXTENSIONS:
                self._reductions.clear()
            places = sorted({self.index[key] for key in map(str.lower, names) if key in self.index})[::-1]
            keys = list(self.index) if places else []
            for place in places:
                del keys[place]
            reduction = self._reductions[names] = layout_for(tuple(keys)) if places else None, places
        return reduction

    def select(self, keys: tuple[str, ...]) -> tuple[int, Picker]:
        """Return a bit mask of the keys that are present, and a function that picks their entries from an
        ad's.
        """
        if len(self.selections) >= _MAX_SELECTIONS:
            self.selections.clear()
        present = sum(1 << bit for bit, key in enumerate(keys) if key in self.index)
        places = [self.index[key] for key in keys if key in self.index]
        picker: Picker
        if len(places) > 1:
            picker = itemgetter(*places)
        else:
            picker = itemgetter(slice(places[0], places[0] + 1) if places else slice(0))
        self.selections[keys] = present, picker
        return present, picker


_layouts: weakref.WeakValueDictionary[tuple[str, ...], Layout] = weakref.WeakValueDictionary()


def layout_for(keys: tuple[str, ...]) -> Layout:
    return _layouts.get(keys) or _layouts.setdefault(keys, Layout(keys))
