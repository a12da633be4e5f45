"""Many ads as the rows of a table, judged against one other ad at a time."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from functools import reduce
from itertools import repeat
from operator import is_, or_

import numpy as np
from numpy.typing import ArrayLike

from classads.ad import ClassAd
from classads.columns.bitsets import Flags, Indices, unpack
from classads.columns.column import Column
from classads.columns.evaluator import Evaluator, SharedMemo
from classads.columns.rejections import denied
from classads.columns.row_evaluator import RowEvaluator
from classads.columns.row_mapping import RowMapping
from classads.columns.rows import Overlay, Rows
from classads.columns.rowwise import Side
from classads.columns.tracking import NOBODY
from classads.columns.versions import CLOCK, Names
from classads.entries import entry_for
from classads.nodes import Expr

_MAX_NAMES = 4096


class Table:
    """Gives for each row what the scalar evaluator would. One thread at a time may use it.

    `reads` receives the lower-cased names that were read from `other`, absent ones included: any ad that
    agrees with `other` on them gets the same column, for as long as the rows do not change.
    """

    def __init__(self, ads: Iterable[ClassAd], now: int, seed: int = 0) -> None:
        self._start(tuple(ads), now, seed, Names(), Names())

    def _start(
        self, ads: Sequence[ClassAd], now: int, seed: int, row_names: Names, other_names: Names
    ) -> None:
        self.now = now
        self._rows = Rows(ads, row_names)
        self._evaluator = Evaluator(self._rows, other_names, now, seed)
        self.entry = self._rows.entry
        """`ad(row).entry(key)`, without the cost of the ad."""

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def rows_read(self) -> Set[str]:
        """The lower-cased names that have been read from any row."""
        return self._rows.versions.names.bits.keys()

    def attribute(self, name: str, other: ClassAd | None = None, reads: set[str] | None = None) -> Column:
        """Each row's own attribute, with the row as MY and `other` as TARGET."""
        if other is None:
            return self._evaluator.run(name.lower(), Side.LONE_ROW, NOBODY, reads)
        return self._evaluator.run(name.lower(), Side.ROW, other, reads)

    def evaluate(self, expr: Expr, other: ClassAd | None = None, reads: set[str] | None = None) -> Column:
        """With the row as MY and `other` as TARGET."""
        if other is None:
            return self._evaluator.run(expr, Side.LONE_ROW, NOBODY, reads)
        return self._evaluator.run(expr, Side.ROW, other, reads)

    def evaluate_from(self, other: ClassAd, expr: Expr, reads: set[str] | None = None) -> Column:
        """With `other` as MY and the row as TARGET."""
        return self._evaluator.run(expr, Side.OTHER, other, reads)

    def denied_anyway(self, key: str, other: ClassAd, differing: Iterable[str], reads: set[str]) -> Flags:
        """Rows whose attribute would not be true whatever the overlays and the `differing` names held.
        It finds only some of them, and only if the attribute has just been evaluated against `other`."""
        evaluator, names = self._evaluator, self._rows.versions.names
        bits = reduce(or_, map(names.bits.get, (*differing, *self._rows.overlays), repeat(0)), 0)
        rows, other_reads = denied(evaluator, key, evaluator.signatures_of(other), bits)
        reads.update(evaluator.other_names.keys(other_reads))
        return unpack(rows, len(self))

    def row_evaluator(self, other: ClassAd, changing: Iterable[str], reads: set[str]) -> RowEvaluator:
        """For judging single rows against `other` again and again, while these lower-cased names change."""
        return RowEvaluator(self._evaluator, self._rows, other, changing, reads)

    def ad(self, row: int) -> ClassAd:
        """A row with its changes and overlays."""
        return self._rows.ad(int(row))

    def update(self, row: int, changes: Mapping[str, object]) -> None:
        """Sets attributes of one row. For these names it uncovers the row from any overlay."""
        entries = (
            map(entry_for, changes, changes.values()) if type(changes) is dict else ClassAd(changes).entries
        )
        self._rows.update(int(row), entries)

    def overlay(self, name: str, codes: ArrayLike, values: Iterable[object]) -> None:
        """Sets one attribute of every row to `values[code]`. A code of -1 leaves the row as it is."""
        self._rows.lay(Overlay(name, np.array(codes, np.intp), list(values)))

    def uncover(self) -> None:
        """Takes the overlays off."""
        self._rows.uncover()

    def advance(self, ads: Iterable[ClassAd], now: int, seed: int = 0) -> None:
        """Becomes `Table(ads, now, seed)`, keeping what is still valid for ads that are the same objects."""
        ads = tuple(ads)
        rows, evaluator = self._rows, self._evaluator
        rows.uncover()
        if now != self.now:
            rows.versions.touch(CLOCK, slice(None))
        if not ads or not len(rows) or self._knows_too_many_names():
            self._start(ads, now, seed, Names(), Names())
        elif not rows.altered and len(ads) == len(rows) and all(map(is_, ads, rows.originals)):
            self.now = now
            evaluator.set_time(now, seed)
        else:
            move = RowMapping(rows.sources_of(ads), len(rows))
            self._start(ads, now, seed, rows.versions.names, evaluator.other_names)
            self._evaluator.attributes.inherit(evaluator.attributes, move)
            self._evaluator.memo.inherit(evaluator.memo, move)

    def borrow(self, lender: "Table", rows: Indices, differing: Collection[str]) -> None:
        """Until the next `advance`, use what another table has worked out at the same time.

        Our ads must be its `rows`, but for its overlays and the lower-cased `differing` names.
        """
        move = RowMapping(rows, len(lender))
        self._evaluator.loan = SharedMemo(lender._evaluator, move, {*differing, *lender._rows.overlays})
        self._evaluator.attributes.borrow(lender._evaluator.attributes, move, differing)

    def _knows_too_many_names(self) -> bool:
        """Names are never forgotten one by one, and ads that come and go bring new ones."""
        known = len(self.rows_read) + len(self._evaluator.other_names.bits)
        return known > _MAX_NAMES + 4 * len(self)
