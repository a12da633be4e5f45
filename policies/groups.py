"""Accounting groups and their quotas."""

from __future__ import annotations

import attrs

from policies.config import Config
from policies.knob_types import BOOLEAN, NAMES, optional, real
from policies.knobs import Knob, knob, read_fields

ROOT = "<none>"

GROUP_NAMES = Knob("GROUP_NAMES", NAMES, "", "The accounting groups. `a.b` is a subgroup of `a`.")


@attrs.frozen(kw_only=True)
class GroupConfig:
    """What the configuration says about one accounting group."""

    name: str
    quota: float | None = knob(
        optional(real()), "", "The group's quota, in slot weight.", name="GROUP_QUOTA_<group>"
    )
    dynamic_quota: float | None = knob(
        optional(real(0, 1)),
        "",
        "The group's quota as a fraction of its parent's. Counts only without a fixed quota.",
        name="GROUP_QUOTA_DYNAMIC_<group>",
    )
    accept_surplus: bool = knob(
        BOOLEAN,
        "$(GROUP_ACCEPT_SURPLUS:false)",
        "Whether the group may use quota that others leave.",
        name="GROUP_ACCEPT_SURPLUS_<group>",
    )
    autoregroup: bool = knob(
        BOOLEAN,
        "$(GROUP_AUTOREGROUP:false)",
        "Whether the group's submitters also negotiate with those who have no group.",
        name="GROUP_AUTOREGROUP_<group>",
    )
    prio_factor: float | None = knob(
        optional(real()),
        "",
        "The priority factor of the group's submitters.",
        name="GROUP_PRIO_FACTOR_<group>",
    )


def read_groups(config: Config) -> tuple[tuple[GroupConfig, ...], list[str]]:
    """Return the groups sorted by name, which puts parents first, and warnings.

    As in HTCondor, a duplicate group, or one whose parent is not listed, is left out. Each gets a
    warning.
    """
    groups: dict[str, GroupConfig] = {}
    warnings = []
    definition = config.definition(GROUP_NAMES.name)
    for name in sorted(GROUP_NAMES.read(config), key=str.lower):
        key = name.lower()
        parent = key.rpartition(".")[0]
        if key in groups or key == ROOT:
            problem = "the name is taken"
        elif parent and parent not in groups:
            problem = f"its parent {parent} is not in GROUP_NAMES"
        else:
            group = GroupConfig(name=name, **read_fields(GroupConfig, config, name))
            groups[key] = group if group.quota is None else attrs.evolve(group, dynamic_quota=None)
            continue
        warnings.append(f"{definition and definition.location}: the group {name} is ignored: {problem}")
    return tuple(groups.values()), warnings
