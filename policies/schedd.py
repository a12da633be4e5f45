"""The rules that a schedd applies to every job in its queue: `SYSTEM_PERIODIC_HOLD` and its kin."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import attrs

from classads.nodes import Expr
from policies.config import Config
from policies.knob_types import EXPRESSION, NAMES, optional
from policies.knobs import Knob
from policies.language.macros import Definition
from policies.policy import Policy

_RULE = optional(EXPRESSION)
_ACTIONS = {
    "HOLD": "Holds each job for which it is true.",
    "RELEASE": "Releases each job for which it is true, unless a user held it.",
    "REMOVE": "Removes each job for which it is true.",
    "VACATE": "Stops each running job for which it is true, and leaves it in the queue.",
}


def _knobs_of(action: str) -> list[Knob[object]]:
    name = f"SYSTEM_PERIODIC_{action}"
    return [
        Knob(name, _RULE, "", _ACTIONS[action]),
        Knob(f"{name}_NAMES", NAMES, "", "The names of further such rules, which are tried first."),
        Knob(f"{name}_<name>", _RULE, "", "One of those. `_REASON` and `_SUBCODE` may follow its name."),
        Knob(f"{name}_REASON", _RULE, "", "An expression for the reason that the job is given."),
    ]


SCHEDD_KNOBS: list[Knob[object]] = [
    *(knob for action in _ACTIONS for knob in _knobs_of(action)),
    Knob("SYSTEM_PERIODIC_HOLD_SUBCODE", _RULE, "", "An expression for the job's `HoldReasonSubCode`."),
]


@attrs.frozen
class SystemRule:
    knob: str
    condition: Expr
    reason: Expr | None
    subcode: Expr | None


SystemRules = Mapping[str, tuple[SystemRule, ...]]
"""The rules in the order in which they are tried, by the job attribute that they follow: `PeriodicHold`."""


def system_rules(policy: Policy) -> SystemRules:
    """Raises InputError for a rule that does not parse."""
    config = attrs.evolve(policy.config, subsystem="SCHEDD")
    rules = {f"Periodic{action.title()}": _rules(config, f"SYSTEM_PERIODIC_{action}") for action in _ACTIONS}
    return {attribute: found for attribute, found in rules.items() if found}


def unlisted_rules(policy: Policy) -> Iterator[tuple[Definition, str]]:
    """Yield each named rule that is set and never tried, with the knob that should list it."""
    config = attrs.evolve(policy.config, subsystem="SCHEDD")
    for action in _ACTIONS:
        name = f"SYSTEM_PERIODIC_{action}"
        tried = {rule.knob.upper() for rule in _rules(config, name)}
        for own in Knob(f"{name}_<name>", _RULE, "", "").members(config):
            knob = f"{name}_{own}".upper()
            is_unlisted = knob not in tried and not knob.endswith(("_NAMES", "_REASON", "_SUBCODE"))
            if is_unlisted and config.lookup(knob) and (definition := config.definition(knob)):
                yield definition, f"{name}_NAMES"


def _rules(config: Config, name: str) -> tuple[SystemRule, ...]:
    def read(knob: str) -> Expr | None:
        return Knob(knob, _RULE, "", "").read(config)

    knobs = [*(f"{name}_{own}" for own in Knob(f"{name}_NAMES", NAMES, "", "").read(config)), name]
    return tuple(
        SystemRule(knob, condition, read(f"{knob}_REASON"), read(f"{knob}_SUBCODE"))
        for knob in knobs
        if (condition := read(knob)) is not None
    )
