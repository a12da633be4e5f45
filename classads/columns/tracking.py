"""Records which attributes each evaluation step reads, so that its memoized column is reused only when valid.

Each step is given the rows that are `wanted`. A branch that no wanted row takes is skipped, and the rows that
would have taken it are marked unknown in the result.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Final, Self, TypeAlias, TypeVar

from classads.ad import ClassAd
from classads.columns.bitsets import BitSet, full, minus
from classads.columns.building import chosen
from classads.columns.clock import FOR_EVER
from classads.columns.column import Column, Constant
from classads.columns.lifting import MAX_DEPTH
from classads.columns.memo import Memo, MemoEntry, Signatures
from classads.columns.rowwise import Side
from classads.columns.versions import UNREPEATABLE, Names, Versions
from classads.limits import MAX_STEPS
from classads.nodes import Expr
from classads.values import UNDEFINED

_Owner = TypeVar("_Owner")

# What is evaluated: an expression, or the lower-cased name of an attribute of the rows.
Subject: TypeAlias = Expr | str
# A method that evaluates one kind of subject.
Step: TypeAlias = Callable[[_Owner, Any, Side, BitSet], Column]

EMPTY_AD: Final = ClassAd({})


class NeedsScalar(Exception):
    """These rows must go to the scalar evaluator: their references are circular, too deep or too many."""

    def __init__(self, rows: BitSet) -> None:
        self.rows = rows


class Tracker:
    """The evaluator's base class. It runs steps through the memo, and collects what each one reads."""

    def __init__(self, versions: Versions, other_names: Names) -> None:
        self.memo = Memo(versions)
        self.other_names = other_names
        self._versions = versions
        self._all = full(versions.size)
        self._undefined = Constant(versions.size, UNDEFINED)
        self._other, self._signatures = EMPTY_AD, Signatures(EMPTY_AD, other_names)
        self._depth = self._steps = self._row_reads = self._other_reads = self._unknown = 0
        self._costly = False
        self._horizon = FOR_EVER
        self._is_monotone = False
        """Set by a step, as it returns, if only a part's turning true can turn its result true."""

    def signatures_of(self, other: ClassAd) -> Signatures:
        return self._signatures if other is self._other else Signatures(other, self.other_names)

    def _begin(self, other: ClassAd) -> None:
        if other is not self._other:
            self._other, self._signatures = other, Signatures(other, self.other_names)
        self._depth = self._steps = self._row_reads = self._other_reads = self._unknown = 0
        self._horizon, self._is_monotone = FOR_EVER, False

    def _remembered(self, step: Step[Self], subject: Subject, side: Side, wanted: BitSet) -> Column:
        topic = step, subject, side
        result = self.memo.find(topic, self._signatures)
        if result is None or result.stamp != self._versions.stamp or result.unknown & wanted:
            outer = self._row_reads, self._other_reads, self._unknown, self._steps, self._costly
            horizon = self._horizon
            if result is not None and result.costly:
                result = self._patched(result, step, subject, side, wanted)
            else:
                result = self._computed(step, subject, side, wanted)
            self._row_reads, self._other_reads, self._unknown, self._steps, self._costly = outer
            self._horizon = horizon
            if not result.row_reads & UNREPEATABLE:
                self.memo.keep(topic, self._signatures[result.other_reads], result)
        self._row_reads |= result.row_reads
        self._other_reads |= result.other_reads
        self._steps += result.steps
        if result.horizon is not FOR_EVER:
            self._horizon = self._horizon.with_(result.horizon)
        if self._steps > MAX_STEPS:
            raise NeedsScalar(wanted)
        if result.unknown:
            self._unknown |= result.unknown
        return result.column

    def _computed(self, step: Step[Self], subject: Subject, side: Side, wanted: BitSet) -> MemoEntry:
        if self._depth > MAX_DEPTH:
            raise NeedsScalar(wanted)
        self._steps = self._row_reads = self._other_reads = self._unknown = 0
        self._costly, self._horizon = False, FOR_EVER
        self._depth += 1
        column = step(self, subject, side, wanted)
        self._depth -= 1
        horizon = self._horizon
        if horizon is not FOR_EVER and not self._is_monotone:
            horizon = horizon.either_way()
        self._is_monotone = False
        unknown = self._unknown and minus(self._unknown, wanted)
        return MemoEntry(
            column,
            unknown,
            self._row_reads,
            self._other_reads,
            self._versions.stamp,
            self._costly,
            self._steps,
            horizon,
        )

    def _patched(
        self, old: MemoEntry, step: Step[Self], subject: Subject, side: Side, wanted: BitSet
    ) -> MemoEntry:
        """Update an old entry by evaluating only the wanted rows that have changed or were unknown."""
        gaps = old.unknown | self._versions.changed_rows(old.row_reads, old.stamp)
        if gaps == self._all:
            return self._computed(step, subject, side, wanted)
        if not gaps & wanted:
            return replace(old, unknown=gaps, stamp=self._versions.stamp)
        new = self._computed(step, subject, side, gaps & wanted)
        filled = minus(gaps, new.unknown)
        return MemoEntry(
            chosen(old.column, [(filled, new.column)]),
            gaps ^ filled,
            old.row_reads | new.row_reads,
            old.other_reads | new.other_reads,
            new.stamp,
            True,
            max(old.steps, new.steps),
            new.horizon if old.horizon is FOR_EVER else old.horizon.with_(new.horizon),
        )

    def _where(self, rows: BitSet, step: Step[Self], subject: Subject, side: Side, wanted: BitSet) -> Column:
        """Evaluate a branch that only `rows` take. It is skipped if none of them is wanted."""
        outer = self._unknown
        if not rows & wanted:
            self._unknown = outer | rows
            return self._undefined
        self._unknown = 0
        column = step(self, subject, side, rows & wanted)
        self._unknown = outer | self._unknown & rows
        return column
