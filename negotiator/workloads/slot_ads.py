"""What every slot that we describe ourselves has in its ad."""

from collections.abc import Iterable

from classads.nodes import Expr
from classads.parser import parse
from policies.startd import SlotRules


def within_limits(resources: Iterable[str]) -> Expr:
    """Whether the slot has as much of each of these as the job asks for."""
    return parse(" && ".join(map(_fits, resources)))


def rule_attributes(rules: SlotRules) -> dict[str, Expr]:
    """A slot's policy, under the names that the claim machine and the cycle read."""
    return {
        "Start": rules.start,
        "Rank": rules.rank,
        "MaxJobRetirementTime": rules.maxjobretirementtime,
        "MachineMaxVacateTime": rules.machinemaxvacatetime,
        "PREEMPT": rules.preempt,
        "WANT_VACATE": rules.want_vacate,
        "KILL": rules.kill,
        "WANT_HOLD": rules.want_hold,
        "WANT_HOLD_REASON": rules.want_hold_reason,
        "SlotWeight": rules.slot_weight,
    }


def _fits(resource: str) -> str:
    default = 1 if resource == "Cpus" else 0
    return f"(TARGET.Request{resource} ?: {default}) <= MY.{resource}"
