"""Finds privileges in `RANK` that any job can get by naming a VO, group or priority class."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from classads.ad import ClassAd
from classads.nodes import Literal, Reference, Select, walk
from classads.scalar import evaluate
from policies.access import USERS, Right
from policies.lint.findings import PolicyFinding
from policies.lint.rules import PolicyRule
from policies.policy import Policy

_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")
_STRANGER = "a-stranger"
_MOST_NAMES = 200
# For each job attribute: how a job writes a name in it, and which access lists could prevent that.
_CLAIMS = {
    "VO": ("{}", [Right.VO]),
    "x509UserProxyVOName": ("{}", [Right.VO]),
    "AcctGroup": ("{}", [Right.VO, Right.GROUP]),
    "AccountingGroup": ("{}.somebody", [Right.VO, Right.GROUP]),
}


def open_privileges(policy: Policy, rules: Sequence[PolicyRule]) -> Iterator[PolicyFinding]:
    for rule in rules:
        if rule.knob == "RANK":
            yield from _open_sponsors(policy, rule)
            yield from _open_class_value(policy, rule)


def _open_sponsors(policy: Policy, rule: PolicyRule) -> Iterator[PolicyFinding]:
    """Evaluate `RANK` for an unknown user who claims each name in it, and report the names that pay off."""
    slot = _slot_for(policy, rule)
    texts = [node.value for node in walk(rule.expr) if isinstance(node, Literal)] + list(slot.values())
    names = dict.fromkeys(name for text in texts if isinstance(text, str) for name in _NAME.findall(text))
    usual = max(0.0, _rank(rule, slot, {}))
    for name in list(names)[:_MOST_NAMES]:
        for attribute, (form, rights) in _CLAIMS.items():
            is_favoured = _rank(rule, slot, {attribute: form.format(name)}) > usual
            if is_favoured and not _is_listed(policy, name, rights):
                knob = USERS[Right.VO].spelled(name.rstrip(".").replace("-", "_"))
                yield PolicyFinding(
                    "open-sponsor",
                    rule.place_of(name),
                    f"{rule.name} makes {name} a sponsor, and anyone may name it in a job's {attribute}",
                    f"list its users in {knob}, or write {knob} = * if that is meant",
                )
                break


def _is_listed(policy: Policy, name: str, rights: Sequence[Right]) -> bool:
    as_group = Right.GROUP in rights
    spellings = (name, name.partition(".")[0]) if as_group else (name,)
    return any(policy.access.knob_for(right, each) for right in rights for each in spellings)


def _open_class_value(policy: Policy, rule: PolicyRule) -> Iterator[PolicyFinding]:
    slot = ClassAd()
    believed = _rank(rule, slot, {"PriorityClassValue": 10**9}) > _rank(rule, slot, {})
    if believed and Right.PRIORITY_CLASS in policy.access.lists:
        yield PolicyFinding(
            "open-class",
            rule.location,
            f"{rule.name} believes a job's own PriorityClassValue, so no list of a class's users binds",
            "give the values in the policy: use POLICY : PriorityClasses([ urgent = 1000 ])",
        )


def _slot_for(policy: Policy, rule: PolicyRule) -> ClassAd:
    """Build a slot ad with the string macros that `RANK` reads, such as `Sponsor = "cms"`."""
    names = {node.name for node in walk(rule.expr) if isinstance(node, Reference | Select)}
    texts = {name: policy.lookup(name, "STARTD") or "" for name in sorted(names)}
    return ClassAd({name: text.strip('"') for name, text in texts.items() if text.startswith('"')})


def _rank(rule: PolicyRule, slot: ClassAd, claim: dict[str, object]) -> float:
    rank = evaluate(rule.expr, slot, ClassAd({"Owner": _STRANGER, "User": _STRANGER, **claim}), now=0)
    return float(rank) if isinstance(rank, int | float) else 0.0
