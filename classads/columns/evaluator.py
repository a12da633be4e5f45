"""Evaluates an expression for all rows at once, node by node, and memoizes each node's column."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial, reduce
from itertools import repeat
from operator import or_
from typing import NamedTuple

from classads import nodes
from classads.ad import ClassAd
from classads.columns import arrays, clock, distinct
from classads.columns.attributes import Attribute, Attributes
from classads.columns.bitsets import BitSet, minus
from classads.columns.building import chosen, from_truth, kinds_in
from classads.columns.column import Column, Constant
from classads.columns.lifting import Parameter, is_constant, is_if_then_else, value_of
from classads.columns.memo import MemoEntry, Signatures
from classads.columns.pair_cache import PairCache
from classads.columns.row_mapping import RowMapping
from classads.columns.rows import TableRows
from classads.columns.rowwise import SCOPES, Dependencies, Rowwise, Side
from classads.columns.tracking import NeedsScalar, Step, Subject, Tracker
from classads.columns.versions import CLOCK, RARE, UNREPEATABLE, Names, NameSet
from classads.columns.work_limit import ColumnBudget
from classads.entries import token_of
from classads.functions.registry import lookup
from classads.limits import Abandoned
from classads.names import is_the_time
from classads.nodes import Expr
from classads.operators import BINARY, UNARY
from classads.scopes import IMPLICIT_NAMES
from classads.values import ERROR, Scalar, Value

AD_NAMES = (IMPLICIT_NAMES | {"target", "other"}) - {"currenttime"}
_MAX_CONSTANTS = 1024
_MAX_ATTEMPTS = 8
# For a table this small, the scalar evaluator is faster than numpy's overhead for each node.
FEW_ROWS = 8


class Evaluator(Tracker):
    def __init__(self, rows: TableRows, other_names: Names, now: int, seed: int, pairs: PairCache) -> None:
        super().__init__(rows.versions, other_names)
        self.pairs = pairs
        self.attributes = Attributes(rows)
        self._rows = rows
        self._size = len(rows)
        self._constants: dict[Hashable, Constant] = {}
        self.basis: clock.Basis | None = None
        self.set_time(now, seed)

    def set_time(self, now: int, seed: int) -> None:
        self._now = now
        self.shared_memo: SharedMemo | None = None
        self.rowwise = Rowwise(self._rows, now, seed, self.pairs)

    def run(
        self, subject: Subject, side: Side, other: ClassAd, reads: set[str] | None, among: BitSet = 0
    ) -> Column:
        """If `among` is given, the column is right only in those rows."""
        if not self._all:
            return self._undefined
        if isinstance(subject, str) and (literals := self._all_literal(subject)) is not None:
            bit = self._versions.names.bit(subject)
            if self.basis:
                self.basis.add(subject, bit, clock.FOR_EVER)
            return literals
        if self._size <= FEW_ROWS:
            self._begin(other)
            column = self._remembered(Evaluator._each_row, subject, side, self._all)
        else:
            column, scalar_rows = self._by_column(subject, side, other, among or self._all)
            if scalar_rows:
                scalars = self._remembered(Evaluator._by_scalar, subject, side, scalar_rows)
                column = chosen(column, [(scalar_rows, scalars)])
        if self.basis:
            self.basis.add(subject, self._row_reads, self._horizon)
        if reads is not None and self._other_reads:
            reads.update(self.other_names.keys(self._other_reads))
        return column

    def _all_literal(self, key: str) -> Column | None:
        if self._size <= FEW_ROWS:
            return self.rowwise.literals(key)
        own = self._attribute(key)
        return None if own.groups or own.ungrouped else own.literals

    def _by_column(
        self, subject: Subject, side: Side, other: ClassAd, among: BitSet
    ) -> tuple[Column, BitSet]:
        """Evaluate by column, and return the result with the rows that need the scalar evaluator.

        Leaving those rows out keeps one unusual ad from slowing all the others.
        """
        step: Step[Evaluator] = Evaluator._row_attribute if isinstance(subject, str) else Evaluator._evaluate
        wanted = among
        for _ in range(_MAX_ATTEMPTS):
            self._begin(other)
            try:
                return self._where(wanted, step, subject, side, wanted), among ^ wanted
            except NeedsScalar as scalar_rows:
                wanted = minus(wanted, scalar_rows.rows)
        self._begin(other)
        return self._undefined, among

    def _evaluate(self, expr: Expr, side: Side, wanted: BitSet) -> Column:
        while type(expr) is nodes.Parentheses:
            expr = expr.inner
        leaf = _LEAVES.get(type(expr))
        if leaf is not None:
            return leaf(self, expr, side, wanted)
        return self._remembered(_BRANCHES.get(type(expr), Evaluator._one_by_one), expr, side, wanted)

    def _branch(self, rows: BitSet, expr: Expr, side: Side, wanted: BitSet) -> Column:
        return self._where(rows, Evaluator._evaluate, expr, side, wanted)

    def _constant(self, value: Value) -> Constant:
        if isinstance(value, (list, ClassAd)):
            return Constant(self._size, value)
        return self._scalar(value, token_of(value))

    def _scalar(self, value: Scalar, token: Hashable) -> Constant:
        column = self._constants.get(token)
        if column is None:
            if len(self._constants) > _MAX_CONSTANTS:
                self._constants.clear()
            column = self._constants[token] = Constant(self._size, value)
        return column

    def known(self, subject: Subject, side: Side, other: Signatures) -> MemoEntry | None:
        """Return the memo's latest entry for an attribute or a sub-expression, if it has one."""
        step = Evaluator._expressions if isinstance(subject, str) else _BRANCHES.get(type(subject))
        return self.memo.find((step or Evaluator._one_by_one, subject, side), other)

    def is_independent_of(self, known: MemoEntry, changing: NameSet) -> bool:
        """Whether a memo entry is up to date, and read none of the `changing` attributes."""
        return known.stamp == self._versions.stamp and not known.row_reads & changing

    def bits_of(self, keys: Iterable[str]) -> NameSet:
        """The set of those of these names that have been read from a row."""
        return reduce(or_, map(self._versions.names.bits.get, keys, repeat(0)), 0)

    def may_differ(self, key: str, changing: NameSet) -> bool:
        return bool(self._versions.names.bit(key) & changing)

    # Names

    def _literal(self, expr: nodes.Literal, side: Side, wanted: BitSet) -> Column:
        return self._scalar(expr.value, expr)

    def _parameter(self, expr: Parameter, side: Side, wanted: BitSet) -> Column:
        column, rows = self.attributes.parameters[expr]
        self._unknown |= self._all ^ rows
        return column

    def _reference(self, expr: nodes.Reference, side: Side, wanted: BitSet) -> Column:
        key = expr.key
        if key in AD_NAMES:
            return self._remembered(Evaluator._one_by_one, expr, side, wanted)
        if key == "currenttime":
            return (
                self._in_other(key, side, wanted) if side is Side.OTHER else self._in_row(key, side, wanted)
            )
        if side is Side.OTHER:
            self._other_reads |= self.other_names.bit(key)
            if key in self._other.layout.index:
                return self._in_other(key, side, wanted)
            return self._row_attribute(key, Side.ROW, wanted)
        own = self._row_attribute(key, side, wanted)
        lacking = self._all ^ self.attributes.get(key).present
        if side is Side.LONE_ROW or not lacking:
            return own
        borrowed = self._where(lacking, Evaluator._in_other, key, side, wanted)
        return own if borrowed is self._undefined else chosen(own, [(lacking, borrowed)])

    def _select(self, expr: nodes.Select, side: Side, wanted: BitSet) -> Column:
        key, scope = expr.key, expr.base.key if type(expr.base) is nodes.Reference else ""
        if scope not in SCOPES or key in AD_NAMES or self._is_defined(scope, side):
            return self._remembered(Evaluator._one_by_one, expr, side, wanted)
        if side is Side.LONE_ROW and scope == "target":
            return self._undefined
        if (scope == "my") == (side is Side.OTHER):
            return self._in_other(key, side, wanted)
        return self._in_row(key, Side.ROW if side is Side.OTHER else side, wanted)

    def _is_defined(self, key: str, side: Side) -> bool:
        if side is Side.OTHER:
            self._other_reads |= self.other_names.bit(key)
            return key in self._other.layout.index
        return bool(self._attribute(key).present)

    def _in_other(self, key: str, side: Side, wanted: BitSet) -> Column:
        bit = self.other_names.bit(key)
        entry = self._other.entry(key)
        outer = self._other_reads | bit
        column: Column
        if entry is None:
            column = self._time() if key == "currenttime" else self._undefined
        elif entry.value is not None:
            column = self._scalar(entry.value, entry.token)
        else:
            self._other_reads = 0
            self._steps += entry.expr.size
            column = self._remembered(Evaluator._evaluate, entry.expr, Side.OTHER, wanted)
            if self._other_reads & bit:
                raise NeedsScalar(wanted)
        self._other_reads |= outer
        return column

    def _in_row(self, key: str, side: Side, wanted: BitSet) -> Column:
        column = self._row_attribute(key, side, wanted)
        if key != "currenttime":
            return column
        return chosen(self._time(), [(self.attributes.get(key).present, column)])

    def _attribute(self, key: str) -> Attribute:
        self._row_reads |= self._versions.names.bit(key)
        return self.attributes.get(key)

    def _row_attribute(self, key: str, side: Side, wanted: BitSet) -> Column:
        attribute = self._attribute(key)
        if attribute.groups or attribute.ungrouped:
            return self._remembered(Evaluator._expressions, key, side, wanted)
        return attribute.literals

    def _expressions(self, key: str, side: Side, wanted: BitSet) -> Column:
        if self.shared_memo and (column := self._borrowed(self.shared_memo, key, side, wanted)) is not None:
            return column
        attribute = self.attributes.get(key)
        choices = [(rows, self._branch(rows, expr, side, wanted)) for expr, rows in attribute.groups.items()]
        bit = self._versions.names.bit(key)
        if self._row_reads & bit:
            raise NeedsScalar(wanted)
        if attribute.ungrouped:
            choices.append(
                (
                    attribute.ungrouped,
                    self._where(attribute.ungrouped, Evaluator._ungrouped, key, side, wanted),
                )
            )
        self._row_reads |= bit
        self._steps += max([expr.size for expr in attribute.groups], default=0)
        self._is_monotone = True
        return chosen(attribute.literals, choices)

    def _borrowed(self, shared_memo: "SharedMemo", key: str, side: Side, wanted: BitSet) -> Column | None:
        lender = shared_memo.lender
        known = lender.known(key, side, lender.signatures_of(self._other))
        if not (known and lender.is_independent_of(known, RARE)):
            return None
        row_keys = lender._versions.names.keys(known.row_reads)
        if (
            not shared_memo.differing.isdisjoint(row_keys)
            or (unknown := shared_memo.mapping.mask(known.unknown)) & wanted
        ):
            return None
        self._row_reads |= self._versions.names.set_of(row_keys) | known.row_reads & CLOCK
        self._other_reads |= self.other_names.set_of(lender.other_names.keys(known.other_reads))
        self._unknown |= unknown
        self._steps += known.steps
        self._horizon, self._is_monotone = known.horizon, True
        return shared_memo.mapping.column(known.column)

    def _ungrouped(self, key: str, side: Side, wanted: BitSet) -> Column:
        return self._remembered(Evaluator._one_by_one, nodes.Reference(key), side, wanted)

    def _time(self) -> Column:
        self._read_clock(clock.Horizon(self._now + 1, self._now + 1))
        return self._constant(self._now)

    def _read_clock(self, horizon: clock.Horizon) -> None:
        self._row_reads |= CLOCK
        self._horizon = self._horizon.with_(horizon)

    def _clock_comparison(self, expr: nodes.Chain, side: Side, wanted: BitSet) -> None:
        """If the clock is only added or subtracted, put the horizon off until it crosses the other terms."""

        def slope_of_term(term: Expr) -> int:
            before = self._horizon
            self._horizon = clock.FOR_EVER
            column = self._evaluate(term, side, wanted)
            is_now = type(column) is Constant and column.constant == self._now
            is_clock = is_now and self._horizon is not clock.FOR_EVER and is_the_time(term)
            self._horizon = before if is_clock else before.with_(self._horizon.either_way())
            return int(is_clock)

        left, right = (self._evaluate(operand, side, wanted) for operand in expr.operands)
        if left.numeric() is not None and right.numeric() is not None:
            self._horizon = clock.FOR_EVER
            rate = clock.slope(expr.operands[0], slope_of_term) - clock.slope(expr.operands[1], slope_of_term)
            self._read_clock(clock.crossing(expr.operators[0], left, right, rate, self._now))
            self._is_monotone = True

    # Operators and calls

    def _logical(self, expr: nodes.Logical, side: Side, wanted: BitSet) -> Column:
        is_or = expr.operator == "||"
        undecided, decided_true, undefined, error = self._all, 0, 0, 0
        for operand in expr.operands:
            truth = self._branch(undecided, operand, side, wanted).truth()
            if truth.error:
                error |= undecided & truth.error
            undefined |= truth.undefined
            if is_or:
                decided_true |= undecided & truth.true
                undecided = minus(undecided, truth.true | truth.error)
            else:
                undecided &= truth.true | truth.undefined
        undefined &= undecided
        self._is_monotone = not is_or
        return from_truth(self._size, decided_true if is_or else undecided ^ undefined, undefined, error)

    def _conditional(self, expr: Expr, side: Side, wanted: BitSet) -> Column:
        condition, then, otherwise = nodes.children(expr)
        true, undefined, error = self._evaluate(condition, side, wanted).truth()
        false = self._all ^ true ^ undefined ^ error
        choices = [
            (true, self._branch(true, then, side, wanted)),
            (false, self._branch(false, otherwise, side, wanted)),
            (error, self._constant(ERROR)),
        ]
        return chosen(self._undefined, choices)

    def _elvis(self, expr: nodes.Elvis, side: Side, wanted: BitSet) -> Column:
        preferred = self._evaluate(expr.preferred, side, wanted)
        undefined = preferred.truth().undefined
        return chosen(preferred, [(undefined, self._branch(undefined, expr.fallback, side, wanted))])

    def _unary(self, expr: nodes.Unary, side: Side, wanted: BitSet) -> Column:
        operand = self._evaluate(expr.operand, side, wanted)
        column = None if type(operand) is Constant else arrays.unary(expr.operator, operand)
        return self._applied(UNARY[expr.operator], [operand], wanted) if column is None else column

    def _chain(self, expr: nodes.Chain, side: Side, wanted: BitSet) -> Column:
        left = self._evaluate(expr.operands[0], side, wanted)
        for symbol, operand in zip(expr.operators, expr.operands[1:], strict=True):
            left = self._binary(symbol, left, self._evaluate(operand, side, wanted), wanted)
        if self._row_reads & CLOCK and len(expr.operators) == 1 and expr.operators[0] in clock.COMPARISONS:
            self._clock_comparison(expr, side, wanted)
        return left

    def _binary(self, symbol: str, left: Column, right: Column, wanted: BitSet) -> Column:
        column = None if type(left) is Constant is type(right) else arrays.binary(symbol, left, right)
        return self._applied(BINARY[symbol], [left, right], wanted) if column is None else column

    def _call(self, expr: nodes.Call, side: Side, wanted: BitSet) -> Column:
        if is_if_then_else(expr):
            return self._conditional(expr, side, wanted)
        function = lookup(expr.key)
        if function is None or not function.accepts(len(expr.arguments)):
            return self._constant(ERROR)
        if expr.key == "isundefined":
            return self._binary(
                "is", self._evaluate(expr.arguments[0], side, wanted), self._undefined, wanted
            )
        if expr.key == "time":
            return self._time()
        if not function.pure:
            return self._one_by_one(expr, side, wanted)
        arguments = [self._evaluate(each, side, wanted) for each in expr.arguments]
        if function.metered:
            column = self._applied(partial((budget := ColumnBudget()).call, function), arguments, wanted)
            if budget.is_spent:
                self._horizon = clock.UNRELIABLE
            return column
        try:
            return self._applied(function.call_for(map(kinds_in, arguments)), arguments, wanted)
        except Abandoned:
            return self._applied(function.call, arguments, wanted)

    def _list(self, expr: nodes.ListExpr, side: Side, wanted: BitSet) -> Column:
        return self._constant(value_of(expr)) if is_constant(expr) else self._one_by_one(expr, side, wanted)

    def _applied(self, function: Callable[..., Value], arguments: list[Column], wanted: BitSet) -> Column:
        if all(type(argument) is Constant for argument in arguments):
            return self._constant(function(*[argument.value(0) for argument in arguments]))
        column, left_out = distinct.apply(function, arguments, wanted)
        self._unknown |= left_out
        self._costly = True
        return column

    def _one_by_one(self, expr: Expr, side: Side, wanted: BitSet) -> Column:
        column, left_out, dependencies = self.rowwise.evaluate(expr, side, self._other, wanted)
        self._unknown |= left_out
        self._note(dependencies)
        self._costly = True
        return column

    def _each_row(self, subject: Subject, side: Side, wanted: BitSet) -> Column:
        column, dependencies = self.rowwise.evaluate_each(subject, side, self._other)
        self._note(dependencies)
        return column

    def _note(self, dependencies: Dependencies) -> None:
        self._row_reads |= self._versions.names.rough_set_of(dependencies.row_keys)
        self._row_reads |= UNREPEATABLE * dependencies.unrepeatable
        if dependencies.clock:
            self._time()
        if dependencies.gave_up:
            self._horizon = clock.UNRELIABLE
        self._other_reads |= self.other_names.set_of(dependencies.other_keys)

    def _by_scalar(self, subject: Subject, side: Side, wanted: BitSet) -> Column:
        if not isinstance(subject, str):
            return self._one_by_one(subject, side, wanted)
        present = self._attribute(subject).present
        return chosen(
            self._undefined,
            [(present, self._where(present, Evaluator._ungrouped, subject, side, wanted))],
        )


class SharedMemo(NamedTuple):
    """A larger table whose memo can be used. It has the same rows, except in the `differing` attributes."""

    lender: Evaluator
    mapping: RowMapping
    differing: set[str]


_LEAVES: dict[type[Expr], Step[Evaluator]] = {
    nodes.Literal: Evaluator._literal,
    nodes.Reference: Evaluator._reference,
    nodes.Select: Evaluator._select,
    Parameter: Evaluator._parameter,
}
_BRANCHES: dict[type[Expr], Step[Evaluator]] = {
    nodes.Logical: Evaluator._logical,
    nodes.Conditional: Evaluator._conditional,
    nodes.Elvis: Evaluator._elvis,
    nodes.Unary: Evaluator._unary,
    nodes.Chain: Evaluator._chain,
    nodes.Call: Evaluator._call,
    nodes.ListExpr: Evaluator._list,
}
