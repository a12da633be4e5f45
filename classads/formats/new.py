"""New syntax: `[ Name = expression; ... ]`, with several ads one after another or in a `{ }` list."""

import re
from collections.abc import Iterable, Iterator

from classads.ad import ClassAd, from_record
from classads.entries import Entry, entry_for
from classads.errors import InputError, ParseError
from classads.nodes import Record, Reference

_COMMENT = r"//[^\n]*+|/\*.*?\*/"
_STRING = r'"(?:[^"\\]++|\\.)*+"'
_QUOTED_NAME = r"'(?:[^'\\]++|\\.)*+'"
_GAP = re.compile(rf"(?:[\s,]++|{_COMMENT}|(?m:^(?:#|-- )[^\n]*+))*+", re.DOTALL)
_TO_MARK = re.compile(rf"(?:[^\[\];\"'/]++|{_STRING}|{_QUOTED_NAME}|{_COMMENT}|/(?!\*))*+(.?)", re.DOTALL)
_ATTRIBUTE = re.compile(
    r"\s*+(?!(?i:is|isnt|true|false|error|undefined)\b)([A-Za-z_]\w*+)\s*+=(?![=?!])", re.ASCII
)
_READS_ALIKE = re.compile(r"(?:[^\\/]++|/(?![/*]))*+")


def read(text: str) -> list[ClassAd]:
    ads: list[ClassAd] = []
    known: dict[str, Entry] = {}
    place = _skip_gap(text, 0)
    list_start = None
    while place < len(text):
        if text[place] == "[":
            ad, place = _ad_at(text, place, known)
            ads.append(ad)
        elif text[place] == ("{" if list_start is None else "}"):
            list_start = place if list_start is None else None
            place += 1
        else:
            raise located(ParseError("expected `[`, which begins an ad"), text, place)
        place = _skip_gap(text, place)
    if list_start is not None:
        raise located(ParseError("this list of ads never ends", fix="close it with `}`"), text, list_start)
    return ads


def _skip_gap(text: str, place: int) -> int:
    gap = _GAP.match(text, place)
    return gap.end() if gap else place


def _ad_at(text: str, start: int, known: dict[str, Entry]) -> tuple[ClassAd, int]:
    """The ad that opens here, and where it ends. Attributes are parsed one by one, as most repeat."""
    from classads.parser import parse

    ends = list(_attribute_ends(text, start))
    pieces = [text[begin + 1 : end] for begin, end in zip([start, *ends], ends, strict=False)]
    if not ends or text[ends[-1]] != "]":
        ends.append(len(text))
    else:
        try:
            entries = [known.get(piece) or _entry(piece, known) for piece in pieces if piece.strip()]
            return ClassAd.from_entries(entries), ends[-1] + 1
        except InputError:
            pass  # The grammar either knows this spelling, or says best what is wrong with it.
    try:
        record = parse(text[start : ends[-1] + 1])
    except InputError as error:
        raise _moved(error, text, start) from None
    assert isinstance(record, Record)
    return from_record(record), ends[-1] + 1


def _attribute_ends(text: str, start: int) -> Iterator[int]:
    """The places of an ad's own semicolons and of its closing bracket."""
    depth = 0
    for found in _TO_MARK.finditer(text, start):
        mark = found[1]
        if mark not in ("[", "]", ";"):
            return
        depth += (mark == "[") - (mark == "]")
        if depth == 0 or (depth == 1 and mark == ";"):
            yield found.start(1)
        if depth == 0:
            return


def _entry(piece: str, known: dict[str, Entry]) -> Entry:
    from classads.parser import parse

    attribute = _ATTRIBUTE.match(piece)
    if attribute is None:
        raise ParseError("not a plain attribute")
    known[piece] = entry_for(attribute[1], parse(piece[attribute.end() :].strip()))
    return known[piece]


def located(error: InputError, text: str, place: int) -> InputError:
    """The error, pointing at a place in the text."""
    line_start = text.rfind("\n", 0, place) + 1
    line_end = text.find("\n", place)
    error.line = text.count("\n", 0, place) + 1
    error.column = place - line_start + 1
    error.source_line = text[line_start : line_end if line_end >= 0 else None]
    return error


def _moved(error: InputError, text: str, start: int) -> InputError:
    """An error in the part of the text that begins at `start`, placed in the whole."""
    for _ in range((error.line or 1) - 1):
        start = text.find("\n", start) + 1
    return located(error, text, start + (error.column or 1) - 1)


def write(ads: Iterable[ClassAd]) -> str:
    lines = [ad_text(ClassAd.from_entries(sorted(ad.entries, key=lambda entry: entry.key))) for ad in ads]
    return "{\n" + "\n,\n".join(lines) + "\n}\n" if lines else ""


def ad_text(ad: ClassAd) -> str:
    return "[ " + "; ".join(f"{Reference(entry.name)} = {_value_text(entry)}" for entry in ad.entries) + " ]"


def _value_text(entry: Entry) -> str:
    """Long-form text is new syntax too, unless it has backslashes or comments. That spares the parser."""
    return entry.source if entry.source and _READS_ALIKE.fullmatch(entry.source) else str(entry.expr)
