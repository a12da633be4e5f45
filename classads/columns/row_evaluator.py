"""Evaluates one row again after a few of its attributes changed, as when a match takes part of a slot.

Only sub-expressions that read those attributes are evaluated. The others are looked up in the memo.
"""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import TypeAlias

from classads import nodes
from classads.ad import ClassAd
from classads.columns.bitsets import Flags, minus, pack
from classads.columns.column import Constant, Truths
from classads.columns.evaluator import AD_NAMES, Evaluator
from classads.columns.lifting import Parameter, is_if_then_else, is_transparent
from classads.columns.memo import MemoEntry
from classads.columns.rows import TableRows
from classads.columns.rowwise import SCOPES, Side
from classads.columns.tracking import Subject
from classads.compiler import compile_node, compiled, logical
from classads.limits import MAX_STEPS, Abandoned
from classads.nodes import Expr, unwrapped
from classads.operators import BINARY
from classads.scopes import Code, Evaluation
from classads.values import UNDEFINED, Value

RowReader: TypeAlias = Callable[[int], Value]
"""Takes a row's number, and returns an expression's current value for that row."""


class _NotInMemo(Exception):
    """The memo lacks a value that this row needs, so the scalar evaluator must evaluate the row."""


class RowEvaluator:
    """Compiles expressions to `RowReader`s, which are valid while only `changing` attributes change."""

    def __init__(
        self, evaluator: Evaluator, rows: TableRows, other: ClassAd, changing: Iterable[str], reads: set[str]
    ) -> None:
        self._evaluator, self._rows, self._other, self._reads = evaluator, rows, other, reads
        self._changing = rows.versions.names.set_of(changing)
        self._signatures = evaluator.signatures_of(other)
        self._run = Evaluation(compiled, other, None, None, None, None)
        self._row = 0
        self._constants: dict[Code, Value] = {}
        """Compiled sub-expressions that are constant, with their values, for constant folding."""

    def attribute(self, key: str) -> RowReader:
        """Return a reader of each row's own attribute `key`, which is in lower case."""
        return self._reader(key, Side.ROW, self._in_row(key, _undefined))

    def constant(self, key: str, among: Flags) -> "Value | None":
        """Return the value of attribute `key` if it is the same for all rows in `among` and cannot change."""
        attribute = self._evaluator.attributes.get(key)
        for expr, rows in attribute.groups.items():
            known = self._evaluator.known(unwrapped(expr), Side.ROW, self._signatures)
            if known and self._is_fixed(known) and not minus(pack(among), minus(rows, known.unknown)):
                self._reads.update(self._evaluator.other_names.keys(known.other_reads))
                return known.column.constant if isinstance(known.column, Constant) else None
        return None

    def evaluate(self, expr: Expr) -> RowReader:
        return self._reader(expr, Side.ROW, self._code(expr, Side.ROW))

    def evaluate_from(self, expr: Expr) -> RowReader:
        return self._reader(expr, Side.OTHER, self._code(expr, Side.OTHER))

    def _reader(self, subject: Subject, side: Side, code: Code) -> RowReader:
        other, run = self._other, self._run

        def read(row: int) -> Value:
            self._row, run.steps = row, MAX_STEPS
            try:
                return code(other, run)
            except (_NotInMemo, Abandoned, RecursionError):
                value, dependencies = self._evaluator.rowwise.value(subject, side, other, row)
                self._reads |= dependencies.other_keys
                return value

        return read

    def _code(self, expr: Expr, side: Side) -> Code:
        expr = unwrapped(expr)
        if type(expr) is nodes.Literal:
            return self._constant(expr.value)
        if type(expr) is Parameter:
            column = self._evaluator.attributes.parameters[expr][0]
            return lambda ad, run: column.value(self._row)
        if isinstance(expr, nodes.Reference | nodes.Select):
            return self._name(expr, side)
        known = self._evaluator.known(expr, side, self._signatures)
        if known and self._is_fixed(known):
            return self._looked_up(known)
        if not known or not is_transparent(expr):
            return _not_in_memo
        if isinstance(expr, nodes.Call) and is_if_then_else(expr):
            expr = nodes.Conditional(*expr.arguments)
        if isinstance(expr, nodes.Chain | nodes.Unary):
            return self._strict(expr, side)
        branch = cache(partial(self._branch, side=side, whole=known))
        if isinstance(expr, nodes.Logical):
            neutral = expr.operator == "&&"
            operands = map(branch, expr.operands)
            return logical(not neutral, [it for it in operands if self._constants.get(it) is not neutral])
        if isinstance(expr, nodes.Conditional):
            condition, then, otherwise = nodes.children(expr)
            if isinstance(choice := self._constants.get(branch(condition)), bool):
                return branch(then if choice else otherwise)
        return compile_node(expr, branch)

    def _strict(self, expr: nodes.Chain | nodes.Unary, side: Side) -> Code:
        code_of = cache(partial(self._code, side=side))
        if isinstance(expr, nodes.Chain) and len(expr.operands) == 2:
            apply, (left, right) = BINARY[expr.operators[0]], map(code_of, expr.operands)
            if (second := self._constants.get(right)) is not None:
                return lambda ad, run: apply(left(ad, run), second)
            if (first := self._constants.get(left)) is not None:
                return lambda ad, run: apply(first, right(ad, run))
        return compile_node(expr, code_of)

    def _constant(self, value: Value) -> Code:
        def code(ad: ClassAd, run: Evaluation) -> Value:
            return value

        self._constants[code] = value
        return code

    def _branch(self, expr: Expr, side: Side, whole: MemoEntry) -> Code:
        """Compile a branch. If compiling it would record new reads of the other ad, wait until a row takes
        it.
        """
        known = self._evaluator.known(unwrapped(expr), side, self._signatures)
        if known and not known.other_reads & ~whole.other_reads:
            return self._code(expr, side)
        return _when_reached(lambda: self._code(expr, side))

    def _name(self, expr: nodes.Reference | nodes.Select, side: Side) -> Code:
        key = expr.key
        if key in AD_NAMES or key == "currenttime":
            return _not_in_memo
        if isinstance(expr, nodes.Reference):
            if side is Side.OTHER:
                return self._in_other(key, self._in_row(key, _undefined))
            return self._in_row(key, _when_reached(lambda: self._in_other(key, _undefined)))
        scope = expr.base.key if type(expr.base) is nodes.Reference else ""
        if scope not in SCOPES or self._is_defined(scope, side):
            return _not_in_memo
        in_other = (scope == "my") == (side is Side.OTHER)
        return self._in_other(key, _undefined) if in_other else self._in_row(key, _undefined)

    def _is_defined(self, scope: str, side: Side) -> bool:
        if side is Side.OTHER:
            self._reads.add(scope)
            return scope in self._other.layout.index
        return bool(self._evaluator.attributes.get(scope).present)

    def _in_other(self, key: str, if_absent: Code) -> Code:
        self._reads.add(key)
        entry = self._other.entry(key)
        if entry is None:
            return if_absent
        if entry.value is not None:
            return self._constant(entry.value)
        return _when_reached(lambda: self._code(entry.expr, Side.OTHER))

    def _in_row(self, key: str, if_absent: Code) -> Code:
        entry_of, computed = self._rows.entry, None

        def code(ad: ClassAd, run: Evaluation) -> Value:
            nonlocal computed
            entry = entry_of(self._row, key)
            if entry is None:
                return if_absent(ad, run)
            if entry.value is not None:
                return entry.value
            computed = computed or self._row_expression(key)
            return computed(ad, run)

        return code

    def _row_expression(self, key: str) -> Code:
        known = self._evaluator.known(key, Side.ROW, self._signatures)
        if not known or self._rows.versions.names.bit(key) & self._changing:
            return _not_in_memo
        attribute = self._evaluator.attributes.get(key)
        if len(attribute.groups) == 1 and not attribute.ungrouped:
            return self._code(next(iter(attribute.groups)), Side.ROW)
        if self._is_fixed(known):
            return self._looked_up(known)
        groups, codes = list(attribute.groups.items()), dict[Expr, Code]()
        group_of_row: dict[int, Expr | None] = {}

        def code(ad: ClassAd, run: Evaluation) -> Value:
            if (row := self._row) not in group_of_row:
                group_of_row[row] = next((expr for expr, rows in groups if rows >> row & 1), None)
            if (expr := group_of_row[row]) is None:
                raise _NotInMemo
            if expr not in codes:
                codes[expr] = self._code(expr, Side.ROW)
            return codes[expr](ad, run)

        return code

    def _is_fixed(self, known: MemoEntry) -> bool:
        return self._evaluator.is_independent_of(known, self._changing)

    def _looked_up(self, known: MemoEntry) -> Code:
        self._reads.update(self._evaluator.other_names.keys(known.other_reads))
        column, unknown = known.column, known.unknown
        if unknown:
            return lambda ad, run: (
                _not_in_memo(ad, run) if unknown >> self._row & 1 else column.value(self._row)
            )
        if isinstance(column, Constant):
            return self._constant(column.constant)
        if isinstance(column, Truths) and column.truth().true.bit_count() == column.size:
            return self._constant(True)
        value_at = column.reader()
        return lambda ad, run: value_at(self._row)


def _when_reached(make: Callable[[], Code]) -> Code:
    """Put off compiling a branch until a row takes it."""

    code: Code

    def first(ad: ClassAd, run: Evaluation) -> Value:
        nonlocal code
        code = make()
        return code(ad, run)

    code = first
    return lambda ad, run: code(ad, run)


def _undefined(ad: ClassAd, run: Evaluation) -> Value:
    return UNDEFINED


def _not_in_memo(ad: ClassAd, run: Evaluation) -> Value:
    raise _NotInMemo
