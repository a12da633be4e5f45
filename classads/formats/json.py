r"""JSON: an object for each ad. An expression is a string spelled `"\/Expr(...)\/"`, backslashes included."""

import json
import re
from collections.abc import Iterable
from typing import TypeGuard

from classads.ad import ClassAd
from classads.entries import Entry, entry_for
from classads.errors import InputError, ParseError
from classads.formats.sequences import located, read_sequence
from classads.nodes import Expr, ListExpr, Literal, Record, literal, record
from classads.parser import parse
from classads.unparser import unparse
from classads.values import MAX_INTEGER, MIN_INTEGER, UNDEFINED

# JSON decoding drops the backslashes that mark an expression. So the marks are first replaced by text of the
# same length that no input can contain.
_OPEN, _CLOSE = "\ud800\ud800Expr(", ")\ud800\ud800"
_EXPRESSION = re.compile(r'"(?<!\\")\\/Expr\(((?>[^"\\]++|\\(?!/").)*+)(?<=\))\\/"', re.DOTALL)
_UNSAFE = re.compile(r'["\\\x00-\x1f\x7f\ud800-\udfff]')  # surrogates stand for bytes that are not UTF-8


class _JsonObject(list[tuple[str, object]]):
    """The members of a JSON object, repeated names included."""


def _integer(digits: str) -> int | float:
    return int(digits) if len(digits) <= 20 and MIN_INTEGER <= int(digits) <= MAX_INTEGER else float(digits)


_decoder = json.JSONDecoder(object_pairs_hook=_JsonObject, parse_int=_integer, strict=False)


def read(text: str) -> list[ClassAd]:
    marked = _EXPRESSION.sub(lambda found: f'"{_OPEN}{found[1][:-1]}{_CLOSE}"', text)
    known: dict[tuple[str, type, object], Entry] = {}

    def ad_at(place: int) -> tuple[ClassAd, int]:
        members, end = _object_at(marked, place, text)
        return _ad(members, known, text, place), end

    return read_sequence(text, ad_at, ad_opens="{", list_brackets="[]")


def _object_at(marked: str, place: int, text: str) -> tuple[_JsonObject, int]:
    try:
        return _decoder.raw_decode(marked, place)
    except json.JSONDecodeError as error:
        raise located(ParseError(f"bad JSON: {error.msg}"), text, error.pos) from None
    except RecursionError:
        raise located(ParseError("this ad is nested too deeply"), text, place) from None


def _ad(members: _JsonObject, known: dict[tuple[str, type, object], Entry], text: str, start: int) -> ClassAd:
    entries = []
    try:
        for name, content in members:
            if not isinstance(content, (str, int)):
                entries.append(entry_for(name, _expr(content)))
                continue
            identity = name, type(content), content
            if identity not in known:
                known[identity] = entry_for(name, _expr(content) if _is_expression(content) else content)
            entries.append(known[identity])
    except (InputError, RecursionError) as error:
        cause = error.cause if isinstance(error, InputError) else "it is nested too deeply"
        place = max(start, text.find(json.dumps(name), start))
        raise located(ParseError(f"in {name}: {cause}"), text, place) from None
    return ClassAd.from_entries(entries)


def _expr(content: object) -> Expr:
    if isinstance(content, _JsonObject):
        return record([(name, _expr(member)) for name, member in content])
    if isinstance(content, list):
        return ListExpr(tuple(map(_expr, content)))
    return parse(content[len(_OPEN) : -len(_CLOSE)]) if _is_expression(content) else literal(content)


def _is_expression(content: object) -> TypeGuard[str]:
    return isinstance(content, str) and content.startswith(_OPEN)


def write(ads: Iterable[ClassAd]) -> str:
    objects = [_object([(entry.name, entry.expr) for entry in ad.entries], "") for ad in ads]
    return "[\n" + "\n,\n".join(objects) + "\n]\n" if objects else ""


def _object(members: Iterable[tuple[str, Expr]], indent: str) -> str:
    inner = indent + "  "
    ordered = sorted(members, key=lambda member: member[0].lower())
    return _block("{}", [f'"{_escaped(name)}": {_value(expr, inner)}' for name, expr in ordered], indent)


def _block(brackets: str, lines: list[str], indent: str) -> str:
    body = ",".join(f"\n{indent}  {line}" for line in lines)
    return f"{brackets[0]}{body}\n{indent}{brackets[1]}"


def _value(expr: Expr, indent: str) -> str:
    match expr:
        case Record(names, values):
            return _object(zip(names, values, strict=True), indent)
        case ListExpr(items):
            return _block("[]", [_value(item, indent + "  ") for item in items], indent)
        case Literal(str(text)):
            return f'"{_escaped(text)}"'
        case Literal(value) if value is UNDEFINED:
            return "null"
        case Literal(int() | float() as number) if number - number == 0:
            return unparse(expr, old=True)
    return f'"\\/Expr({_escaped(str(expr))})\\/"'


def _escaped(text: str) -> str:
    return _UNSAFE.sub(lambda found: json.dumps(found[0])[1:-1], text)
