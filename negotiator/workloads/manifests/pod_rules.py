"""Reads what a pod requires of other pods: affinity, anti-affinity, topology spread and free host ports."""

from collections.abc import Iterator
from enum import Enum, auto

from attrs import evolve, field, frozen

from classads.nodes import Expr
from negotiator.workloads.manifests import taints
from negotiator.workloads.manifests.expressions import all_of
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.selectors import (
    HOSTNAME,
    NAMESPACE_NAME,
    PodLabels,
    PodSelector,
    Term,
    has_domain,
    label_terms,
    node_affinity,
)

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_EVERY_ADDRESS = "0.0.0.0"
_NO_POD = PodSelector((), frozenset())


class RuleKind(Enum):
    AFFINITY = auto()
    ANTI_AFFINITY = auto()
    HOST_PORT = auto()
    SPREAD = auto()


@frozen
class PodRule:
    """A rule about the pods that all of `selectors` pick, in the domains of the node label `key`."""

    kind: RuleKind
    key: str
    selectors: tuple[PodSelector, ...]
    origin: Field = field(eq=False)
    required: bool = True
    max_skew: int = 1
    min_domains: int = 1
    over: Expr | None = None  # the nodes that a spread counts
    tolerations: str = ""  # the pod's own, if they decide which nodes those are

    @property
    def repels(self) -> bool:
        return self.kind in (RuleKind.ANTI_AFFINITY, RuleKind.HOST_PORT)

    def selects(self, pod: PodLabels) -> bool:
        return all(selector.selects(pod) for selector in self.selectors)


def read_rules(spec: Field, pod: PodLabels) -> tuple[PodRule, ...]:
    return (
        *_spreads(spec, pod),
        *_affinities(spec["affinity"]["podAffinity"][_REQUIRED], pod),
        *anti_affinities(spec, pod),
        *_port_rules(spec),
        *_preferences(spec["affinity"]["podAffinity"], RuleKind.AFFINITY, pod),
        *_preferences(spec["affinity"]["podAntiAffinity"], RuleKind.ANTI_AFFINITY, pod),
    )


def anti_affinities(spec: Field, pod: PodLabels) -> Iterator[PodRule]:
    for term in spec["affinity"]["podAntiAffinity"][_REQUIRED].items():
        selector = _term_selector(term, pod, repels=True)
        yield PodRule(RuleKind.ANTI_AFFINITY, term["topologyKey"].text(), (selector,), term)


def exclusive_rule(key: Field, label: str, own_value: str) -> PodRule:
    """Return the anti-affinity by which pods share their domain with no pod that has another `label`."""
    terms = (Term(label, "Exists", ()), Term(label, "NotIn", (own_value,)))
    return PodRule(RuleKind.ANTI_AFFINITY, key.text(), (PodSelector(terms, frozenset(), ()),), key)


def port_labels(spec: Field) -> dict[str, str]:
    """Describe a pod's host ports as labels, so that two pods' conflict is a case of anti-affinity."""
    return {label: "" for _, port, address in _host_ports(spec) for label in (port, f"{port} on {address}")}


def _affinities(terms: Field, pod: PodLabels) -> Iterator[PodRule]:
    """In kube-scheduler, a pod counts for any required term only if it is selected by all of them."""
    selectors = tuple(_term_selector(term, pod, repels=False) for term in terms.items())
    for term in terms.items():
        yield PodRule(RuleKind.AFFINITY, term["topologyKey"].text(), selectors, term)


def _preferences(affinity: Field, kind: RuleKind, pod: PodLabels) -> Iterator[PodRule]:
    for each in sorted(affinity[_PREFERRED].items(), key=lambda it: -it["weight"].number(1, 1, 100)):
        term = each["podAffinityTerm"]
        selector = _term_selector(term, pod, repels=kind is RuleKind.ANTI_AFFINITY)
        yield PodRule(kind, term["topologyKey"].text(), (selector,), term, required=False)


