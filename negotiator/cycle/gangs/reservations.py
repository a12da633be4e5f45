"""Reserves slots for a gang whose turn has come but that does not fit yet, and charges its submitter for
them.
"""

from bisect import bisect
from collections import defaultdict
from functools import cache
from math import inf

import numpy as np
from attrs import evolve

from negotiator.cycle.accounting.reserved import ActiveReservation
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import TOLERANCE, Numbers
from negotiator.cycle.gang_search.problem import NoPlacement, Placement
from negotiator.cycle.gangs import pausing
from negotiator.cycle.gangs.amounts import MOST, UNIT, Matrix, vector_of
from negotiator.cycle.gangs.evictable import Evictable, EvictionScope
from negotiator.cycle.gangs.forecast import Forecast
from negotiator.cycle.gangs.problem import ProblemBuilder
from negotiator.cycle.slots.carving import cost_of
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.gangs import CycleGang
from negotiator.model.gang.state import Reservation

_MOMENTS_TRIED = 32
_PATIENCE = 900  # seconds for which room that is all free, but refuses its holder, stays reserved


def may_reserve(cycle: Cycle, submitter: Submitter) -> bool:
    """Return whether the pool and the knobs allow this submitter a reservation. Each submitter may hold
    one.
    """
    in_force, policy = cycle.ledger.reservations.values(), cycle.policy
    return (
        cycle.snapshot.abilities.hold_room
        and min(policy.reservation_max_fraction, policy.reservation_max_time) > 0
        and len(in_force) < policy.reservation_max_count
        and not cycle.ledger.reservation_of(submitter)
    )


def may_try(cycle: Cycle, gang: CycleGang) -> bool:
    """Return whether a gang may look for slots to reserve.

    Its submitter must be below its share, be allowed a reservation, and not be waiting out a retry delay.
    """
    is_due = cycle.ledger.usage[gang.submitter.name] < gang.submitter.due - TOLERANCE
    return is_due and may_reserve(cycle, gang.submitter) and cycle.now >= reserves_after(cycle, gang)


def reserve(builder: ProblemBuilder) -> None:
    """Keep the slots on which the gang's minimum could start soonest, if the knobs allow that much."""
    cycle, gang = builder.cycle, builder.gang
    if not may_try(cycle, gang):
        return
    forecast = forecast_for(builder, pausing.outlasted_before(cycle, gang))
    if (placement := _soonest(builder, forecast)) is None:
        return
    takes: dict[int, Matrix] = defaultdict(lambda: np.zeros(len(builder.resources), dtype=np.int64))
    for demand, row, _ in placement.members:
        is_divided = builder.slots.partitionable[row]
        takes[row] += builder.kind_of[demand.role].takes[row] if is_divided else builder.sizes[row]
    rows = sorted(takes)
    # Of unequal GPUs it keeps all, or else another job might take the one that it needs.
    for row in filter(builder.gpus.mixed.__getitem__, rows):
        gpus = builder.resources.index("gpus")
        takes[row][gpus] = builder.empty_supply.free[row, gpus]
    reservation = Reservation(
        gang.key,
        gang.submitter.name,
        tuple(builder.slots.names[row] for row in rows),
        tuple(
            {
                n: a / UNIT
                for n, a in zip(builder.resources, takes[row].tolist(), strict=True)
                if 0 < a < MOST * UNIT and n not in builder.gpus.names
            }
            for row in rows
        ),
        since=cycle.now,
        starts_by=forecast.free_by(rows, np.array([takes[row] for row in rows])),
    )
    if (reservation.starts_by or 0) <= cycle.now + cycle.policy.reservation_max_time and _has_room(
        builder, reservation
    ):
        activate(builder, reservation)
        _charge(builder)


def is_still_valid(cycle: Cycle, gang: CycleGang, reservation: Reservation) -> bool:
    """Return whether a reservation from an earlier cycle is still valid.

    One that has lasted `RESERVATION_MAX_TIME` lapses, and its submitter must wait before it reserves
    again.
    """
    policy = cycle.policy
    if cycle.now >= reservation.since + policy.reservation_max_time:
        gang.record = evolve(gang.record, reserves_after=cycle.now + policy.reservation_retry_delay)
        return False
    return may_reserve(cycle, gang.submitter) and all(
        name in cycle.slots.row_of for name in reservation.slots
    )


def activate(builder: ProblemBuilder, reservation: Reservation) -> None:
    cycle, slots = builder.cycle, builder.slots
    rows = [slots.row_of[name] for name in reservation.slots]
    kept: dict[str, Numbers] = defaultdict(lambda: np.zeros(len(slots)))
    for row, takes in zip(rows, reservation.takes, strict=True):
        for name, amount in takes.items():
            kept[name][row] = amount
    rank = np.min([slots.ranks_for(kind.job, set()) for kind in builder.kinds], axis=0)
    covered = np.isin(slots.host, rows)
    began_since = slots.table.attribute("JobStart").numbers(0.0) >= reservation.since
    backfilled = covered & slots.claimed & began_since & (reservation.since < cycle.now)
    cycle.ledger.reserve(
        ActiveReservation(reservation, builder.kinds[0].job, covered, rank, dict(kept), backfilled)
    )


