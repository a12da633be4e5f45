"""Finds and decodes the numbers, strings and comments in an expression, in the new syntax and the old."""

import re
from collections.abc import Callable
from typing import NamedTuple

from classads.errors import InputError
from classads.syntax_errors import error_at
from classads.values import ERROR, MAX_INTEGER, MIN_INTEGER, UNDEFINED, Scalar, from_bytes, to_bytes

KEYWORDS: dict[str, Scalar] = {"true": True, "false": False, "undefined": UNDEFINED, "error": ERROR}
LETTER_ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}

_ESCAPE = re.compile(rb"\\([0-3][0-7]{0,2}|[4-7][0-7]?|.)", re.DOTALL)
NEW_STRING_BODY = r'(?>[^"\\]++|\\.)*+'
QUOTED_NAME_BODY = r"(?>[^'\\]++|\\.)*+"
_NEW_STRING_PART = re.compile(f'"({NEW_STRING_BODY})"', re.DOTALL)
_EXPONENT = r"(?:[eE][+-]?\d++)?"
_UNCLOSED = {'"': ("string", '"'), "'": ("quoted name", "'"), "/": ("comment", "*/")}
_LONGEST_INTEGER = len(str(MIN_INTEGER))


def _splitter(string_tail: str) -> re.Pattern[str]:
    # Each alternative starts from the same set of first characters, so that `re` can skip ahead quickly.
    # A quote or a comment that is never closed takes the rest of the text.
    return re.compile(
        rf"""(["'/.0-9](?:
              (?<=") (?:{string_tail} | .*)
            | (?<=') (?:{QUOTED_NAME_BODY}' | .*)
            | (?<=/) (?:/[^\n]* | \*(?:.*?\*/|.*))
            | (?<=\.) \d++ {_EXPONENT}
            | (?<=\d) (?<!\w\d) \d*+ (?:\.\d*+)? {_EXPONENT}
        ))""",
        re.ASCII | re.DOTALL | re.VERBOSE,
    )


def number(text: str) -> int | float:
    if not text.lstrip("-").isdigit():
        if text.endswith(".") or ".e" in text.lower():
            raise InputError("a decimal point needs a digit after it", fix="write 5.0, not 5.")
        return float(text)
    if text[0] == "0" and len(text) > 1:
        raise InputError("an integer cannot start with 0", fix="drop the leading zeros, or quote the text")
    # HTCondor reads an integer that does not fit in 64 bits as 0.
    value = int(text) if len(text) <= _LONGEST_INTEGER else 0
    return value if MIN_INTEGER <= value <= MAX_INTEGER else 0


def unescape(body: str) -> str:
    """Decode the escapes in a quoted string of the new syntax."""
    if "\\" in body:
        body = from_bytes(_ESCAPE.sub(_escaped_byte, to_bytes(body)))
    return _without_nul(body)


def _escaped_byte(match: re.Match[bytes]) -> bytes:
    escape = match[1].decode("latin-1")
    if escape[0] in "01234567":
        return bytes([int(escape, 8)])
    return LETTER_ESCAPES.get(escape, escape).encode("latin-1")


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InputError("a string cannot hold a NUL character")
    return text


def _new_string(text: str) -> str:
    body = text[1:-1]
    return unescape("".join(_NEW_STRING_PART.findall(text)) if '"' in body else body)


def _old_string(text: str) -> str:
    return _without_nul(text[1:-1].replace('\\"', '"'))


class Syntax(NamedTuple):
    constant: re.Pattern[str]
    string: Callable[[str], str]

    def split(self, text: str) -> list[str]:
        """Split a text into a list that alternates between other text and constants."""
        pieces = self.constant.split(text + "\n")
        if not pieces[-1]:  # The added newline is missing only if a quote or comment was left open.
            kind, closer = _UNCLOSED[pieces[-2][0]]
            start = len(text) + 1 - len(pieces[-2])
            raise error_at(text, start, f"this {kind} is never closed", f"end it with {closer}")
        return pieces

    def value(self, constant: str) -> Scalar:
        return self.string(constant) if constant[0] == '"' else number(constant)


# Adjacent strings join.
NEW = Syntax(_splitter(rf'{NEW_STRING_BODY}"(?>\s*+"{NEW_STRING_BODY}")*+'), _new_string)
# In the old syntax a backslash escapes only a quote, and not one that ends the line.
OLD = Syntax(_splitter(r'(?>[^"\\]++|\\"(?!\n)|\\)*+"'), _old_string)
