"""Encodes and decodes the values in a CEDAR message. On an encrypted stream, each string follows its
length.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import repeat, starmap
from typing import NamedTuple, Self

from classads.ad import ClassAd
from classads.entries import entry_for
from classads.formats.long import lines_of, value_text
from classads.values import from_bytes, to_bytes
from negotiator.pools.htcondor.cedar.errors import PeerError

MAX_AD_BYTES = 16 * 2**20
MAX_AD_LINES = 1_000_000

_INT_BYTES = 8
_MANTISSA_SCALE = 2**31 - 1
_READ_AHEAD = 2**16
_USUAL_LINE_BYTES = 200
_SIZED_STRING = rb"\0{5}...[^\0]*+\0"
_SIZED_TEXT = re.compile(rb".{8}([^\0]*+)\0", re.DOTALL)
_BETWEEN_LINES = bytes(7)  # a line's NUL, and the high bytes of the next one's length if that is below 65,536
_NO_TYPES = 2 * ((1).to_bytes(_INT_BYTES) + b"\0")
_BETWEEN_ADS = _NO_TYPES + (1).to_bytes(_INT_BYTES)  # the integer says that another ad follows


class WireAd(NamedTuple):
    """An ad in the encoding of an encrypted stream. It can be forwarded without being parsed."""

    size: int
    body: bytes

    def lines(self) -> list[str]:
        return from_bytes(b"\0".join(_SIZED_TEXT.findall(self.body))).split("\0") if self.size else []

    def pieces(self) -> list[bytes]:
        """Split the ad into undecoded lines in one step. Each starts with two length bytes, which `line_in`
        drops.
        """
        pieces = self.body[_INT_BYTES - 2 : -1].split(_BETWEEN_LINES)
        if len(pieces) == self.size and self.body.startswith(_BETWEEN_LINES[1:]):
            return pieces
        if len(texts := _SIZED_TEXT.findall(self.body)) != self.size:
            raise PeerError("it sent a garbled ad")
        return [bytes(2) + text for text in texts]

    def has_line(self, line: str) -> bool:
        return _string(line, sized=True) in self.body

    def without(self, names: Iterable[str]) -> "WireAd":
        """The names must have the letter case that the peer used."""
        size, body = self
        for name in names:
            start, end = _find(body, _start_of(name))
            if start >= 0:
                size, body = size - 1, body[: start - _INT_BYTES] + body[end + 1 :]
        return WireAd(size, body)

    def fields(self) -> dict[str, str]:
        return _fields(self.lines())

    def field(self, name: str) -> str | None:
        """Return one value of `fields`. It is fastest if `name` has the letter case that the peer used."""
        at, end = _find(self.body, start := _start_of(name))
        if at >= 0:
            return _unquoted(from_bytes(self.body[at + len(start) : end]))
        return self.fields().get(name.lower())

    def __repr__(self) -> str:
        return f"<ad of {self.size} lines>"  # it may hold claim ids


@lru_cache(maxsize=64)
def _start_of(name: str) -> bytes:
    return f"{name} = ".encode()


def _find(body: bytes, start: bytes) -> tuple[int, int]:
    """Where the line that starts so begins and ends, or -1."""
    at = _INT_BYTES - 1
    while (at := body.find(start, at + 1)) >= 0:
        end = body.find(0, at)
        if int.from_bytes(body[at - _INT_BYTES : at]) == end + 1 - at:
            return at, end
    return -1, -1


def line_in(piece: bytes) -> str:
    return from_bytes(piece[2:].partition(b"\0")[0])


def _fields(lines: list[str]) -> dict[str, str]:
    """Map lower-case names to value texts, with strings unquoted. Nothing is cached, so this is safe for
    secrets.
    """
    fields = {}
    for line in lines:
        name, _, text = line.partition("=")
        fields[name.strip().lower()] = _unquoted(text)
    return fields


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1].replace('\\"', '"') if text[:1] == '"' else text


def _line(name: str, value: object) -> str:
    return f"{name} = {value if type(value) is int else value_text(entry_for(name, value))}"


def _string(text: str, sized: bool) -> bytes:
    data = to_bytes(text).replace(b"\0", b"") + b"\0"
    return len(data).to_bytes(_INT_BYTES) + data if sized else data


class MessageWriter:
    """Builds one message."""

    def __init__(self, *, sized: bool) -> None:
        self._sized = sized
        self._parts: list[bytes] = []

    def integer(self, value: int) -> Self:
        self._parts.append(value.to_bytes(_INT_BYTES, signed=True))
        return self

    def string(self, text: str) -> Self:
        self._parts.append(_string(text, self._sized))
        return self

    def blob(self, data: bytes) -> Self:
        return self.integer(len(data)).raw(data)

    def raw(self, data: bytes) -> Self:
        """Append bytes whose number the receiver knows."""
        self._parts.append(data)
        return self

    def ad(self, attributes: Mapping[str, object], *, over: WireAd | None = None, typed: bool = True) -> Self:
        """Append an ad. With `over`, append that ad with `attributes` added; the receiver keeps the last
        value of a name. With `typed`, the ad is followed by two empty type names.
        """
        if isinstance(attributes, ClassAd):
            lines = lines_of(attributes)
        else:
            lines = list(starmap(_line, attributes.items()))
        self.integer(len(lines) + (over.size if over else 0))
        if over:
            self._parts.append(over.body)
        self._parts += map(_string, lines, repeat(self._sized))
        if typed:
            self._parts.append(_NO_TYPES if self._sized else bytes(2))
        return self

    def __bytes__(self) -> bytes:
        return b"".join(self._parts)


class MessageReader:
    """Reads the values of one message, fetching its packets as they are needed."""

    def __init__(self, first: bytes, rest: Iterator[bytes], *, sized: bool) -> None:
        self._data = first
        self._at = 0
        self._rest = rest
        self._sized = sized

    def integer(self) -> int:
        return int.from_bytes(self._take(_INT_BYTES), signed=True)

    def real(self) -> float:
        mantissa, exponent = self.integer(), self.integer()
        try:
            # the wire format holds nine digits
            return float(f"{math.ldexp(mantissa / _MANTISSA_SCALE, exponent):.9g}")
        except OverflowError:
            raise PeerError("it sent a number that is out of range") from None

    def string(self) -> str:
        if self._sized:
            return from_bytes(self._take(self.integer()).partition(b"\0")[0])
        while (end := self._data.find(b"\0", self._at)) < 0:
            self._extend()
        return from_bytes(self._take(end + 1 - self._at)[:-1])

    def blob(self) -> bytes:
        return self._take(self.integer())

    def ad(self) -> WireAd:
        """Return the next ad of an encrypted stream, without parsing its lines."""
        size, data, at = self._line_count(), self._data, self._at
        end = data.find(_NO_TYPES, at, at + _USUAL_LINE_BYTES * size)
        if end > at and data.count(_BETWEEN_LINES, at + _INT_BYTES, end) == size - 1:
            self._at = end + len(_NO_TYPES)
            return WireAd(size, data[at:end])
        while not (found := _ad_pattern(size).match(self._data, self._at)):
            self._extend()
        self._at = found.end()
        return WireAd(size, found[1])

    def listed_ads(self) -> Iterator[WireAd]:
        """Return the ads of a collector's answer. All that have arrived whole are cut apart in one step."""
        while self.integer():
            yield self.ad()
            if self._data.startswith(_BETWEEN_ADS, self._at - len(_NO_TYPES)):
                *whole, rest = self._data[self._at + _INT_BYTES :].split(_BETWEEN_ADS)
                self._at = len(self._data) - len(rest) - _INT_BYTES
                yield from [WireAd(int.from_bytes(ad[:_INT_BYTES]), ad[_INT_BYTES:]) for ad in whole]

    def fields(self) -> dict[str, str]:
        """Return the next ad as `WireAd.fields` does. This also works before encryption is on."""
        return _fields([self.string() for _ in range(self._line_count() + 2)][:-2])

    def at_end(self) -> bool:
        return self._at == len(self._data) and not self._fetch()

    def _line_count(self) -> int:
        size = self.integer()
        if not 0 <= size <= MAX_AD_LINES:
            raise PeerError("it sent a garbled ad")
        return size

    def _take(self, size: int) -> bytes:
        if not 0 <= size <= MAX_AD_BYTES:
            raise PeerError("it sent a garbled message")
        while self._at + size > len(self._data):
            self._extend()
        self._at += size
        return self._data[self._at - size : self._at]

    def _extend(self) -> None:
        if len(self._data) - self._at > MAX_AD_BYTES:
            raise PeerError(f"it sent a value of more than {MAX_AD_BYTES // 2**20} MiB")
        if not self._fetch():
            raise PeerError("it sent a message that ends too early")

    def _fetch(self) -> bool:
        """Fetch packets until the unread data has doubled, so that retrying a long value takes linear
        time.
        """
        parts = [self._data[self._at :]]
        wanted, fetched = max(len(parts[0]), _READ_AHEAD), 0
        for packet in self._rest:
            parts.append(packet)
            fetched += len(packet)
            if fetched >= wanted:
                break
        self._data, self._at = b"".join(parts), 0
        return fetched > 0


@lru_cache(maxsize=2048)
def _ad_pattern(size: int) -> re.Pattern[bytes]:
    """Return a pattern that matches an ad of `size` lines and its two type strings."""
    return re.compile(rb"((?>%b){%d}+)(?:%b){2}" % (_SIZED_STRING, size, _SIZED_STRING), re.DOTALL)
