"""Encode ads as compact JSON for the socket and the database. Decoding does not need the ClassAd parser.

    {"attributes": [["Owner", "alice"], ["Rank", {"long": "Memory / 2"}]], "ads": [[0, 1], [0]]}

Each distinct attribute is listed once, and an ad is a list of positions.
"""

import json
from collections.abc import Hashable, Iterable
from functools import lru_cache

from classads.ad import ClassAd
from classads.entries import Entry, ExpressionEntry, entry_for
from classads.errors import InputError
from classads.nodes import Expr, Literal
from classads.values import UNDEFINED


def pack(ads: Iterable[ClassAd]) -> str:
    positions = _Positions()
    packed = [list(map(positions.__getitem__, ad.entries)) for ad in ads]
    return json.dumps({"attributes": positions.attributes, "ads": packed}, separators=(",", ":"))


def unpack(text: str, *, checked: bool = False) -> list[ClassAd]:
    """Read packed ads. Use `checked` for untrusted text: each expression is then parsed at once, and not on
    first use.
    """
    try:
        packed = json.loads(text)
        entries = [_entry(name, content, checked) for name, content in packed["attributes"]]
        return [ClassAd.from_entries(map(entries.__getitem__, positions)) for positions in packed["ads"]]
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"these are not packed ads: {error}") from None


class _Positions(dict[Entry, int]):
    def __init__(self) -> None:
        self.attributes: list[tuple[str, object]] = []
        self._by_meaning: dict[Hashable, int] = {}

    def __missing__(self, entry: Entry) -> int:
        meaning = entry.name, entry.source, entry.source or entry.token  # a token would parse the source
        position = self[entry] = self._by_meaning.setdefault(meaning, len(self.attributes))
        if position == len(self.attributes):
            self.attributes.append((entry.name, _content(entry)))
        return position


def _content(entry: Entry) -> object:
    value = entry.value
    if isinstance(value, int | float | str):
        return value
    if value is UNDEFINED:
        return None
    return _spelled(entry.expr) if entry.source is None else {"long": entry.source}


@lru_cache(maxsize=4096)
def _spelled(expr: Expr) -> dict[str, str]:
    from classads.unparser import unparse

    new = unparse(expr, exact=True)
    # The long form cannot spell every string that needs an escape.
    if "\\" in new or isinstance(expr, Literal):
        return {"new": new}
    return {"long": unparse(expr, old=True, exact=True)}


def _entry(name: str, content: object, checked: bool) -> Entry:
    if not isinstance(content, dict):
        return entry_for(name, content)
    if "long" in content and not checked:
        return ExpressionEntry(name, name.lower(), content["long"])
    from classads.parser import parse, parse_old

    try:
        return entry_for(name, parse_old(content["long"]) if "long" in content else parse(content["new"]))
    except InputError as error:
        error.cause = f"in {name}: {error.cause}"
        raise
