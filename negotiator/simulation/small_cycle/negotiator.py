"""The steps of a small cycle, in order."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from classads.ad import ClassAd
from negotiator.cycle.ad_cache import AdCache
from negotiator.cycle.build_plan import bare_plan
from negotiator.cycle.fair_share.quotas import size_shares
from negotiator.cycle.negotiation import give_turns
from negotiator.cycle.slots.table import Slots
from negotiator.model.attributes import JOB_WIDTHS
from negotiator.model.memory import Memory
from negotiator.model.plan import Plan
from negotiator.model.snapshot import Snapshot
from negotiator.simulation.shortcuts.backlog import Backlog, Kind
from negotiator.simulation.shortcuts.mentions import Mentions
from negotiator.simulation.small_cycle.cycle import SmallCycle
from negotiator.simulation.small_cycle.freed_room import note_freed_room, room_left
from negotiator.simulation.small_cycle.openings import Openings
from negotiator.simulation.small_cycle.rows import SlotRow
from negotiator.simulation.small_cycle.scope import NeedsEngine, Scope
from negotiator.simulation.small_cycle.slots import SmallSlots
from negotiator.simulation.small_cycle.turn import SmallTurn
from negotiator.simulation.small_cycle.verdicts import Verdicts

_MOST_PAIRS = 1000  # with more pairs of an open slot and a kind of job, the engine is quicker


class SmallPlan(NamedTuple):
    plan: Plan  # without reasons
    had_openings: bool  # whether some job could have had a slot, fair share and limits aside


class SmallNegotiator:
    """Runs cycle after cycle for a simulation that `is_in_scope`."""

    def __init__(self, empty_pool: Slots, backlog: Backlog, mentions: Mentions) -> None:
        self._empty_pool, self._backlog, self._mentions = empty_pool, backlog, mentions
        self._start_afresh()
        self._scope = Scope(empty_pool.policy, mentions)
        self._has_devices = any("availablegpus" in ad.layout.index for ad in empty_pool.ads)

    def negotiate(self, ads: Sequence[ClassAd], now: int, memory: Memory, hidden: float) -> SmallPlan | None:
        """Return the plan, or None if the engine must make it. `hidden` is the weight of slots left out."""
        if memory.reservations or memory.gangs:
            return None
        if self._verdicts.is_full:
            self._start_afresh()
        rows = self._rows.of(ads, partial(SlotRow, reader=self._empty_pool))
        if not all(row.has_exact_weight for row in rows) or self._has_wide_or_gpu_job(rows):
            return None
        jobs = [job.ad for job in self._backlog.shown()] if self._scope.has_guards else ()
        try:
            return self._run(Snapshot(ads, jobs, now, memory=memory, unlisted_weight=hidden), rows)
        except NeedsEngine:
            return None

    def _start_afresh(self) -> None:
        self._rows = AdCache[SlotRow]()
        self._verdicts = Verdicts(self._empty_pool, self._mentions)

    def _run(self, snapshot: Snapshot, rows: list[SlotRow]) -> SmallPlan:
        self._verdicts.advance(snapshot.now)
        listed = rows if self._scope.has_guards else [row for row in rows if not row.is_locked]
        slots = SmallSlots(listed, snapshot.now, self._empty_pool, self._backlog, self._verdicts)
        cycle = SmallCycle(snapshot, slots, rows, self._scope)
        if sum(map(len, cycle.open_rows())) * len(self._backlog.kinds()) > _MOST_PAIRS:
            raise NeedsEngine
        if self._scope.reads_room_freed_at:
            note_freed_room(cycle)
        waiting = self._add_demand(cycle)
        size_shares(cycle)
        if had_openings := cycle.anything_on_offer and any(_has_opening(cycle, kind) for kind in waiting):
            withdrawn = {match.job for match in cycle.in_flight}
            for kind in waiting:
                cycle.enqueue(kind, withdrawn)
            give_turns(cycle, partial(SmallTurn, cycle))
        free_room = room_left(cycle) if self._scope.reads_room_freed_at else snapshot.memory.free_room
        return SmallPlan(bare_plan(cycle, free_room), had_openings)

    def _add_demand(self, cycle: SmallCycle) -> list[Kind]:
        """Count each submitter's idle jobs, and return the kinds that have some."""
        backlog, submitters, waiting = self._backlog, cycle.submitters, []
        matched = Counter(backlog.kind_of(match.job) for match in cycle.in_flight if match.job in backlog)
        for kind in backlog.kinds():
            if count := kind.count_shown() - matched.get(kind, 0):
                if kind.weight is None:
                    kind.weight = submitters.weight_asked(kind.ad)
                submitter = submitters[kind.submitter]
                submitter.idle_jobs += count
                submitter.idle_weight += count * kind.weight
                waiting.append(kind)
        return waiting

    def _has_wide_or_gpu_job(self, rows: list[SlotRow]) -> bool:
        """Whether a waiting job needs the engine, which alone reserves slots and chooses among GPUs.

        A job may get a reservation if it is wider than every piece of some partitionable slot.
        """
        if not (self._empty_pool.any_partitionable and self._empty_pool.policy.corrections.fill_slots):
            return False
        widths = zip(*(kind.widths for kind in self._backlog.kinds()), strict=True)
        for name, widest in zip(JOB_WIDTHS, map(max, widths), strict=False):
            resource = name.removeprefix("request")
            if widest and resource == "gpus" and self._has_devices:
                return True
            if widest > 1:
                wide_enough = {row.parent or row.name for row in rows if row.ad.number(resource, 0) >= widest}
                if any(row.partitionable and row.name not in wide_enough for row in rows):
                    return True
        return False


def _has_opening(cycle: SmallCycle, kind: Kind) -> bool:
    submitter = cycle.submitters[kind.submitter]
    return bool(Openings(cycle, submitter, submitter.group, kind, idle_only=False))
