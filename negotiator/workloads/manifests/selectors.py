"""Reads selectors. Those of nodes become expressions over a slot, and those of pods are tested in Python."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from classads.nodes import Expr, literal
from classads.parser import parse
from negotiator.workloads.manifests.expressions import all_of, any_of, binary, call, lookup, or_else, target
from negotiator.workloads.manifests.fields import Field

HOSTNAME = "kubernetes.io/hostname"
NAMESPACE_NAME = "kubernetes.io/metadata.name"
MACHINE = target("Machine")

_SET_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_ORDER_OPERATORS = {"Gt": ">", "Lt": "<"}
# What a slot that is no Node says in place of the labels that every kubelet sets.
_STAND_INS = {
    HOSTNAME: MACHINE,
    "kubernetes.io/os": parse("toLower(TARGET.OpSys)"),
    "kubernetes.io/arch": parse('[X86_64 = "amd64"; aarch64 = "arm64"; ppc64le = "ppc64le"][TARGET.Arch]'),
}


class Term(NamedTuple):
    """One condition on a label."""

    key: str
    operator: str
    values: tuple[str, ...]

    def holds_for(self, labels: Mapping[str, str]) -> bool:
        is_there = labels.get(self.key) in self.values if self.values else self.key in labels
        return is_there == (self.operator in ("In", "Exists"))

    def over(self, value: Expr) -> Expr:
        """`is`, unlike `==`, tells letter case apart and is never undefined."""
        if self.operator in _ORDER_OPERATORS:
            is_number = call("regexp", "^[-+]?[0-9]+$", or_else(value, ""))
            order = binary(call("int", value), _ORDER_OPERATORS[self.operator], int(self.values[0]))
            return all_of([is_number, order])
        if self.operator == "In":
            return any_of(binary(value, "is", each) for each in self.values)
        if self.operator == "NotIn":
            return all_of(binary(value, "isnt", each) for each in self.values)
        return binary(value, "isnt" if self.operator == "Exists" else "is", None)


class PodLabels(NamedTuple):
    """What a selector can see of a pod."""

    namespace: str
    labels: Mapping[str, str]


class PodSelector(NamedTuple):
    """Picks pods by label, in the listed namespaces and in those that meet `namespace_terms`, if given."""

    terms: tuple[Term, ...]
    namespaces: frozenset[str]
    namespace_terms: tuple[Term, ...] | None = None

    def selects(self, pod: PodLabels) -> bool:
        is_in_scope = pod.namespace in self.namespaces or (
            self.namespace_terms is not None
            and all_hold(self.namespace_terms, {NAMESPACE_NAME: pod.namespace})
        )
        return is_in_scope and all_hold(self.terms, pod.labels)


def all_hold(terms: tuple[Term, ...], labels: Mapping[str, str]) -> bool:
    return all(term.holds_for(labels) for term in terms)


def node_label(key: str) -> Expr:
    labels = target("Labels")
    if key in _STAND_INS:
        return call("ifThenElse", call("isUndefined", labels), _STAND_INS[key], lookup(labels, key))
    return lookup(labels, key)


def domain_of(key: str) -> Expr:
    """The `By` for a topology key."""
    return MACHINE if key == HOSTNAME else node_label(key)


def has_domain(key: str) -> Expr:
    return literal(True) if key == HOSTNAME else binary(node_label(key), "isnt", None)


def label_terms(selector: Field) -> tuple[Term, ...]:
    return (*_equalities(selector["matchLabels"]), *map(_term, selector["matchExpressions"].items()))


def on_nodes(terms: tuple[Term, ...]) -> Expr:
    return all_of(term.over(node_label(term.key)) for term in terms)


def node_conditions(spec: Field) -> Iterator[Expr]:
    """Yield what a pod requires of its node."""
    yield node_affinity(spec)
    if name := spec["nodeName"].text(""):
        yield binary(MACHINE, "is", name)


def node_affinity(spec: Field) -> Expr:
    """Return a pod's `nodeSelector` and its required node affinity as one condition."""
    conditions = [on_nodes(_equalities(spec["nodeSelector"]))]
    if required := spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]:
        conditions.append(any_of(map(_node_selector_term, required["nodeSelectorTerms"].items())))
    return all_of(conditions)


def node_preferences(preferred: Field) -> Iterator[Expr]:
    """Each term's weight, on the nodes that it selects."""
    for term in preferred.items():
        weight = term["weight"].number(1, least=1, most=100)
        yield call("ifThenElse", _node_selector_term(term["preference"]), weight, 0)


def _node_selector_term(field: Field) -> Expr:
    """An empty term selects nothing."""
    terms = [_term(item, *_ORDER_OPERATORS) for item in field["matchExpressions"].items()]
    conditions = [term.over(node_label(term.key)) for term in terms]
    for item in field["matchFields"].items():
        item["key"].choice("metadata.name")
        conditions.append(_term(item).over(MACHINE))
    return all_of(conditions) if conditions else any_of([])


def _equalities(field: Field) -> tuple[Term, ...]:
    return tuple(Term(key, "In", (value.text(""),)) for key, value in field.entries().items())


def _term(field: Field, *further_operators: str) -> Term:
    operator, values = field["operator"].choice(*_SET_OPERATORS, *further_operators), field["values"]
    if operator in _ORDER_OPERATORS:
        bounds = [item.number(None, -(2**62), 2**62) for item in values.items()]
        if len(bounds) != 1 or None in bounds:
            raise values.error(f"must hold exactly one number for {operator}")
        return Term(field["key"].text(), operator, (str(bounds[0]),))
    if bool(values.items()) != (operator in ("In", "NotIn")):
        raise values.error(f"must {'' if values.items() else 'not '}be empty for {operator}")
    return Term(field["key"].text(), operator, tuple(values.texts()))
