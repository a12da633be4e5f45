"""The `Pool` of `negotiator daemon --shadow`."""

import hashlib
import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain

from attrs import evolve

from classads.ad import ClassAd
from negotiator.model.agreement import Grants, ShadowTotals
from negotiator.model.gang.state import GangKey
from negotiator.model.job_lookup import JobName, ScheddReport
from negotiator.model.memory import Memory
from negotiator.model.plan import Plan
from negotiator.model.pool_health import PoolHealth
from negotiator.model.snapshot import Snapshot
from negotiator.pools.gang_controller.status import GangHealth
from negotiator.pools.htcondor.peers.collector import Collector
from negotiator.pools.htcondor.query.reader import PoolReader
from negotiator.pools.htcondor.service.accountant_file import note_shadow
from negotiator.pools.htcondor.settings import PoolSettings
from negotiator.pools.htcondor.shadow.offers import WaitingSubmitters, offer_limits, only_of, within_limits
from negotiator.pools.htcondor.shadow.pairing import CycleWatcher
from negotiator.pools.htcondor.shadow.rewind import TheirCycles, grants_of, read_rewound
from negotiator.pools.protocol import Delivery, PeriodicTask, PoolError, PoolHost, ScheddHistory, Timing
from negotiator.store.documents import load_document, save_document
from negotiator.store.stores import Stores
from policies import storage
from policies.policy import Policy

_TOTALS = "shadow-totals"
_WATCH_SECONDS = 3.0
_PATIENCE = 1.5  # intervals without a cycle of theirs, after which we run one of our own

_log = logging.getLogger(__name__)


class ShadowPool:
    """Takes no match. After each cycle of the pool's own negotiator, it has us decide that cycle again."""

    local = None

    def __init__(self, hosts: str, policy: Policy, host: PoolHost, stores: Stores) -> None:
        self.name = hosts
        self._host, self._stores = host, stores
        note_shadow(stores)
        self._totals = load_document(stores.database, _TOTALS, ShadowTotals())
        self._watcher = CycleWatcher(int(time.time()))
        self._waiting = WaitingSubmitters()
        self._paired: tuple[TheirCycles, Grants] | None = None
        self._began = time.monotonic()
        self.reconfigure(policy)
        if self._reader.negotiator() is None:
            _log.warning("The pool has no negotiator to compare with")

    def reconfigure(self, policy: Policy) -> None:
        self._collector = Collector(self.name, PoolSettings(policy))
        self._reader = PoolReader(self._collector)
        self._interval = policy.negotiator_interval
        digest = hashlib.sha256(storage.dumps(storage.essence(policy)).encode()).hexdigest()
        if digest != self._totals.policy_digest:
            self._totals = ShadowTotals(int(time.time()), digest)

    def gang_health(self) -> Mapping[GangKey, GangHealth]:
        return {}

    def timing(self, policy: Policy) -> Timing:
        watching = PeriodicTask("watching", self._watch, min(_WATCH_SECONDS, policy.negotiator_interval))
        return Timing(interval=0, delay=0, spacing=0, tasks=[watching])

    def snapshot(self, policy: Policy, memory: Memory) -> Snapshot:
        self._began, self._paired = time.monotonic(), None
        theirs = self._watcher.take(time.time())
        if theirs and theirs.saw_jobs:
            snapshot, grants = read_rewound(self._reader, theirs)
            self._paired = theirs, grants
            seen = self._waiting.during_cycle(self._collector, theirs.began) | grants.keys()
            return within_limits(only_of(snapshot, seen), offer_limits(self._collector))
        if theirs:
            self._totals = evolve(self._totals, cycles=self._totals.cycles + theirs.count)
        return self._reader.snapshot()

    def deliver(self, plan: Plan, store: Callable[[Delivery], None]) -> Delivery:
        idle_jobs, seconds = plan.counts.get("idle_jobs", 0), time.monotonic() - self._began
        _log.info(
            "Shadow cycle: %d matches and %d evictions for %d idle jobs in %.2f s; none delivered",
            *(len(plan.matches), len(plan.evictions), idle_jobs, seconds),
        )
        if self._paired:
            self._compare(plan, *self._paired)
        self._stores.state_writer.record(partial(save_document, self._stores.database, _TOTALS, self._totals))
        store(Delivery())
        return Delivery(is_attempted=False)

    def health(self) -> PoolHealth:
        return evolve(self._reader.health(), shadow=self._totals)

    def present(self, policy: Policy, memory: Memory) -> Snapshot:
        return self._reader.present(memory)

    def slots(self) -> Sequence[ClassAd]:
        return self._reader.slots()

    def jobs(self) -> Sequence[ClassAd]:
        return list(chain.from_iterable(self._reader.queues().values()))

    def look_up(self, names: Collection[JobName]) -> Sequence[ScheddReport]:
        return self._reader.look_up(names)

    def ended_jobs(self, last_read: Mapping[str, str], since: int) -> Mapping[str, ScheddHistory]:
        return self._reader.ended_jobs(last_read, since)

    def close(self) -> None:
        pass

    def _watch(self) -> None:
        with suppress(PoolError):  # the next cycle reports it
            self._watcher.note(self._reader.negotiator() or ClassAd())
        if (
            self._watcher.has_settled(time.time())
            or time.monotonic() - self._began > _PATIENCE * self._interval
        ):
            self._host.reschedule()

    def _compare(self, plan: Plan, theirs: TheirCycles, their_grants: Grants) -> None:
        our_grants = grants_of((match.submitter, match.slot) for match in plan.matches)
        totals = self._totals.with_grants(our_grants, their_grants)
        self._totals = evolve(
            totals,
            cycles=totals.cycles + theirs.count,
            our_matches=totals.our_matches + len(plan.matches),
            their_matches=totals.their_matches + theirs.matches,
        )
        tally = ShadowTotals().with_grants(our_grants, their_grants).overall
        _log.info(
            "Beside the pool's negotiator: we would make %d matches, it made %d; of %d slots, %d went to "
            "the same submitters, and %d of those are the same slots",
            *(len(plan.matches), theirs.matches, tally.either, tally.both, tally.same_slot),
        )
