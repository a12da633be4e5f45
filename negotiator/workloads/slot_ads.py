"""Attributes shared by the slot ads that we build: embedded slots, simulated slots and Kubernetes Nodes."""

from collections.abc import Iterable

from classads.nodes import Expr
from classads.parser import parse
from policies.startd import SlotRules

PODS_STAY = "BoundPodsStay"
"""True of a Node's slot in a simulation, where the pods that were bound to it never end."""


def within_limits(resources: Iterable[str]) -> Expr:
    """Return the condition that the slot has as much of each resource as the job requests."""
    return parse(" && ".join(map(_fits, resources)))


def rule_attributes(rules: SlotRules) -> dict[str, Expr]:
    """Return a slot's startd policy as the attributes that the claim machine and the cycle read."""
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
        "WANT_HOLD_SUBCODE": rules.want_hold_subcode,
        "SlotWeight": rules.slot_weight,
    }


def _fits(resource: str) -> str:
    default = 1 if resource == "Cpus" else 0
    return f"(TARGET.Request{resource} ?: {default}) <= MY.{resource}"
