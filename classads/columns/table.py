"""`Table`: many ads, such as slots, evaluated together against one other ad, such as a job."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from operator import is_

import numpy as np
from numpy.typing import ArrayLike

from classads.ad import ClassAd
from classads.columns.bitsets import BitSet, Flags, Indices, unpack
from classads.columns.clock import Basis
from classads.columns.column import Column
from classads.columns.evaluator import FEW_ROWS, Evaluator, SharedMemo
from classads.columns.pair_cache import PairCache
from classads.columns.rejections import rejected_rows, rejecting_everyone
from classads.columns.row_evaluator import RowEvaluator
from classads.columns.row_mapping import RowMapping
from classads.columns.rows import Overlay, TableRows
from classads.columns.rowwise import Side
from classads.columns.tracking import EMPTY_AD
from classads.columns.versions import CLOCK, Names
from classads.entries import entry_for
from classads.nodes import Expr

_MAX_NAMES = 4096


class Table:
    """Ads as rows. An evaluation returns a column: what the scalar evaluator would give for each row.

    A method that takes `reads` adds to it the lower-cased names that it looked up in `other`. Any ad that
    agrees with `other` on those names gets the same column, until a row changes. Not thread-safe.
    """

    def __init__(self, ads: Iterable[ClassAd], now: int, seed: int = 0) -> None:
        self._pairs = PairCache()
        self._start(tuple(ads), now, seed, Names(), Names())

    def _start(
        self, ads: Sequence[ClassAd], now: int, seed: int, row_names: Names, other_names: Names
    ) -> None:
        self.now = now
        self._rows = TableRows(ads, row_names)
        self._evaluator = Evaluator(self._rows, other_names, now, seed, self._pairs)
        self.entry = self._rows.entry
        """Returns one attribute of one row, without building the row's ad."""

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def rows_read(self) -> Set[str]:
        """The lower-cased names that have been read from any row."""
        return self._rows.versions.names.bits.keys()

    @property
    def others_read(self) -> Set[str]:
        """The lower-cased names that have been read from any other ad."""
        return self._evaluator.other_names.bits.keys()

    @property
    def overlaid(self) -> Set[str]:
        return self._rows.overlays.keys()

    def is_updated(self, row: int) -> bool:
        return row in self._rows.altered

    @contextmanager
    def recording(self) -> Iterator[Basis]:
        """Note what the evaluations within the block rest on."""
        self._evaluator.basis = basis = Basis(self._rows.versions.names)
        try:
            yield basis
        finally:
            self._evaluator.basis = None

    def attribute(self, name: str, other: ClassAd | None = None, reads: set[str] | None = None) -> Column:
        """Evaluate each row's own attribute `name`, with the row as MY and `other` as TARGET."""
        if other is None:
            return self._evaluator.run(name.lower(), Side.LONE_ROW, EMPTY_AD, reads)
        return self._evaluator.run(name.lower(), Side.ROW, other, reads)

    def evaluate(self, expr: Expr, other: ClassAd | None = None, reads: set[str] | None = None) -> Column:
        """Evaluate `expr` with each row as MY and `other` as TARGET."""
        if other is None:
            return self._evaluator.run(expr, Side.LONE_ROW, EMPTY_AD, reads)
        return self._evaluator.run(expr, Side.ROW, other, reads)

    def evaluate_from(self, other: ClassAd, expr: Expr, reads: set[str] | None = None) -> Column:
        """Evaluate `expr` with `other` as MY and each row as TARGET."""
        return self._evaluator.run(expr, Side.OTHER, other, reads)

    def true_among(self, rows: BitSet, key: str, other: ClassAd, reads: set[str]) -> BitSet:
        """Those of these rows whose own attribute is true against `other`. The rest are not evaluated."""
        return rows and rows & self._evaluator.run(key, Side.ROW, other, reads, rows).truth().true

    def always_rejected(self, key: str, other: ClassAd, differing: Iterable[str], reads: set[str]) -> Flags:
        """Return rows for which attribute `key` stays untrue however the overlays and `differing` attributes
        change.

        Call it right after evaluating that attribute against `other`. It may miss some such rows.
        """
        evaluator = self._evaluator
        bits = evaluator.bits_of((*differing, *self.overlaid))
        rows, other_reads = rejected_rows(evaluator, key, evaluator.signatures_of(other), bits)
        reads.update(evaluator.other_names.keys(other_reads))
        return unpack(rows, len(self))

    def rejecting_everyone(self, key: str) -> Flags:
        """Some of the rows whose attribute is not true whatever the other ad and the overlays."""
        if len(self) <= FEW_ROWS:
            return np.zeros(len(self), dtype=bool)
        return unpack(rejecting_everyone(self._evaluator, key, self.overlaid), len(self))

    def row_evaluator(self, other: ClassAd, changing: Iterable[str], reads: set[str]) -> RowEvaluator:
        """Return an evaluator of single rows against `other`, for rows whose `changing` attributes will be
        updated.
        """
        return RowEvaluator(self._evaluator, self._rows, other, changing, reads)

    def ad(self, row: int) -> ClassAd:
        """Return a row's ad, with its updates and overlays."""
        return self._rows.ad(int(row))

    def update(self, row: int, changes: Mapping[str, object]) -> None:
        """Set attributes of one row. The new values take precedence over existing overlays."""
        entries = (
            map(entry_for, changes, changes.values()) if type(changes) is dict else ClassAd(changes).entries
        )
        self._rows.update(int(row), entries)

    def overlay(self, name: str, codes: ArrayLike, values: Iterable[object]) -> None:
        """Set attribute `name` of each row to `values[code]`, without copying ads. Code -1 skips the row."""
        self._rows.lay(Overlay(name, np.array(codes, np.intp), list(values)))

    def remove_overlays(self) -> None:
        """Remove every attribute that `overlay` has set, so that the rows show only their own ads."""
        self._rows.remove_overlays()

    def advance(self, ads: Iterable[ClassAd], now: int, seed: int = 0) -> None:
        """Replace the rows and the time. Results are kept for ads that are the same objects as before."""
        ads = tuple(ads)
        rows, evaluator = self._rows, self._evaluator
        rows.remove_overlays()
        if now != self.now:
            rows.versions.touch(CLOCK, slice(None))
        if not ads or not len(rows) or self._knows_too_many_names():
            self._start(ads, now, seed, Names(), Names())
        elif not rows.altered and len(ads) == len(rows) and all(map(is_, ads, rows.originals)):
            self.now = now
            evaluator.set_time(now, seed)
        elif len(ads) <= FEW_ROWS:  # its values are in the pair cache
            self._start(ads, now, seed, rows.versions.names, evaluator.other_names)
        else:
            mapping = RowMapping(rows.sources_of(ads), len(rows))
            self._start(ads, now, seed, rows.versions.names, evaluator.other_names)
            self._evaluator.attributes.inherit(evaluator.attributes, mapping)
            self._evaluator.memo.inherit(evaluator.memo, mapping)

    def borrow(self, lender: "Table", rows: Indices, differing: Collection[str]) -> None:
        """Reuse the results of a larger table until the next `advance`.

        This table's ads must equal the `rows` of `lender`, except in overlays and the `differing` attributes.
        """
        mapping = RowMapping(rows, len(lender))
        self._evaluator.shared_memo = SharedMemo(
            lender._evaluator, mapping, {*differing, *lender._rows.overlays}
        )
        self._evaluator.attributes.borrow(lender._evaluator.attributes, mapping, differing)

    def _knows_too_many_names(self) -> bool:
        """Whether to start afresh. Each attribute name ever read takes a bit, and bits are never freed."""
        known = len(self.rows_read) + len(self._evaluator.other_names.bits)
        return known > _MAX_NAMES + 4 * len(self)
