"""Reads a sequence of bracketed ads, bare or in a list. The new and JSON formats share this."""

import re
from collections.abc import Callable

from classads.ad import ClassAd
from classads.errors import InputError, ParseError

COMMENT = r"//[^\n]*+|/\*.*?\*/"
BANNER = r"(?m:^(?:#|-- )[^\n]*+)"
_GAP = re.compile(rf"(?>[\s,]++|{COMMENT}|{BANNER})++", re.DOTALL)


def read_sequence(
    text: str, ad_at: Callable[[int], tuple[ClassAd, int]], *, ad_opens: str, list_brackets: str
) -> list[ClassAd]:
    """Read all the ads of a text. `ad_at` reads one ad at an offset, and returns it with its end."""
    ads: list[ClassAd] = []
    place, list_start = 0, None
    while place < len(text):
        if gap := _GAP.match(text, place):
            place = gap.end()
        elif text[place] == ad_opens:
            ad, place = ad_at(place)
            ads.append(ad)
        elif text[place] == list_brackets[list_start is not None]:
            list_start = place if list_start is None else None
            place += 1
        else:
            raise located(ParseError(f"expected `{ad_opens}`, which begins an ad"), text, place)
    if list_start is not None:
        unclosed = ParseError("this list of ads never ends", fix=f"close it with `{list_brackets[1]}`")
        raise located(unclosed, text, list_start)
    return ads


def located(error: InputError, text: str, place: int) -> InputError:
    """The error, pointing at a place in the text."""
    line_start = text.rfind("\n", 0, place) + 1
    line_end = text.find("\n", place)
    error.line = text.count("\n", 0, place) + 1
    error.column = place - line_start + 1
    error.source_line = text[line_start : line_end if line_end >= 0 else None]
    return error
