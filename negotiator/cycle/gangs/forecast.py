"""Predicts when busy slots will be free, from the `AllowedExecuteDuration` of the jobs on them."""

from typing import NamedTuple

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from negotiator.cycle.arrays import Mask, Numbers, Rows
from negotiator.cycle.gang_search.problem import EvictableClaim
from negotiator.cycle.gangs.amounts import MOST, UNIT, Matrix, matrix_of, vector_of
from negotiator.cycle.gangs.problem import ProblemBuilder
from negotiator.cycle.gangs.supply import MatchCounts, Supply, able_to_start
from negotiator.cycle.matching.backfill import duration_of
from negotiator.cycle.state.cycle import Cycle
from negotiator.model.jobs import JobKey, is_idle, schedd_of

_NEVER = np.inf


class _SlotUses(NamedTuple):
    """The claims and matches that use slots: for each, its slot, what it uses, and when it ends."""

    rows: Rows
    room: Matrix
    ends: Numbers


class Forecast:
    """The future free resources of the pool, as one waiting gang sees them.

    `evictable_rows` are claims that the gang can evict once their retirement ends. A job with no known
    end that has run for `patience` seconds is assumed never to end. So is any job that began before its
    slot's time in `outlasted_before`.
    """

    def __init__(
        self,
        builder: ProblemBuilder,
        evictable_rows: list[int],
        patience: float,
        outlasted_before: Numbers | None,
    ) -> None:
        cycle, slots = builder.cycle, builder.slots
        self._builder, self._empty = builder, builder.empty_supply
        self._free_now = builder.sizes * (slots.partitionable | (cycle.on_offer & ~cycle.held))[:, None]
        claims, (unlisted, starts) = _claims(builder, evictable_rows), _unlisted_claims(builder)
        matches = _matches(builder)
        # Under `--stock`, a plain job's match is not subtracted from its partitionable slot's ad.
        undivided = (slots.partitionable & ~cycle.slots.divisible & ~cycle.ledger.carved)[matches.rows]
        np.subtract.at(self._free_now, matches.rows[undivided], matches.room[undivided])
        np.maximum(self._free_now, 0, out=self._free_now)
        known = _joined(_joined(claims, unlisted), matches)
        rows, self._room, self._ends = _joined(known, self._unexplained(known))
        self._hosts = slots.host[rows]
        own = [member.row for member in builder.gang.members if member.is_placed and member.row is not None]
        is_old = slots.table.attribute("JobStart").numbers(np.inf) <= cycle.now - patience
        stays = np.isin(rows, own) | (is_old[rows] & (self._ends == _NEVER))
        places = slice(len(claims.rows), len(claims.rows) + len(unlisted.rows))
        stays[places] = starts <= cycle.now - patience
        if outlasted_before is not None:
            began = slots.table.attribute("JobStart").numbers(np.inf)[claims.rows]
            began = np.concatenate((np.where(np.isin(claims.rows, evictable_rows), np.inf, began), starts))
            stays[: len(began)] |= began < outlasted_before[self._hosts[: len(began)]]
        self._waited_for = ~stays | (np.arange(len(rows)) >= len(known.rows))

    def _unexplained(self, known: _SlotUses) -> _SlotUses:
        """Return the use that no claim or match accounts for, as occupants with no known end."""
        host = self._builder.slots.host
        used = self._empty.free - self._free_now
        np.subtract.at(used, host[known.rows], known.room)
        rows = np.flatnonzero((used > 0).any(axis=1) & (host == np.arange(len(host))))
        return _SlotUses(rows, np.maximum(used[rows], 0), np.full(len(rows), _NEVER))

    def moments(self, most: int) -> list[float]:
        """Return up to `most` times at which jobs end, evenly picked from now to the last known end."""
        known = np.unique(np.append(self._ends[self._ends < _NEVER], self._builder.cycle.now))
        picks = np.unique(np.linspace(0, len(known) - 1, most).round().astype(int))
        moments: list[float] = known[picks].tolist()
        return moments

    def supply_at(self, moment: float) -> Supply:
        free, ended = self._free_now.copy(), (self._ends <= moment) & self._waited_for
        np.add.at(free, self._hosts[ended], self._room[ended])
        return self._unreserved(np.minimum(free, self._empty.free))

    def supply_in_the_end(self) -> Supply:
        """Return the supply after all known ends, with each remaining job as an evictable claim of price 1.

        The search then picks the slots with the fewest jobs to wait for.
        """
        builder = self._builder
        supply = self.supply_at(self.moments(2)[-1])
        on_nodes = (0,) * len(builder.numa.names) if builder.numa else ()
        roles = frozenset(range(len(builder.roles)))
        claims: dict[int, tuple[EvictableClaim, ...]] = {}
        is_of_use = _is_of_use(builder)[self._hosts]
        for number in np.flatnonzero((self._ends == _NEVER) & self._waited_for & is_of_use).tolist():
            row, room = int(self._hosts[number]), (0, *self._room[number].tolist(), *on_nodes)
            claims[row] = (*claims.get(row, ()), EvictableClaim(number, row, room, roles, 1))
        return evolve(supply, claims=claims)

    def most_room(self) -> tuple[Matrix, MatchCounts]:
        """Return each slot's free resources and matches once every job that is waited for has ended."""
        supply = self.supply_at(_NEVER)
        return supply.free, supply.matches

    def free_by(self, rows: list[int], takes: Matrix) -> int | None:
        """Return when all these slots will have `takes` free, or None if that is not known."""
        latest = float(self._builder.cycle.now)
        free = dict(zip(rows, self._free_now[rows] - takes, strict=True))
        occupants = np.flatnonzero(np.isin(self._hosts, rows) & self._waited_for)
        for number in occupants[np.argsort(self._ends[occupants], kind="stable")].tolist():
            row = int(self._hosts[number])
            if free[row].min() < 0:
                free[row] += self._room[number]
                latest = max(latest, self._ends[number])
        return (
            int(np.ceil(latest))
            if latest < _NEVER and all(room.min() >= 0 for room in free.values())
            else None
        )

    def _unreserved(self, free: Matrix) -> Supply:
        """Return a supply without the slots that other gangs have reserved. A slot has one holder at a
        time.
        """
        builder = self._builder
        others = [
            active.rows
            for key, active in builder.cycle.ledger.reservations.items()
            if key != builder.gang.key
        ]
        matches = self._empty.matches * ~np.any(others, axis=0) if others else self._empty.matches
        return evolve(self._empty, free=free, matches=matches * able_to_start(builder.cycle))


