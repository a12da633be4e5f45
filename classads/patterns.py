"""PCRE2 patterns over bytes, at a bounded cost."""

import re
from collections.abc import Iterator

import pcre2

from classads.caching import BoundedCache
from classads.limits import MAX_PATTERN_STEPS, MAX_PATTERN_SUBJECT, Abandoned
from classads.values import to_bytes

_FLAGS = {"i": pcre2.IGNORECASE, "m": pcre2.MULTILINE, "s": pcre2.DOTALL, "x": pcre2.VERBOSE}
_SETTINGS = re.compile(rb"(?:\(\*[A-Z_0-9]+(?:=\d+)?\))*")
_LIMIT_SETTING = re.compile(rb"\(\*LIMIT_\w+=\d+\)")
_HEAP_KIB = 2**15
_FULL_PRICE_LENGTH = 2**6

_patterns: BoundedCache[tuple[str, str], "Pattern"] = BoundedCache(budget=2**19)


class Pattern:
    """Raises `Abandoned` from a search that costs too much."""

    def __init__(self, source: bytes, flags: int) -> None:
        # A pattern may not raise its own limits.
        settings = next(_SETTINGS.finditer(source))[0]
        self._source = _LIMIT_SETTING.sub(b"", settings) + source[len(settings) :]
        self._flags = flags
        self._by_length: dict[int, pcre2.Pattern] = {}
        self._for_length(0)

    def is_in(self, subject: bytes) -> bool:
        try:
            return self._for_length(len(subject)).search(subject) is not None
        except pcre2.LibraryError as error:
            if len(subject) <= _FULL_PRICE_LENGTH:
                raise Abandoned from error
        # One start took more than its share. Skipping within the pattern lets all starts share one limit.
        try:
            skipping = rb"(?s:.*?)(?:" + self._source + rb"\E)"
            return self._compile(skipping, MAX_PATTERN_STEPS).match(subject) is not None
        except (pcre2.LibraryError, pcre2.PatternError) as error:
            raise Abandoned from error

    def matches(self, subject: bytes) -> Iterator[tuple[int, int, list[bytes]]]:
        """Where each match starts and ends, and its groups from 0 to the last that took part."""
        try:
            for match in self._for_length(len(subject)).finditer(subject):
                groups = [match[0], *match.groups()]
                while groups[-1] is None:
                    groups.pop()
                yield match.start(), match.end(), [group or b"" for group in groups]
        except pcre2.LibraryError as error:
            raise Abandoned from error

    def _for_length(self, length: int) -> pcre2.Pattern:
        """PCRE2 counts steps afresh at each start, so a longer subject gets fewer for each."""
        if length > MAX_PATTERN_SUBJECT:
            raise Abandoned
        halvings = (length // _FULL_PRICE_LENGTH).bit_length()
        if halvings not in self._by_length:
            self._by_length[halvings] = self._compile(self._source, MAX_PATTERN_STEPS >> halvings)
        return self._by_length[halvings]

    def _compile(self, source: bytes, steps: int) -> pcre2.Pattern:
        limits = b"(*LIMIT_MATCH=%d)(*LIMIT_HEAP=%d)" % (steps, _HEAP_KIB)
        return pcre2.compile(limits + source, self._flags, jit=False)


def compile_pattern(source: str, options: str) -> Pattern | None:
    """None if it is not a pattern. Option letters other than i, m, s and x are ignored."""
    key = source, options
    known = _patterns.get(key)
    if known is not None:
        return known
    try:
        pattern = Pattern(to_bytes(source), sum(flag for letter, flag in _FLAGS.items() if letter in options))
    except (pcre2.PatternError, pcre2.LibraryError):
        return None
    return _patterns.put(key, pattern, len(source) + len(options))
