"""Reads ads in whichever format the text turns out to have."""

import re
from collections.abc import Iterator
from itertools import chain

from classads.ad import ClassAd
from classads.errors import InputError
from classads.files import FilePath, display_name, read_chunks
from classads.formats import long
from classads.garbage import without_collection

MAX_FILE_BYTES = 2**33

_PREAMBLE = re.compile(r"(?>[ \t]*+(?:(?:#|//|--\s|---)[^\n]*+)?\n)*+")
_OPENINGS = (
    ("xml", re.compile(r"\s*<")),
    ("json", re.compile(r'\s*(?:\[\s*\{|\{\s*"|\[\n*\]\s*\Z)')),
    ("new", re.compile(r"\s*(?:[\[{]|/\*)")),
)


def read(path: FilePath) -> list[ClassAd]:
    """The ads of a file in long, new, JSON or XML form, gzipped or not. "-" is standard input."""
    return _read(read_chunks(path, MAX_FILE_BYTES), display_name(path), checked=True)


def read_ads(text: str, source: str | None = None, *, checked: bool = True) -> list[ClassAd]:
    """Read the ads in a text, which `source` names in errors.

    With `checked` false, long-form expressions are parsed only on use. That suits text that a program wrote.
    """
    return _read(iter([text.removeprefix("\ufeff").replace("\r\n", "\n")]), source, checked=checked)


def format_of(text: str) -> str:
    """The format of ads that begin with this text."""
    start = _preamble_end(text)
    return next((name for name, opening in _OPENINGS if opening.match(text, start)), "long")


def _preamble_end(text: str) -> int:
    """Where the comments and banners above the ads end."""
    preamble = _PREAMBLE.match(text)
    return preamble.end() if preamble else 0


def _read(chunks: Iterator[str], source: str | None, *, checked: bool) -> list[ClassAd]:
    try:
        head = next(chunks, "")
        form = format_of(head)
        with without_collection():
            if form == "long":
                return long.read(chain([head], chunks), checked=checked)
            start = _preamble_end(head)
            blanked = "\n" * head.count("\n", 0, start) + head[start:]
            return _read_whole(form, "".join([blanked, *chunks]))
    except InputError as error:
        error.file = source
        raise


def _read_whole(form: str, text: str) -> list[ClassAd]:
    if form == "xml":
        from classads.formats import xml

        return xml.read(text)
    if form == "json":
        from classads.formats import json

        return json.read(text)
    from classads.formats import new

    return new.read(text)
