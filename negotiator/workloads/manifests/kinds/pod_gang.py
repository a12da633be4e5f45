"""Reads Grove's PodGang, whose roles are described by the Pods or PodCliques that it refers to."""

from collections.abc import Iterator, Mapping

from attrs import evolve

from negotiator.workloads.manifests.classes import priority_attributes
from negotiator.workloads.manifests.drafts import Draft, DraftConstraint, DraftRole, Pods, named_in
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.kinds.grove import lone_clique
from negotiator.workloads.manifests.kinds.grove_topology import network_packs, packs_of
from negotiator.workloads.manifests.manifest import Manifest, Object, name_in
from negotiator.workloads.manifests.pod_rules import spread_rule
from negotiator.workloads.manifests.pods import read_pods
from negotiator.workloads.manifests.quantities import duration
from negotiator.workloads.manifests.selectors import PodLabels, all_hold, domain_of, label_terms
from negotiator.workloads.manifests.template import PodTemplate


def read_pod_gang(gang: Object, manifest: Manifest, taken: set[Object]) -> Draft:
    """Return the gang, and add the Pods and PodCliques that it consists of to `taken`."""
    spec = gang.spec
    listed = [_group(group, gang, manifest, taken) for group in spec["podGroups"].items()]
    if not listed:
        raise spec["podgroups"].error("is missing")
    for role in listed[spec["minMember"].number(len(listed), least=1, most=len(listed)) :]:
        role.minimum = 0
    roles = {role.name: role for role in listed}
    _keep_start_order(roles, gang, manifest)
    constraints = [*packs_of(spec, manifest), *network_packs(spec, "podGroupNames", roles, manifest)]
    for config in spec["topologyConstraintGroupConfigs"].items():
        constraints += packs_of(
            config, manifest, tuple(role.name for role in named_in(config["podGroupNames"], roles))
        )
    constraints += _spreads(spec["spreadConstraints"], listed)
    attributes = priority_attributes(spec["priorityClassName"], manifest)
    if (delay := duration(spec["terminationDelay"])) is not None:
        attributes["TerminationDelay"] = delay
    return Draft(gang.name, gang.namespace, gang.field, listed, True, attributes, constraints)


def _group(group: Field, gang: Object, manifest: Manifest, taken: set[Object]) -> DraftRole:
    name, references = name_in(group["name"]), group["podReferences"].items()
    found = (
        manifest.find("pod", each["name"].text(), each["namespace"].text(gang.namespace))
        for each in references
    )
    pods = [pod for pod in found if pod]
    clique = manifest.find("podclique", name, gang.namespace)
    taken.update(pods, [clique] if clique else [])
    if clique:
        role = lone_clique(clique, name, manifest)
        for pod in pods:
            pod.field.ignore()
    else:
        role = DraftRole(name, group, 0, _template(group, pods, gang, manifest))
    replicas = len(references) or group["replicas"].number(role.replicas) or group["minReplicas"].number(1)
    minimum = group["minReplicas"].number(role.minimum, most=replicas)
    return evolve(
        role, origin=group, replicas=replicas, minimum=minimum, constraints=list(packs_of(group, manifest))
    )


def _template(group: Field, pods: list[Object], gang: Object, manifest: Manifest) -> Pods:
    if not pods:
        group["name"].warn("has no Pods or PodClique in this file, so its members ask for no resources")
        return read_pods(PodTemplate(gang, gang.metadata, group["podSpec"]), manifest, requests={})
    first, *others = (read_pods(PodTemplate.at(pod.field, pod, {}), manifest) for pod in pods)
    if any(other.attributes != first.attributes for other in others):
        group["podReferences"].warn(f"names pods that differ: all are placed as {pods[0].name} is")
    return first


def _keep_start_order(roles: Mapping[str, DraftRole], gang: Object, manifest: Manifest) -> None:
    cliques = {name: clique for name in roles if (clique := manifest.find("podclique", name, gang.namespace))}
    named = {clique.spec["roleName"].text(name): roles[name] for name, clique in cliques.items()} | dict(
        roles
    )
    for name, clique in cliques.items():
        for item in clique.spec["startsAfter"].items():
            if item.text() in named:
                roles[name].starts_after.append(named[item.text()].name)
            else:
                item.warn("names a clique that is not in this PodGang, which is not waited for")


def _spreads(constraints: Field, roles: list[DraftRole]) -> Iterator[DraftConstraint]:
    """Yield a `Spread` for each constraint. It covers the groups that it selects, or all if their labels are
    unknown.
    """
    for constraint in constraints.items():
        selector = label_terms(constraint["labelSelector"])
        chosen = tuple(
            role.name for role in roles if role.pods and all_hold(selector, role.pods.labels.labels)
        )
        if not chosen:
            constraint["labelSelector"].warn("selects no pod of this file, so the whole gang is spread")
        rule = spread_rule(constraint, PodLabels("", {}))
        yield DraftConstraint(domain_of(rule.key), rule.required, chosen, rule.max_skew)
