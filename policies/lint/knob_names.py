"""Knobs that have no effect: misspelt ones, those of groups that do not exist, and those that we ignore."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from classads.spelling import closest, nearest
from policies import catalog
from policies.config import DETECTED, Config
from policies.groups import GROUP_NAMES, GroupConfig
from policies.knobs import declared
from policies.language.macros import Definition
from policies.lint.findings import PolicyFinding, Severity, misspelling, place_of_name
from policies.lint.names import htcondor_knobs, usual_attributes
from policies.lint.rules import SLOT_PREFIX
from policies.policy import Policy
from policies.support import TABLE, Scope, Support, ignored_knobs

_OUR_PREFIXES = ("NEGOTIATOR_", "PREEMPTION_", "GROUP_QUOTA", "GROUP_ACCEPT", "GROUP_PRIO")
_OF_OTHER_DAEMONS = re.compile(
    r".*_(DEBUG|LOG|LOCK|ARGS|ATTRS|EXPRS|FILE|HOST|USERID|ENVIRONMENT)|(MAX|SEC|ALLOW|DENY)_.*|.*_CLASSAD_USER_MAP.*"
)
_SHORTEST_FOREIGN_KNOB = 12


def ineffective_knobs(policy: Policy, scopes: Collection[Scope]) -> Iterator[PolicyFinding]:
    for ignored in ignored_knobs(policy, scopes):
        severity = Severity.WARNING if ignored.row.support is Support.UNSUPPORTED else Severity.NOTE
        yield PolicyFinding(
            "ignored-knob", place_of_name(ignored.definition), ignored.message, severity=severity
        )
    configs = [config for config in (policy.config, policy.startd_config) if isinstance(config, Config)]
    definitions = {key: one for config in configs for key, one in config.definitions.items()}
    used = {word.upper() for one in definitions.values() for word in re.findall(r"[\w.]+", one.text)}
    groups = GROUP_NAMES.read(policy.config)
    ours = _our_knobs(groups)
    known = {*map(str.upper, (*ours, *catalog.defaults(), *usual_attributes())), *htcondor_knobs()}
    for definition in definitions.values():
        name = re.sub(r"(?i)^(negotiator|startd)\.", "", definition.name)
        if definition.location == DETECTED or definition.location.template:
            continue
        if name.upper() not in known and name.upper() not in used:
            yield from _unknown(definition, name, ours, groups, known)


def _our_knobs(groups: tuple[str, ...]) -> list[str]:
    plain = [knob.name for section in catalog.SECTIONS.values() for knob in section if "<" not in knob.name]
    of_groups = [family.spelled(group) for family in declared(GroupConfig).values() for group in groups]
    ignored = [
        name
        for row in TABLE
        if row.support is not Support.HONOURED
        for name in row.names
        if name.isidentifier()
    ]
    return [*plain, *of_groups, *ignored]


def _unknown(
    definition: Definition, name: str, ours: list[str], groups: tuple[str, ...], known: set[str]
) -> Iterator[PolicyFinding]:
    place, message = place_of_name(definition), f"{name} is no knob, and nothing uses it"
    prefix = found[0] if (found := SLOT_PREFIX.match(name)) else ""
    numbered = _numbered_knobs(name)
    if name.upper() in numbered or name[len(prefix) :].upper() in known or _is_of_open_family(name):
        return
    stem, _, last = name.rpartition("_")
    limits = [f"{stem}_LIMIT"] if stem and nearest(last, ["LIMIT"]) else []
    meant = nearest(name, [*ours, *numbered, *limits, *(prefix + knob for knob in ours if prefix)])
    meant = meant or _cut_short(name, ours)
    if (group := _group_named_in(name)) and not (meant and not meant.lower().endswith(_tails(groups, group))):
        yield _unknown_group(definition, name, group, groups)
    elif meant:
        yield misspelling("unknown-knob", place, message, meant)
    elif "." in name or _OF_OTHER_DAEMONS.fullmatch(name.upper()):
        return
    elif (
        len(name) >= _SHORTEST_FOREIGN_KNOB and (meant := nearest(name, sorted(htcondor_knobs()), slips=1))
    ) or (name.upper().startswith(_OUR_PREFIXES) and (meant := closest(name, ours))):
        yield misspelling("unknown-knob", place, message, meant)


def _cut_short(name: str, ours: list[str]) -> str | None:
    """Return the knob that `name` would be with a few more letters, if there is exactly one."""
    begun = [knob for knob in ours if knob.upper().startswith(name.upper())]
    is_near = len(begun) == 1 and len(name) >= max(_SHORTEST_FOREIGN_KNOB, len(begun[0]) - 4)
    return begun[0] if is_near else None


def _tails(groups: tuple[str, ...], written: str) -> tuple[str, ...]:
    """Return the suffix `_<group>` for each listed group other than the one that was written."""
    return tuple(f"_{group.lower()}" for group in groups if not written.lower().endswith(f"_{group.lower()}"))


def _numbered_knobs(name: str) -> list[str]:
    families = [knob for section in catalog.SECTIONS.values() for knob in section if "<n>" in knob.name]
    return [family.spelled(number) for number in re.findall("[0-9]+", name)[:1] for family in families]


def _is_of_open_family(name: str) -> bool:
    """Whether the name fits a family of knobs whose members the site names, such as `<name>_LIMIT`."""
    families = (knob.name for section in catalog.SECTIONS.values() for knob in section)
    patterns = (re.sub(r"<\w+>", ".+", each) for each in families if re.search(r"<(?!n>|group>)", each))
    return any(re.fullmatch(pattern, name, re.IGNORECASE) for pattern in patterns)


def _group_named_in(name: str) -> str | None:
    stems = sorted((family.spelled("") for family in declared(GroupConfig).values()), key=len, reverse=True)
    return next((name[len(stem) :] for stem in stems if name.upper().startswith(stem)), None)


def _unknown_group(definition: Definition, name: str, group: str, groups: tuple[str, ...]) -> PolicyFinding:
    place = place_of_name(definition).shifted(len(definition.name) - len(group))
    message = f"{name} has no effect: {group} is not in GROUP_NAMES"
    if meant := nearest(group, groups, slips=max(1, len(group.lower().removeprefix("group_")) // 3)):
        return misspelling("unknown-group", place, message, meant)
    if meant := next((each for each in groups if each.lower().endswith(group.lower())), None):
        return misspelling("unknown-group", place, message, meant)
    return PolicyFinding("unknown-group", place, message, f"add {group} to GROUP_NAMES")
