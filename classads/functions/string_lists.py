"""Lists written as one string, such as "a, b, c"."""

import re
from collections.abc import Callable
from functools import lru_cache, reduce
from operator import add

from classads.functions.conversions import leading_real, truncated
from classads.functions.registry import Undefined, function
from classads.values import ERROR, UNDEFINED, Special, Value, from_bytes, to_bytes

DELIMITERS = ", "
_MEMBER_DELIMITERS = ", \t\r\n"
_SHORT_LIST = 1000
_EMPTY_HEXADECIMAL = re.compile(rb"[+-]?0x(?![\da-f.])", re.IGNORECASE)
# Where HTCondor starts its running minimum and maximum: the bounds of a positive 32-bit real.
_LARGEST_FLOAT = 3.4028234663852886e38
_SMALLEST_FLOAT = 1.1754943508222875e-38


def _cut(text: str, delimiters: str) -> list[bytes]:
    marks = to_bytes(delimiters)
    return to_bytes(text).translate(bytes.maketrans(marks, bytes(len(marks)))).split(b"\0")


def items_of(text: str, delimiters: str) -> list[bytes]:
    """The items without the blanks around them. Empty ones are dropped."""
    return list(filter(None, map(bytes.strip, _cut(text, delimiters))))


@function("stringListSize")
def string_list_size(text: str, delimiters: str = DELIMITERS) -> Value:
    return len(items_of(text, delimiters))


def _summarize(text: str, delimiters: str, summary: Callable[[list[float]], float], empty: Value) -> Value:
    items = items_of(text, delimiters)
    numbers = [number for item in items if isinstance(number := leading_real(from_bytes(item)), float)]
    if len(numbers) < len(items) or any(map(_EMPTY_HEXADECIMAL.match, items)):
        return ERROR
    if not numbers:
        return empty
    return (
        summary(numbers)
        if any(item.strip(b"+-0123456789") for item in items)
        else truncated(summary(numbers))
    )


@function("stringListSum")
def string_list_sum(text: str, delimiters: str = DELIMITERS) -> Value:
    return _summarize(text, delimiters, lambda numbers: reduce(add, numbers, 0.0), empty=0.0)


@function("stringListAvg")
def string_list_avg(text: str, delimiters: str = DELIMITERS) -> Value:
    return _summarize(text, delimiters, lambda numbers: reduce(add, numbers, 0.0) / len(numbers), empty=0.0)


@function("stringListMin")
def string_list_min(text: str, delimiters: str = DELIMITERS) -> Value:
    return _summarize(text, delimiters, lambda numbers: min(_LARGEST_FLOAT, *numbers), empty=UNDEFINED)


@function("stringListMax")
def string_list_max(text: str, delimiters: str = DELIMITERS) -> Value:
    return _summarize(text, delimiters, lambda numbers: max(_SMALLEST_FLOAT, *numbers), empty=UNDEFINED)


def _contains(
    wanted: str | Special, text: str | Special, delimiters: str | Special, *, subset: bool, any_case: bool
) -> Value:
    """Undefined counts as an empty string here, unless both strings are."""
    if wanted is ERROR or text is ERROR or delimiters is ERROR:
        return ERROR
    if wanted is UNDEFINED and text is UNDEFINED:
        return UNDEFINED
    marks = delimiters if isinstance(delimiters, str) else _MEMBER_DELIMITERS
    sought_text = wanted if isinstance(wanted, str) else ""
    if subset and not sought_text:
        return True
    present = _item_set(text if isinstance(text, str) else "", marks, any_case)
    if not subset:
        item = to_bytes(sought_text)
        return (item.lower() if any_case else item) in present
    sought = _item_set(sought_text, marks, any_case)
    return bool(sought) and sought <= present


def _item_set(text: str, delimiters: str, any_case: bool) -> frozenset[bytes]:
    """Cached, because each job's list is searched for slot after slot. Few long lists are kept."""
    return (_short_sets if len(text) <= _SHORT_LIST else _long_sets)(text, delimiters, any_case)


def _as_set(text: str, delimiters: str, any_case: bool) -> frozenset[bytes]:
    items = items_of(text, delimiters)
    return frozenset(map(bytes.lower, items) if any_case else items)


_short_sets, _long_sets = lru_cache(maxsize=4096)(_as_set), lru_cache(maxsize=64)(_as_set)


@function("stringListMember")
def string_list_member(item: str | Special, text: str | Special, marks: str | Special = UNDEFINED) -> Value:
    if type(item) is str and type(text) is str and type(marks) is str:
        return to_bytes(item) in _item_set(text, marks, False)
    return _contains(item, text, marks, subset=False, any_case=False)


@function("stringListIMember")
def string_list_imember(item: str | Special, text: str | Special, marks: str | Special = UNDEFINED) -> Value:
    return _contains(item, text, marks, subset=False, any_case=True)


@function("stringListSubsetMatch")
def string_list_subset(items: str | Special, text: str | Special, marks: str | Special = UNDEFINED) -> Value:
    return _contains(items, text, marks, subset=True, any_case=False)


@function("stringListISubsetMatch")
def string_list_isubset(items: str | Special, text: str | Special, marks: str | Special = UNDEFINED) -> Value:
    return _contains(items, text, marks, subset=True, any_case=True)


@function("stringListsIntersect", undefined=Undefined.WINS_UNLESS_ERROR)
def string_lists_intersect(left: str, right: str, delimiters: str = DELIMITERS) -> Value:
    marks = delimiters or DELIMITERS
    return any(set(_cut(left, marks)).intersection(_cut(right, marks)))
