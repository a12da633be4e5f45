"""Runs all the checks of a policy that need no slot or job ads."""

from __future__ import annotations

from collections.abc import Mapping

import attrs

from policies.lint.access import open_privileges
from policies.lint.expressions import unknown_names
from policies.lint.findings import PolicyFinding
from policies.lint.knob_names import ineffective_knobs
from policies.lint.machine import impossible_slots
from policies.lint.quotas import bad_quotas
from policies.lint.rules import rules_of
from policies.lint.schedd import bad_system_rules
from policies.lint.traps import traps
from policies.policy import Policy
from policies.support import Scope


@attrs.frozen
class PoolFacts:
    """What is known about the pool that the policy is for. The defaults mean that nothing is known."""

    attributes: Mapping[str, str] = attrs.field(factory=dict)  # by their lower-case spelling
    weight: float | None = None
    has_partitionable: bool | None = None
    is_real: bool = False  # an HTCondor pool, whose own startds follow the slots' knobs


def lint(policy: Policy, pool: PoolFacts) -> list[PolicyFinding]:
    rules = rules_of(policy)
    is_real = pool.is_real or policy.is_set("DAEMON_LIST")
    return [
        *ineffective_knobs(policy, (Scope.CYCLE, Scope.REAL_POOL) if is_real else tuple(Scope)),
        *unknown_names(policy, rules, pool.attributes),
        *impossible_slots(policy),
        *(() if is_real else bad_system_rules(policy)),
        *bad_quotas(policy, pool.weight),
        *traps(policy, rules, pool.has_partitionable),
        *open_privileges(policy, rules),
    ]
