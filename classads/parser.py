"""Parses text into an expression, avoiding the slow lark parser where it can.

A lone constant is decoded directly. Other text is reduced to its shape, which is the text without its
constants, and lark parses each shape only once.
"""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING

from classads.caching import BoundedCache
from classads.constants import KEYWORDS, NEW, OLD, Syntax
from classads.errors import InputError, ParseError
from classads.limits import MAX_EXPRESSION_LENGTH
from classads.nodes import Expr, ListExpr, Literal, Reference

if TYPE_CHECKING:
    from classads.templates import ExprTemplate

# The placeholder for a constant in a shape, by its first character. Comments and quoted names are kept whole.
_KINDS = {'"': '"'} | dict.fromkeys(".0123456789", "0")
_NAMES = re.compile(r"\{ *[A-Za-z_]\w*(?:, *[A-Za-z_]\w*){0,99} *\}", re.ASCII)
_RESERVED = frozenset((*KEYWORDS, "is", "isnt"))

_new_texts: BoundedCache[str, Expr] = BoundedCache(budget=2**18)
_old_texts: BoundedCache[str, Expr] = BoundedCache(budget=2**18)
_templates: BoundedCache[Hashable, ExprTemplate] = BoundedCache(budget=2**19)


def parse(text: str) -> Expr:
    """An expression in the new syntax. Raises `ParseError`."""
    return _new_texts.get(text) or _new_texts.put(text, _parse(text, NEW), len(text))


def parse_old(text: str) -> Expr:
    """An expression as long-form ads and configuration files write it: only `\\"` is an escape."""
    return _old_texts.get(text) or _old_texts.put(text, _parse(text, OLD), len(text))


def _parse(text: str, syntax: Syntax) -> Expr:
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise ParseError(
            f"the expression is longer than {MAX_EXPRESSION_LENGTH:,} characters", line=1, column=1
        )
    pieces = syntax.split(text)
    return (
        _lone_constant(pieces, syntax) or _list_of_names(text) or _template(text, pieces).fill(pieces, syntax)
    )


def _lone_constant(pieces: list[str], syntax: Syntax) -> Literal | None:
    if len(pieces) == 1:
        word = pieces[0].strip(" \t\r\n").lower()
        return Literal(KEYWORDS[word]) if word in KEYWORDS else None
    if len(pieces) != 3 or pieces[2].strip(" \t\r\n"):
        return None
    sign, constant = pieces[0].lstrip(" \t\r\n"), pieces[1]
    if (sign, _KINDS.get(constant[0])) not in (("", '"'), ("", "0"), ("-", "0")):
        return None
    try:
        return Literal(syntax.value(sign + constant))
    except InputError:
        return None  # The full parser will report the error.


def _list_of_names(text: str) -> ListExpr | None:
    """Parse a list of bare names without lark. `AvailableGPUs` has different names, and so a new shape, on
    each slot.
    """
    if not _NAMES.fullmatch(text):
        return None
    names = [name.strip() for name in text[1:-1].split(",")]
    return ListExpr(tuple(map(Reference, names))) if _RESERVED.isdisjoint(map(str.lower, names)) else None


def _template(text: str, pieces: list[str]) -> ExprTemplate:
    from classads.templates import ExprTemplate

    shape = pieces.copy()
    shape[1::2] = [_KINDS.get(constant[0], constant) for constant in pieces[1::2]]
    key = tuple(shape)
    return _templates.get(key) or _templates.put(key, ExprTemplate(pieces), len(text))
