"""Split a Requirements expression into the clauses that must all hold."""

from collections.abc import Sequence

from classads.ad import ClassAd
from classads.nodes import Expr, Logical, Parentheses, Reference, Select, literal, reference, unwrapped


def clauses_of(ad: ClassAd) -> list[Expr]:
    """Return the parts of `Requirements` between `&&`. A name such as `Start` is replaced by its parts."""
    clauses: dict[Expr, None] = {}
    opened, pending = set(), [reference("Requirements")]
    while pending:
        part = unwrapped(pending.pop())
        name = own_name(part)
        entry = None if name is None or name in opened else ad.entry(name)
        if entry is not None and (entry.value is None or name == "requirements"):
            opened.add(name)
            pending.append(entry.expr)
        elif isinstance(part, Logical) and part.operator == "&&":
            pending += reversed(part.operands)
        elif part is not literal(True) and name != "requirements":
            clauses[part] = None
    return list(clauses)


def all_of(clauses: Sequence[Expr]) -> Expr:
    return Logical("&&", (literal(True), *map(Parentheses, clauses))) if clauses else literal(True)


def own_name(expr: Expr) -> str | None:
    """Return `x` if the expression is just `x` or `MY.x`, and otherwise None."""
    if isinstance(expr, Select):
        return expr.key if isinstance(expr.base, Reference) and expr.base.key == "my" else None
    return expr.key if isinstance(expr, Reference) else None
