"""Finds `SYSTEM_PERIODIC_*` rules that do not parse, or that nothing lists."""

from __future__ import annotations

from collections.abc import Iterator

from classads.errors import InputError
from policies.lint.findings import PolicyFinding
from policies.policy import Policy
from policies.schedd import system_rules, unlisted_rules


def bad_system_rules(policy: Policy) -> Iterator[PolicyFinding]:
    try:
        system_rules(policy)
    except InputError as error:
        yield PolicyFinding.of_error(error)
        return
    for definition, listing in unlisted_rules(policy):
        message = f"{definition.name} is never tried"
        yield PolicyFinding("ignored-knob", definition.location, message, f"add its name to {listing}")
