"""Finds the rows on which an `&&` expression fails because of a clause that cannot change."""

from collections.abc import Iterable

from classads import nodes
from classads.columns.bitsets import BitSet, minus
from classads.columns.evaluator import AD_NAMES, Evaluator
from classads.columns.memo import Signatures
from classads.columns.rowwise import Side
from classads.columns.tracking import EMPTY_AD
from classads.columns.versions import RARE, NameSet
from classads.nodes import Expr, unwrapped

_MAX_DEPTH = 3


def rejected_rows(
    evaluator: Evaluator, key: str, other: Signatures, differing: NameSet, depth: int = _MAX_DEPTH
) -> tuple[BitSet, NameSet]:
    """Return the rows where attribute `key` has an untrue clause that reads none of the `differing`
    attributes.

    Also return the names that those clauses read from the other ad. Only memoized clauses are examined.
    """
    rows = other_reads = 0
    for expr, group in evaluator.attributes.get(key).groups.items():
        for clause in _clauses(unwrapped(expr)):
            name = clause.key if type(clause) is nodes.Reference and clause.key not in AD_NAMES else None
            known = evaluator.known(name or clause, Side.ROW, other)
            if known and evaluator.is_independent_of(known, differing | RARE):
                among = group & evaluator.attributes.get(name).present if name else group
                rows |= minus(among, known.unknown | known.column.truth().true)
                other_reads |= known.other_reads
            elif known and name and depth and not evaluator.may_differ(name, differing):
                inner_rows, inner_reads = rejected_rows(evaluator, name, other, differing, depth - 1)
                rows |= group & inner_rows
                other_reads |= inner_reads
    return rows, other_reads


def rejecting_everyone(
    evaluator: Evaluator, key: str, ignored: Iterable[str], depth: int = _MAX_DEPTH
) -> BitSet:
    """The rows whose attribute has a failing clause, like `MY.Cpus > 0`, that reads nothing of the other ad.

    Clauses that read one of the `ignored` names do not count.
    """
    rows = 0
    for expr, group in evaluator.attributes.get(key).groups.items():
        for clause in _clauses(unwrapped(expr)):
            if type(clause) is nodes.Reference and clause.key not in AD_NAMES and depth:
                rows |= group & rejecting_everyone(evaluator, clause.key, ignored, depth - 1)
            elif type(clause) is nodes.Chain and not any(type(it) is nodes.Call for it in nodes.walk(clause)):
                column = evaluator.run(clause, Side.ROW, EMPTY_AD, None, group)
                known = evaluator.known(clause, Side.ROW, evaluator.signatures_of(EMPTY_AD))
                if (
                    known
                    and not known.other_reads
                    and evaluator.is_independent_of(known, evaluator.bits_of(ignored))
                ):
                    rows |= minus(group, known.unknown | column.truth().true)
    return rows


def _clauses(expr: Expr) -> list[Expr]:
    is_conjunction = isinstance(expr, nodes.Logical) and expr.operator == "&&"
    return list(map(unwrapped, nodes.children(expr))) if is_conjunction else [expr]
