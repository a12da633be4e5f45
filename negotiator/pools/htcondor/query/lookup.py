"""Asking every schedd for a few jobs, and for what could keep them idle outside the negotiation cycle."""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from classads.ad import ClassAd
from classads.nodes import Expr
from classads.parser import parse
from negotiator.model.job_lookup import JobName, ScheddReport
from negotiator.model.jobs import job_key
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.peers.calls import PeerCalls
from negotiator.pools.htcondor.peers.collector import SCHEDDS, SUBMITTERS, Collector
from negotiator.pools.htcondor.peers.history import HistoryQuery
from negotiator.pools.htcondor.peers.schedd import Schedd
from negotiator.pools.htcondor.settings import PoolSettings

_FIRST_ANSWER_SECONDS = 5.0  # a user is waiting, and the first question costs a schedd next to nothing
_HISTORY_READ = 50_000


def look_up(collector: Collector, names: Collection[JobName]) -> list[ScheddReport]:
    """Return a report for each schedd that the collector knows, from its own ad or from a Submitter ad."""
    addresses, advertised = _known_schedds(collector)
    site = collector.site
    first = PeerCalls[ClassAd]("reach")
    ads = first.run(
        {name: partial(_own_ad, site, at) for name, at in addresses.items()}, _FIRST_ANSWER_SECONDS
    )

    def report(schedd: str) -> ScheddReport:
        own = [name for name in names if name.schedd in (None, schedd)]
        queued, ended = _jobs(site, addresses[schedd], own)
        return ScheddReport(schedd, queued, ended, ad=ads[schedd], advertised=frozenset(advertised[schedd]))

    second = PeerCalls[ScheddReport]("read the jobs of")
    reports = second.run({name: partial(report, name) for name in ads}, site.limits.seconds)
    failures = first.failures | second.failures
    return [reports.get(name) or ScheddReport(name, failure=failures[name]) for name in sorted(addresses)]


def _known_schedds(collector: Collector) -> tuple[dict[str, str], dict[str, set[str]]]:
    """Return each schedd's address, and its advertised submitters."""
    addresses, advertised = {}, defaultdict(set)
    submitters = SUBMITTERS._replace(names=("Name", "ScheddName", "ScheddIpAddr"))
    for ad in collector.ask(submitters, AdDecoder().decode):
        addresses[ad.string("ScheddName", "")] = ad.string("ScheddIpAddr", "")
        advertised[ad.string("ScheddName", "")].add(ad.string("Name", ""))
    for ad in collector.ask(SCHEDDS._replace(names=("Name", "MyAddress")), AdDecoder().decode):
        addresses[ad.string("Name", "")] = ad.string("MyAddress", "")
    return addresses, advertised


def _own_ad(site: PoolSettings, address: str) -> ClassAd:
    """Ask the schedd itself, because the counts in the collector's copy may be minutes old."""
    return next(iter(SCHEDDS.ask(site, Address.parse(address), _decoded)), ClassAd())


def _decoded(wire: WireAd) -> ClassAd:
    """A schedd names some statistics after its users, `@` and all. Those are not valid attributes."""
    names = (line.partition(" = ")[0] for line in wire.lines())
    return AdDecoder().decode(wire.without([name for name in names if not name.isidentifier()]))


def _jobs(site: PoolSettings, address: str, names: list[JobName]) -> tuple[list[ClassAd], list[ClassAd]]:
    """Return the named jobs that are in the queue, and the others from the recent history."""
    queued = Schedd(address, site).jobs(_among(names), (), AdDecoder().decode) if names else []
    keys = list(map(job_key, queued))
    if missing := [name for name in names if not any(map(name.covers, keys))]:
        with suppress(PeerError):  # a schedd need not keep a history
            return queued, HistoryQuery((), _among(missing), most_read=_HISTORY_READ).ask(site, address)
    return queued, []


def _among(names: list[JobName]) -> Expr:
    return parse(
        " || ".join(
            f"ClusterId == {name.cluster}" + ("" if name.proc is None else f" && ProcId == {name.proc}")
            for name in names
        )
    )