def _joined(first: _SlotUses, second: _SlotUses) -> _SlotUses:
    rows, ends = np.concatenate((first.rows, second.rows)), np.concatenate((first.ends, second.ends))
    return _SlotUses(rows, np.concatenate((first.room, second.room)), ends)


def _claims(builder: ProblemBuilder, evictable: list[int]) -> _SlotUses:
    cycle, slots = builder.cycle, builder.slots
    ends = _ends_of_claims(cycle)
    ends[evictable] = np.minimum(ends[evictable], cycle.now + np.maximum(slots.retirement_left[evictable], 0))
    rows = np.flatnonzero((slots.claimed | cycle.held) & ~slots.partitionable & ~_displaced(cycle))
    is_unrationed = (builder.sizes[rows] >= MOST * UNIT) & (slots.host[rows] != rows)[:, None]
    return _SlotUses(rows, np.where(is_unrationed, 0, builder.sizes[rows]), ends[rows])


def _is_of_use(builder: ProblemBuilder) -> Mask:
    """Return the slots that could hold a member if they were empty."""
    rows: Mask = np.logical_or.reduce([builder.empty_supply.places(kind) > 0 for kind in builder.kinds])
    return rows


def _unlisted_claims(builder: ProblemBuilder) -> tuple[_SlotUses, Numbers]:
    """Return the claims that have no row, under their parents' rows, and when each began.

    None has a known end. Those on slots of no use to the gang are left out, and become unexplained use.
    """
    cycle, names = builder.cycle, builder.resources
    kept = np.flatnonzero(_is_of_use(builder)[cycle.unlisted_hosts])
    room = matrix_of({name: cycle.unlisted.numbers(name, 0.0)[kept] for name in names}, names)
    starts = cycle.unlisted.numbers("JobStart", np.inf)[kept]
    return _SlotUses(cycle.unlisted_hosts[kept], room, np.full(len(kept), _NEVER)), starts


def _matches(builder: ProblemBuilder) -> _SlotUses:
    """Return this cycle's matches and those in flight, assuming that they start now."""
    cycle, slots = builder.cycle, builder.slots
    matches = [(match.slot, match.takes, match.ad) for match in cycle.ledger.matches]
    matches += [(m.slot, m.takes, cycle.bounded_jobs.get(m.job, ClassAd())) for m in cycle.in_flight]
    rows = np.array([slots.row_of[name] for name, _, _ in matches], dtype=np.intp)
    room = builder.sizes[rows]
    for place in np.flatnonzero(slots.partitionable[rows]).tolist():
        room[place] = vector_of(matches[place][1], builder.resources)
    return _SlotUses(rows, room, cycle.now + np.array([duration_of(cycle, job) for _, _, job in matches]))


def _displaced(cycle: Cycle) -> Mask:
    rows = np.zeros(len(cycle.slots), dtype=bool)
    names = (name for name, gone in cycle.ledger.displaced.items() if gone)
    rows[[cycle.slots.row_of[name] for name in names if name in cycle.slots.row_of]] = True
    return rows


def _ends_of_claims(cycle: Cycle) -> Numbers:
    """Return when each claim must end, by the `AllowedExecuteDuration` of the slot or its job. An overdue
    claim ends in a second.
    """
    slots = cycle.slots
    durations = slots.table.attribute("AllowedExecuteDuration").numbers(_NEVER).copy()
    starts = slots.table.attribute("JobStart").numbers(np.nan).copy()
    running = {key: ad for key, ad in cycle.bounded_jobs.items() if not is_idle(ad)}
    by_slot = {ad.string("RemoteHost"): ad for ad in running.values()}
    for row in np.flatnonzero(slots.claimed).tolist() if running else ():
        job = running.get(
            JobKey(slots.ads[row].string("JobId", ""), schedd_of(slots.ads[row]))
        ) or by_slot.get(slots.names[row])
        if job is not None:
            durations[row] = duration_of(cycle, job)
            if np.isnan(starts[row]):
                starts[row] = job.number("JobCurrentStartDate", np.nan)
    entered = slots.table.attribute("EnteredCurrentActivity").numbers(cycle.now)
    ends: Numbers = np.maximum(
        np.where(np.isnan(starts), entered, starts) + np.where(durations > 0, durations, _NEVER),
        cycle.now + 1,
    )
    return ends
