"""Reads Grove's PodCliqueSet and PodClique. A clique becomes a role, and a scaling group an inner gang."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from attrs import evolve

from negotiator.workloads.manifests.autoscaling import desired_replicas
from negotiator.workloads.manifests.classes import priority_attributes
from negotiator.workloads.manifests.drafts import Draft, DraftRole, named_in
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.grouping import linked
from negotiator.workloads.manifests.kinds.grove_topology import check_nesting, network_packs, packs_of
from negotiator.workloads.manifests.manifest import Manifest, Object, name_in
from negotiator.workloads.manifests.pods import read_pods
from negotiator.workloads.manifests.quantities import duration
from negotiator.workloads.manifests.template import PodTemplate
from policies.language.values import quoted

_MAX_REPLICAS = 1000
_TERMINATION_DELAY = 4 * 3600
_ANY_ORDER, _IN_ORDER, _EXPLICIT = (f"CliqueStartupType{it}" for it in ("AnyOrder", "InOrder", "Explicit"))


def read_clique_set(clique_set: Object, manifest: Manifest) -> Iterator[Draft]:
    """Yield one gang for each replica of a PodCliqueSet."""
    template = clique_set.spec["template"] or clique_set.spec["templateSpec"] or clique_set.spec["template"]
    policy = template["schedulingPolicyConfig"]
    priority = priority_attributes(template["priorityClassName"], manifest)
    cliques = _cliques(template["cliques"], clique_set, priority, manifest)
    _order(cliques, template["cliqueStartupType"])
    constraints = [*packs_of(template, manifest), *network_packs(policy, "cliqueNames", cliques, manifest)]
    roles = _with_scaling_groups(cliques, template["podCliqueScalingGroups"].items(), manifest)
    check_nesting(template, roles)
    delay = duration(template["terminationDelay"] or policy["terminationDelay"], _TERMINATION_DELAY)
    name, count = clique_set.name, clique_set.spec["replicas"].number(1, most=_MAX_REPLICAS)
    if not clique_set.spec["replicas"]:
        clique_set.spec["replicas"].warn("is missing, and is read as 1. Grove would make no pods")
    for number in range(count):
        own_name = name if count == 1 else f"{name}-{number}"
        yield Draft(
            own_name,
            clique_set.namespace,
            clique_set.field,
            roles,
            True,
            {"TerminationDelay": delay},
            [*constraints],
        )


def read_cliques(objects: Sequence[Object], manifest: Manifest) -> Iterator[Draft]:
    """Yield the gangs of standalone PodCliques.

    Cliques share a gang if one starts after another, if they scale together, or if they name the same
    PodGang.
    """
    roles = {each: lone_clique(each, each.spec["roleName"].text(each.name), manifest) for each in objects}
    named = {(each.namespace, role.name): each for each, role in roles.items()}
    named = {(each.namespace, each.name): each for each in objects} | named
    links: dict[Object, list[Object]] = {each: [] for each in objects}
    first_of_gang: dict[tuple[str, str], Object] = {}
    for each, role in roles.items():
        links[each] += _earlier_cliques(each, named)
        role.starts_after = [roles[earlier].name for earlier in links[each]]
        if gang := each.metadata["labels"].entry("grove.io/podgang").text(""):
            links[each].append(first_of_gang.setdefault((each.namespace, gang), each))
    groups = {group: _members(group, named) for group in manifest.all("podcliquescalinggroup")}
    for members in groups.values():
        for one, other in pairwise(members):
            links[one].append(other)
    for together in linked(objects, links.__getitem__):
        first = together[0]
        cliques = {name: roles[each] for each in together for name in (each.name, roles[each].name)}
        gang_roles = [roles[each] for each in together]
        for group, members in groups.items():
            if members and members[0] in together:
                gang_roles = _scaled_together(group.name, group.spec, gang_roles, cliques, manifest)
        name = first.metadata["labels"].entry("grove.io/podgang").text(first.name)
        yield Draft(
            name, first.namespace, first.field, gang_roles, True, {"TerminationDelay": _TERMINATION_DELAY}
        )


def lone_clique(clique: Object, name: str, manifest: Manifest) -> DraftRole:
    labels = {"grove.io/podclique": clique.name}
    return _clique(
        name, clique.spec, PodTemplate(clique, clique.metadata, clique.spec["podSpec"], labels), {}, manifest
    )


def _cliques(
    listed: Field, owner: Object, defaults: dict[str, object], manifest: Manifest
) -> dict[str, DraftRole]:
    cliques: dict[str, DraftRole] = {}
    for item in listed.items():
        name = name_in(item["name"])
        if name in cliques:
            raise item["name"].error(f"is a duplicate: two cliques are named {name}")
        labels = {"app.kubernetes.io/part-of": owner.name, "grove.io/podclique": f"{owner.name}-0-{name}"}
        role = _clique(
            name, item["spec"], PodTemplate(owner, item, item["spec"]["podSpec"], labels), defaults, manifest
        )
        cliques[name] = evolve(role, origin=item, constraints=list(packs_of(item, manifest)))
    if not cliques:
        raise listed.error("is missing")
    return cliques


def _clique(
    name: str, spec: Field, template: PodTemplate, defaults: dict[str, object], manifest: Manifest
) -> DraftRole:
    labels = {**template.implied_labels, "grove.io/role": spec["roleName"].text(name)}
    pods = read_pods(evolve(template, implied_labels=labels), manifest, defaults=defaults)
    replicas = spec["replicas"].number(1, least=1)
    minimum = spec["minAvailable"].number(None, least=1, most=replicas)
    return DraftRole(
        name, spec, replicas, pods, minimum=minimum, bounds=_bounds(spec["autoScalingConfig"], replicas)
    )


def _bounds(scaling: Field, replicas: int, pods_each: int = 1) -> dict[str, object]:
    if not scaling:
        return {}
    return {
        "MinReplicas": scaling["minReplicas"].number(replicas, most=replicas),
        "MaxReplicas": scaling["maxReplicas"].number(replicas, least=replicas),
        "DesiredReplicas": desired_replicas(scaling["metrics"], pods_each),
    }


def _order(cliques: Mapping[str, DraftRole], startup: Field) -> None:
    """Set the start order. `startsAfter` names a clique or its role, and needs the explicit order."""
    kind = startup.choice(_ANY_ORDER, _IN_ORDER, _EXPLICIT, default=_ANY_ORDER)
    for role in cliques.values() if kind != _EXPLICIT else ():
        if (stated := role.origin["spec"]["startsAfter"]).items():
            stated.warn(f"is ignored, as by Grove, unless cliqueStartupType is {_EXPLICIT}")
    if kind == _IN_ORDER:
        for earlier, role in pairwise(cliques.values()):
            role.starts_after = [earlier.name]
    elif kind == _EXPLICIT:
        by_role = {role.origin["spec"]["roleName"].text(name): role for name, role in cliques.items()}
        for role in cliques.values():
            earlier_ones = named_in(role.origin["spec"]["startsAfter"], {**by_role, **cliques})
            role.starts_after = [earlier.name for earlier in earlier_ones]


def _earlier_cliques(clique: Object, named: Mapping[tuple[str, str], Object]) -> Iterator[Object]:
    for item in clique.spec["startsAfter"].items():
        if earlier := named.get((clique.namespace, item.text())):
            yield earlier
        else:
            item.warn(
                f"names {quoted(item.text())}, which is not in this file: the clique does not wait for it"
            )


def _members(group: Object, named: Mapping[tuple[str, str], Object]) -> list[Object]:
    members = [named.get((group.namespace, name)) for name in group.spec["cliqueNames"].texts()]
    if not any(members) and not group.field.value.is_ignored:
        group.field.warn(f"{group.name} has no PodCliques in this file, and makes no gang")
    return [member for member in members if member]


def _with_scaling_groups(
    cliques: Mapping[str, DraftRole], groups: list[Field], manifest: Manifest
) -> list[DraftRole]:
    roles = list(cliques.values())
    for group in groups:
        roles = _scaled_together(name_in(group["name"]), group, roles, cliques, manifest)
    return roles


def _scaled_together(
    name: str, group: Field, roles: list[DraftRole], cliques: Mapping[str, DraftRole], manifest: Manifest
) -> list[DraftRole]:
    """Return `roles` with the cliques of a scaling group replaced by one role that contains them."""
    members = named_in(group["cliqueNames"], cliques)
    if not members:
        raise group["cliqueNames"].error("is missing")
    if taken := [member.name for member in members if member not in roles]:
        raise group["cliqueNames"].error(f"names {taken[0]}, which is in another scaling group")
    replicas = group["replicas"].number(1, least=1)
    whole = DraftRole(
        f"{name}-group" if name in cliques else name,
        group,
        replicas,
        roles=[role for role in roles if role in members],
        minimum=group["minAvailable"].number(1, least=1, most=replicas),
        bounds=_bounds(group["scaleConfig"], replicas, sum(member.size for member in members)),
        constraints=list(packs_of(group, manifest)),
    )
    return list(dict.fromkeys(whole if role in members else role for role in roles))
