"""Runs one cycle: takes a snapshot, negotiates, delivers the plan, and stores the results."""

import logging
import time
from functools import partial

from classads.ad import ClassAd
from negotiator.cycle.negotiation import Negotiator
from negotiator.daemon.garbage import GarbageCollector
from negotiator.daemon.last_cycle import LastCycle, Waiting
from negotiator.daemon.metrics.registry import Metrics
from negotiator.daemon.usage import UsageRecorder
from negotiator.model.events import Evicted, Matched
from negotiator.model.plan import Plan
from negotiator.model.snapshot import Snapshot
from negotiator.pools.protocol import Delivery, Pool, PoolError
from negotiator.store.opening import StoreError
from negotiator.store.stores import Stores
from policies.policy import Policy

_TIMES_KEPT = 120
_NO_SLOT = ClassAd({})

_log = logging.getLogger(__name__)


class Cycles:
    def __init__(self, pool: Pool, stores: Stores, metrics: Metrics, usage: UsageRecorder) -> None:
        self.last = LastCycle()
        self._negotiator = Negotiator()
        self._garbage_collector = GarbageCollector()
        self._pool = pool
        self._stores = stores
        self._metrics = metrics
        self._usage = usage

    def run(self, policy: Policy) -> None:
        try:
            with self._metrics.failed_cycles.count_exceptions(), self._garbage_collector.after_cycle():
                self._run(policy)
        except (PoolError, StoreError) as error:
            _log.error("No cycle: %s", error)

    def _run(self, policy: Policy) -> None:
        started = time.monotonic()
        state_writer, phase = self._stores.state_writer, self._metrics.phase
        with phase("snapshot"):
            snapshot = self._pool.snapshot(policy, state_writer.record(self._stores.memory.lend))
        self._garbage_collector.spare()
        with phase("negotiate"):
            plan = self._negotiator.negotiate(snapshot, policy)
        with phase("deliver"):
            delivery = self._pool.deliver(
                plan, lambda accepted: state_writer.record(partial(self._store, snapshot, plan, accepted))
            )
        seconds = (*self.last.seconds, time.monotonic() - started)[-_TIMES_KEPT:]
        self.last = LastCycle(self.last.number + 1, plan, Waiting(plan, snapshot), snapshot, seconds)
        self._stores.archive.offer(snapshot, policy, plan)
        self._metrics.cycle_ended(plan, self.last.waiting.counts())
        if delivery.is_attempted and (undelivered := len(plan.matches) - len(delivery.matches)):
            _log.info("Matches that could not be delivered, and wait for the next cycle: %d", undelivered)
        _log.log(
            logging.INFO if delivery.matches else logging.DEBUG,
            "Cycle %d: %d matches, %d evictions, %d jobs wait, %.3f s",
            self.last.number,
            len(delivery.matches),
            len(plan.evictions),
            len(self.last.waiting),
            seconds[-1],
        )

    def _store(self, snapshot: Snapshot, plan: Plan, delivery: Delivery) -> None:
        refused = {match.key for match in plan.matches} - {match.key for match in delivery.matches}
        memory = plan.memory.settled(refused.union(delivery.settled))
        accepted = Plan(plan.now, delivery.matches, delivery.evictions, memory=memory)
        accepted = accepted.with_job_ids(delivery.job_ids)
        self._stores.memory.take_back(accepted.memory)
        self._usage.note_cycle(snapshot, plan, delivery)
        self._stores.events.add([Matched.of(match, plan.now) for match in accepted.matches])
        if delivery.evictions:
            slots = {slot.string("Name"): slot for slot in snapshot.slots}
            self._stores.events.add(
                [
                    Evicted.ordered(order, slots.get(order.slot, _NO_SLOT), plan.now)
                    for order in accepted.evictions
                ]
            )
