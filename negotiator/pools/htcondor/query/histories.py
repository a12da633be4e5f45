"""Reading what has been added to each schedd's history since it was last read."""

from collections.abc import Mapping
from functools import partial

from classads.ad import ClassAd
from classads.nodes import Chain, literal, reference
from negotiator.model.usage import HISTORY_ATTRIBUTES
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.peers.calls import PeerCalls
from negotiator.pools.htcondor.peers.collector import SCHEDDS, Collector
from negotiator.pools.htcondor.peers.history import HistoryQuery
from negotiator.pools.protocol import ScheddHistory


def ended_jobs(collector: Collector, last_read: Mapping[str, str], since: int) -> dict[str, ScheddHistory]:
    """Ask every schedd for the jobs that have ended after the one that `last_read` names for it.

    A schedd with no entry there is asked for the jobs that have ended since the time `since`.
    """

    def read(name: str, address: str) -> ScheddHistory:
        if name in last_read:
            until = Chain(("is",), (reference("GlobalJobId"), literal(last_read[name])))
        else:
            until = Chain(("<",), (reference("EnteredCurrentStatus"), literal(since)))
        query = HistoryQuery(("GlobalJobId", *HISTORY_ATTRIBUTES), until=until)
        try:
            return ScheddHistory(query.ask(collector.site, address))
        except PeerError as error:
            return ScheddHistory(failure=str(error))

    schedds: list[ClassAd] = collector.ask(SCHEDDS._replace(names=("Name", "MyAddress")), AdDecoder().decode)
    addresses = {ad.string("Name", ""): ad.string("MyAddress", "") for ad in schedds}
    calls = {name: partial(read, name, address) for name, address in addresses.items()}
    found = PeerCalls[ScheddHistory]("read the history of").run(calls, collector.site.limits.seconds)
    return dict.fromkeys(calls, ScheddHistory(failure="it did not answer in time")) | found
