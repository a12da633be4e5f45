"""Finds unknown attributes, functions and groups in a policy's expressions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from classads.constants import KEYWORDS
from classads.functions.registry import builtins
from classads.nodes import Call, Chain, Literal, Reference, Select, walk
from classads.spelling import nearest
from policies.lint.findings import PolicyFinding, Severity, misspelling
from policies.lint.names import usual_attributes
from policies.lint.rules import PolicyRule, mentions, published
from policies.policy import Policy

_GROUP_ATTRIBUTES = frozenset(
    {"acctgroup", "submittergroup", "remotegroup", "submitternegotiatinggroup", "remotenegotiatinggroup"}
)
_NAMING_ATTRIBUTES = _GROUP_ATTRIBUTES | {
    *("owner", "user", "vo", "x509userproxyvoname", "accountinggroup", "projectname", "remoteuser"),
    *("machine", "name", "opsys", "arch", "state", "activity"),
}
_EQUALITIES = frozenset({"==", "!=", "is", "isnt"})


def unknown_names(
    policy: Policy, rules: Sequence[PolicyRule], in_pool: Mapping[str, str]
) -> Iterator[PolicyFinding]:
    """Report unknown names in the expressions. `in_pool` has the attributes of the pool's ads, by
    lower-cased name.
    """
    attributes = {**in_pool, **usual_attributes()}
    for name in published(policy) - attributes.keys():
        definition = policy.config.definition(name)
        attributes[name] = definition.name if definition else name
    yield from _unquoted_attributes(policy, attributes)
    for rule in rules:
        yield from _functions(rule)
        yield from _quoted_rule(rule)
        yield from _attributes(policy, rule, attributes)
        yield from _groups(policy, rule)


def _functions(rule: PolicyRule) -> Iterator[PolicyFinding]:
    functions = builtins()
    for call in (node for node in walk(rule.expr) if isinstance(node, Call)):
        place, count = rule.place_of(call.name), len(call.arguments)
        if (function := functions.get(call.key)) is None:
            meant = nearest(call.name, (each.name for each in functions.values()), loosely=True)
            message = f"{rule.name} calls {call.name}(), which is no function, and so gives an error"
            fix = meant and f"did you mean {meant}?"
            yield PolicyFinding("unknown-function", place, message, fix, meant, Severity.ERROR)
        elif not function.accepts(count):
            takes = [str(number) for number in range(count + 4) if function.accepts(number)]
            message = f"{rule.name} calls {function.name}() with {count} arguments, which gives an error"
            yield PolicyFinding(
                "arguments", place, message, f"give it {' or '.join(takes)}", None, Severity.ERROR
            )


def _attributes(policy: Policy, rule: PolicyRule, attributes: Mapping[str, str]) -> Iterator[PolicyFinding]:
    for name, scope in mentions(rule.expr):
        if name.lower() in attributes:
            continue
        place = rule.place_of(name)
        if scope != "target" and policy.is_set(name):
            message = f"{rule.name} reads {name} as an attribute, but it is a macro"
            fix = f"write $({name}), or add it to STARTD_ATTRS"
            yield PolicyFinding("unknown-attribute", place, message, fix, f"$({name})")
        elif meant := nearest(name, attributes.values()):
            message = f"{rule.name} reads {name}, which is no known attribute"
            yield misspelling("unknown-attribute", place, message, meant)
        elif scope is None and name.lower() in _compared_with_names(rule):
            message = f"{rule.name} reads {name} as an attribute, and there is none"
            yield PolicyFinding("quotes", place, message, f'write "{name}"')


def _compared_with_names(rule: PolicyRule) -> set[str]:
    pairs = (
        {one.key for one in node.operands if isinstance(one, Reference | Select)}
        for node in walk(rule.expr)
        if isinstance(node, Chain) and _EQUALITIES.issuperset(node.operators)
    )
    return {key for keys in pairs if keys & _NAMING_ATTRIBUTES for key in keys}


def _quoted_rule(rule: PolicyRule) -> Iterator[PolicyFinding]:
    if isinstance(rule.expr, Literal) and isinstance(rule.expr.value, str) and "REASON" not in rule.knob:
        message = f"{rule.name} is a string, not an expression"
        yield PolicyFinding("quotes", rule.location, message, "remove the quotes around it")


def _unquoted_attributes(policy: Policy, attributes: Mapping[str, str]) -> Iterator[PolicyFinding]:
    for key in sorted(published(policy)):
        definition, text = policy.config.definition(key), policy.lookup(key, "STARTD") or ""
        is_word = text.isidentifier() and text.lower() not in {*attributes, *KEYWORDS}
        if definition and is_word and policy.is_set(key):
            message = f"{definition.name} is published as the attribute {text}, and there is none"
            yield PolicyFinding("quotes", definition.location, message, f'write "{text}"')


def _groups(policy: Policy, rule: PolicyRule) -> Iterator[PolicyFinding]:
    groups = {group.name.lower(): group.name for group in policy.groups}
    for chain in (node for node in walk(rule.expr) if isinstance(node, Chain)):
        if not any(
            isinstance(one, Reference | Select) and one.key in _GROUP_ATTRIBUTES for one in chain.operands
        ):
            continue
        for text in (one.value for one in chain.operands if isinstance(one, Literal)):
            if (
                isinstance(text, str)
                and text.lower() not in groups
                and (meant := nearest(text, groups.values()))
            ):
                message = f"{rule.name} names the group {text}, which is not in GROUP_NAMES"
                yield misspelling("unknown-group", rule.place_of(text), message, meant)
