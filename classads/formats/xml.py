"""XML: `<c>` is an ad, `<a n="Name">` an attribute, and the element inside it tells the type."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from xml.parsers import expat

from classads.ad import ClassAd
from classads.entries import entry_for
from classads.errors import InputError, ParseError
from classads.formats.sequences import BANNER
from classads.limits import MAX_NESTING
from classads.nodes import Call, Expr, ListExpr, Literal, Record, literal, record
from classads.parser import parse
from classads.values import ERROR, UNDEFINED, from_bytes, to_bytes

_HEADER = '<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n'
_HEADERS = re.compile(rf"(?:{BANNER}\s*+)?<\?xml\s[^>]*+>|<!DOCTYPE[^>\[]*+>")
_BARE_QUOTE = re.compile(r'(\\.)|"|\\\Z', re.DOTALL)
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def _string(text: str) -> Expr:
    """Decode an XML string value, which has the escapes of new syntax but unescaped quotes."""
    if "\\" not in text:
        return Literal(text)
    return parse('"' + _BARE_QUOTE.sub(lambda found: found[1] or "\\" + found[0], text) + '"')


_LEAVES: dict[str, Callable[[str], Expr]] = {
    "s": _string,
    "i": lambda text: literal(int(text)),
    "r": lambda text: Literal(float(text)),
    "e": parse,
    "un": lambda _: Literal(UNDEFINED),
    "er": lambda _: Literal(ERROR),
    "at": lambda text: Call("absTime", (Literal(text),)),
    "rt": lambda text: Call("relTime", (Literal(text),)),
}
_VALUES = frozenset([*_LEAVES, "b", "l", "c"])
_CONTENTS = {
    "": {"file"},
    "file": {"classads", "c"},
    "classads": {"c"},
    "c": {"a"},
    "a": _VALUES,
    "l": _VALUES,
}


@dataclass(slots=True)
class _Element:
    tag: str
    attributes: dict[str, str]
    text: list[str] = field(default_factory=list)
    values: list[Expr] = field(default_factory=list)
    members: list[tuple[str, Expr]] = field(default_factory=list)

    def expr(self) -> Expr:
        text = "".join(self.text)
        if self.tag == "c":
            return record(self.members)
        if self.tag == "l":
            return ListExpr(tuple(self.values))
        if self.tag == "b":
            return Literal(self.attributes.get("v", text).strip().lower() in ("t", "true"))
        try:
            return _LEAVES[self.tag](text)
        except ValueError:
            raise ParseError(f"<{self.tag}> holds {text[:40]!r}, which is not such a number") from None


class _AdBuilder:
    """Makes ads from the events of an XML parser."""

    def __init__(self) -> None:
        self.ads: list[ClassAd] = []
        self.open = [_Element("", {})]

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in _CONTENTS.get(self.open[-1].tag, ()):
            raise ParseError(f"<{tag}> does not belong here", fix="give it the output of condor_status -xml")
        if len(self.open) > MAX_NESTING:
            raise ParseError(f"elements are nested more than {MAX_NESTING} levels deep")
        self.open.append(_Element(tag, attributes))

    def text(self, latin: str) -> None:
        self.open[-1].text.append(_restored(latin))

    def end(self, tag: str) -> None:
        element = self.open.pop()
        parent = self.open[-1]
        if tag == "a":
            if len(element.values) != 1 or not element.attributes.get("n"):
                raise ParseError("an attribute needs a name and one value", fix='write <a n="A"><i>1</i></a>')
            parent.members.append((_restored(element.attributes["n"]), element.values[0]))
        elif parent.tag in ("a", "l"):
            parent.values.append(element.expr())
        elif tag == "c":
            self.ads.append(ClassAd.from_entries(entry_for(*member) for member in element.members))


def _restored(latin: str) -> str:
    """Decode text as UTF-8. It was parsed as Latin-1 so that the XML parser would accept any bytes."""
    if latin.isascii():
        return latin
    return re.sub("[\x80-\xff]+", lambda found: from_bytes(found[0].encode("latin-1")), latin)


def read(text: str) -> list[ClassAd]:
    if "<!ENTITY" in text:
        line = text.count("\n", 0, text.index("<!ENTITY")) + 1
        raise ParseError("XML entities are not allowed", line=line, fix="write their text in place")
    builder = _AdBuilder()
    parser = expat.ParserCreate("ISO-8859-1")
    parser.buffer_text = True
    parser.StartElementHandler = builder.start
    parser.CharacterDataHandler = builder.text
    parser.EndElementHandler = builder.end
    # Wrapping the text in one root element lets a file hold the output of several queries.
    body = _HEADERS.sub(lambda found: "\n" * found[0].count("\n"), text)
    try:
        parser.Parse(to_bytes(f"<file>{body}</file>"), True)
    except expat.ExpatError as error:
        raise ParseError(f"bad XML: {expat.ErrorString(error.code)}", line=error.lineno) from None
    except InputError as error:
        error.line, error.column, error.source_line = parser.CurrentLineNumber, None, None
        raise
    return builder.ads


def write(ads: Iterable[ClassAd]) -> str:
    bodies = [_ad([(entry.name, entry.expr) for entry in ad.entries], "") + "\n\n" for ad in ads]
    return "".join([_HEADER, *bodies, "</classads>\n"])


def _ad(members: Iterable[tuple[str, Expr]], indent: str) -> str:
    inner = indent + "    "
    lines = [
        f'{inner}<a n="{name.translate(_ESCAPES).replace(chr(34), "&quot;")}">{_value(expr, inner)}</a>\n'
        for name, expr in sorted(members, key=lambda member: member[0].lower())
    ]
    return f"<c>\n{''.join(lines)}{indent}</c>"


def _value(expr: Expr, indent: str) -> str:
    match expr:
        case Record(names, values):
            return _ad(zip(names, values, strict=True), indent)
        case ListExpr(items):
            return f"<l>{''.join(_value(item, indent) for item in items)}</l>"
        case Literal(bool(truth)):
            return f'<b v="{"t" if truth else "f"}"/>'
        case Literal(int(number)):
            return f"<i>{number}</i>"
        case Literal(float(real)):
            return f"<r>{real:.15E}</r>".replace("NAN", "NaN") if real else f"<r>{real}</r>"
        case Literal(str()):
            bare = re.sub(r'(\\\\)|\\(")', r"\1\2", str(expr)[1:-1])
            return f"<s>{bare.translate(_ESCAPES)}</s>"
        case Literal(value) if not isinstance(value, (datetime, timedelta)):
            return "<un/>" if value is UNDEFINED else "<er/>"
    return f"<e>{str(expr).translate(_ESCAPES)}</e>"
