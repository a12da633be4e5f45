"""Puts the daemon's parts together: the database, the pool, the cycle timer and the metrics."""

import logging
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from attrs import evolve, frozen

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.daemon.cycles import Cycles, Stores
from negotiator.daemon.metrics.demand import TemplateDemand
from negotiator.daemon.metrics.gangs import GangMetrics
from negotiator.daemon.metrics.registry import Metrics
from negotiator.daemon.timer import Timer
from negotiator.model.memory import Account
from negotiator.pools import clock
from negotiator.pools.embedded.pool import EmbeddedPool
from negotiator.pools.protocol import Pool, PoolHost
from negotiator.pools.schedd.callers import Denied
from negotiator.store.cycle_archive import CycleArchive
from negotiator.store.database import Database
from negotiator.store.events import EventLog
from negotiator.store.memory import Edit, MemoryStore
from negotiator.store.pruning import prune
from negotiator.store.state_writer import StateWriter
from negotiator.workloads.reading import read_slots
from policies.manifests import manifest_knobs
from policies.policy import Policy

_PRUNE_INTERVAL = 3600

_log = logging.getLogger(__name__)


@frozen
class Options:
    state: Path
    load_policy: Callable[[], Policy]
    policy_files: tuple[str, ...] = ()
    slots_file: str | None = None
    open_pool: Callable[[Policy, PoolHost], Pool] | None = None  # None is the embedded pool
    listen: tuple[str, int] | None = None


class Service:
    """The running daemon, as routes and pools see it. `cleanup` closes what it opens, in reverse order."""

    def __init__(self, options: Options, cleanup: ExitStack) -> None:
        self.options = options
        self.machine = socket.gethostname()
        self.started_at = clock.now()
        self.policy = options.load_policy()
        file_slots = self._read_slots(self.policy)
        self._reconfiguring = threading.Lock()
        self.metrics = Metrics()
        self.timer = Timer(lambda: self.cycles.run(self.policy))
        self.database = Database(options.state)
        cleanup.callback(self.database.close)
        self.state_writer = StateWriter(self.database)
        cleanup.callback(self.state_writer.close)
        self.memory = MemoryStore(self.database)
        self.events = EventLog(self.database, self.metrics.observe)
        self.pool = self._open_pool()
        cleanup.callback(self.pool.close)
        archive = CycleArchive(options.state)
        cleanup.callback(archive.close)
        stores = Stores(self.state_writer, self.memory, self.events, archive)
        self.cycles: Cycles = Cycles(self.pool, stores, self.metrics)
        self.metrics.register(GangMetrics(self.pool, lambda: self.cycles.last.plan))
        self.metrics.register(TemplateDemand(lambda: self.cycles.last, lambda: self.policy))
        cleanup.callback(self.timer.stop)
        self._follow_policy(file_slots)

    @property
    def embedded(self) -> EmbeddedPool:
        if not isinstance(self.pool, EmbeddedPool):
            raise Denied(f"this daemon serves the HTCondor pool {self.pool.name}: use that pool's own tools")
        return self.pool

    def reschedule(self) -> None:
        self.timer.wake()

    def accounts(self) -> Mapping[str, Account]:
        return self.memory.current.accounts

    def edit_accounts(self, edit: Edit) -> None:
        self.state_writer.request(partial(self.memory.edit_accounts, edit))
        self.reschedule()

    def reconfigure(self) -> None:
        with self._reconfiguring:
            try:
                policy = self.options.load_policy()
                file_slots = self._read_slots(policy)
                self.pool.reconfigure(policy)
            except InputError as error:
                self.metrics.refused_reconfigs.inc()
                _log.error("The new policy is refused, and the last good one stays:\n%s", error)
                raise
            self.policy = policy
            self._follow_policy(file_slots)
        _log.info("Reloaded the policy")

    def _open_pool(self) -> Pool:
        if self.options.open_pool:
            return self.options.open_pool(self.policy, self)
        own_slots = self.options.slots_file is None
        if own_slots:
            self.state_writer.record(partial(self.memory.edit_accounts, _holding_nothing))
        return EmbeddedPool(
            self.policy, self.database, self.state_writer, self.events, self.reschedule, own_slots=own_slots
        )

    def _follow_policy(self, file_slots: Sequence[ClassAd]) -> None:
        self._prune()
        policy, pool, timer = self.policy, self.pool, self.timer
        delay, spacing = policy.negotiator_cycle_delay, policy.negotiator_min_interval
        if isinstance(pool, EmbeddedPool):
            # HTCondor's defaults spare a collector and schedds. Here they would only keep jobs waiting.
            delay = delay if policy.is_set("NEGOTIATOR_CYCLE_DELAY") else 0
            spacing = spacing if policy.is_set("NEGOTIATOR_MIN_INTERVAL") else 0
            timer.repeat("clock tick", pool.tick, 1)
            timer.repeat("check of job policies", self._apply_job_policies, policy.periodic_expr_interval)
            pool.advertise(file_slots, lasting=True)
        timer.repeat("pruning", self._prune, _PRUNE_INTERVAL)
        timer.pace(policy.negotiator_interval, delay, spacing)
        timer.wake()

    def _apply_job_policies(self) -> None:
        self.embedded.queue.apply_job_policies(self.pool.jobs())

    def _read_slots(self, policy: Policy) -> Sequence[ClassAd]:
        path = self.options.slots_file
        if path is None:
            return ()
        slots = read_slots(path, manifest_knobs(policy), _log_warnings)
        for number, slot in enumerate(slots, 1):
            if not slot.string("Name"):
                raise InputError(
                    f"slot ad {number} has no Name", file=path, fix="give each slot its own Name"
                )
        return slots

    def _prune(self) -> None:
        self.state_writer.record(partial(prune, self.database, self.events, self.policy, clock.now()))


def _holding_nothing(accounts: Mapping[str, Account]) -> Mapping[str, Account]:
    """This machine's jobs ended with the last daemon, so nobody is charged for the time since."""
    return {name: evolve(account, usage=0.0) for name, account in accounts.items()}


def _log_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        _log.warning("%s", warning)
