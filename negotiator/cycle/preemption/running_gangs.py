"""Running gangs as victims of preemption.

When an eviction takes a gang below its minimum, the rest of the gang is evicted too. This module prices
that loss before victims are chosen, and orders the further evictions at the end of the cycle.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from classads.parser import parse
from negotiator.cycle.gang_search.problem import VictimGang
from negotiator.cycle.slots.offers import Victim, claim_on
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.gangs import MemberState, RunningGang
from negotiator.model.plan import Cause, Eviction

_RUN_TIME = parse(
    "isUndefined(JobStart) ? (TotalJobRunTime ?: time() - EnteredCurrentActivity) : time() - JobStart"
)
# A price is CPU-seconds lost and then, to break ties, jobs evicted.
_CPU_SECOND = 2**20
_MOST_WORK = 2**40


def prices(cycle: Cycle) -> list[int]:
    """Return the cost of evicting each slot's job: the work done so far, plus the work it will do while
    retiring.
    """
    slots = cycle.slots
    seconds = np.maximum(slots.table.evaluate(_RUN_TIME).numbers(0.0), 0) + np.maximum(
        slots.retirement_left, 0
    )
    work = np.clip(np.nan_to_num(seconds * slots.table.attribute("Cpus").numbers(1.0)), 0, _MOST_WORK)
    priced: list[int] = (np.rint(work).astype(np.int64) * _CPU_SECOND + 1).tolist()
    return priced


def _as_victim(running_gang: RunningGang, prices: Sequence[int], gone: list[int]) -> VictimGang:
    """Describe a gang to the search. `gone` are the slots already evicted in this cycle, whose loss is not
    charged again.
    """
    whole = sum(prices[row] for row in running_gang.members)

    def total(rows: Iterable[int]) -> int:
        falling = running_gang.falling(rows)
        return whole if falling is None else sum(prices[row] for row in falling)

    sunk = total(gone)
    return VictimGang(str(running_gang.gang.key), lambda rows: max(total([*gone, *rows]) - sunk, len(rows)))


def note_running_gangs(cycle: Cycle) -> None:
    """Record how many other members each claim's eviction would take down, so that ranking can avoid those
    claims.
    """
    if not cycle.may_evict:
        return
    cycle.gangs.running_gangs = [
        RunningGang(gang, cycle.slots.claimed)
        for gang in cycle.gangs.all
        if not (gang.solo or gang.all_wait)
        and any(m.state is MemberState.RUNNING for m in gang.members)
        and gang.is_whole
    ]
    for running_gang in cycle.gangs.running_gangs:
        for rows in running_gang.alike:
            cycle.slots.collateral[rows] = len(running_gang.lost_with(rows[:1])) - 1


def reprice_gangs(cycle: Cycle, victims: Iterable[Victim]) -> bool:
    """Update those counts after an eviction, and return whether any changed. Members that are lost anyway
    become the cheapest victims.
    """
    evicted, changed = {victim.claim.row for victim in victims}, False
    collateral = cycle.slots.collateral
    for running_gang in cycle.gangs.running_gangs:
        if any(row in running_gang.members and collateral[row] >= 0 for row in evicted if row is not None):
            before, gone = collateral.copy(), _evicted(cycle, running_gang)
            fallen = running_gang.lost_with(gone)
            collateral[list(fallen.difference(gone))] = -1
            for rows in running_gang.alike:
                if not evicted.isdisjoint(rows) and (rest := [row for row in rows if row not in fallen]):
                    collateral[rest] = len(running_gang.lost_with([*gone, rest[0]])) - len(fallen) - 1
            changed |= bool((collateral != before).any())
    return changed


def victim_gangs(cycle: Cycle, prices: Sequence[int]) -> tuple[Mapping[int, VictimGang], set[int]]:
    """Return the running gang on each slot, and the slots that this cycle's evictions have already cost
    their gangs.
    """
    gangs: dict[int, VictimGang] = {}
    doomed: set[int] = set()
    for running_gang in cycle.gangs.running_gangs:
        gone = _evicted(cycle, running_gang)
        gangs.update(dict.fromkeys(running_gang.members, _as_victim(running_gang, prices, gone)))
        doomed |= running_gang.lost_with(gone)
    return gangs, doomed


def evict_fallen_gangs(cycle: Cycle) -> None:
    """Evict the rest of each gang, or inner gang, that this cycle's evictions took below its minimum."""
    slots, ledger = cycle.slots, cycle.ledger
    order = {slots.row_of.get(eviction.slot): eviction for eviction in ledger.evictions}
    for running_gang in cycle.gangs.running_gangs:
        evicted = [row for row in running_gang.members if row in order]
        part = "its part of " if running_gang.falling(evicted) is not None else ""
        for row in sorted(running_gang.lost_with(evicted)):
            member, claim, cause = running_gang.members[row], claim_on(slots, row), order[evicted[-1]]
            member.state = MemberState.AWAY
            lost = running_gang.members[evicted[-1]].id
            rule = f"{part}gang {running_gang.gang.description.name} falls below its minimum without {lost}"
            eviction = Eviction(
                member.id,
                claim.slot,
                claim.submitter,
                cause.by,
                Cause.GANG,
                claim.retires_at,
                cause.by_submitter,
                rule,
                claim.schedd,
            )
            ledger.evict(claim, eviction)


def _evicted(cycle: Cycle, running_gang: RunningGang) -> list[int]:
    return [row for row in running_gang.members if cycle.ledger.displaced[cycle.slots.names[row]]]
