"""The controller's rules, in the order in which they are applied."""

from negotiator.pools.gang_controller.autoscaling import autoscale
from negotiator.pools.gang_controller.deadlines import keep_deadlines
from negotiator.pools.gang_controller.failures import end_if_over, restart_together
from negotiator.pools.gang_controller.scaling import roll_out
from negotiator.pools.gang_controller.state import GangState


def apply_rules(state: GangState, *, may_add_jobs: bool = True) -> None:
    """Apply the rules in order. Stop after one changes a job, because the rest would read stale state.

    Scaling and updating are left out in a pool whose queue we cannot add to.
    """
    restart_together(state)
    for rule in (end_if_over, keep_deadlines, *((roll_out, autoscale) if may_add_jobs else ())):
        rule(state)
        if state.changed or state.record.ending:
            return
