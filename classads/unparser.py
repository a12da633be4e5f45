"""Expression to text, as HTCondor prints it."""

import math
import re
from collections.abc import Iterable
from datetime import datetime, timedelta

from classads import nodes
from classads.constants import KEYWORDS, LETTER_ESCAPES
from classads.nodes import Expr
from classads.times import format_duration, format_moment
from classads.values import Scalar, to_bytes

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_RESERVED = {*KEYWORDS, "is", "isnt"}
_NEEDS_ESCAPE = {quote: re.compile(rf"[^ -~]|[\\{quote}]") for quote in "\"'"}
_ESCAPES = {char: letter for letter, char in LETTER_ESCAPES.items()} | {char: char for char in "\\\"'"}
_PLAIN_PIECES = {",": ", ", " !": "!", " -": "-", " +": "+", " ~": "~"}
_OLD_OPERATORS = {"is": "=?=", "isnt": "=!="}


def unparse(expr: Expr, old: bool = False, *, exact: bool = False) -> str:
    """The text of an expression in the new syntax, or with `old` as long-form ads spell it.

    HTCondor prints 16 digits of a real. With `exact`, one that needs a 17th gets it.
    """
    if isinstance(expr, nodes.Literal) and not exact:
        return unparse_scalar(expr.value, old)
    return _print(expr, old, faithful=True, exact=exact)


def unparse_plainly(expr: Expr) -> str:
    """The text of an expression as people write it in submit and configuration files, for messages."""
    return _print(expr, old=True, faithful=True, plain=True)


def display(expr: Expr) -> str:
    """Exactly what HTCondor prints. It drops the quotes of `ad.'odd name'`, so it may not read back."""
    return _print(expr, old=False, faithful=False)


def _print(expr: Expr, old: bool, faithful: bool, exact: bool = False, plain: bool = False) -> str:
    texts: list[str] = []
    pending: list[Expr | str] = [expr]
    while pending:
        part = pending.pop()
        if isinstance(part, str):
            texts.append(_PLAIN_PIECES.get(part, part) if plain else part)
        elif exact and isinstance(part, nodes.Literal) and _needs_17_digits(part.value):
            texts.append(repr(part.value))
        else:
            pending += reversed(_parts(part, old, faithful))
    return "".join(texts)


def _needs_17_digits(value: Scalar) -> bool:
    return isinstance(value, float) and math.isfinite(value) and float(f"{value:.16G}") != value


def unparse_scalar(value: Scalar, old: bool = False) -> str:
    if isinstance(value, str):
        return '"' + value.replace('"', '\\"') + '"' if old else _quoted(value, '"')
    if isinstance(value, float):
        return _real(value, old)
    if isinstance(value, datetime):
        return f'absTime("{format_moment(value)}")'
    if isinstance(value, timedelta):
        return f'relTime("{format_duration(value.total_seconds())}")'
    return str(value).lower()


def unparse_name(name: str) -> str:
    """An attribute's name, in single quotes if it needs them."""
    return name if _is_plain(name) and name.lower() != "parent" else _quoted(name, "'")


def _bare_name(name: str, faithful: bool) -> str:
    return unparse_name(name) if faithful and not _is_plain(name) else name


def _is_plain(name: str) -> bool:
    return bool(_PLAIN_NAME.fullmatch(name)) and name.lower() not in _RESERVED


def _parts(expr: Expr, old: bool, faithful: bool) -> list[Expr | str]:
    """Return a node as a sequence of text pieces and child nodes."""
    match expr:
        case nodes.Literal(value):
            return [unparse_scalar(value, old)]
        case nodes.Reference(name):
            return [unparse_name(name)]
        case nodes.Select(base, name):
            return [base, ".", _bare_name(name, faithful)]
        case nodes.Chain(operators, operands):
            parts: list[Expr | str] = [operands[0]]
            for operator, operand in zip(operators, operands[1:], strict=True):
                parts += f" {_OLD_OPERATORS.get(operator, operator) if old else operator} ", operand
            return parts
        case nodes.Logical(operator, operands):
            return _joined(f" {operator} ", operands)
        case nodes.Parentheses(inner):
            return ["(", inner, ")"]
        case nodes.Call(name, arguments):
            return [_bare_name(name, faithful), "(", *_joined(",", arguments), ")"]
        case nodes.Unary(operator, operand):
            return [f" {operator}", operand]
        case nodes.Conditional(condition, then, otherwise):
            return [condition, " ? ", then, " : ", otherwise]
        case nodes.Elvis(preferred, fallback):
            return [preferred, " ?: ", fallback]
        case nodes.Subscript(base, index):
            return [base, "[", index, "]"]
        case nodes.RootReference(name):
            return [".", unparse_name(name)]
        case nodes.ListExpr(items):
            return ["{ ", *_joined(",", items), " }"]
        case nodes.Record(names, values):
            parts = []
            for name, item in sorted(zip(names, values, strict=True), key=lambda pair: name_order(pair[0])):
                parts += "; ", unparse_name(name), " = ", item
            return ["[ ", *parts[1:], " ]"]
    raise TypeError(f"cannot print a {type(expr).__name__}")


def name_order(name: str) -> tuple[int, bytes]:
    """The order in which HTCondor keeps the attributes of an ad."""
    encoded = to_bytes(name)
    return len(encoded), encoded.lower()


def _joined(separator: str, items: Iterable[Expr]) -> list[Expr | str]:
    parts: list[Expr | str] = []
    for item in items:
        parts += separator, item
    return parts[1:]


def _quoted(text: str, quote: str) -> str:
    return quote + _NEEDS_ESCAPE[quote].sub(_escape, text) + quote


def _escape(match: re.Match[str]) -> str:
    if match[0] in _ESCAPES:
        return "\\" + _ESCAPES[match[0]]
    return "".join(f"\\{byte:03o}" for byte in to_bytes(match[0]))


def _real(value: float, old: bool) -> str:
    if value == 0:
        return repr(value)
    if math.isnan(value):
        return 'real("NaN")'
    if math.isinf(value):
        return 'real("INF")' if value > 0 else 'real("-INF")'
    if not old:
        return f"{value:.15E}"
    text = f"{value:.16G}"
    return text if "." in text or "E" in text else text + ".0"
