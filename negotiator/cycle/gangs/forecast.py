"""When the room that is in use will be free, as far as jobs say how long they may run."""

from collections.abc import Iterable

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from classads.nodes import reference
from negotiator.cycle.arrays import Mask, Numbers
from negotiator.cycle.gangs.amounts import Matrix, vector_of
from negotiator.cycle.gangs.backfill import duration_of
from negotiator.cycle.gangs.search.problem import Claim
from negotiator.cycle.gangs.survey import Stock, Survey
from negotiator.cycle.slots import Labels
from negotiator.cycle.state import Cycle
from negotiator.model.jobs import JobKey, is_idle, schedd_of

_NEVER = np.inf


class Forecast:
    """Each occupant has a host row, room and an end. Use that no claim or match explains is one more, with no end."""

    def __init__(self, survey: Survey, evictable_rows: Iterable[int]) -> None:
        cycle, slots = survey.cycle, survey.slots
        self._survey, self._empty = survey, survey.empty_stock
        ends = _ends_of_claims(cycle)
        evictable = list(evictable_rows)
        ends[evictable] = np.minimum(
            ends[evictable], cycle.now + np.maximum(slots.retirement_left[evictable], 0)
        )
        claims = np.flatnonzero((slots.claimed | cycle.held) & ~slots.partitionable & ~_displaced(cycle))
        ads = {match.key: match.ad for match in cycle.ledger.matches}
        coming = [(m.slot, m.takes, ads[m.key]) for m in cycle.ledger.matches]
        coming += [(m.slot, m.takes, cycle.bounded_jobs.get(m.job, ClassAd())) for m in cycle.in_flight]
        rows = [slots.row_of[name] for name, _, _ in coming]
        rooms = [
            vector_of(takes, survey.resources) if slots.partitionable[row] else survey.sizes[row]
            for row, (_, takes, _) in zip(rows, coming, strict=True)
        ]
        hosts = slots.host[np.array([*claims.tolist(), *rows], dtype=np.intp)]
        room: Matrix = np.array([*survey.sizes[claims], *rooms], dtype=np.int64).reshape(
            len(hosts), len(survey.resources)
        )

        self._free_now = survey.sizes * (slots.partitionable | (cycle.on_offer & ~cycle.held))[:, None]
        unexplained = self._empty.free - self._free_now
        np.subtract.at(unexplained, hosts, room)
        unknown = np.flatnonzero((unexplained > 0).any(axis=1) & (slots.host == np.arange(len(slots))))
        self._hosts = np.concatenate((hosts, unknown))
        self._room = np.concatenate((room, np.maximum(unexplained[unknown], 0)))
        durations = [duration_of(cycle, ad) for _, _, ad in coming]
        self._ends = np.concatenate(
            (ends[claims], cycle.now + np.array(durations), np.full(len(unknown), _NEVER))
        )
        own = [member.row for member in survey.crew.members if member.is_placed and member.row is not None]
        self._waited_for = np.concatenate(
            (~np.isin(claims, own), ~np.isin(rows, own), np.ones(len(unknown), dtype=bool))
        )

    def moments(self, most: int) -> list[float]:
        """Times at which room comes free, evenly picked, from now to the last that is known."""
        now = self._survey.cycle.now
        known = np.unique(np.append(self._ends[self._ends < _NEVER], now))
        moments: list[float] = known[
            np.unique(np.linspace(0, len(known) - 1, most).round().astype(int))
        ].tolist()
        return moments

    def stock_at(self, moment: float) -> Stock:
        free, ended = self._free_now.copy(), (self._ends <= moment) & self._waited_for
        np.add.at(free, self._hosts[ended], self._room[ended])
        return self._unreserved(np.minimum(free, self._empty.free))

    def stock_in_the_end(self) -> Stock:
        """Every occupant as a claim, so that the search picks the slots with the fewest jobs to wait for."""
        survey = self._survey
        stock = self.stock_at(self.moments(2)[-1])
        on_nodes = (0,) * len(survey.numa.names) if survey.numa else ()
        roles = frozenset(range(len(survey.roles)))
        claims: dict[int, tuple[Claim, ...]] = {}
        for number in np.flatnonzero((self._ends == _NEVER) & self._waited_for).tolist():
            row, room = int(self._hosts[number]), (0, *self._room[number].tolist(), *on_nodes)
            claims[row] = (*claims.get(row, ()), Claim(number, row, room, roles, 1))
        return evolve(stock, claims=claims)

    def free_by(self, rows: list[int], takes: Matrix) -> int | None:
        """When each of these rows will have its room."""
        latest = float(self._survey.cycle.now)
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

    def _unreserved(self, free: Matrix) -> Stock:
        """A slot is reserved for one holder at a time."""
        survey = self._survey
        others = [hold.rows for key, hold in survey.cycle.gangs.holds.items() if key != survey.crew.key]
        matches = self._empty.matches * ~np.any(others, axis=0) if others else self._empty.matches
        return evolve(self._empty, free=free, matches=matches)


def _displaced(cycle: Cycle) -> Mask:
    rows = np.zeros(len(cycle.slots), dtype=bool)
    names = (name for name, gone in cycle.ledger.displaced.items() if gone)
    rows[[cycle.slots.row_of[name] for name in names if name in cycle.slots.row_of]] = True
    return rows


def _ends_of_claims(cycle: Cycle) -> Numbers:
    """By the slot's own `AllowedExecuteDuration` or its job's. One that is overdue may end at any moment."""
    slots = cycle.slots
    durations = slots.table.attribute("AllowedExecuteDuration").numbers(_NEVER).copy()
    starts = slots.table.attribute("JobStart").numbers(np.nan).copy()
    running = {key: ad for key, ad in cycle.bounded_jobs.items() if not is_idle(ad)}
    by_slot = {ad.string("RemoteHost"): ad for ad in running.values()}
    ids = Labels(slots.table, reference("JobId"))
    for row in np.flatnonzero(slots.claimed).tolist() if running else ():
        job = running.get(JobKey(ids[row] or "", schedd_of(slots.ads[row]))) or by_slot.get(slots.names[row])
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
