"""Prints ads as HTCondor's tools do."""

from collections.abc import Callable, Iterable

from classads.ad import ClassAd
from classads.formats import json, long, new, xml

_WRITERS: dict[str, Callable[[Iterable[ClassAd]], str]] = {
    "long": long.write,
    "new": new.write,
    "json": json.write,
    "xml": xml.write,
}


def write(ads: Iterable[ClassAd], form: str = "long") -> str:
    """Ads in "long", "new", "json" or "xml" form, each with its attributes in order of name."""
    return _WRITERS[form](ads)
