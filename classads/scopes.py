"""The state of one evaluation: how names are looked up, and how much work has been done."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, TypeAlias

from classads.ad import ClassAd
from classads.entries import Entry
from classads.limits import CHARACTERS_PER_STEP, MAX_REFERENCE_DEPTH, Abandoned, Budget
from classads.nodes import Expr, ListExpr
from classads.values import UNDEFINED, Value

if TYPE_CHECKING:
    from random import Random

# A compiled expression. Its first argument is the ad that it is written in.
Code: TypeAlias = Callable[[ClassAd, "Evaluation"], Value]

_OWN_AD = ("my", "self")
_OUTERMOST_AD = ("root", "toplevel")
_OTHER_AD = ("target", "other")
IMPLICIT_NAMES = frozenset((*_OWN_AD, *_OUTERMOST_AD, "parent", "currenttime"))


class NamesRead:
    """The lower-cased names looked up in each of the two ads, whether they were there or not.

    `clock` and `random` say whether the time, or a random number, was asked for. `steps` is the work of
    the latest evaluation.
    """

    __slots__ = ("clock", "my", "random", "steps", "target")

    def __init__(self) -> None:
        self.my: set[str] = set()
        self.target: set[str] = set()
        self.clock = self.random = False
        self.steps = 0


class NestedAd(ClassAd):
    """An ad inside another. Names that it lacks are looked up in `enclosing`, then in that ad's TARGET."""

    __slots__ = ("enclosing", "partner")
    enclosing: ClassAd
    partner: ClassAd | None

    @classmethod
    def within(cls, attributes: ClassAd, enclosing: ClassAd, partner: ClassAd | None) -> NestedAd:
        nested = object.__new__(cls)
        nested.layout, nested.entries = attributes.layout, attributes.entries
        nested.enclosing, nested.partner = enclosing, partner
        return nested


class LazyList(list[Value]):
    """A list whose items are not yet evaluated. It looks empty to Python, and exists only during an
    evaluation.
    """

    __slots__ = ("ad", "items")

    def __init__(self, items: tuple[Expr, ...], ad: ClassAd) -> None:
        self.items = items
        self.ad = ad


class EvaluatedList(list[Value]):
    """The values of a list of expressions. `source` is the expression, which is what converting it to a
    string prints.
    """

    __slots__ = ("source",)
    source: ListExpr


class Evaluation(Budget):
    __slots__ = ("_active", "_now", "_rng", "compile", "context", "my", "nested", "reads", "target")

    def __init__(
        self,
        compiler: Callable[[Expr], Code],
        my: ClassAd,
        target: ClassAd | None,
        now: int | None,
        rng: Random | None,
        reads: NamesRead | None,
    ) -> None:
        Budget.__init__(self)
        self.compile = compiler
        self.my = my
        self.target = target
        self.reads = reads
        # The nested ad that countMatches is testing. A bare name that it lacks is looked up as it would be
        # for MY.
        self.context: ClassAd | None = None
        # Each nested ad is built once, so that a circular reference through it is detected.
        self.nested: dict[tuple[int, int], NestedAd] = {}
        self._now = now
        self._rng = rng
        self._active: set[Hashable] = set()

    def random(self) -> float:
        if self.reads is not None:
            self.reads.random = True
        if self._rng is None:
            from random import random

            return random()
        return self._rng.random()

    def now(self) -> int:
        if self.reads is not None:
            self.reads.clock = True
        if self._now is None:
            self._now = int(time.time())
        return self._now

    def value_of(self, expr: Expr, ad: ClassAd) -> Value:
        self.spend(expr.size)
        return (expr.code or self.compile(expr))(ad, self)

    def enclosing(self, ad: ClassAd) -> ClassAd | None:
        return ad.enclosing if type(ad) is NestedAd and ad is not self.my and ad is not self.target else None

    def outermost(self, ad: ClassAd) -> ClassAd:
        while (outer := self.enclosing(ad)) is not None:
            ad = outer
        return ad

    def partner(self, ad: ClassAd) -> ClassAd | None:
        """What TARGET means in an ad."""
        if ad is not self.my and ad is not self.target:
            ad = self.outermost(ad)
        return self.target if ad is self.my else self.my if ad is self.target else None

    def entry(self, ad: ClassAd, key: str) -> Entry | None:
        if self.reads is not None:
            if ad is self.my:
                self.reads.my.add(key)
            if ad is self.target:
                self.reads.target.add(key)
        position = ad.layout.index.get(key)
        return None if position is None else ad.entries[position]

    def read_whole(self, ad: ClassAd) -> None:
        self.spend(len(ad))
        for key in ad.layout.index:
            self.entry(ad, key)

    def find(self, ad: ClassAd, key: str, bare: bool) -> tuple[ClassAd, Entry] | None:
        """Find a name's definition in an ad or those that enclose it. A `bare` name is also looked up in
        TARGET.
        """
        scope: ClassAd | None = ad
        while scope is not None:
            entry = self.entry(scope, key)
            if entry is not None:
                return scope, entry
            if key in IMPLICIT_NAMES:
                return None
            scope = self.enclosing(scope)
        if bare and (ad is self.my or ad is self.target or ad is self.context) and key not in _OTHER_AD:
            other = self.partner(ad)
            if other is not None and (entry := self.entry(other, key)) is not None:
                return other, entry
        return None

    def lookup(self, ad: ClassAd, key: str, bare: bool) -> Value:
        found = self.find(ad, key, bare)
        return self.implicit(ad, key) if found is None else self.attribute(*found)

    def implicit(self, ad: ClassAd, key: str) -> Value:
        """Return the built-in meaning of a name that no ad defines, such as `CurrentTime`."""
        if key == "currenttime":
            return self.now()
        meant = None
        if key in _OWN_AD:
            meant = ad
        elif key in _OTHER_AD:
            meant = self.partner(ad)
        elif key == "parent":
            meant = self.enclosing(ad)
        elif key in _OUTERMOST_AD and self.target is None:
            meant = self.outermost(ad)
        return UNDEFINED if meant is None else meant

    def attribute(self, ad: ClassAd, entry: Entry) -> Value:
        value: Value | None = entry.value
        if value is None:
            expr, place, active = entry.expr, (id(ad), entry.key), self._active
            if place in active:
                return UNDEFINED
            self.steps -= expr.size
            if self.steps < 0 or len(active) >= MAX_REFERENCE_DEPTH:
                raise Abandoned
            active.add(place)
            value = (expr.code or self.compile(expr))(ad, self)
            active.remove(place)
        if type(value) is str and len(value) > CHARACTERS_PER_STEP:
            self.spend(len(value) // CHARACTERS_PER_STEP)
        return value

    def force(self, value: Value) -> Value:
        """Evaluate every list in a value. Where a list contains itself, the innermost items are UNDEFINED."""
        if type(value) is not LazyList:
            return value
        forced = EvaluatedList()
        forced.source = ListExpr(value.items)
        for index, item in enumerate(value.items):
            place = id(value.ad), forced.source, index
            if place in self._active:
                forced.append(UNDEFINED)
                continue
            self._active.add(place)
            forced.append(self.force(self.value_of(item, value.ad)))
            self._active.remove(place)
        return forced
