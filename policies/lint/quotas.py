"""Finds group quotas that exceed their parent's, or that let no job run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from policies.groups import GroupConfig
from policies.language.lines import Location
from policies.language.macros import BUILT_IN
from policies.lint.findings import PolicyFinding
from policies.policy import Policy

_ROUNDING = 1.001  # six shares of 0.1667 are meant as the whole
_NAMES_SHOWN = 5


def bad_quotas(policy: Policy, pool_weight: float | None) -> Iterator[PolicyFinding]:
    children: dict[str, list[GroupConfig]] = defaultdict(list)
    for group in policy.groups:
        children[group.name.lower().rpartition(".")[0]].append(group)
        if group.quota is not None and policy.is_set(fraction := f"GROUP_QUOTA_DYNAMIC_{group.name}"):
            message = f"{fraction} has no effect, because {group.name} has a fixed quota too"
            yield PolicyFinding("quota-sum", _place(policy, fraction), message, "remove one of the two")
    yield from _divided(policy, children, "", pool_weight)
    yield from _starved(policy, [group for group in policy.groups if group.name.lower() not in children])


def _divided(
    policy: Policy, tree: dict[str, list[GroupConfig]], parent: str, total: float | None
) -> Iterator[PolicyFinding]:
    """Check the quotas of `parent`'s subgroups, recursively. `total` is the parent's quota, if it is
    known.
    """
    groups, whole = tree.get(parent.lower(), []), parent or "the pool"
    fixed = sum(group.quota or 0 for group in groups)
    fractions = sum(group.dynamic_quota or 0 for group in groups)
    if fractions > _ROUNDING:
        message = f"the dynamic quotas within {whole} add up to {fractions:g}, so each is scaled down"
        place = _place_of_last(
            policy, "GROUP_QUOTA_DYNAMIC_", [each for each in groups if each.dynamic_quota]
        )
        yield PolicyFinding("quota-sum", place, message, "make them add up to 1 at most")
    if total is not None and fixed and (fixed > total * _ROUNDING or (fractions and fixed >= total)):
        effect = "not all of them can be met" if fixed > total else "nothing is left for the dynamic ones"
        message = f"the fixed quotas within {whole} add up to {fixed:g}, and it has {total:g}: {effect}"
        place = _place_of_last(policy, "GROUP_QUOTA_", [group for group in groups if group.quota])
        yield PolicyFinding(
            "quota-sum", place, message, "lower them, or give fractions with GROUP_QUOTA_DYNAMIC_"
        )
    for group in groups:
        quota = group.quota
        if quota is None and total is not None:
            quota = (group.dynamic_quota or 0) * max(0, total - fixed) / max(1, fractions)
        yield from _divided(policy, tree, group.name, quota)


def _starved(policy: Policy, leaves: Sequence[GroupConfig]) -> Iterator[PolicyFinding]:
    names = [
        group.name
        for group in leaves
        if group.quota is None and not (group.dynamic_quota or group.accept_surplus or group.autoregroup)
    ]
    if names:
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        message = f"no job of {', '.join(names[:_NAMES_SHOWN])}{more} can run: no quota, and no surplus"
        fix = f"set GROUP_QUOTA_{names[0]}, or GROUP_ACCEPT_SURPLUS = true"
        yield PolicyFinding("zero-quota", _place(policy, "GROUP_NAMES"), message, fix)


def _place_of_last(policy: Policy, stem: str, groups: Sequence[GroupConfig]) -> Location:
    return max((_place(policy, stem + group.name) for group in groups), key=lambda place: place.line or 0)


def _place(policy: Policy, knob: str) -> Location:
    definition = policy.config.definition(knob)
    return definition.location if definition else BUILT_IN
