"""The pods that already run on a cluster's nodes, as the pods of another file must take them into account.

A claim's ad records its pod's labels and anti-affinity. `BoundPods` reads those back from a pool's slots.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from classads.ad import ClassAd
from classads.errors import InputError
from classads.nodes import Expr
from classads.scalar import evaluate
from classads.values import is_true
from negotiator.model.slots import BOUND_PODS, machine_of
from negotiator.workloads.manifests.expressions import any_of, call, target, total
from negotiator.workloads.manifests.pod_rules import PodRule, RuleKind
from negotiator.workloads.manifests.selectors import PodLabels, PodSelector, Term, domain_of
from negotiator.workloads.slot_ads import PODS_STAY

_NONE_LISTED = call("isUndefined", target(BOUND_PODS))


class _BoundPod(NamedTuple):
    labels: PodLabels
    node: str
    is_terminating: bool


def claim_attributes(pod: PodLabels, rules: Iterable[PodRule], *, terminating: bool) -> dict[str, object]:
    """Return what a claim's ad says of its pod. `rules` are the pod's required anti-affinities."""
    anti_affinities = [
        {
            "TopologyKey": rule.key,
            "Terms": _listed(selector.terms),
            "Namespaces": sorted(selector.namespaces),
            "NamespaceTerms": None if selector.namespace_terms is None else _listed(selector.namespace_terms),
        }
        for rule in rules
        for selector in rule.selectors
    ]
    return {
        "Namespace": pod.namespace,
        "PodLabels": [f"{key}={value}" for key, value in pod.labels.items()],
        **({"PodAntiAffinity": anti_affinities} if anti_affinities else {}),
        **({"PodIsTerminating": True} if terminating else {}),
    }


class BoundPods:
    """The pods that a pool's slots show. It is false if the slots came from no list of pods."""

    def __init__(self, slots: Sequence[ClassAd]) -> None:
        listing = [slot for slot in slots if BOUND_PODS in slot]
        self._nodes = {machine_of(slot): slot for slot in listing if not slot.flag("DynamicSlot")}
        self._stay = any(slot.flag(PODS_STAY) for slot in self._nodes.values())
        self._pods: list[_BoundPod] = []
        self._repelling: dict[tuple[str, PodSelector], set[str]] = defaultdict(set)
        self.domains = cache(self._domains)
        self._selected = cache(self._select)
        for claim in listing:
            if "PodLabels" in claim and machine_of(claim) in self._nodes:
                try:
                    self._add(claim)
                except (AttributeError, KeyError, TypeError, ValueError):
                    cause = f"the slot {claim.string('Name')} has malformed PodLabels or PodAntiAffinity"
                    raise InputError(cause, fix="convert the cluster's manifest again") from None

    def __bool__(self) -> bool:
        return bool(self._nodes)

    def has_node(self, name: str) -> bool:
        return name in self._nodes

    def counts(self, rule: PodRule, job: ClassAd) -> Counter[str]:
        """Count the pods that a rule selects, by domain. A spread also gets the domains that have none."""
        domains = self.domains(rule.key)
        if rule.over is None:
            return Counter(domains[pod.node] for pod in self._selected(rule) if pod.node in domains)
        over = rule.over
        nodes = {name for name in domains if is_true(evaluate(over, job, self._nodes[name], 0))}
        counts = Counter(dict.fromkeys((domains[name] for name in sorted(nodes)), 0))
        counts.update(domains[pod.node] for pod in self._selected(rule) if pod.node in nodes)
        return counts

    def repelling(self, pod: PodLabels) -> dict[str, set[str]]:
        """Return, by topology key, the domains that other pods' anti-affinity closes to this one."""
        closed: dict[str, set[str]] = defaultdict(set)
        for (key, selector), nodes in self._repelling.items():
            if selector.selects(pod):
                closed[key].update(self.domains(key)[node] for node in nodes if node in self.domains(key))
        return closed

    def while_bound(self, condition: Expr) -> Expr:
        """Make a condition lapse in the empty pool, so that a job that only has to wait is not impossible."""
        return condition if self._stay else any_of([_NONE_LISTED, condition])

    def count_in_domain(self, key: str, counts: Mapping[str, int]) -> Expr:
        """Return an expression that gives the count of a slot's domain, and 0 in the empty pool."""
        by_count = {
            count: [name for name in counts if counts[name] == count] for count in set(counts.values())
        }
        counted = total(
            call("ifThenElse", in_domains(key, sorted(by_count[count])), count, 0)
            for count in sorted(by_count)
            if count
        )
        return counted if self._stay else call("ifThenElse", _NONE_LISTED, 0, counted)

    def _domains(self, key: str) -> dict[str, str]:
        """The domain of each node that has this label."""
        values = {name: evaluate(domain_of(key), None, slot, 0) for name, slot in self._nodes.items()}
        return {name: value for name, value in values.items() if isinstance(value, str)}

    def _select(self, rule: PodRule) -> list[_BoundPod]:
        is_spread = rule.kind is RuleKind.SPREAD
        return [
            pod for pod in self._pods if rule.selects(pod.labels) and not (is_spread and pod.is_terminating)
        ]

    def _add(self, claim: ClassAd) -> None:
        stated: Any = claim["PodLabels"]
        labels = PodLabels(claim.string("Namespace", "default"), dict(each.split("=", 1) for each in stated))
        self._pods.append(_BoundPod(labels, machine_of(claim), claim.flag("PodIsTerminating")))
        rules: Any = claim.get("PodAntiAffinity", [])
        for rule in rules:
            by_name = rule["NamespaceTerms"]
            selector = PodSelector(
                _terms(rule["Terms"]),
                frozenset(rule["Namespaces"]),
                _terms(by_name) if isinstance(by_name, list) else None,
            )
            self._repelling[rule["TopologyKey"], selector].add(machine_of(claim))


def in_domains(key: str, names: object) -> Expr:
    """Return the condition that a slot's domain is in a list."""
    return call("identicalMember", domain_of(key), names)


def _listed(terms: Sequence[Term]) -> list[list[str]]:
    return [[term.key, term.operator, *term.values] for term in terms]


def _terms(listed: Iterable[Sequence[str]]) -> tuple[Term, ...]:
    return tuple(Term(key, operator, tuple(values)) for key, operator, *values in listed)
