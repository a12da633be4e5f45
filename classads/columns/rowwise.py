"""Falls back to the scalar evaluator for expressions that have no column form.

Rows that agree on the attributes that an expression reads are evaluated once.
"""

import enum
from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import pairwise
from random import Random
from typing import NamedTuple, cast

import numpy as np

from classads.ad import ClassAd
from classads.columns.bitsets import BitSet, Indices, full, numbered, rows_of
from classads.columns.building import from_rows
from classads.columns.column import Column, Constant, deduplicated, renumbered
from classads.columns.pair_cache import PairCache, ReadSet
from classads.columns.rows import TableRows
from classads.columns.work_limit import ColumnBudget, OverLimitAds
from classads.limits import MAX_STEPS
from classads.nodes import Expr, reference
from classads.scalar import NamesRead, evaluate
from classads.values import ERROR, UNDEFINED, Value

# An ad can define attributes named MY and TARGET, so every `MY.x` and `TARGET.x` depends on them.
SCOPES = frozenset(("my", "target"))

_SHARE_WORTH_NUMBERING = 4


class Side(enum.IntEnum):
    """Which ad is MY: the row with no TARGET, the row with the other ad as TARGET, or the other ad."""

    LONE_ROW = enum.auto()
    ROW = enum.auto()
    OTHER = enum.auto()


class Dependencies:
    """What an evaluation read. It is `unrepeatable` if it used random numbers or returned a whole ad."""

    def __init__(self) -> None:
        self.row_keys = set(SCOPES)
        self.other_keys: set[str] = set()
        self.clock = False
        self.unrepeatable = False
        self.gave_up = False  # the work limit of a whole column was reached

    def add(self, more: "Dependencies") -> None:
        self.row_keys |= more.row_keys
        self.other_keys |= more.other_keys
        self.clock |= more.clock
        self.unrepeatable |= more.unrepeatable
        self.gave_up |= more.gave_up


class _RowTask(NamedTuple):
    subject: Expr | str
    side: Side
    other: ClassAd
    budget: ColumnBudget


class _Numbering:
    """Numbers the distinct definitions of one attribute, and gives each row its number."""

    def __init__(self, rows: TableRows, key: str) -> None:
        self._rows = rows
        self._key = key
        self._stamp = rows.versions.stamp
        self._known: dict[Hashable, int] = {}
        if key in rows.overlays:
            self.codes = np.array(self._codes_of(list(range(len(rows)))), np.intp)
        else:
            codes, entries = numbered(rows.own_entries(key) or [None] * len(rows))
            tokens = [self._known.setdefault(entry and entry.token, len(self._known)) for entry in entries]
            self.codes = np.array(tokens, np.intp)[codes]

    def __len__(self) -> int:
        return len(self._known)

    def refresh(self) -> None:
        versions = self._rows.versions
        changed = versions.changed_rows(versions.names.bit(self._key), self._stamp)
        self._stamp = versions.stamp
        if changed:
            rows = rows_of(changed)
            self.codes[rows] = self._codes_of(rows.tolist())

    def _codes_of(self, rows: list[int]) -> list[int]:
        known, token, key = self._known, self._rows.token, self._key
        return [known.setdefault(token(row, key), len(known)) for row in rows]


