"""The start of a cycle: charge submitters for their claims and matches in flight, and queue idle jobs."""

from collections import Counter
from itertools import compress

import numpy as np

from classads.nodes import reference
from negotiator.cycle.arrays import Mask, Numbers
from negotiator.cycle.jobs.limits import limits_in
from negotiator.cycle.matching.exclusion import admitted
from negotiator.cycle.slots.offers import claim_on
from negotiator.cycle.slots.table import Labels
from negotiator.cycle.state.cycle import Cycle
from negotiator.model.jobs import is_idle, schedd_of
from negotiator.model.memory import FreeResources, InFlight


def account_for_claims(cycle: Cycle) -> None:
    """Enter in the ledger the usage and concurrency limits of running and in-flight jobs."""
    slots, ledger = cycle.slots, cycle.ledger
    listed, unlisted = (
        slots.charged_to.totals(np.where(slots.claimed, slots.weight, 0.0)),
        cycle.unlisted.usage(),
    )
    for name in sorted({*listed, *unlisted}):
        if weight := listed.get(name, 0.0) + unlisted.get(name, 0.0):
            ledger.charge(cycle.submitters[name], weight)
    for charge, times in sorted(item for item in cycle.unlisted.charges.items() if item[0].limits):
        ledger.count(limits_in(charge.limits), times)
    _account_for_matches_in_flight(cycle)

    # Our own preemptions are counted as matches in flight, so count only those that we do not remember.
    unannounced = ~ledger.taken
    for attribute, rows in (("ConcurrencyLimits", slice(None)), ("PreemptingConcurrencyLimits", unannounced)):
        lists = Labels(slots.table, reference(attribute))
        for code, times in Counter(lists.codes[rows][lists.codes[rows] >= 0].tolist()).items():
            ledger.count(limits_in(lists.names[code]), times)
    for name, weight in slots.charged_to.totals(slots.weight * (slots.changing_hands & unannounced)).items():
        ledger.leaving[name] += weight


def enqueue_jobs(cycle: Cycle) -> None:
    """Add each request for idle jobs to its submitter's queue."""
    index = cycle.cache.jobs
    index.withdraw([match.job for match in cycle.in_flight])
    for request in index.requests():
        if is_idle(request.jobs.first.ad) and admitted(cycle, request):
            cycle.submitters.enqueue(request)
    cycle.submitters.add_stated_demand()
    cycle.requests_at_start = sum(len(submitter.requests) for submitter in cycle.submitters.values())


def _account_for_matches_in_flight(cycle: Cycle) -> None:
    slots, ledger, matches = cycle.slots, cycle.ledger, cycle.snapshot.memory.in_flight
    if not matches:
        return
    claimed = (slots.ads[row] for row in np.flatnonzero(slots.claimed).tolist())
    running = {(ad.string("JobId"), schedd_of(ad)) for ad in claimed}
    for match in matches:
        row = slots.row_of.get(match.slot)
        seen_running = (
            match.job in running or (match.job.id, None) in running or cycle.unlisted.runs(match.job)
        )
        if row is None or seen_running or match.expires_at <= cycle.now or _overtaken(cycle, match, row):
            continue
        cycle.in_flight.append(match)
        victims = [claim_on(slots, slots.row_of[name]) for name in match.victims if name in slots.row_of]
        for claim in victims:
            ledger.displace(claim)
        # `takes` is empty if the pool has already subtracted the match from the slot's ad.
        if match.takes or not slots.partitionable[row]:
            ledger.occupy(row, match.takes, victims, match.gpus)
        ledger.charge(cycle.submitters[match.submitter], match.cost)
        ledger.count(match.limits)


def _overtaken(cycle: Cycle, match: InFlight, row: int) -> bool:
    """Whether the slot has been claimed since the match was made, which ends the wait for it."""
    slots = cycle.slots
    if not slots.claimed[row] or slots.partitionable[row]:
        return False
    return not match.victims or (slots.charged_to[row] == match.submitter and "JobId" not in slots.ads[row])


def note_freed_room(cycle: Cycle) -> None:
    """Set `RoomFreedAt` on every slot, by comparing its free resources with the last cycle's."""
    slots, before, now = cycle.slots, cycle.snapshot.memory.free_room, cycle.now
    stated = slots.table.attribute("RoomFreedAt").numbers(now)
    times = np.where((stated >= 0) & (stated <= now), stated, now).astype(np.intp)
    rows = slots.rows_named(before.slots)
    cpus, memory = _free(cycle)
    if (known := rows >= 0).any():
        grown = (cpus[rows] > np.array(before.cpus, float)) | (memory[rows] > np.array(before.memory, float))
        times[rows[known]] = np.where(grown, now, np.array(before.freed_at, np.intp))[known]
    cycle.room_remembered = ~_has_no_room_to_free(cycle)
    times[~cycle.room_remembered] = 0
    cycle.room_freed_at = times
    distinct, codes = np.unique(times, return_inverse=True)
    slots.table.overlay("RoomFreedAt", codes, distinct.tolist())


def room_left(cycle: Cycle) -> FreeResources:
    """Each slot's free resources after this cycle's matches, for the next cycle to compare with."""
    slots = cycle.slots
    kept = cycle.room_remembered
    cpus, memory, times = (tuple(each[kept].tolist()) for each in (*_free(cycle), cycle.room_freed_at))
    return FreeResources(tuple(compress(slots.names, kept.tolist())), cpus, memory, times)


def _has_no_room_to_free(cycle: Cycle) -> Mask:
    """The claims that are not worth remembering. When one ends, its slot is new, and so just freed."""
    slots = cycle.slots
    unstated = np.isnan(slots.table.attribute("RoomFreedAt").numbers(np.nan))
    return slots.locked & ~slots.partitionable & (unstated | slots.dynamic)


def _free(cycle: Cycle) -> list[Numbers]:
    slots = cycle.slots
    busy = (slots.claimed | cycle.ledger.taken) & ~slots.partitionable
    return [np.where(busy, 0.0, slots.table.attribute(name).numbers(1.0)) for name in ("Cpus", "Memory")]
