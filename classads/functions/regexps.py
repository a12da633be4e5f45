"""Matching and replacing with regular expressions."""

import re
from itertools import islice

from classads.functions.registry import Undefined, function
from classads.functions.string_lists import DELIMITERS, items_of
from classads.limits import MAX_STRING_LENGTH, Abandoned
from classads.patterns import compile_pattern
from classads.values import ERROR, UNDEFINED, Value, from_bytes, to_bytes

_GROUP_REFERENCE = re.compile(rb"\\(\d)")


@function("regexp", undefined=Undefined.WINS_UNLESS_ERROR)
def regexp(source: str, text: str, options: str = "") -> Value:
    pattern = compile_pattern(source, options)
    return ERROR if pattern is None else pattern.is_in(to_bytes(text))


@function("regexpMember", undefined=Undefined.WINS_UNLESS_ERROR)
def regexp_member(source: str, items: list[Value], options: str = "") -> Value:
    for item in items:
        if isinstance(item, str):
            if regexp(source, item, options) is True:
                return True
        elif item is not UNDEFINED:
            return ERROR
    return UNDEFINED if UNDEFINED in items else False


@function("stringList_regexpMember")
def string_list_regexp_member(
    source: str, text: str, delimiters: str = DELIMITERS, options: str = ""
) -> Value:
    pattern = compile_pattern(source, options.lower())
    if pattern is None:
        return ERROR
    items = items_of(text, delimiters)
    return any(map(pattern.is_in, items)) if items else UNDEFINED


@function("regexps", undefined=Undefined.WINS_UNLESS_ERROR)
def regexps(source: str, text: str, template: str, options: str = "") -> Value:
    """The template, filled in from the first match. Option g takes every match; f keeps the rest of the text."""
    pattern = compile_pattern(source, options)
    if pattern is None:
        return ERROR
    subject, parts = to_bytes(text), _GROUP_REFERENCE.split(to_bytes(template))
    output, done = bytearray(), 0
    for count, (start, end, groups) in enumerate(
        islice(pattern.matches(subject), None if "g" in options else 1)
    ):
        if "f" in options:
            output += subject[done:start]
        for at, part in enumerate(parts):
            if at % 2 and int(part) >= len(groups):
                return ERROR
            output += groups[int(part)] if at % 2 else part
            if len(output) + count * len(parts) > MAX_STRING_LENGTH:
                raise Abandoned
        done = end
    return from_bytes(bytes(output) + (subject[done:] if "f" in options else b""))


@function("replace", undefined=Undefined.WINS_UNLESS_ERROR)
def replace(source: str, text: str, template: str, options: str = "") -> Value:
    return regexps(source, text, template, options + "f")


@function("replaceAll", undefined=Undefined.WINS_UNLESS_ERROR)
def replace_all(source: str, text: str, template: str, options: str = "") -> Value:
    return regexps(source, text, template, options + "fg")
