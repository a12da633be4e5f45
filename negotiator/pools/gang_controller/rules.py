"""The controller's rules, in the order in which they are applied."""

from negotiator.pools.gang_controller.autoscaling import autoscale
from negotiator.pools.gang_controller.deadlines import keep_deadlines
from negotiator.pools.gang_controller.scaling import roll_out
from negotiator.pools.gang_controller.state import GangState


def apply_rules(company: GangState) -> None:
    """Apply the rules in order. Stop after one changes a job, because the rest would read stale state."""
    for rule in (keep_deadlines, roll_out, autoscale):
        rule(company)
        if company.changed:
            return
