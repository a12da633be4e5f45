"""Finds the rows that a conjunction denies for good: by a clause that reads nothing which could differ."""

from classads import nodes
from classads.columns.bitsets import BitSet, minus
from classads.columns.evaluator import AD_NAMES, Evaluator
from classads.columns.memo import Signatures
from classads.columns.rowwise import Side
from classads.columns.versions import RARE, NameSet
from classads.nodes import Expr, unwrapped

_MAX_DEPTH = 3


def denied(
    evaluator: Evaluator, key: str, other: Signatures, differing: NameSet, depth: int = _MAX_DEPTH
) -> tuple[BitSet, NameSet]:
    """The rows, and what that rests on of the other ad. Only clauses that are remembered are looked at."""
    rows = other_reads = 0
    for expr, group in evaluator.attributes.get(key).groups.items():
        for clause in _clauses(unwrapped(expr)):
            name = clause.key if type(clause) is nodes.Reference and clause.key not in AD_NAMES else None
            known = evaluator.known(name or clause, Side.ROW, other)
            if known and evaluator.holds_whatever(known, differing | RARE):
                among = group & evaluator.attributes.get(name).present if name else group
                rows |= minus(among, known.unknown | known.column.truth().true)
                other_reads |= known.other_reads
            elif known and name and depth and not evaluator.may_differ(name, differing):
                inner_rows, inner_reads = denied(evaluator, name, other, differing, depth - 1)
                rows |= group & inner_rows
                other_reads |= inner_reads
    return rows, other_reads


def _clauses(expr: Expr) -> list[Expr]:
    is_conjunction = isinstance(expr, nodes.Logical) and expr.operator == "&&"
    return list(map(unwrapped, nodes.children(expr))) if is_conjunction else [expr]
