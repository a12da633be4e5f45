"""Decides which jobs may use reserved slots.

A job may if it ends before the reservation's holder is due to start, if the holder could evict it at
once, or if the slot ranks it above the holder.
"""

import numpy as np

from classads.ad import ClassAd
from classads.values import is_true
from negotiator.cycle.accounting.reserved import ActiveReservation
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import Mask, Reads
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.ranking import single_precision
from negotiator.cycle.state.cycle import Cycle
from negotiator.model.gang.state import GangKey


def duration_of(cycle: Cycle, ad: ClassAd) -> float:
    """Return the job's `AllowedExecuteDuration` in seconds, or infinity if it has none."""
    allowed = cycle.slots.attribute(ad, "allowedexecuteduration")
    return allowed if isinstance(allowed, int | float) and allowed > 0 else np.inf


def barred(cycle: Cycle, submitter: Submitter, job: ClassAd, reads: Reads) -> Mask:
    """Return the slots that reservations close to a job outside any gang.

    A partitionable slot stays open if the job fits beside the reserved amounts.
    """
    slots, rows = cycle.slots, intrusions(cycle, submitter, job, reads)
    if len(divided := np.flatnonzero(rows & slots.divisible)):
        free, wanted = carving.free_room(slots), carving.requested(slots, job, reads)
        for name, room in free.items():
            kept = sum(
                active.kept[name][divided]
                for active in cycle.ledger.reservations.values()
                if name in active.kept
            )
            free[name], wanted[name] = np.round(room[divided] - kept, 9), wanted[name][divided]
        rows[divided] = ~carving.has_room(free, wanted)
    return rows


def bars(cycle: Cycle, submitter: Submitter, job: ClassAd, row: int, reads: Reads) -> bool:
    """Return whether a reservation closes one slot to a job."""
    is_reserved = any(active.rows[row] for active in cycle.ledger.reservations.values())
    return is_reserved and bool(barred(cycle, submitter, job, reads)[row])


def intrusions(
    cycle: Cycle, submitter: Submitter, job: ClassAd, reads: Reads, own: GangKey | None = None
) -> Mask:
    """Return the reserved slots on which this job would delay the holder. `own` names a reservation to
    ignore.
    """
    slots = cycle.slots
    rows = np.zeros(len(slots), dtype=bool)
    in_force = [active for key, active in cycle.ledger.reservations.items() if key != own]
    if not in_force:
        return rows
    reads.add("allowedexecuteduration")
    ends_at = cycle.now + duration_of(cycle, job)
    rank = slots.ranks_for(job, reads)
    unprotected = _without_retirement(cycle, job, reads)
    any_unprotected = unprotected.any()
    for active in in_force:
        if active.reservation.starts_by is None or ends_at > active.reservation.starts_by:
            places = active.places
            its, holders = rank[places], active.rank[places]
            intrudes = its <= holders
            if any_unprotected:
                intrudes &= ~(
                    unprotected[places] & ((its < holders) | _yields_to_priority(cycle, active, submitter))
                )
            rows[places[intrudes]] = True
    return rows


def _without_retirement(cycle: Cycle, job: ClassAd, reads: Reads) -> Mask:
    """Return the slots on which this job could be evicted with no retirement time."""
    slots = cycle.slots
    carved = slots.partitionable | slots.dynamic
    rows: Mask = np.where(carved, cycle.may_merge, cycle.may_evict)
    reads.add("maxjobretirementtime")
    if slots.attribute(job, "maxjobretirementtime") != 0:
        rows &= slots.table.attribute("MaxJobRetirementTime", job, reads).numbers(0.0) <= 0
    return rows


def _yields_to_priority(cycle: Cycle, active: ActiveReservation, submitter: Submitter) -> bool:
    """Whether `PREEMPTION_REQUIREMENTS` would let the holder evict this submitter's newly begun job."""
    if submitter not in active.displaces:
        rule = cycle.policy.preemption_requirements
        claimed = {
            **dict.fromkeys(("RemoteUser", "RemoteOwner"), submitter.name),
            **dict.fromkeys(("JobStart", "EnteredCurrentState", "EnteredCurrentActivity"), cycle.now),
            "TotalJobRunTime": 0,
            "RemoteUserPrio": single_precision(submitter.priority),
            "RemoteUserResourcesInUse": cycle.ledger.usage[submitter.name],
        }
        slot = cycle.slots.table.ad(int(active.rows.argmax())).updated(claimed)
        allowed = rule is None or is_true(cycle.slots.evaluate(rule, slot, active.job))
        active.displaces[submitter] = allowed and submitter.name != active.reservation.submitter
    return active.displaces[submitter]
