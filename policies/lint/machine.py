"""Finds slot types that ask for more than any machine has."""

from __future__ import annotations

from collections.abc import Iterator

import attrs

from classads.errors import InputError
from policies.lint.findings import PolicyFinding
from policies.policy import Policy
from policies.startd import divide

_LARGEST_CPUS = 1024
_PLENTY = 2**40


def impossible_slots(policy: Policy) -> Iterator[PolicyFinding]:
    """Report slot types that fit neither this machine nor a very large one.

    Nothing is reported if a command discovers the machine's devices, because their number is then
    unknown.
    """
    if any(name.upper().startswith("MACHINE_RESOURCE_INVENTORY_") for name in policy.config.names()):
        return
    cpus, memory = (policy.lookup(f"DETECTED_{name}") or "" for name in ("CPUS", "MEMORY"))
    here = _refusal(policy, int(cpus), int(memory)) if cpus.isdecimal() and memory.isdecimal() else None
    if here and _refusal(policy, _LARGEST_CPUS, _PLENTY):
        yield attrs.evolve(PolicyFinding.of_error(here), code="slots")


def _refusal(policy: Policy, cpus: int, memory: int) -> InputError | None:
    try:
        divide(policy, cpus=cpus, memory=memory, disk=_PLENTY)
    except InputError as error:
        return error
    return None
