"""Converts a plan and its parts to JSON rows. A row has a `schedd` field only if the pool has several
schedds.
"""

from collections.abc import Sequence

from negotiator.model.decisions import EVICTION_FIELDS, MATCH_FIELDS, eviction_values, match_values
from negotiator.model.gang.state import Reservation
from negotiator.model.plan import Cause, Eviction, Match, Plan, Unmatched

JsonRow = dict[str, object]


def match_row(match: Match, *, with_schedd: bool = False) -> JsonRow:
    return _row(MATCH_FIELDS, match_values(match), with_schedd)


def eviction_row(eviction: Eviction, *, with_schedd: bool = False) -> JsonRow:
    return _row(EVICTION_FIELDS, eviction_values(eviction), with_schedd)


def reservation_row(reservation: Reservation) -> JsonRow:
    return {"gang": reservation.gang, "slots": list(reservation.slots), "starts_by": reservation.starts_by}


def unmatched_row(unmatched: Unmatched, *, with_schedd: bool = False) -> JsonRow:
    row: JsonRow = {
        "jobs": list(unmatched.jobs),
        "reason": unmatched.reason.value,
        "detail": unmatched.detail,
    }
    return {**row, "schedd": unmatched.schedd} if with_schedd else row


def has_several_schedds(plan: Plan) -> bool:
    parts: tuple[Match | Eviction | Unmatched, ...] = (*plan.matches, *plan.evictions, *plan.unmatched)
    return len({part.schedd for part in parts} - {None}) > 1


def plan_rows(plan: Plan) -> JsonRow:
    several = has_several_schedds(plan)
    return {
        "now": plan.now,
        "matches": [match_row(match, with_schedd=several) for match in plan.matches],
        "evictions": [eviction_row(eviction, with_schedd=several) for eviction in plan.evictions],
        "reservations": [reservation_row(reservation) for reservation in plan.reservations],
        "unmatched": [unmatched_row(unmatched, with_schedd=several) for unmatched in plan.unmatched],
    }


def plan_json(plan: Plan, *, read_seconds: float, cycle_seconds: float) -> JsonRow:
    return {
        **plan_rows(plan),
        "stats": {
            "cpu_seconds": {"read": round(read_seconds, 4), "cycle": round(cycle_seconds, 4)},
            **plan.counts,
        },
    }


def _row(names: Sequence[str], values: Sequence[object], with_schedd: bool) -> JsonRow:
    row = {name: it.value if isinstance(it, Cause) else it for name, it in zip(names, values, strict=True)}
    if not with_schedd:
        del row["schedd"]
    return row
