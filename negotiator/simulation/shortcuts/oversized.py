"""Notices the jobs that fit no slot, so that other cycles need not work out why their jobs wait."""

from collections.abc import Hashable

from negotiator.cycle.slots.never import why_never
from negotiator.cycle.slots.table import Slots
from negotiator.model.jobs import JobKey
from negotiator.model.plan import Reason
from negotiator.simulation.jobs import SimulatedJob
from negotiator.simulation.shortcuts.backlog import Backlog
from negotiator.simulation.shortcuts.mentions import OF_A_CYCLE, Mentions


class OversizedJobs:
    def __init__(self, empty_pool: Slots, backlog: Backlog, mentions: Mentions) -> None:
        self._empty_pool, self._backlog = empty_pool, backlog
        self._is_foreseeable = OF_A_CYCLE.isdisjoint(mentions.accepting | mentions.asking)
        self._is_too_big: dict[Hashable, bool] = {}
        self._oversized: set[JobKey] = set()

    def arrived(self, job: SimulatedJob) -> None:
        kind = job.ad.signature(self._backlog.keys)
        if kind not in self._is_too_big:
            why = why_never(self._empty_pool, job.ad, set()) if self._is_foreseeable else None
            self._is_too_big[kind] = not self._is_foreseeable or bool(why and why.reason is Reason.TOO_BIG)
        if self._is_too_big[kind]:
            self._oversized.add(job.key)

    def may_be_waiting(self) -> bool:
        if self._oversized:
            self._oversized = set(filter(self._backlog.__contains__, self._oversized))
        return bool(self._oversized)
