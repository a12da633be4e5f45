"""Bounds the time for which reservations keep slots idle.

A reservation may make no progress for a limited time, called the gang's patience. Then it is paused: its
slots go back on offer, and the gang does not wait for the same running jobs again. Each pause doubles the
patience, so that the gang still starts in the end.
"""

from math import inf

import numpy as np
from attrs import evolve

from negotiator.cycle.arrays import TOLERANCE, Numbers
from negotiator.cycle.matching.backfill import duration_of
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.gangs import CycleGang
from negotiator.model.gang.state import Reservation

_IDLE_IN_ALL = 2  # in sum, a reservation may keep all its room idle for this many times its patience


def patience_of(cycle: Cycle, gang: CycleGang) -> int:
    """The seconds for which the gang's reservation may make no progress."""
    return cycle.policy.reservation_max_idle_time << min(gang.record.pauses, 32)


def with_charge(
    cycle: Cycle, gang: CycleGang, old: Reservation, charged: float, weight: float
) -> Reservation:
    """Return a reservation of this `weight` with its new charge, and the time at which it is to pause."""
    patience = patience_of(cycle, gang)
    if not patience:
        return evolve(old, charged=charged, changed_at=None, idle_time=0.0, pauses_at=None)
    changed_at, idle_time = old.changed_at, old.idle_time
    if changed_at is None or abs(charged - old.charged) > TOLERANCE:
        if changed_at is not None:
            idle_time += (cycle.now - changed_at) * old.charged / max(weight, TOLERANCE)
        changed_at = cycle.now
    pauses_at = None
    if charged > TOLERANCE:
        pauses_at = changed_at + int(min(patience, (_IDLE_IN_ALL * patience - idle_time) * weight / charged))
        if old.starts_by is not None and old.starts_by <= pauses_at + patience:
            pauses_at = None  # the end is in sight
    return evolve(old, charged=charged, changed_at=changed_at, idle_time=idle_time, pauses_at=pauses_at)


def should_pause(cycle: Cycle, gang: CycleGang, reservation: Reservation) -> bool:
    """Whether a reservation's time has come, and some other job waits that it might keep out.

    If it promises a start, the jobs that declare a duration are backfilled instead.
    """
    if reservation.pauses_at is None or cycle.now < reservation.pauses_at or not patience_of(cycle, gang):
        return False
    requests = (request for submitter in cycle.submitters.values() for request in submitter.waiting())
    others = (request.jobs.first.ad for request in requests if request is not gang.request)
    return any(reservation.starts_by is None or duration_of(cycle, job) == inf for job in others)


def pause(cycle: Cycle, gang: CycleGang, reservation: Reservation) -> None:
    """End a reservation, and record the time for each of its slots. The gang will not wait again for the jobs
    that now run there.
    """
    cycle.ledger.release(gang.key)
    outlasted = {**gang.record.outlasted, **dict.fromkeys(reservation.slots, cycle.now)}
    gang.record = evolve(gang.record, pauses=gang.record.pauses + 1, outlasted=outlasted)


def outlasted_before(cycle: Cycle, gang: CycleGang) -> Numbers:
    """Return a time for each slot. The gang does not reserve behind a job that began there before that time.

    Such a job has already outlasted a reservation. Other gangs' reservations count too, or each gang would
    idle the pool in turn. To keep that from starving this gang, they count only for jobs begun within
    `RESERVATION_MAX_TIME` of its arrival.
    """
    times, row_of = np.full(len(cycle.slots), -inf), cycle.slots.row_of
    if not patience_of(cycle, gang):
        return times
    came_at = min(member.job.ad.number("QDate", inf) for member in gang.members if member.job)
    for other in cycle.gangs.all:
        latest = inf if other is gang else came_at + cycle.policy.reservation_max_time
        for slot, time in other.record.outlasted.items():
            if slot in row_of:
                times[row_of[slot]] = max(times[row_of[slot]], min(time, latest))
    return times
