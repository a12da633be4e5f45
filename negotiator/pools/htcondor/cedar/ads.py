"""Converts ads from their wire encoding to ClassAds."""

import re

from classads.ad import ClassAd
from classads.entries import Entry, Layout
from classads.errors import InputError
from classads.formats.long import MAX_CACHED_LINES, LineReader
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.cedar.messages import WireAd, line_in

_MAX_LAYOUTS = 2_000
_SECRET = re.compile(
    r"(child|paired|preemptdslot)?claim(s|ids?|idlist)|(remoteadmin)?capability|transferkey|_condor_priv.*"
)


class _Pieces(dict[bytes, Entry]):
    """Maps a line's bytes to its parsed entry. Most lines repeat, so few need decoding."""

    def __init__(self) -> None:
        self._reader = LineReader(checked=False)

    def ads(self, pieces: list[bytes]) -> list[ClassAd]:
        if len(self) > MAX_CACHED_LINES:
            self.clear()
            self._reader.forget()
        return self._reader.ads_of(tuple(map(self.__getitem__, pieces)))

    def __missing__(self, piece: bytes) -> Entry:
        entry = self[piece] = self._reader.entry(line_in(piece))
        return entry


class AdDecoder:
    """Decodes the answers to a query that is repeated each cycle. An unchanged ad is returned as the same
    object.

    Claim ids and other secrets are dropped here, so that no ClassAd ever holds one.
    """

    def __init__(self) -> None:
        self._lines = _Pieces()
        self._secrets: dict[Layout, list[str]] = {}
        self._earlier: dict[int, ClassAd] = {}
        self._current: dict[int, ClassAd] = {}

    def begin(self) -> None:
        """Start on a new answer. Ads that were not in the last one are forgotten."""
        self._earlier, self._current = self._current, {}

    def decode(self, wire: WireAd) -> ClassAd:
        digest = hash(wire.body)  # keyed SipHash: as good as the bytes, at a hundredth of their size
        ad = self._earlier.get(digest)
        if ad is None:
            ad = self.read(wire)
        self._current[digest] = ad
        return ad

    def read(self, wire: WireAd) -> ClassAd:
        """Decode an ad without remembering it."""
        try:
            (ad,) = self._lines.ads(wire.pieces()) or [ClassAd()]
        except (InputError, ValueError):
            raise PeerError("it sent a garbled ad") from None
        secrets = self._secrets.get(ad.layout)
        if secrets is None:
            if len(self._secrets) > _MAX_LAYOUTS:
                self._secrets.clear()
            secrets = self._secrets[ad.layout] = list(filter(_SECRET.fullmatch, ad.layout.index))
        return ad.without(*secrets) if secrets else ad
