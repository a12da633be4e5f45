"""Pod affinity, anti-affinity and topology spread, as `Pack` and `Spread` among the roles of a gang."""

from collections.abc import Iterator, Mapping, Sequence

from attrs import evolve

from negotiator.workloads.manifests.drafts import Draft, DraftConstraint, DraftRole, PodAffinity, Pods
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.selectors import Term, domain_of, label_terms


def read_affinity(spec: Field, labels: Mapping[str, str]) -> Iterator[PodAffinity]:
    for field in spec["topologySpreadConstraints"].items():
        yield PodAffinity(spread_of(field), _selector(field, labels), field)
    for repels, kind in enumerate(("podAffinity", "podAntiAffinity")):
        affinity = spec["affinity"][kind]
        for term in affinity["requiredDuringSchedulingIgnoredDuringExecution"].items():
            constraint = DraftConstraint(
                domain_of(term["topologyKey"].text()), max_per_domain=1 if repels else None
            )
            yield PodAffinity(constraint, _selector(term, labels), term)
        weighted = affinity["preferredDuringSchedulingIgnoredDuringExecution"].items()
        for field in sorted(weighted, key=lambda field: -field["weight"].number(1, least=1, most=100)):
            term = field["podAffinityTerm"]
            constraint = DraftConstraint(
                domain_of(term["topologyKey"].text()), required=False, max_skew=1 if repels else None
            )
            yield PodAffinity(constraint, _selector(term, labels), term)


def spread_of(constraint: Field) -> DraftConstraint:
    when = constraint["whenUnsatisfiable"].choice("DoNotSchedule", "ScheduleAnyway", default="DoNotSchedule")
    by = domain_of(constraint["topologyKey"].text())
    return DraftConstraint(by, when == "DoNotSchedule", max_skew=constraint["maxSkew"].number(1, least=1))


def selects(selector: Sequence[Term], pods: Pods) -> bool:
    return all(term.holds_for(pods.labels) for term in selector)


def affinity_constraints(gang: Draft, everyone: Sequence[Draft]) -> Iterator[DraftConstraint]:
    """What the members ask of each other. A gang cannot be placed by pods that are not in it."""
    templates = list(gang.templates())
    for role, pods in templates:
        for rule in pods.rules:
            chosen = [other for other, theirs in templates if selects(rule.selector, theirs)]
            if not chosen or (chosen == [role] and gang.size == 1):
                rule.origin.warn("is not honoured: it selects no other pod that is submitted with this one")
            elif _is_expressible(rule, role, chosen):
                if _reaches_outside(rule, gang, everyone):
                    rule.origin.warn(
                        f"holds only among the pods of {gang.name}, though it selects others too"
                    )
                names = [each.name for each, _ in templates if each is role or each in chosen]
                yield evolve(rule.constraint, roles=() if len(names) == len(templates) else tuple(names))


def _is_expressible(rule: PodAffinity, role: DraftRole, chosen: list[DraftRole]) -> bool:
    """A constraint treats all that it binds alike, which a rule about other pods than one's own does not."""
    others = [other for other in chosen if other is not role]
    if rule.constraint.packs:
        if role not in chosen and sum(other.replicas for other in others) > 1:
            rule.origin.warn("is read strictly: these pods share one domain with all that it selects")
    elif rule.constraint.max_per_domain:
        crowded = [other for other in others if other.replicas > 1 and not _has(other, rule)]
        if crowded or (role not in chosen and role.replicas > 1):
            rule.origin.warn("is read strictly: no two of these pods and those it selects share a domain")
    elif role not in chosen:
        rule.origin.warn("is not honoured: it does not select the pods that it is written in")
        return False
    return True


def _has(role: DraftRole, rule: PodAffinity) -> bool:
    return role.pods is not None and rule in role.pods.rules


def _reaches_outside(rule: PodAffinity, gang: Draft, everyone: Sequence[Draft]) -> bool:
    others = (draft for draft in everyone if draft is not gang and draft.namespace == gang.namespace)
    return any(selects(rule.selector, pods) for draft in others for _, pods in draft.templates())


def _selector(field: Field, labels: Mapping[str, str]) -> tuple[Term, ...]:
    """An empty selector picks every pod, and a missing one none."""
    if not field["labelSelector"]:
        return (Term("", "Exists", ()),)
    own = (Term(key, "In", (labels[key],)) for key in field["matchLabelKeys"].texts() if key in labels)
    return (*label_terms(field["labelSelector"]), *own)
