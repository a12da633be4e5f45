"""Asking a schedd for the jobs that have left its queue, as `condor_history -name` does."""

from collections.abc import Collection
from typing import NamedTuple

from classads.ad import ClassAd
from classads.nodes import Expr
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.cedar.errors import PeerError, printable
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.settings import PoolSettings

_MOST_JOBS = 5_000_000


class HistoryQuery(NamedTuple):
    """The schedd reads its history backwards, and stops at the first job for which `until` is true."""

    names: Collection[str]
    constraint: Expr | bool = True
    until: Expr | None = None
    most_read: int = _MOST_JOBS

    def ask(self, site: PoolSettings, address: str) -> list[ClassAd]:
        """Return the jobs, the latest first. This needs only READ access."""
        query = {
            "Requirements": self.constraint,
            "Projection": ",".join(self.names),
            "ScanLimit": self.most_read,
            "StreamResults": True,
            **({"Since": self.until} if self.until else {}),
        }
        decoder, ads = AdDecoder(), list[ClassAd]()
        with site.connector.open(
            Address.parse(address), Command.QUERY_SCHEDD_HISTORY, site.limits, may_be_anonymous=True
        ) as channel:
            channel.send(channel.message().ad(query))
            # The jobs come between an ad whose Owner is 1 and an ad whose Owner is 0.
            while (ad := decoder.decode(channel.receive().ad())).integer("Owner") != 0:
                ads.append(ad)
                if len(ads) > self.most_read + 1:
                    raise PeerError(f"it sent more than {self.most_read:,} jobs")
        if ad.integer("ErrorCode"):
            raise PeerError(f"it refused the query: {printable(ad.string('ErrorString', ''))}")
        return ads[1:]
