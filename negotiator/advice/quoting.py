"""Quote an expression, or a clause of it, as its author wrote it."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from classads.ad import ClassAd
from classads.errors import InputError
from classads.nodes import Expr, Logical, Parentheses
from classads.parser import parse_old
from classads.unparser import unparse_plainly

_LONGEST_TEXT = 4000


def quote(expr: Expr, ad: ClassAd | None = None, also: Iterable[str | None] = ()) -> str:
    """Return the text of `expr` in the ad's own text, or in `also`. If neither was kept, spell it anew."""
    entries = () if ad is None else ad.entries
    for text in (*also, *(entry.source for entry in entries if entry.value is None)):
        if text and len(text) <= _LONGEST_TEXT and (found := _texts_in(text).get(expr)):
            return found
    return unparse_plainly(expr)


@lru_cache(maxsize=1024)
def _texts_in(text: str) -> dict[Expr, str]:
    """Return the text of the whole expression, and of each of its clauses."""
    return dict(reversed(list(_parts(text.strip()))))


def _parts(text: str) -> Iterator[tuple[Expr, str]]:
    expr = _parsed(text)
    if expr is None:
        return
    yield expr, text
    if isinstance(expr, Parentheses) and text.startswith("("):
        yield from _parts(text[1:-1].strip())
    elif isinstance(expr, Logical) and expr.operator == "&&":
        # A piece that does not parse was cut inside brackets or a string, and goes on in the next one.
        pieces: list[str] = []
        for piece in text.split("&&"):
            pieces.append(piece)
            if _parsed(clause := "&&".join(pieces).strip()) and clause != text:
                yield from _parts(clause)
                pieces = []


def _parsed(text: str) -> Expr | None:
    try:
        return parse_old(text)
    except InputError:
        return None
