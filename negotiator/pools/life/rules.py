"""The rules, in the order in which they get their say."""

from negotiator.pools.life.autoscaling import autoscale
from negotiator.pools.life.company import Company
from negotiator.pools.life.deadlines import keep_deadlines
from negotiator.pools.life.reshaping import roll_out


def apply_rules(company: Company) -> None:
    """The first to change a job is the last: the others would judge a gang that is no more."""
    for rule in (keep_deadlines, roll_out, autoscale):
        rule(company)
        if company.changed:
            return
