"""Joins each gang's health, which the pool tracks, with its placement, which the last cycle decided."""

from negotiator.model.gang.state import GangStatus, PlacementPhase
from negotiator.model.jobs import id_order
from negotiator.model.plan import Plan
from negotiator.pools.gang_controller.status import GangHealth, as_placed
from negotiator.pools.protocol import Pool


def health_and_placements(pool: Pool, plan: Plan) -> list[tuple[GangHealth, GangStatus]]:
    """Return each gang's health and placement, in order of schedd and job id."""
    placements = {(status.schedd or "", status.first_job): status for status in plan.gangs}
    pairs = []
    for key, health in pool.gang_health().items():
        first, schedd = health.jobs[0], key.schedd or None
        unseen = GangStatus(
            health.gang, health.submitter, first, PlacementPhase.WAITING, health.minimum, schedd=schedd
        )
        seen = [placements.pop((key.schedd, job)) for job in health.jobs if (key.schedd, job) in placements]
        pairs.append((health, seen[0] if seen else unseen))
    if pool.local is None:  # a shadow controls no gang, and no pool controls a malformed one
        pairs += ((as_placed(status), status) for status in placements.values())
    return sorted(pairs, key=lambda pair: (pair[1].schedd or "", id_order(pair[0].jobs[0])))