class Rowwise:
    def __init__(self, rows: TableRows, now: int, seed: int, pairs: PairCache) -> None:
        self._rows = rows
        self._pairs = pairs
        self._now = now
        self._seed = seed
        self._over_limit = OverLimitAds()
        self._numberings: dict[str, _Numbering] = {}

    @cached_property
    def _rng(self) -> Random:
        return Random(self._seed)

    def evaluate(
        self, expr: Expr, side: Side, other: ClassAd, wanted: BitSet
    ) -> tuple[Column, BitSet, Dependencies]:
        """Evaluate the wanted rows. Return the column, the rows that were skipped, and what was read."""
        size, rows = len(self._rows), rows_of(wanted)
        codes = np.zeros(size, np.intp)
        values, dependencies = self._answers(_RowTask(expr, side, other, ColumnBudget()), rows, codes)
        if side is Side.OTHER or dependencies.other_keys:
            dependencies.other_keys |= SCOPES
        if not dependencies.unrepeatable and all(map(self._is_uniform, dependencies.row_keys)):
            return Constant(size, values[0]), 0, dependencies
        merged, distinct = deduplicated(values)
        return from_rows(size, rows, merged[codes[rows]], distinct), full(size) ^ wanted, dependencies

    def evaluate_each(self, subject: Expr | str, side: Side, other: ClassAd) -> tuple[Column, Dependencies]:
        """Evaluate every row separately. This is fastest for a very small table."""
        task = _RowTask(subject, side, other, ColumnBudget())
        if not isinstance(subject, str):
            values, dependencies = self._cached(task, self._rows.all_ads())
        else:
            entries = [self._rows.entry(row, subject) for row in range(len(self._rows))]
            computed = [
                self._rows.all_ads()[row]
                for row, entry in enumerate(entries)
                if entry and entry.value is None
            ]
            answers, dependencies = self._cached(task, computed)
            dependencies.row_keys.add(subject)
            values = [
                UNDEFINED if entry is None else answers.pop(0) if entry.value is None else entry.value
                for entry in entries
            ]
        if side is Side.OTHER or dependencies.other_keys:
            dependencies.other_keys |= SCOPES
        return self._pairs.column(values), dependencies

    def literals(self, key: str) -> Column | None:
        """One attribute of a very small table. None if it is an expression in some row."""
        entry_of = self._rows.entry
        values = [
            entry.value if (entry := entry_of(row, key)) else UNDEFINED for row in range(len(self._rows))
        ]
        return None if None in values else self._pairs.column(cast(list[Value], values))

    def value(self, subject: Expr | str, side: Side, other: ClassAd, row: int) -> tuple[Value, Dependencies]:
        if isinstance(subject, str) and self._rows.entry(row, subject) is None:
            return UNDEFINED, Dependencies()
        (value,), dependencies = self._one_by_one(
            _RowTask(subject, side, other, ColumnBudget()), [self._rows.ad(row)]
        )
        return value, dependencies

    def _answers(self, task: _RowTask, wanted: Indices, codes: Indices) -> tuple[list[Value], Dependencies]:
        """Return the distinct results, and set each wanted row's index into them in `codes`.

        Evaluate one row of a group, then split the group by the attributes that this read. Rows that agree
        with the first share its result, and each other part becomes a new group.
        """
        values: list[Value] = []
        dependencies = Dependencies()
        single_rows: list[int] = []
        pending: list[tuple[Indices, set[str]]] = [(wanted, set())]
        while pending:
            rows, agreed = pending.pop()
            first = rows.item(0)
            answer, found = self._one_by_one(task, [self._rows.ad(first)])
            dependencies.add(found)
            codes[first] = len(values)
            if found.unrepeatable:
                single_rows += rows[1:].tolist()
            elif len(rows) > 1:
                groups, alone = self._split(rows, sorted(found.row_keys - agreed))
                single_rows += [row for row in alone if row != first]
                for alike in groups:
                    if alike.item(0) == first:
                        codes[alike] = len(values)
                    else:
                        pending.append((alike, agreed | found.row_keys))
            values += answer
        answers, found = self._one_by_one(task, map(self._rows.ad, single_rows))
        dependencies.add(found)
        codes[single_rows] = np.arange(len(values), len(values) + len(single_rows))
        return values + answers, dependencies

    def _cached(self, task: _RowTask, ads: Iterable[ClassAd]) -> tuple[list[Value], Dependencies]:
        """Like `_one_by_one`, but skips the pairs of ads whose value is in the cache."""
        topic, other, now = (task.subject, task.side), task.other, self._now
        found, values = Dependencies(), list[Value]()
        for ad in ads:
            if known := self._pairs.find(topic, ad, other, now):
                value, read = known
                found.row_keys.update(read.row)
                found.other_keys.update(read.other)
                found.clock |= read.clock
            else:
                left = task.budget.left
                (value,), own = self._one_by_one(task, [ad])
                found.add(own)
                if not (own.unrepeatable or task.budget.left < left):
                    if task.side is Side.OTHER or own.other_keys:
                        own.other_keys |= SCOPES
                    read = ReadSet(tuple(sorted(own.row_keys)), tuple(sorted(own.other_keys)), own.clock)
                    self._pairs.keep(topic, ad, other, now, value, read)
            values.append(value)
        return values, found

    def _one_by_one(self, task: _RowTask, ads: Iterable[ClassAd]) -> tuple[list[Value], Dependencies]:
        subject, side, other, budget = task
        expr = reference(subject) if isinstance(subject, str) else subject
        found, values = Dependencies(), list[Value]()
        from_other, partner = side is Side.OTHER, None if side is Side.LONE_ROW else other
        reads = NamesRead()
        reads.my, reads.target = (
            (found.other_keys, found.row_keys) if from_other else (found.row_keys, found.other_keys)
        )
        for ad in ads:
            if budget.is_spent or (self._over_limit and self._is_over_limit(task, ad, found)):
                values.append(ERROR)
                continue
            my, target = (other, ad) if from_other else (ad, partner)
            values.append(evaluate(expr, my, target, self._now, rng=self._rng, reads=reads))
            budget.charge(reads.steps)
            if reads.steps > MAX_STEPS:
                self._over_limit.note((subject, side, "row"), ad, found.row_keys, other, found.other_keys)
                self._over_limit.note((subject, side, "other"), other, found.other_keys, ad, found.row_keys)
            found.unrepeatable |= _holds(values[-1], ad, other)
        found.clock, found.gave_up = reads.clock, budget.is_spent
        found.unrepeatable |= reads.random
        return values, found

    def _is_over_limit(self, task: _RowTask, ad: ClassAd, found: Dependencies) -> bool:
        subject, side, other, _ = task
        row_keys = self._over_limit.blamed_names((subject, side, "row"), ad)
        other_keys = self._over_limit.blamed_names((subject, side, "other"), other)
        found.row_keys.update(row_keys)
        found.other_keys.update(other_keys)
        return bool(row_keys or other_keys)

    def _split(self, rows: Indices, keys: list[str]) -> tuple[list[Indices], list[int]]:
        """Split rows by their values for `keys`. Return the groups, each in ascending order, and the single
        rows.
        """
        combined, count = np.zeros(len(rows), np.intp), 1
        for key in keys:
            codes, distinct = self._codes(rows, key)
            if distinct > 1:
                used, combined = renumbered(combined * distinct + codes, count * distinct)
                count = len(used)
        if count == 1:
            return [rows], []
        sizes = np.bincount(combined)
        alone = sizes[combined] == 1
        order = combined[~alone].astype(np.min_scalar_type(count)).argsort(kind="stable")
        ordered, ends = rows[~alone][order], sizes[sizes > 1].cumsum().tolist()
        return [ordered[start:end] for start, end in pairwise([0, *ends])], rows[alone].tolist()

    def _codes(self, rows: Indices, key: str) -> tuple[Indices, int]:
        """Number the rows' definitions of one attribute. Return the numbers, and an upper bound on them."""
        if key in self._numberings or len(rows) > len(self._rows) // _SHARE_WORTH_NUMBERING:
            numbering = self._numbering(key)
            return numbering.codes[rows], len(numbering)
        known: dict[Hashable, int] = {}
        codes = [known.setdefault(self._rows.token(row, key), len(known)) for row in rows.tolist()]
        return np.array(codes, np.intp), len(known)

    def _is_uniform(self, key: str) -> bool:
        return (key in SCOPES or key in self._numberings) and len(self._numbering(key)) == 1

    def _numbering(self, key: str) -> _Numbering:
        if key not in self._numberings:
            self._numberings[key] = _Numbering(self._rows, key)
        self._numberings[key].refresh()
        return self._numberings[key]


def _holds(value: Value, one: ClassAd, another: ClassAd) -> bool:
    if isinstance(value, list):
        return any(_holds(item, one, another) for item in value)
    return value is one or value is another
