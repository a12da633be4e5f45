"""The `Pool` that takes the place of condor_negotiator in a real HTCondor pool."""

import logging
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain

from attrs import evolve

from classads.ad import ClassAd
from negotiator.model.gang.state import GangKey
from negotiator.model.job_lookup import JobName, ScheddReport
from negotiator.model.memory import Memory
from negotiator.model.plan import Plan
from negotiator.model.pool_health import PoolHealth
from negotiator.model.snapshot import Snapshot
from negotiator.pools.gang_controller.status import GangHealth
from negotiator.pools.htcondor.delivery.dispatch import Dispatcher
from negotiator.pools.htcondor.hints import hints
from negotiator.pools.htcondor.peers.collector import Collector, CollectorDown
from negotiator.pools.htcondor.query.histories import ended_jobs
from negotiator.pools.htcondor.query.lookup import look_up
from negotiator.pools.htcondor.query.reader import PoolReader
from negotiator.pools.htcondor.service.accountant_file import AccountantFile
from negotiator.pools.htcondor.service.advertiser import Advertiser
from negotiator.pools.htcondor.service.keep_alive import KeepAlive
from negotiator.pools.htcondor.service.negotiator_ad import Moment
from negotiator.pools.htcondor.settings import PoolSettings
from negotiator.pools.protocol import Delivery, PeriodicTask, PoolHost, ScheddHistory, Timing
from negotiator.store.stores import Stores
from policies.policy import Policy

_FOLLOW_UP_SECONDS = 1.0  # a startd takes this long to tell the collector of a change
_LOG_SECONDS = 1.0  # between looks at whether the accounts have changed

_log = logging.getLogger(__name__)


class HTCondorPool:
    """A `Pool`. Raises `PoolError` if the collector will not have us, or another negotiator is running."""

    local = None

    def __init__(self, hosts: str, policy: Policy, host: PoolHost, stores: Stores) -> None:
        self.name = hosts
        self._host = host
        self._collector = Collector(hosts, site := PoolSettings(policy))
        self._dispatcher = Dispatcher(self._collector)
        self._began = self._read = Moment.now()
        self._accountant_file = AccountantFile(policy, stores)
        self._advertiser = Advertiser(self._collector, host)
        self._keep_alive = KeepAlive(site)
        try:
            self._check_pool()
            self._accountant_file.import_if_changed()
        except BaseException:
            self._advertiser.close()
            raise
        self._advertiser.open()
        self._keep_alive.start()
        for sentence in hints(site):
            _log.info("For gangs: %s", sentence)

    def snapshot(self, policy: Policy, memory: Memory) -> Snapshot:
        self._began = Moment.now()
        with self._keep_alive.starting_cycle():
            self._advertiser.check_for_rivals()
            if self._accountant_file.import_if_changed():
                memory = evolve(memory, accounts=self._host.accounts())
            self._dispatcher.use(self._collector)
            snapshot = self._dispatcher.snapshot(memory)
        self._read = Moment.now()
        return snapshot

    def deliver(self, plan: Plan, store: Callable[[Delivery], None]) -> Delivery:
        delivery = self._dispatcher.deliver(plan)
        self._advertiser.note_cycle(
            plan, self._dispatcher.slots, self._began, self._read, len(delivery.matches)
        )
        if self._dispatcher.is_unfinished:
            follow_up = threading.Timer(_FOLLOW_UP_SECONDS, self._host.reschedule)
            follow_up.daemon = True
            follow_up.start()
        store(delivery)
        self._keep_alive.end_cycle()
        return delivery

    def health(self) -> PoolHealth:
        return evolve(self._collector.peers.health(), fates=self._dispatcher.fates)

    def gang_health(self) -> Mapping[GangKey, GangHealth]:
        return self._dispatcher.gangs.published

    def timing(self, policy: Policy) -> Timing:
        writing = PeriodicTask("accountant log", self._accountant_file.keep_current, _LOG_SECONDS)
        return evolve(Timing.of(policy), tasks=[writing])

    def present(self, policy: Policy, memory: Memory) -> Snapshot:
        return PoolReader(self._collector).present(memory)

    def slots(self) -> Sequence[ClassAd]:
        return PoolReader(self._collector).slots()

    def jobs(self) -> Sequence[ClassAd]:
        return list(chain.from_iterable(PoolReader(self._collector).queues().values()))

    def look_up(self, names: Collection[JobName]) -> Sequence[ScheddReport]:
        return look_up(self._collector, names)

    def ended_jobs(self, last_read: Mapping[str, str], since: int) -> Mapping[str, ScheddHistory]:
        return ended_jobs(self._collector, last_read, since)

    def reconfigure(self, policy: Policy) -> None:
        collector = Collector(self.name, PoolSettings(policy), self._collector.peers)
        self._advertiser.use(collector)
        self._accountant_file.use(policy)
        self._keep_alive.use(collector.site)
        self._collector = collector

    def close(self) -> None:
        self._accountant_file.keep_current()
        self._advertiser.close()
        self._keep_alive.stop()

    def _check_pool(self) -> None:
        try:
            self._collector.check_rights()
            self._advertiser.check_for_rivals()
        except CollectorDown as error:
            _log.warning("Cycles will be skipped until a collector answers: %s", error)
