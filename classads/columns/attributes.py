"""Builds one attribute of all rows: a column for literal values, and groups of rows for expressions."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache
from itertools import pairwise
from typing import NamedTuple, cast

import numpy as np

from classads.columns.bitsets import BitSet, Indices, mask_of, minus, numbered, pack
from classads.columns.building import chosen, from_codes, patched
from classads.columns.column import Column, Constant, deduplicated, spread
from classads.columns.grouping import ALWAYS_GROUPED, Grouping
from classads.columns.lifting import Parameter
from classads.columns.row_mapping import RowMapping
from classads.columns.rows import Overlay, TableRows
from classads.entries import Entry, entry_for
from classads.nodes import Expr
from classads.values import UNDEFINED, Special, Value

_FEW_VALUES = 64
_ROWS_BUILT_PER_ROW_PATCHED = 4


class Attribute(NamedTuple):
    """One attribute of all rows.

    `literals` has the values of the rows where it is a literal, and UNDEFINED where it is absent. `groups`
    maps each common expression to its rows. The `ungrouped` rows have rare expressions, and are evaluated one
    by one.
    """

    present: BitSet
    literals: Column
    groups: dict[Expr, BitSet]
    ungrouped: BitSet


class Attributes:
    """Builds each attribute when it is first read, and patches it when rows have changed."""

    def __init__(self, rows: TableRows) -> None:
        self.parameters: dict[Parameter, tuple[Column, BitSet]] = {}
        self._rows = rows
        self._own: dict[str, Attribute] = {}
        self._overlaid: dict[str, tuple[Overlay, Attribute, Attribute]] = {}
        self._earlier: dict[str, tuple[Attribute, RowMapping]] = {}
        self._shared: tuple[dict[str, Attribute], RowMapping, Collection[str]] | None = None

    def get(self, key: str) -> Attribute:
        own = self._own.get(key)
        if own is None:
            own = self._own[key] = self._borrowed(key) or self._inherited(key) or self._built(key)
            self._rows.stale[key] = set()
        elif stale := self._rows.stale[key]:
            own = self._own[key] = self._patched(own, key, list(stale))
            stale.clear()
        overlay = self._rows.overlays.get(key)
        if overlay is None:
            return own
        known = self._overlaid.get(key)
        if known is None or known[0] is not overlay or known[1] is not own:
            known = self._overlaid[key] = overlay, own, _overlaid(own, overlay)
        return known[2]

    def inherit(self, earlier: Attributes, mapping: RowMapping) -> None:
        """Reuse the previous table's attributes, and those that it had yet to reuse, if few rows are new."""
        templated = {parameter.key for parameter in earlier.parameters}
        chained = cache(mapping.after)
        found = {key: (attribute, chained(before)) for key, (attribute, before) in earlier._earlier.items()}
        found.update((key, (attribute, mapping)) for key, attribute in earlier._own.items())
        self._earlier = {
            key: (attribute, rows)
            for key, (attribute, rows) in found.items()
            if not attribute.ungrouped
            and key not in templated
            and len(rows.new_rows) * _ROWS_BUILT_PER_ROW_PATCHED < len(self._rows)
        }

    def borrow(self, lender: Attributes, mapping: RowMapping, differing: Collection[str]) -> None:
        """Reuse the literal attributes of a larger table, except those named in `differing`."""
        self._shared = lender._own, mapping, differing

    def _borrowed(self, key: str) -> Attribute | None:
        if self._shared is None or key in self._shared[2] or self._rows.altered:
            return None
        lent, mapping = self._shared[0].get(key), self._shared[1]
        if lent is None or lent.groups or lent.ungrouped:
            return None
        return Attribute(mapping.mask(lent.present), mapping.column(lent.literals), {}, 0)

    def _inherited(self, key: str) -> Attribute | None:
        if key not in self._earlier:
            return None
        old, mapping = self._earlier.pop(key)
        groups = {expr: mapping.mask(rows) for expr, rows in old.groups.items()}
        moved = Attribute(mapping.mask(old.present), mapping.column(old.literals), groups, 0)
        if changed := list(self._rows.altered.union(mapping.new_rows)):
            moved = self._patched(moved, key, changed)
        groups = {expr: rows for expr, rows in moved.groups.items() if rows}
        return (
            moved._replace(groups=groups)
            if len(groups) <= max(1, len(old.groups)) and not moved.ungrouped
            else None
        )

    def _built(self, key: str) -> Attribute:
        per_row = self._rows.own_entries(key)
        if per_row is None:
            return Attribute(0, Constant(len(self._rows), UNDEFINED), {}, 0)
        codes, entries = numbered(per_row)
        present = spread([entry is not None for entry in entries], codes)
        literals = _literals(codes, entries)
        if not any(entry and entry.value is None for entry in entries):
            return Attribute(present, literals, {}, 0)
        if len(entries) == 1 and entries[0]:
            return Attribute(present, literals, {entries[0].expr: present}, 0)
        expr_codes, exprs = numbered(
            [entry.expr if entry and entry.value is None else None for entry in entries]
        )
        by_row = expr_codes[codes]
        order, ends = by_row.argsort(kind="stable").tolist(), np.bincount(by_row).cumsum().tolist()
        members = {
            expr: order[start:end]
            for expr, (start, end) in zip(exprs, pairwise([0, *ends]), strict=True)
            if expr
        }
        grouping = Grouping(key, members, len(self._rows))
        self.parameters |= grouping.parameters
        return Attribute(present, literals, grouping.groups, grouping.ungrouped)

    def _patched(self, old: Attribute, key: str, rows: list[int]) -> Attribute:
        size = len(self._rows)
        entries = [self._rows.own_entry(row, key) for row in rows]
        if not old.present and not any(entries):
            return old
        values = list(map(_literal, entries))
        literals, changed = patched(old.literals, rows, values), mask_of(rows, size)
        if not (old.groups or old.ungrouped or Special in map(type, values)):
            return Attribute(old.present | changed, literals, {}, 0)
        absent = [row for row, entry in zip(rows, entries, strict=True) if entry is None]
        groups = {expr: minus(mask, changed) for expr, mask in old.groups.items()}
        ungrouped = minus(old.ungrouped, changed)
        for row, entry in zip(rows, entries, strict=True):
            if entry is None or entry.value is not None:
                continue
            if entry.expr in groups or len(groups) < ALWAYS_GROUPED:
                groups[entry.expr] = groups.get(entry.expr, 0) | 1 << row
            else:
                ungrouped |= 1 << row
        return Attribute(minus(old.present | changed, mask_of(absent, size)), literals, groups, ungrouped)


def _literals(codes: Indices, entries: list[Entry | None]) -> Column:
    values = list(map(_literal, entries))
    if len(values) > _FEW_VALUES and set(map(type, values)) <= {int, float, Special}:
        return from_codes(codes, values)
    merged, values = deduplicated(values)
    return from_codes(merged[codes], values)


def _literal(entry: Entry | None) -> Value:
    return UNDEFINED if entry is None or entry.value is None else entry.value


def _overlaid(own: Attribute, overlay: Overlay) -> Attribute:
    covered = pack(overlay.codes >= 0)
    if not covered:
        return own
    codes, computed = np.maximum(overlay.codes, 0), 0
    if set(map(type, overlay.values)) <= {int, float}:
        literals = from_codes(codes, cast(list[Value], overlay.values))
    else:
        entries = [entry_for(overlay.name, value) for value in overlay.values]
        computed = spread([entry.value is None for entry in entries], codes) & covered
        literals = _literals(codes, list(entries))
    return Attribute(
        own.present | covered,
        chosen(own.literals, [(covered, literals)]),
        {expr: minus(mask, covered) for expr, mask in own.groups.items()},
        minus(own.ungrouped, covered) | computed,
    )
