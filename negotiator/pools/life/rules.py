"""The controller's rules, in the order in which they are applied."""

from negotiator.pools.life.autoscaling import autoscale
from negotiator.pools.life.company import Company
from negotiator.pools.life.deadlines import keep_deadlines
from negotiator.pools.life.reshaping import roll_out


def apply_rules(company: Company) -> None:
    """Apply the rules in order. Stop after one changes a job, because the rest would read stale state."""
    for rule in (keep_deadlines, roll_out, autoscale):
        rule(company)
        if company.changed:
            return
