"""What must never reach a saved cycle."""

import re
from functools import lru_cache

from classads.entries import Entry, entry_for
from classads.nodes import Expr, Literal, Record, children, record, with_children

_ALWAYS = re.compile(r"env|environment|capability|transferkey|.*claimid.*|_condor_priv.*")
# A number or a rule of such a name is no secret: `RequestTokens` may ask for a resource.
_IF_TEXT = re.compile(r"token|secret|passw|credential|(api|access|private|session|signing)_?key")


@lru_cache(maxsize=4096)
def may_be_secret(key: str) -> bool:
    return bool(_ALWAYS.fullmatch(key) or _IF_TEXT.search(key))


def cleaned(entry: Entry) -> Entry | None:
    """None for a secret. Nested ads, such as a member's `Gang`, lose theirs too."""
    if may_be_secret(entry.key) and _is_secret(entry.key, entry.expr):
        return None
    if entry.value is not None or (entry.source is not None and "[" not in entry.source):
        return entry
    expr = _without_secrets(entry.expr)
    return entry if expr is entry.expr else entry_for(entry.name, expr)


def _is_secret(key: str, expr: Expr) -> bool:
    return bool(_ALWAYS.fullmatch(key)) or (may_be_secret(key) and _holds_text(expr))


def _holds_text(expr: Expr) -> bool:
    return isinstance(expr.value, str) if isinstance(expr, Literal) else any(map(_holds_text, children(expr)))


@lru_cache(maxsize=4096)
def _without_secrets(expr: Expr) -> Expr:
    if isinstance(expr, Record):
        pairs = zip(expr.names, expr.values, strict=True)
        return record([(name, _without_secrets(v)) for name, v in pairs if not _is_secret(name.lower(), v)])
    return with_children(expr, tuple(map(_without_secrets, children(expr))))
