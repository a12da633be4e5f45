"""Parses text with grammar.lark into a tree that has holes in place of the constants."""

import re
from functools import cache
from importlib.resources import files
from typing import cast

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from classads import nodes
from classads.constants import KEYWORDS, unescape
from classads.errors import InputError
from classads.limits import MAX_TOKENS
from classads.nodes import Expr
from classads.syntax_errors import error_at, unexpected

_LOOSEST_FIRST = ("||", "&&", "|", "^", "&", "== != is isnt", "< <= > >=", "<< >> >>>", "+ -", "* / %")
_PRECEDENCE = {operator: level for level, row in enumerate(_LOOSEST_FIRST) for operator in row.split()}
_SYNONYMS = {"=?=": "is", "=!=": "isnt"}
_ROUGH_TOKEN = re.compile(r"\w+|[|&=!?<>]{1,3}|\S")


class Hole(Expr):
    """The place of the constant at an offset in the text. `sign` is "-" or empty."""

    __slots__ = __match_args__ = ("offset", "sign")
    offset: int
    sign: str


def parse_skeleton(masked: str, text: str) -> Expr:
    """Parse a text whose constants are masked. Errors quote the text as it was written."""
    if len(masked) > MAX_TOKENS and _ROUGH_TOKEN.subn("", masked, count=MAX_TOKENS + 1)[1] > MAX_TOKENS:
        raise error_at(text, 0, f"the expression has more than {MAX_TOKENS:,} names, values and operators")
    try:
        return cast(Expr, _parser().parse(masked))
    except UnexpectedInput as error:
        at_end = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        raise unexpected(text, masked, None if at_end else error.pos_in_stream) from None
    except InputError as error:
        raise error_at(text, 0, error.cause, error.fix) from None


@cache
def _parser() -> Lark:
    grammar = files("classads").joinpath("grammar.lark").read_text(encoding="utf-8")
    return Lark(grammar, start="expression", parser="lalr", transformer=_SkeletonBuilder())


def _group(operators: list[str], operands: list[Expr]) -> Expr:
    """Turn a flat run of operands and binary operators into a tree, splitting at the lowest precedence."""
    if not operators:
        return operands[0]
    loosest = min(_PRECEDENCE[operator] for operator in operators)
    cuts = [at for at, operator in enumerate(operators) if _PRECEDENCE[operator] == loosest]
    spans = zip([-1, *cuts], [*cuts, len(operators)], strict=True)
    parts = tuple(
        _group(operators[left + 1 : right], operands[left + 1 : right + 1]) for left, right in spans
    )
    if operators[cuts[0]] in ("&&", "||"):
        return nodes.Logical(operators[cuts[0]], parts)
    return nodes.Chain(tuple(operators[at] for at in cuts), parts)


@v_args(inline=True)
class _SkeletonBuilder(Transformer[Token, Expr]):
    def conditional(self, condition: Expr, then: Expr, otherwise: Expr) -> Expr:
        return nodes.Conditional(condition, then, otherwise)

    def operation(self, *parts: Expr | Token) -> Expr:
        operators = [_SYNONYMS.get(part, part.lower()) for part in parts if isinstance(part, Token)]
        return _group(operators, [part for part in parts if isinstance(part, Expr)])

    def prefixed(self, operator: Token, operand: Expr) -> Expr:
        return nodes.Unary(str(operator), operand)

    def elvis(self, preferred: Expr, fallback: Expr) -> Expr:
        return nodes.Elvis(preferred, fallback)

    def select(self, base: Expr, name: str) -> Expr:
        return nodes.Select(base, name)

    def subscript(self, base: Expr, index: Expr) -> Expr:
        return nodes.Subscript(base, index)

    def constant(self, token: Token) -> Expr:
        sign = "-" if token[0] == "-" else ""
        return Hole((token.start_pos or 0) + len(sign), sign)

    def keyword(self, token: Token) -> Expr:
        return nodes.Literal(KEYWORDS[token.lower()])

    def reference(self, name: str) -> Expr:
        return nodes.Reference(name)

    def root_reference(self, name: str) -> Expr:
        return nodes.RootReference(name)

    def call(self, name: str, *arguments: Expr) -> Expr:
        return nodes.Call(name, arguments)

    def parentheses(self, inner: Expr) -> Expr:
        return nodes.Parentheses(inner)

    def list_expr(self, *items: Expr) -> Expr:
        return nodes.ListExpr(items)

    def record(self, *attributes: tuple[str, Expr]) -> Expr:
        return nodes.record(list(attributes))

    def attribute(self, name: str, value: Expr) -> tuple[str, Expr]:
        if not name:
            raise InputError("an attribute needs a name")
        return name, value

    def name(self, token: Token) -> str:
        return unescape(token[1:-1]) if token.type == "QUOTED_NAME" else str(token)
