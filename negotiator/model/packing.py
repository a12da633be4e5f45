"""Ads as compact JSON, for the socket and the database. Any string survives, and reading it loads no parser.

    {"attributes": [["Owner", "alice"], ["Rank", {"long": "Memory / 2"}]], "ads": [[0, 1], [0]]}

Each distinct attribute is listed once, and an ad is a list of positions.
"""

import json
import math
from collections.abc import Hashable, Iterable

from classads.ad import ClassAd
from classads.entries import Entry, ExpressionEntry, entry_for
from classads.errors import InputError
from classads.values import UNDEFINED


def pack(ads: Iterable[ClassAd]) -> str:
    positions = _Positions()
    packed = [list(map(positions.__getitem__, ad.entries)) for ad in ads]
    return json.dumps({"attributes": positions.attributes, "ads": packed}, separators=(",", ":"))


def unpack(text: str, *, checked: bool = False) -> list[ClassAd]:
    """What a stranger packed must be `checked`: each expression is then parsed at once."""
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
        position = self[entry] = self._by_meaning.setdefault((entry.name, entry.token), len(self.attributes))
        if position == len(self.attributes):
            self.attributes.append((entry.name, _content(entry)))
        return position


def _content(entry: Entry) -> object:
    value = entry.value
    if isinstance(value, int | str) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if value is UNDEFINED:
        return None
    if entry.source is not None:
        return {"long": entry.source}
    from classads.unparser import unparse

    new = unparse(entry.expr)
    # The long form cannot spell every string that needs an escape.
    return {"new": new} if "\\" in new or value is not None else {"long": unparse(entry.expr, old=True)}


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