def _spreads(spec: Field, pod: PodLabels) -> Iterator[PodRule]:
    """A required spread counts the nodes that have the keys of all the pod's required spreads.

    By default those must also suit the pod's node affinity, but may have taints that it does not tolerate.
    """
    rules = [spread_rule(each, pod) for each in spec["topologySpreadConstraints"].items()]
    keys = [has_domain(rule.key) for rule in rules if rule.required]
    for rule in rules:
        stated = rule.origin
        by_affinity = stated["nodeAffinityPolicy"].choice("Honor", "Ignore", default="Honor") == "Honor"
        by_taints = stated["nodeTaintsPolicy"].choice("Honor", "Ignore", default="Ignore") == "Honor"
        yield evolve(
            rule,
            min_domains=stated["minDomains"].number(1, least=1),
            over=all_of([*keys, *[node_affinity(spec)] * by_affinity, *[taints.NODE_ADMITS] * by_taints]),
            tolerations=str(taints.tolerations(spec["tolerations"])) if by_taints else "",
        )


def spread_rule(constraint: Field, pod: PodLabels) -> PodRule:
    """Unlike an affinity term, a spread whose selector is empty counts no pod."""
    when = constraint["whenUnsatisfiable"].choice("DoNotSchedule", "ScheduleAnyway", default="DoNotSchedule")
    terms = _terms(constraint, pod)
    return PodRule(
        RuleKind.SPREAD,
        constraint["topologyKey"].text(),
        (PodSelector(terms, frozenset([pod.namespace])) if terms else _NO_POD,),
        constraint,
        required=when == "DoNotSchedule",
        max_skew=constraint["maxSkew"].number(1, least=1),
    )


def _term_selector(term: Field, pod: PodLabels, *, repels: bool) -> PodSelector:
    """An empty selector picks every pod, and a missing one none."""
    listed, by_label = frozenset(term["namespaces"].texts()), term["namespaceSelector"]
    namespace_terms = label_terms(by_label) if by_label else None
    if any(each.key != NAMESPACE_NAME for each in namespace_terms or ()):
        read_as = "none" if repels else "all"
        by_label.warn(f"is read as selecting {read_as}: of a namespace's labels, only its name is known")
        namespace_terms = None if repels else ()
    terms = _terms(term, pod)
    if terms is None:
        return _NO_POD
    return PodSelector(terms, listed if listed or by_label else frozenset([pod.namespace]), namespace_terms)


def _terms(holder: Field, pod: PodLabels) -> tuple[Term, ...] | None:
    own = [
        Term(key, operator, (pod.labels[key],))
        for name, operator in (("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn"))
        for key in holder[name].texts()
        if key in pod.labels
    ]
    return (*label_terms(holder["labelSelector"]), *own) if holder["labelSelector"] else None


def _port_rules(spec: Field) -> Iterator[PodRule]:
    for origin, port, address in _host_ports(spec):
        on_one_address = (f"{port} on {address}", f"{port} on {_EVERY_ADDRESS}")
        for label in (port,) if address == _EVERY_ADDRESS else on_one_address:
            selector = PodSelector((Term(label, "Exists", ()),), frozenset(), namespace_terms=())
            yield PodRule(RuleKind.HOST_PORT, HOSTNAME, (selector,), origin)


def _host_ports(spec: Field) -> Iterator[tuple[Field, str, str]]:
    """Yield the field, name and address of each host port. Only sidecars count among init containers."""
    inits = spec["initContainers"].items()
    for container in inits:
        container["ports"].ignore()
    sidecars = (each for each in inits if each["restartPolicy"].text("") == "Always")
    for container in (*spec["containers"].items(), *sidecars):
        for port in container["ports"].ignore().items():
            stated = port["hostPort"] if port["hostPort"].number(0) else None
            stated = stated or (port["containerPort"] if spec["hostNetwork"].flag() else None)
            if stated:
                name = f"host port {port['protocol'].text('TCP').upper()}/{stated.number(0)}"
                yield stated, name, port["hostIP"].text(_EVERY_ADDRESS)
