"""Looking at a pool with READ access only."""

import logging
import time
from collections.abc import Collection, Mapping, Sequence
from functools import partial

from classads.ad import ClassAd
from classads.errors import InputError
from classads.nodes import Expr, literal
from negotiator.model.job_lookup import JobName, ScheddReport
from negotiator.model.memory import Account, Memory
from negotiator.model.pool_health import PoolHealth
from negotiator.model.snapshot import Snapshot
from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.peers.calls import PeerCalls
from negotiator.pools.htcondor.peers.collector import (
    ACCOUNTING,
    NEGOTIATORS,
    SCHEDDS,
    SLOTS,
    SUBMITTERS,
    Collector,
    Query,
)
from negotiator.pools.htcondor.peers.schedd import Schedd
from negotiator.pools.htcondor.query.histories import ended_jobs
from negotiator.pools.htcondor.query.lookup import look_up
from negotiator.pools.htcondor.query.pool_query import SCHEDD_PATIENCE, PoolQuery
from negotiator.pools.protocol import ScheddHistory
from negotiator.workloads.priorities import accounts_from_ads

_log = logging.getLogger(__name__)


class PoolReader:
    """Reads a pool without negotiating or publishing anything. A failed collector raises `PoolError`."""

    def __init__(self, collector: Collector, *, forecasts: bool = False) -> None:
        self._collector = collector
        self._pool_query = PoolQuery(collector, forecasts=forecasts)

    def snapshot(self, *, patient: bool = False) -> Snapshot:
        """The pool as its own negotiator would find it, priorities included."""
        ads = self._pool_query.read(self._collector.site.limits.seconds if patient else SCHEDD_PATIENCE)
        now, memory = int(time.time()), Memory(self._accounts())
        return Snapshot(ads.slots, ads.jobs, now, memory=memory, requests=ads.requests, demand=ads.demand)

    def present(self, memory: Memory) -> Snapshot:
        """Return the pool with whole slot ads, since a job that is yet to be submitted may read any
        attribute.
        """
        ads = PoolQuery(self._collector, forecasts=True).read()
        now = int(time.time())
        return Snapshot(self.slots(), ads.jobs, now, memory=memory, requests=ads.requests, demand=ads.demand)

    def expect(self, jobs: Sequence[ClassAd]) -> None:
        """From now on, also read the slot attributes that these jobs mention, although they are not idle."""
        self._pool_query.projection.learn_from_jobs(jobs)

    def health(self) -> PoolHealth:
        return self._collector.peers.health()

    def slots(self, names: Collection[str] = (), constraint: Expr | None = None) -> list[ClassAd]:
        return self._ask(SLOTS._replace(names=names, constraint=constraint))

    def submitters(self, constraint: Expr | None = None) -> list[ClassAd]:
        return self._ask(SUBMITTERS._replace(constraint=constraint))

    def queues(self, names: Collection[str] = (), constraint: Expr | None = None) -> dict[str, list[ClassAd]]:
        """The jobs of each schedd that answers, by its name."""
        site = self._collector.site

        def jobs_at(address: str) -> list[ClassAd]:
            return Schedd(address, site).jobs(constraint or literal(True), names, AdDecoder().decode)

        schedds = self._ask(SCHEDDS._replace(names=("Name", "MyAddress")))
        calls = {ad.string("Name", ""): partial(jobs_at, ad.string("MyAddress", "")) for ad in schedds}
        return PeerCalls[list[ClassAd]]("read the jobs of").run(calls, site.limits.seconds)

    def look_up(self, names: Collection[JobName]) -> Sequence[ScheddReport]:
        return look_up(self._collector, names)

    def ended_jobs(self, last_read: Mapping[str, str], since: int) -> Mapping[str, ScheddHistory]:
        return ended_jobs(self._collector, last_read, since)

    def has_negotiator(self) -> bool:
        return bool(self._ask(NEGOTIATORS._replace(names=("Name",))))

    def negotiator(self) -> ClassAd | None:
        """The ad of the pool's negotiator."""
        return next(iter(self._freshest(NEGOTIATORS)), None)

    def _accounts(self) -> Mapping[str, Account]:
        try:
            return accounts_from_ads(self._freshest(ACCOUNTING))
        except InputError as error:
            _log.warning("The pool's priorities are left out: %s", error.cause)
            return {}

    def _freshest(self, query: Query) -> list[ClassAd]:
        """Ask the negotiator itself, since a collector's copy may be minutes old. If it fails, ask the
        collector.
        """
        for negotiator in self._ask(NEGOTIATORS._replace(names=("MyAddress",)))[:1]:
            try:
                address = Address.parse(negotiator.string("MyAddress", ""))
                return query.ask(self._collector.site, address, AdDecoder().decode)
            except PeerError as error:
                _log.debug("The negotiator did not answer: %s", error)
        return self._ask(query)

    def _ask(self, query: Query) -> list[ClassAd]:
        return self._collector.ask(query, AdDecoder().decode)
