"""The scalar evaluator, for what has no column form. It runs once for rows that agree on what it read."""

import enum
from collections.abc import Hashable, Iterator
from random import Random
from typing import NamedTuple

import numpy as np

from classads.ad import ClassAd
from classads.columns.building import from_rows
from classads.columns.column import Column, Constant, deduplicated, renumbered
from classads.columns.masks import Indices, Mask, full, rows_of
from classads.columns.rows import Rows
from classads.nodes import Expr
from classads.scalar import Reads, evaluate
from classads.values import Value

# An ad may give these names a meaning of its own, so every `MY.x` and `TARGET.x` depends on them.
SCOPES = frozenset(("my", "target"))

_FEW_ROWS = 32


class Side(enum.IntEnum):
    """Which ad an expression is written in."""

    LONE_ROW = enum.auto()
    ROW = enum.auto()
    OTHER = enum.auto()


class Findings:
    """What a run depended on. An `unrepeatable` one used random numbers, or gave a whole ad."""

    def __init__(self) -> None:
        self.row_keys: set[str] = set()
        self.other_keys: set[str] = set()
        self.clock = False
        self.unrepeatable = False


class _Question(NamedTuple):
    expr: Expr
    side: Side
    other: ClassAd
    findings: Findings


class _Numbering:
    """A code for each row's entry of one name, equal where the entries say the same."""

    def __init__(self, rows: Rows, key: str) -> None:
        self._rows = rows
        self._key = key
        self._stamp = rows.versions.stamp
        self._known: dict[Hashable, int] = {}
        self.codes = np.array(self._codes_of(list(range(len(rows)))), np.intp)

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
    def __init__(self, rows: Rows, now: int, seed: int) -> None:
        self._rows = rows
        self._now = now
        self._rng = Random(seed)
        self._numberings: dict[str, _Numbering] = {}

    def evaluate(self, expr: Expr, side: Side, other: ClassAd, wanted: Mask) -> tuple[Column, Mask, Findings]:
        """The column, the rows that were left out of it, and what it depends on."""
        size, findings = len(self._rows), Findings()
        rows = rows_of(wanted)
        codes = np.zeros(size, np.intp)
        values: list[Value] = []
        for alike, value in self._answers(_Question(expr, side, other, findings), rows):
            codes[alike] = len(values)
            values.append(value)
        if side is Side.OTHER or findings.other_keys:
            findings.other_keys |= SCOPES
        if not findings.unrepeatable and all(map(self._is_uniform, findings.row_keys)):
            return Constant(size, values[0]), 0, findings
        merged, distinct = deduplicated(values)
        return from_rows(size, rows, merged[codes[rows]], distinct), full(size) ^ wanted, findings

    def _answers(self, question: _Question, wanted: Indices) -> Iterator[tuple[Indices, Value]]:
        pending: list[tuple[Indices, set[str]]] = [(wanted, set())]
        while pending:
            rows, agreed = pending.pop()
            first = rows.item(0)
            value, keys = self._answer(question, first)
            if len(rows) == 1 or (keys is not None and keys <= agreed):
                yield rows, value
            elif keys is None:
                yield rows[:1], value
                for place in range(1, len(rows)):
                    yield rows[place : place + 1], self._answer(question, rows.item(place))[0]
            else:
                known = agreed | keys
                for alike in self._split(rows, sorted(keys - agreed)):
                    if alike.item(0) == first:
                        yield alike, value
                    else:
                        pending.append((alike, known))

    def _answer(self, question: _Question, row: int) -> tuple[Value, set[str] | None]:
        """One row's value, and the names on which another must agree to share it; None if none may."""
        expr, side, other, findings = question
        ad, reads = self._rows.ad(row), Reads()
        if side is Side.OTHER:
            value = evaluate(expr, other, ad, self._now, rng=self._rng, reads=reads)
            row_keys, other_keys = reads.target, reads.my
        else:
            value = evaluate(
                expr, ad, other if side is Side.ROW else None, self._now, rng=self._rng, reads=reads
            )
            row_keys, other_keys = reads.my, reads.target
        row_keys |= SCOPES
        findings.row_keys |= row_keys
        findings.other_keys |= other_keys
        findings.clock |= reads.clock
        if reads.random or _holds(value, ad, other):
            findings.unrepeatable = True
            return value, None
        return value, row_keys

    def _split(self, rows: Indices, keys: list[str]) -> list[Indices]:
        """The rows in groups that agree on the keys, each in ascending order."""
        if len(rows) <= max(_FEW_ROWS, len(self._rows) // 16):
            groups: dict[Hashable, list[int]] = {}
            for row in rows.tolist():
                groups.setdefault(tuple([self._rows.token(row, key) for key in keys]), []).append(row)
            return [np.array(group, np.intp) for group in groups.values()]
        combined, count = np.zeros(len(rows), np.intp), 1
        for numbering in map(self._numbering, keys):
            if len(numbering) > 1:
                used, combined = renumbered(
                    combined * len(numbering) + numbering.codes[rows], count * len(numbering)
                )
                count = len(used)
        if count == 1:
            return [rows]
        ordered = rows[combined.astype(np.min_scalar_type(count)).argsort(kind="stable")]
        ends = np.bincount(combined).cumsum().tolist()
        return [ordered[start:end] for start, end in zip([0, *ends], ends, strict=False)]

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
