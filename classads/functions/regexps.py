"""Matching and replacing with regular expressions."""

import re

from classads.functions.registry import Undefined, metered
from classads.functions.string_lists import DELIMITERS, items_of
from classads.limits import MAX_STRING_LENGTH, Abandoned, Budget
from classads.patterns import compile_pattern
from classads.values import ERROR, UNDEFINED, Value, from_bytes, to_bytes

_GROUP_REFERENCE = re.compile(rb"\\(\d)")


@metered("regexp", undefined=Undefined.WINS_UNLESS_ERROR)
def regexp(budget: Budget, source: str, text: str, options: str = "") -> Value:
    pattern = compile_pattern(source, options)
    return ERROR if pattern is None else pattern.is_in(to_bytes(text), budget)


@metered("regexpMember", undefined=Undefined.WINS_UNLESS_ERROR)
def regexp_member(budget: Budget, source: str, items: list[Value], options: str = "") -> Value:
    pattern = compile_pattern(source, options)
    for item in items:
        if isinstance(item, str):
            if pattern is not None and pattern.is_in(to_bytes(item), budget):
                return True
        elif item is not UNDEFINED:
            return ERROR
    return UNDEFINED if UNDEFINED in items else False


@metered("stringList_regexpMember")
def string_list_regexp_member(
    budget: Budget, source: str, text: str, delimiters: str = DELIMITERS, options: str = ""
) -> Value:
    pattern = compile_pattern(source, options.lower())
    if pattern is None:
        return ERROR
    items = items_of(text, delimiters)
    return any(pattern.is_in(item, budget) for item in items) if items else UNDEFINED


@metered("regexps", undefined=Undefined.WINS_UNLESS_ERROR)
def regexps(budget: Budget, source: str, text: str, template: str, options: str = "") -> Value:
    """The template, filled from the first match. Option g takes every match; f keeps the text between."""
    pattern = compile_pattern(source, options)
    if pattern is None:
        return ERROR
    subject, parts = to_bytes(text), _GROUP_REFERENCE.split(to_bytes(template))
    every, keep_rest = "g" in options, "f" in options
    output, done = bytearray(), 0
    for start, end, groups in pattern.matches(subject, budget, every):
        if every and start == len(subject):
            return ERROR  # HTCondor steps past the end of the text after an empty match there.
        if keep_rest:
            output += subject[done:start]
        budget.spend(len(parts))
        for at, part in enumerate(parts):
            if at % 2 and int(part) >= len(groups):
                return ERROR
            output += groups[int(part)] if at % 2 else part
            if len(output) > MAX_STRING_LENGTH:
                raise Abandoned
        done = end
    return from_bytes(bytes(output) + (subject[done:] if keep_rest else b""))


@metered("replace", undefined=Undefined.WINS_UNLESS_ERROR)
def replace(budget: Budget, source: str, text: str, template: str, options: str = "") -> Value:
    return regexps(budget, source, text, template, options + "f")


@metered("replaceAll", undefined=Undefined.WINS_UNLESS_ERROR)
def replace_all(budget: Budget, source: str, text: str, template: str, options: str = "") -> Value:
    return regexps(budget, source, text, template, options + "fg")
