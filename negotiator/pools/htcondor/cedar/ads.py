"""From ads on the wire to ClassAds."""

import re

from classads.ad import ClassAd
from classads.entries import Layout
from classads.errors import InputError
from classads.formats.long import LineReader
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.cedar.messages import WireAd

_SECRET = re.compile(
    r"(child|paired|preemptdslot)?claim(s|ids?|idlist)|(remoteadmin)?capability|transferkey|_condor_priv.*"
)


class AdDecoder:
    """Decodes the answers to one query, time after time. An ad that has not changed stays the same object.

    Secrets are dropped here, so that no ClassAd anywhere holds one.
    """

    def __init__(self) -> None:
        self._lines = LineReader(checked=False)
        self._secrets: dict[Layout, list[str]] = {}
        self._earlier: dict[int, ClassAd] = {}
        self._current: dict[int, ClassAd] = {}

    def begin(self) -> None:
        """Start on a new answer. Ads that were not in the last one are forgotten."""
        self._earlier, self._current = self._current, {}
        self._secrets.clear()

    def decode(self, wire: WireAd) -> ClassAd:
        digest = hash(wire.body)  # keyed SipHash: as good as the bytes, at a hundredth of their size
        ad = self._earlier.get(digest)
        if ad is None:
            ad = self._read(wire)
        self._current[digest] = ad
        return ad

    def _read(self, wire: WireAd) -> ClassAd:
        try:
            (ad,) = self._lines.ads(wire.lines()) or [ClassAd()]
        except (InputError, ValueError):
            raise PeerError("it sent a garbled ad") from None
        secrets = self._secrets.get(ad.layout)
        if secrets is None:
            secrets = self._secrets[ad.layout] = list(filter(_SECRET.fullmatch, ad.layout.index))
        return ad.without(*secrets) if secrets else ad
