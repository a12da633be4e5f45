"""The `Pool` that takes the place of condor_negotiator in a real HTCondor pool."""

import logging
import threading
import time
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from classads.ad import ClassAd
from negotiator.model.memory import Memory
from negotiator.model.plan import Plan
from negotiator.model.snapshot import Snapshot
from negotiator.pools.htcondor.accountant_log import import_if_changed
from negotiator.pools.htcondor.advice import advice
from negotiator.pools.htcondor.collector import Collector
from negotiator.pools.htcondor.dispatch import Dispatcher
from negotiator.pools.htcondor.office import Office
from negotiator.pools.htcondor.reading import Reader
from negotiator.pools.htcondor.site import Site
from negotiator.pools.protocol import Delivery, Host
from policies.policy import Policy

_FOLLOW_UP_SECONDS = 1.0  # a startd takes this long to tell the collector of a change

_log = logging.getLogger(__name__)


class HTCondorPool:
    """A `Pool`. Raises `PoolError` if the collector will not have us, or another negotiator is running."""

    def __init__(self, hosts: str, policy: Policy, host: Host, state: Path) -> None:
        self.name = hosts
        self._host = host
        self._collector = Collector(hosts, site := Site(policy))
        self._dispatcher = Dispatcher(self._collector)
        self._began = self._began_cpu = 0.0
        self._office = Office(self._collector, host)
        try:
            self._office.check_for_rivals()
            import_if_changed(site, host, state)
        except BaseException:
            self._office.close()
            raise
        self._office.open()
        for sentence in advice(site):
            _log.info("For gangs: %s", sentence)

    def snapshot(self, policy: Policy, memory: Memory) -> Snapshot:
        self._began, self._began_cpu = time.time(), time.process_time()
        self._office.check_for_rivals()
        self._dispatcher.use(self._collector)
        return self._dispatcher.snapshot(memory)

    def deliver(self, plan: Plan) -> Delivery:
        delivery = self._dispatcher.deliver(plan)
        self._office.note_cycle(plan, self._dispatcher.slots, self._figures(plan, delivery))
        if self._dispatcher.is_unfinished:
            follow_up = threading.Timer(_FOLLOW_UP_SECONDS, self._host.reschedule)
            follow_up.daemon = True
            follow_up.start()
        return delivery

    def slots(self) -> Sequence[ClassAd]:
        return Reader(self._collector).slots()

    def jobs(self) -> Sequence[ClassAd]:
        return list(chain.from_iterable(Reader(self._collector).queues().values()))

    def reconfigure(self, policy: Policy) -> None:
        collector = Collector(self.name, Site(policy))
        self._office.use(collector)
        self._collector = collector

    def close(self) -> None:
        self._office.close()

    def _figures(self, plan: Plan, delivery: Delivery) -> dict[str, object]:
        """Under the names that `condor_status -negotiator` and monitoring know."""
        now = time.time()
        return {
            "Time": int(self._began),
            "End": int(now),
            "Duration": round(now - self._began),
            "CpuTime": time.process_time() - self._began_cpu,
            "TotalSlots": plan.counts.get("slots", 0),
            "NumIdleJobs": plan.counts.get("idle_jobs", 0),
            "NumJobsConsidered": plan.counts.get("idle_jobs", 0),
            "ActiveSubmitterCount": plan.counts.get("submitters", 0),
            "PieSpins": plan.counts.get("spins", 0),
            "Matches": len(delivery.matches),
            "Rejections": len(plan.unmatched),
        }
