"""Joins each gang's health, which the pool tracks, with its placement, which the last cycle decided."""

from negotiator.model.gang.state import GangStatus, PlacementPhase
from negotiator.model.jobs import id_order
from negotiator.model.plan import Plan
from negotiator.pools.gang_controller.status import GangHealth, as_placed
from negotiator.pools.protocol import Pool


def health_and_placements(pool: Pool, plan: Plan) -> list[tuple[GangHealth, GangStatus]]:
    """Return each gang's health and placement, in order of job id."""
    if pool.local is None:
        return [(as_placed(status), status) for status in plan.gangs]
    by_job = {status.first_job: status for status in plan.gangs}

    def placement(life: GangHealth) -> GangStatus:
        unseen = GangStatus(life.gang, life.submitter, life.jobs[0], PlacementPhase.WAITING, life.minimum)
        return next((by_job[job] for job in life.jobs if job in by_job), unseen)

    lives = sorted(pool.local.gangs.published.values(), key=lambda life: id_order(life.jobs[0]))
    return [(life, placement(life)) for life in lives]
