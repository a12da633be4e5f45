"""Publishes what running jobs use, and the machine's load, in job and slot ads."""

import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from attrs import evolve

from classads.ad import ClassAd
from classads.names import attributes_in
from classads.parser import parse
from negotiator.model.jobs import JobKey
from negotiator.pools import clock
from negotiator.pools.embedded.claim_driver import ClaimDriver
from negotiator.pools.embedded.queue import JobQueue
from negotiator.pools.embedded.starter.runner import Runner
from negotiator.pools.embedded.starter.usage import RunUsage
from negotiator.pools.schedd.job_states import memory_attributes
from negotiator.pools.startd import events
from negotiator.store.state_writer import StateWriter

_LOAD_ATTRIBUTES = frozenset({"loadavg", "totalloadavg", "totalcondorloadavg"})
_NOT_MEASURED = (
    "KeyboardIdle",
    "ConsoleIdle",
    "CpuBusyTime",
    "GPUsUsage",
    "GPUsMemoryUsage",
    "Mips",
    "KFlops",
)
_UNREAD_LOAD_SECONDS = 60  # between updates of a load that no slot rule reads
# A smaller change is not worth storing.
_LEAST_CHANGES = {
    "MemoryUsage": 1,
    "CurrentMemoryUsage": 1,
    "DiskUsage": 1024,
    "CpusUsage": 0.05,
    "RemoteUserCpu": 1,
    "RemoteSysCpu": 1,
}
_LEAST_LOAD_CHANGE = 0.05

_log = logging.getLogger(__name__)


class Monitor:
    """`poll` costs by the running jobs, and stores nothing while their usage stays as it is."""

    def __init__(
        self,
        state_writer: StateWriter,
        queue: JobQueue,
        driver: ClaimDriver,
        runner: Runner,
        wake: Callable[[], None],
    ) -> None:
        self.latest: Mapping[JobKey, RunUsage] = {}
        self._state_writer, self._queue, self._driver = state_writer, queue, driver
        self._runner, self._wake = runner, wake
        self._configured = events.Configured(())
        self._rules_read_load = False
        self._load, self._load_published_at = (0.0, 0.0), 0.0

    def configure(self, configured: events.Configured) -> None:
        """Give the claim machine its slots. Call on the state writer's thread."""
        self._configured = configured
        mentioned = _mentioned(configured.slots)
        self._rules_read_load = not mentioned.isdisjoint(_LOAD_ATTRIBUTES)
        for name in (name for name in _NOT_MEASURED if name.lower() in mentioned):
            _log.warning("%s is not measured here, so it is undefined in the slot rules that read it", name)
        self._publish_load()

    def poll(self) -> None:
        usage = self._runner.measure()
        self._state_writer.record(partial(self._publish, usage))

    def _publish(self, usage: Mapping[JobKey, RunUsage]) -> None:
        self.latest = {
            key: used for key, used in {**self.latest, **usage}.items() if key in self._driver.processes
        }
        jobs, for_slots = [], {}
        for key in usage.keys() & self.latest.keys():
            job, measured = self._driver.queued(key), _attributes(usage[key])
            if job is not None and "GangCluster" in job:  # `DesiredReplicas` needs more than the peak
                measured = measured.updated({"CurrentMemoryUsage": -(-usage[key].resident_kb // 1024)})
            shown = self._driver.machine.registry.locate(key)[1].ad
            if job is not None and _differs(shown, measured):
                jobs.append(job.updated(measured))
                for_slots[key] = measured
        if jobs:
            self._queue.file(jobs, clock.now())
            self._driver.handle(events.Measured(for_slots))
        is_due = self._rules_read_load or time.monotonic() - self._load_published_at >= _UNREAD_LOAD_SECONDS
        changes = (abs(new - old) for new, old in zip(self._present_load(), self._load, strict=True))
        if self._configured.slots and is_due and max(changes) >= _LEAST_LOAD_CHANGE:
            self._publish_load()
            if self._rules_read_load:
                self._wake()

    def _present_load(self) -> tuple[float, float]:
        """The machine's load, and the jobs' part of it."""
        return round(os.getloadavg()[0], 2), round(sum(used.cpus for used in self.latest.values()), 2)

    def _publish_load(self) -> None:
        self._load, self._load_published_at = self._present_load(), time.monotonic()
        self._driver.handle(evolve(self._configured, slots=_with_load(self._configured.slots, *self._load)))


def _attributes(usage: RunUsage) -> ClassAd:
    return ClassAd(
        {
            **memory_attributes(usage.peak_resident_kb),
            "CpusUsage": round(usage.cpus, 2),
            "DiskUsage": usage.disk_kb,
            "RemoteUserCpu": round(usage.user_cpu, 2),
            "RemoteSysCpu": round(usage.system_cpu, 2),
        }
    )


def _differs(job: ClassAd, measured: ClassAd) -> bool:
    return "CpusUsage" not in job or any(
        abs(job.number(name, 0) - measured.number(name, 0)) >= least for name, least in _LEAST_CHANGES.items()
    )


def _with_load(slots: Sequence[ClassAd], total: float, of_jobs: float) -> list[ClassAd]:
    """As in a startd, the load that is not the jobs' falls on one slot after another, up to its CPUs."""
    loaded, left = [], max(0.0, total - of_jobs)
    for slot in slots:
        share = round(left if slot is slots[-1] else min(left, slot.number("Cpus", 1)), 2)
        left -= share
        load = {"LoadAvg": parse(f"CondorLoadAvg + {max(0.0, share)}"), "CondorLoadAvg": 0.0}
        load |= {"TotalLoadAvg": total, "TotalCondorLoadAvg": of_jobs}
        loaded.append(slot.updated({name: value for name, value in load.items() if name not in slot}))
    return loaded


def _mentioned(slots: Sequence[ClassAd]) -> set[str]:
    """The lower-cased names that the slots' rules read, and that the policy does not give them."""
    rules = {entry.expr for slot in slots for entry in slot.entries if entry.value is None}
    names = {name for rule in rules for name in attributes_in(rule)}
    return {name for name in names if not all(name in slot for slot in slots)}
