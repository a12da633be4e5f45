"""Encode many ads column by column as two lines of JSON, leaving out secrets.

Ads with the same attribute names form a block. It stores the attributes that are equal in all of its ads
once, a list of values for each other literal attribute, and one packed ad for each row with the rest.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from operator import attrgetter

from classads.ad import ClassAd
from classads.entries import Entry, Layout, entry_for
from negotiator.model.packing import pack, unpack
from negotiator.store.secrets import cleaned, may_be_secret

_BLOCK_SIZE = 250
_PLAIN = {int, str, bool, float}
_value, _entries = attrgetter("value"), attrgetter("entries")


def in_stored_order(ads: Iterable[ClassAd]) -> list[ClassAd]:
    """The ads in the order in which they would come back."""
    return [ad for group in _alike(ads) for ad in group]


def _alike(ads: Iterable[ClassAd]) -> Iterable[list[ClassAd]]:
    alike: dict[Layout, list[ClassAd]] = defaultdict(list)
    for ad in ads:
        alike[ad.layout].append(ad)
    return alike.values()


def to_lines(ads: Iterable[ClassAd]) -> tuple[str, str]:
    """The order of an ad's attributes is not kept, and ads with the same names come back together."""
    parts: list[ClassAd] = []
    blocks = [
        json.dumps(_block(group[start : start + _BLOCK_SIZE], parts), separators=(",", ":"))
        for group in _alike(ads)
        for start in range(0, len(group), _BLOCK_SIZE)
    ]
    return f"[{','.join(blocks)}]", pack(parts)


def from_lines(blocks: str, packed: str) -> list[ClassAd]:
    parts, ads = iter(unpack(packed)), []
    for block in json.loads(blocks):
        shared, count = next(parts), block["count"]
        rests = list(islice(parts, count)) if block["rest"] else None
        for row in range(count):
            own = [entry_for(name, values[row]) for name, values in block["values"].items()]
            ads.append(shared.with_entries([*own, *(rests[row].entries if rests else ())]))
    return ads


def _block(ads: Sequence[ClassAd], parts: list[ClassAd]) -> dict[str, object]:
    """Encode one block. Its shared and per-row ads are appended to `parts`."""
    shared: list[Entry | None] = []
    values: dict[str, list[object]] = {}
    rest: list[Iterable[Entry | None]] = []
    for column in zip(*map(_entries, ads), strict=True):
        first = column[0]
        if column.count(first) == len(ads):
            shared.append(cleaned(first))
        elif not may_be_secret(first.key) and _PLAIN.issuperset(
            map(type, plain := list(map(_value, column)))
        ):
            values[first.name] = plain
        else:
            rest.append(map({entry: cleaned(entry) for entry in set(column)}.__getitem__, column))
    rows = [tuple(shared), *zip(*rest, strict=True)]
    parts += map({row: ClassAd.from_entries(filter(None, row)) for row in set(rows)}.__getitem__, rows)
    return {"count": len(ads), "values": values, "rest": bool(rest)}
