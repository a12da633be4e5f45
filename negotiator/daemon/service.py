"""Puts the daemon's parts together: the database, the pool, the cycle timer and the metrics."""

import logging
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from attrs import field, frozen

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.daemon.cycles import Cycles
from negotiator.daemon.metrics.demand import TemplateDemand
from negotiator.daemon.metrics.gangs import GangMetrics
from negotiator.daemon.metrics.health import HealthMetrics
from negotiator.daemon.metrics.registry import Metrics
from negotiator.daemon.timer import Timer
from negotiator.daemon.usage import UsageRecorder
from negotiator.model.memory import Account
from negotiator.pools import clock
from negotiator.pools.factory import PoolChoice, open_pool
from negotiator.pools.protocol import LocalPool
from negotiator.pools.schedd.callers import Denied
from negotiator.store.cycle_archive import CycleArchive
from negotiator.store.database import Database
from negotiator.store.events import EventLog
from negotiator.store.memory import Edit, MemoryStore
from negotiator.store.pruning import prune
from negotiator.store.state_writer import StateWriter
from negotiator.store.stores import Stores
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
    pool: PoolChoice = field(factory=PoolChoice)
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
        self.timer = Timer(self._run_cycle)
        self.database = Database(options.state)
        cleanup.callback(self.database.close)
        self.state_writer = StateWriter(self.database)
        cleanup.callback(self.state_writer.close)
        self.memory = MemoryStore(self.database)
        self.policy = self._in_stored_domain(self.policy)
        self.events = EventLog(self.database, self.metrics.observe)
        archive = CycleArchive(options.state)
        cleanup.callback(archive.close)
        stores = Stores(self.database, self.state_writer, self.memory, self.events, archive)
        self.pool = open_pool(options.pool, self.policy, self, stores)
        cleanup.callback(self.pool.close)
        self.usage = UsageRecorder(self.pool, stores, lambda: self.policy.uid_domain)
        self.cycles: Cycles = Cycles(self.pool, stores, self.metrics, self.usage)
        self.metrics.register(GangMetrics(self.pool, lambda: self.cycles.last.plan))
        self.metrics.register(HealthMetrics(self.pool.health))
        self.metrics.register(TemplateDemand(lambda: self.cycles.last, lambda: self.policy))
        cleanup.callback(self.timer.stop)
        self._follow_policy(file_slots)

    @property
    def local_pool(self) -> LocalPool:
        if self.pool.local is None:
            raise Denied(f"this daemon serves the HTCondor pool {self.pool.name}: use that pool's own tools")
        return self.pool.local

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
                policy = self._in_stored_domain(self.options.load_policy())
                file_slots = self._read_slots(policy)
                self.pool.reconfigure(policy)
            except InputError as error:
                self.metrics.refused_reconfigs.inc()
                _log.error("The new policy is refused, and the last good one stays:\n%s", error)
                raise
            self.policy = policy
            self._follow_policy(file_slots)
        _log.info("Reloaded the policy")

    def _in_stored_domain(self, policy: Policy) -> Policy:
        """Keep the kernel's host name as the users' domain if the accounts have it, as in version 0.1.0."""
        is_by_default = not (self.options.pool.collectors or policy.is_set("UID_DOMAIN"))
        if is_by_default and policy.uid_domain != self.machine:
            domains = {name.rpartition("@")[2] for name in self.accounts()}
            if self.machine in domains and policy.uid_domain not in domains:
                return policy.overridden({"UID_DOMAIN": self.machine})
        return policy

    def _run_cycle(self) -> None:
        if self.policy.negotiator_read_config_before_cycle:
            try:
                is_changed = self._in_stored_domain(self.options.load_policy()).config != self.policy.config
            except InputError:
                is_changed = True
            if is_changed:
                with suppress(InputError):  # it is logged, and the last good policy stays
                    self.reconfigure()
        self.cycles.run(self.policy)

    def _follow_policy(self, file_slots: Sequence[ClassAd]) -> None:
        self._prune()
        if self.pool.local:
            self.pool.local.advertise(file_slots, lasting=True)
        timing = self.pool.timing(self.policy)
        for task in timing.tasks:
            self.timer.repeat(task.name, task.run, task.seconds)
        self.timer.repeat(
            "reading of histories", self.usage.read_histories, self.policy.usage_history_interval
        )
        self.timer.repeat("pruning", self._prune, _PRUNE_INTERVAL)
        self.timer.pace(timing.interval, timing.delay, timing.spacing)
        self.timer.wake()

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


def _log_warnings(warnings: Sequence[str]) -> None:
    for warning in warnings:
        _log.warning("%s", warning)
