"""Cuts a snapshot down to the jobs that the schedds offer a negotiator.

A shadow reads whole queues. A negotiator sees only the submitters that have an ad, which can take minutes to
appear, and since HTCondor 25 only 20 jobs of each in a cycle.
"""

import heapq
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from functools import partial
from itertools import islice

from attrs import evolve

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.model.jobs import is_idle, schedd_of
from negotiator.model.requests import ResourceRequest, ranges_of
from negotiator.model.snapshot import Snapshot
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.peers.calls import PeerCalls
from negotiator.pools.htcondor.peers.collector import SUBMITTERS, Collector, heard_from
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.query.autoclusters import urgency
from negotiator.pools.htcondor.query.pool_query import SCHEDD_PATIENCE
from negotiator.pools.htcondor.settings import PoolSettings
from policies.language.values import boolean, number

_Place = tuple[tuple[float, ...], int, int]  # in a schedd's order: priorities, cluster, proc
_Submitter = tuple[str, str]  # a schedd, and an account there


def offer_limits(collector: Collector) -> dict[str, int]:
    """Ask each schedd how many jobs of one submitter it offers in a cycle. 0 is no limit."""
    ads = collector.ask(SUBMITTERS._replace(names=("ScheddName", "ScheddIpAddr")), WireAd.fields)
    calls = {
        ad.get("scheddname", ""): partial(_limit, collector.site, ad.get("scheddipaddr", "")) for ad in ads
    }
    return PeerCalls[int]("read the settings of").run(calls, SCHEDD_PATIENCE)


class WaitingSubmitters:
    """Finds the submitters that had idle jobs during a cycle, according to the collector.

    The present ads alone cannot tell, because they often change just after a cycle.
    """

    def __init__(self) -> None:
        self._earlier: set[str] = set()

    def during_cycle(self, collector: Collector, began: int) -> set[str]:
        """Return the submitters that had idle jobs when the cycle `began`.

        A submitter that first appears in that second or later does not count, because its ad may be the
        schedd's answer to the cycle.
        """
        query = SUBMITTERS._replace(names=("Name", "LastHeardFrom"), constraint=parse("IdleJobs > 0"))
        ads = collector.ask(query, lambda ad: (ad.field("Name") or "", heard_from(ad)))
        earlier, self._earlier = self._earlier, {name for name, _ in ads}
        return {name for name, heard in ads if heard < began or name in earlier}


def only_of(snapshot: Snapshot, submitters: Container[str]) -> Snapshot:
    """Leave out the requests and the demand of all other submitters."""
    requests = tuple(request for request in snapshot.requests if request.submitter in submitters)
    demand = {name: own for name, own in snapshot.demand.items() if name in submitters}
    return evolve(snapshot, requests=requests, demand=demand)


def within_limits(snapshot: Snapshot, limits: Mapping[str, int]) -> Snapshot:
    """Keep the first idle jobs of each submitter, as many as its schedd's limit allows."""
    queues: dict[_Submitter, list[_Place]] = defaultdict(list)
    singles = (ResourceRequest(job, 1) for job in snapshot.jobs if is_idle(job))
    for request in (*snapshot.requests, *singles):
        if limit := limits.get((submitter := _submitter(request.ad))[0]):
            queues[submitter] += islice(_places(request), limit)
    last = {whom: max(heapq.nsmallest(limits[whom[0]], places)) for whom, places in queues.items()}

    def offered(request: ResourceRequest) -> ResourceRequest | None:
        if (submitter := _submitter(request.ad)) not in last:
            return request
        places = islice(_places(request), limits[submitter[0]])
        ids = [place[1:] for place in places if place <= last[submitter]]
        return evolve(request, count=len(ids), ids=ranges_of(ids)) if ids else None

    jobs = [job for job in snapshot.jobs if not is_idle(job) or offered(ResourceRequest(job, 1))]
    return evolve(snapshot, jobs=jobs, requests=tuple(filter(None, map(offered, snapshot.requests))))


def _limit(site: PoolSettings, sinful: str) -> int:
    def value(name: str) -> str:
        address = Address.parse(sinful)
        with site.connector.open(address, Command.CONFIG_VAL, site.limits, may_be_anonymous=True) as channel:
            channel.send(channel.message().string(name))
            return channel.receive().string()

    limit = number(value("MAX_CONCURRENT_UPLOADS_PER_USER")) or 0
    is_limited = 1 <= limit < 2**31 and boolean(value("SCHEDD_ENABLE_PER_USER_MATCH_LIMITS")) is not False
    return int(limit) if is_limited else 0


def _submitter(job: ClassAd) -> _Submitter:
    return schedd_of(job) or "", job.string("AccountingGroup") or job.string("User", "")


def _places(request: ResourceRequest) -> Iterator[_Place]:
    priorities = urgency(request.ad)
    for cluster, first, size in request.ids:
        yield from ((priorities, cluster, proc) for proc in range(first, first + size))
