"""New syntax: `[ Name = expression; ... ]`, with several ads one after another or in a `{ }` list."""

import re
from collections.abc import Iterable, Iterator

from classads.ad import ClassAd, from_record
from classads.constants import NEW_STRING_BODY, QUOTED_NAME_BODY
from classads.entries import Entry, entry_for
from classads.errors import InputError, ParseError
from classads.formats.sequences import COMMENT, located, read_sequence
from classads.nodes import Record
from classads.parser import parse
from classads.unparser import unparse_name

_STRING = f'"{NEW_STRING_BODY}"'
_QUOTED_NAME = f"'{QUOTED_NAME_BODY}'"
_TO_MARK = re.compile(rf"(?>[^\[\];\"'/]++|{_STRING}|{_QUOTED_NAME}|{COMMENT}|/(?!\*))*+(.?)", re.DOTALL)
_ATTRIBUTE = re.compile(
    r"\s*+(?!(?i:is|isnt|true|false|error|undefined)\b)([A-Za-z_]\w*+)\s*+=(?![=?!])", re.ASCII
)
_READS_ALIKE = re.compile(r"(?>[^\\/]++|/(?![/*]))*+")


def read(text: str) -> list[ClassAd]:
    known: dict[str, Entry] = {}
    return read_sequence(text, lambda place: _ad_at(text, place, known), ad_opens="[", list_brackets="{}")


def _ad_at(text: str, start: int, known: dict[str, Entry]) -> tuple[ClassAd, int]:
    """Read the ad that opens at `start`, and return it with its end. Attributes are cached, since most
    repeat.
    """
    ends = list(_attribute_ends(text, start))
    pieces = [text[begin + 1 : end] for begin, end in zip([start, *ends], ends, strict=False)]
    if not ends or text[ends[-1]] != "]":
        ends.append(len(text))
    else:
        try:
            entries = [known.get(piece) or _entry(piece, known) for piece in pieces if piece.strip()]
            return ClassAd.from_entries(entries), ends[-1] + 1
        except InputError:
            pass  # The full parser below either accepts this, or gives a better error.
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
    attribute = _ATTRIBUTE.match(piece)
    if attribute is None:
        raise ParseError("not a plain attribute")
    known[piece] = entry_for(attribute[1], parse(piece[attribute.end() :].strip()))
    return known[piece]


def _moved(error: InputError, text: str, start: int) -> InputError:
    """Adjust the position of an error that was found in `text[start:]` to the whole text."""
    for _ in range((error.line or 1) - 1):
        start = text.find("\n", start) + 1
    return located(error, text, start + (error.column or 1) - 1)


def write(ads: Iterable[ClassAd]) -> str:
    lines = [ad_text(ClassAd.from_entries(sorted(ad.entries, key=lambda entry: entry.key))) for ad in ads]
    return "{\n" + "\n,\n".join(lines) + "\n}\n" if lines else ""


def ad_text(ad: ClassAd) -> str:
    return (
        "[ " + "; ".join(f"{unparse_name(entry.name)} = {_value_text(entry)}" for entry in ad.entries) + " ]"
    )


def _value_text(entry: Entry) -> str:
    """Return an attribute's text in new syntax. Long-form text without backslashes or comments is used
    unparsed.
    """
    return entry.source if entry.source and _READS_ALIKE.fullmatch(entry.source) else str(entry.expr)