def renew(builder: ProblemBuilder) -> None:
    """Carry a reservation over to the next cycle, on the same slots.

    A promised start that still lies ahead is never put off, so backfilled jobs cannot delay the holder
    for ever.
    """
    cycle = builder.cycle
    active = cycle.ledger.reservations[builder.gang.key]
    old = active.reservation
    takes = np.array([vector_of(own, builder.resources) for own in old.takes])
    starts_by = forecast_for(builder).free_by([builder.slots.row_of[name] for name in old.slots], takes)
    is_free = starts_by == cycle.now
    if starts_by is not None and old.starts_by is not None and (old.starts_by > cycle.now or is_free):
        starts_by = min(starts_by, old.starts_by)
    is_unusable = is_free and cycle.now - (starts_by or 0) > _PATIENCE
    if is_unusable or not _has_room(builder, old):
        cycle.ledger.release(builder.gang.key)
    elif _is_stalled(builder, evolve(old, starts_by=starts_by)):
        pausing.pause(cycle, builder.gang, old)
    else:
        cycle.ledger.reserve(evolve(active, reservation=evolve(old, starts_by=starts_by)))
        _charge(builder)


def _charge(builder: ProblemBuilder) -> None:
    """Charge the holder for the reserved resources that are idle. The jobs still running pay for the rest."""
    cycle, gang = builder.cycle, builder.gang
    active = cycle.ledger.reservations[gang.key]
    idle, weight = _idle_weight(builder, active.reservation), sum(_weights(builder, active.reservation))
    cycle.ledger.charge(gang.submitter, idle)
    charged = pausing.with_charge(cycle, gang, active.reservation, idle, weight)
    cycle.ledger.reserve(evolve(active, reservation=charged))


def _idle_weight(builder: ProblemBuilder, reservation: Reservation) -> float:
    cycle, row_of = builder.cycle, builder.slots.row_of
    free = builder.sizes[:, builder.resources.index("cpus")] / UNIT * (cycle.on_offer & ~cycle.held)
    parts = zip(reservation.slots, reservation.takes, _weights(builder, reservation), strict=True)
    return float(
        sum(weight * min(1.0, free[row_of[name]] / takes.get("cpus", 1)) for name, takes, weight in parts)
    )


def _is_stalled(builder: ProblemBuilder, old: Reservation) -> bool:
    """Whether the reservation was due to pause, and still is with the jobs that have ended since."""
    cycle, gang = builder.cycle, builder.gang
    if not pausing.should_pause(cycle, gang, old):
        return False
    new = pausing.with_charge(cycle, gang, old, _idle_weight(builder, old), sum(_weights(builder, old)))
    return new.pauses_at is not None and new.pauses_at <= cycle.now


def reserves_after(cycle: Cycle, gang: CycleGang) -> int:
    """Return the time from which the gang's submitter may reserve again, or 0 if it has no retry delay.

    The delay begins when a reservation of one of its waiting gangs lapses, at `RESERVATION_MAX_TIME`.
    """
    gangs = (other for other in cycle.gangs.all if other.submitter is gang.submitter)
    return max((other.record.reserves_after for other in gangs), default=0)


def forecast_for(builder: ProblemBuilder, outlasted_before: Numbers | None = None) -> Forecast:
    """Build the forecast for a gang.

    Priorities change, so it counts on preemption by priority only for retiring claims and for jobs
    backfilled into this reservation.
    """
    own = builder.cycle.ledger.reservation_of(builder.gang.submitter)
    rows = list(Evictable(builder, EvictionScope(by_priority=False, after_retirement=True)).rows())
    later = Evictable(builder, EvictionScope(after_retirement=True)).rows()
    retiring = builder.slots.retirement_left >= 1
    rows += [row for row in later if retiring[row] or (own and own.backfilled[row])]
    # A job that has outlasted one reservation would most likely keep the next one's room idle too.
    return Forecast(
        builder,
        rows,
        builder.cycle.policy.reservation_max_time if reserves_after(builder.cycle, builder.gang) else inf,
        outlasted_before,
    )


def _soonest(builder: ProblemBuilder, forecast: Forecast) -> Placement | None:
    """Return the placement that can start soonest. None means that waiting would not help, or that free
    resources are not what the gang lacks.
    """
    moments = forecast.moments(_MOMENTS_TRIED)

    @cache
    def at(moment: float) -> Placement | NoPlacement:
        return builder.solve(forecast.supply_at(moment), share=0)

    if isinstance(at(moments[-1]), NoPlacement):
        found = builder.solve(forecast.supply_in_the_end(), share=0)
    else:
        soonest = bisect(moments, False, key=lambda moment: isinstance(at(moment), Placement))
        found = at(moments[soonest]) if soonest else NoPlacement(None)
    return found if isinstance(found, Placement) and found.members else None


def _weights(builder: ProblemBuilder, reservation: Reservation) -> list[float]:
    slots = builder.slots
    rows = (slots.row_of[name] for name in reservation.slots)
    return [
        cost_of(slots, row, slots.ads[row], takes) for row, takes in zip(rows, reservation.takes, strict=True)
    ]


def _has_room(builder: ProblemBuilder, reservation: Reservation) -> bool:
    """Whether the holder's hard limits, and the part of the pool that may be reserved, allow it."""
    cycle = builder.cycle
    others = (
        active.reservation for key, active in cycle.ledger.reservations.items() if key != reservation.key
    )
    weight, reserved = (
        sum(_weights(builder, reservation)),
        sum(sum(_weights(builder, other)) for other in others),
    )
    # The pool's weight lacks the claims that are known only from their parent's ad.
    most = cycle.policy.reservation_max_fraction * max(cycle.pool_weight, cycle.empty_pool.weight.sum())
    return bool(weight <= min(builder.hard_room, most - reserved) + TOLERANCE)
