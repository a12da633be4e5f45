"""Regular expressions with PCRE2, as HTCondor has them, with a limit on the work of each search."""

import re
from itertools import islice
from typing import NamedTuple

import pcre2

from classads.caching import BoundedCache
from classads.limits import MAX_PATTERN_STEPS, MAX_PATTERN_SUBJECT, Abandoned, Budget
from classads.values import to_bytes

_FLAGS = {"i": pcre2.IGNORECASE, "m": pcre2.MULTILINE, "s": pcre2.DOTALL, "x": pcre2.VERBOSE}
_SETTINGS = re.compile(rb"(?:\(\*[A-Z_0-9]+(?:=\d+)?\))*")
_LIMIT_SETTING = re.compile(rb"\(\*LIMIT_\w+=\d+\)")
_ESCAPE = re.compile(rb"\\Q.*?(?:\\E|\Z)|\\x(?:\{\s*([\da-fA-F]+)\s*\}|([\da-fA-F]{1,2}))|\\.", re.DOTALL)
_INVALID_ESCAPE = rb"\L"
_RESPELLINGS = {rb"\u": _INVALID_ESCAPE, rb"\U": _INVALID_ESCAPE, rb"\x": _INVALID_ESCAPE, rb"\C": rb"(?s:.)"}
_HEAP_KIB = 2**15

# PCRE2 does not report a search's cost, so we retry with rising limits and charge for the limit that
# sufficed.
_LIMITS = (2**6, 2**10, 2**14, 2**17, MAX_PATTERN_STEPS)
_MATCH_STEPS_PER_STEP = 2**5
_SCANNED_BYTES_PER_STEP = 2**13
_MOST_FOR_ALL_STARTS = 2**22
_LONGEST_REMEMBERED = 256  # bytes


class PatternMatch(NamedTuple):
    """`groups` runs from 0 to the last group that took part."""

    start: int
    end: int
    groups: list[bytes]


class Pattern:
    """A compiled pattern. A search raises `Abandoned` if it costs too much."""

    def __init__(self, source: bytes, flags: int) -> None:
        # A pattern may not raise its own limits.
        settings = next(_SETTINGS.finditer(source))[0]
        self._source = _LIMIT_SETTING.sub(b"", settings) + _ESCAPE.sub(_respelled, source[len(settings) :])
        self._flags = flags
        self._compiled: dict[tuple[int, bool], pcre2.Pattern] = {}
        self._last_test: tuple[bytes | None, bool, int] = None, False, 0
        self._with_limit(_LIMITS[0], one_start=False)

    def is_in(self, subject: bytes, budget: Budget) -> bool:
        last, found, steps = self._last_test  # a rule often tests the same text many times in a row
        if subject == last:
            budget.spend(steps)
            return found
        steps, found = budget.steps, bool(self._search(subject, budget, every=False))
        if len(subject) <= _LONGEST_REMEMBERED:
            self._last_test = subject, found, steps - budget.steps
        return found

    def matches(self, subject: bytes, budget: Budget, every: bool) -> list[PatternMatch]:
        found = []
        for match in self._search(subject, budget, every):
            groups = [match[0], *match.groups()]
            budget.spend(len(groups))
            while groups[-1] is None:
                groups.pop()
            found.append(PatternMatch(match.start(), match.end(), [group or b"" for group in groups]))
        return found

    def _search(self, subject: bytes, budget: Budget, every: bool) -> list[pcre2.Match]:
        if len(subject) > MAX_PATTERN_SUBJECT:
            raise Abandoned
        budget.spend(len(subject) ** 2 // _SCANNED_BYTES_PER_STEP)
        for limit in _LIMITS:
            # The limit holds for each place where a match might start, unless the pattern itself skips ahead.
            one_start = limit * len(subject) > _MOST_FOR_ALL_STARTS
            price = (limit if one_start else limit * len(subject)) // _MATCH_STEPS_PER_STEP
            budget.spend(price)
            try:
                found = []
                for match in islice(
                    self._with_limit(limit, one_start).finditer(subject), None if every else 1
                ):
                    budget.spend(price if one_start else 1)
                    found.append(match)
                return found
            except (pcre2.LibraryError, pcre2.PatternError):
                continue
        raise Abandoned

    def _with_limit(self, limit: int, one_start: bool) -> pcre2.Pattern:
        if (limit, one_start) not in self._compiled:
            source = rb"\G(?s:.*?)\K(?:%b\E)" % self._source if one_start else self._source
            limits = b"(*LIMIT_MATCH=%d)(*LIMIT_HEAP=%d)" % (limit, _HEAP_KIB)
            self._compiled[limit, one_start] = pcre2.compile(limits + source, self._flags, jit=False)
        return self._compiled[limit, one_start]


def _respelled(escape: re.Match[bytes]) -> bytes:
    """Rewrite the few escapes that the Python binding reads as JavaScript does, so that they mean what they
    do in PCRE2.
    """
    if digits := escape[1] or escape[2]:
        return rb"\o{%o}" % int(digits, 16)
    return _RESPELLINGS.get(escape[0], escape[0])


_patterns: BoundedCache[tuple[str, str], Pattern] = BoundedCache(budget=2**19)


def compile_pattern(source: str, options: str) -> Pattern | None:
    """Compile a pattern, or return None if it is invalid. Options other than i, m, s and x are ignored."""
    key = source, options
    known = _patterns.get(key)
    if known is not None:
        return known
    try:
        pattern = Pattern(to_bytes(source), sum(flag for letter, flag in _FLAGS.items() if letter in options))
    except (pcre2.PatternError, pcre2.LibraryError):
        return None
    return _patterns.put(key, pattern, len(source) + len(options))
