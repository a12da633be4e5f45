"""Decides which gang a pod belongs to: one that its labels name, or that of its own workload."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from attrs import evolve

from negotiator.workloads.manifests import classes
from negotiator.workloads.manifests.drafts import DraftConstraint, DraftRole, Membership, Pods, Subgroup
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Manifest, Object, name_in
from negotiator.workloads.manifests.selectors import domain_of
from negotiator.workloads.manifests.template import PodTemplate
from policies.language.values import quoted


class _Convention(NamedTuple):
    """The labels by which one scheduler names a gang, and gives its minimum."""

    names: tuple[str, ...]
    minimums: tuple[str, ...]


_KUBENEXUS, _SIG = "pod-group.scheduling.kubenexus.io", "pod-group.scheduling.sigs.k8s.io"
_CONVENTIONS = (
    _Convention((f"{_KUBENEXUS}/name",), (f"{_KUBENEXUS}/min-available",)),
    _Convention(
        (f"{_SIG}/name", "scheduling.x-k8s.io/pod-group", _SIG),
        (f"{_SIG}/min-member", f"{_SIG}/min-available"),
    ),
    _Convention(
        ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name", "volcano.sh/job-name"),
        ("scheduling.volcano.sh/group-min-member",),
    ),
    _Convention(("kueue.x-k8s.io/pod-group-name",), ("kueue.x-k8s.io/pod-group-total-count",)),
    _Convention(("pod-group-name",), ()),
)
_MINIMUMS = tuple(key for convention in _CONVENTIONS for key in convention.minimums)


def gang_label(template: PodTemplate) -> tuple[Field, Field]:
    """Return what names a pod's gang, and the label of its minimum. The first convention present wins."""
    if named := template.spec["schedulingGroup"]["podGroupName"]:
        return named, template.tag(*_MINIMUMS)
    for names, minimums in _CONVENTIONS:
        if named := template.tag(*names):
            return named, template.tag(*minimums or _MINIMUMS)
    return named, template.tag(*_MINIMUMS)


def labelled_membership(template: PodTemplate, manifest: Manifest) -> Membership | None:
    """The minimum comes from a label, or else from the PodGroup of the gang's name."""
    named, stated = gang_label(template)
    if not named:
        return own_membership(template, stated) if stated else None
    name, namespace = name_in(named), template.owner.namespace
    group = manifest.find("podgroup", name, namespace)
    if group is None:
        return Membership(name, namespace, stated or named, stated.number(None), is_open=True)
    policy = group.spec["schedulingPolicy"]
    stated = next(filter(None, [stated, group.spec["minMember"], policy["gang"]["minCount"]]), stated)
    minimum = stated.number(1 if policy["basic"] else None)
    attributes = policy_attributes(group.spec, manifest)
    membership = Membership(name, namespace, stated or named, minimum, attributes, is_open=True)
    return _within_group(membership, group, template)


def own_membership(
    template: PodTemplate, minimum: Field, attributes: Mapping[str, object] = {}
) -> Membership:
    """Return a membership in the gang of one object's pods."""
    owner = template.owner
    return Membership(owner.name, owner, minimum, minimum.number(None), attributes)


def is_operator_gang(template: PodTemplate, pods: Pods, manifest: Manifest) -> bool:
    """Whether the pods of an operator's workload start together although it has no gang labels.

    Kueue admits all of a workload or none, and KAI makes a PodGroup for it.
    """
    asks = template.is_for_kueue or template.is_for_kai or pods.has_topology
    return asks or manifest.knobs.manifest_operator_gangs


def join_one_gang(
    name: str, origin: Field, roles: Sequence[DraftRole], attributes: Mapping[str, object] = {}
) -> None:
    """Put the roles that are in no gang yet into a new one, which needs each role's minimum."""
    joining = [role for role in roles if role.membership is None]
    minimums = [role.replicas if role.minimum is None else role.minimum for role in joining]
    is_whole = minimums == [role.replicas for role in joining]
    membership = Membership(name, origin, origin, None if is_whole else sum(minimums), attributes)
    for role, minimum in zip(joining, minimums, strict=True):
        role.membership, role.minimum = membership, None if is_whole else minimum


def policy_attributes(policy: Field, manifest: Manifest) -> dict[str, object]:
    """Return what a PodGroup's spec, or an operator's `schedulingPolicy`, says of a whole gang."""
    timeout = policy["scheduleTimeoutSeconds"].number(None)
    return {
        **({"ScheduleTimeout": timeout} if timeout else {}),
        **classes.queue_attributes(policy["queue"], manifest),
        **classes.priority_attributes(policy["priorityClassName"] or policy["priorityClass"], manifest),
    }


def _within_group(membership: Membership, group: Object, template: PodTemplate) -> Membership:
    """Add the topology of a PodGroup and, for KAI, that of the pod's subgroup and of those around it."""
    constraints = list(_kai_packs(group.spec, "PodGroup"))
    group.spec["podGroupTemplateRef"].ignore()
    for level in group.spec["schedulingConstraints"]["topology"].items():
        constraints.append(DraftConstraint(domain_of(level["key"].text()), group="PodGroup"))
    listed = {item["name"].text(): item for item in group.spec["subGroups"].items()}
    label = template.tag("kai.scheduler/subgroup-name") if listed else None
    if not label:
        return evolve(membership, constraints=tuple(constraints))
    lineage: dict[str, Field] = {}
    name = label
    while name and name.text() not in lineage:
        if name.text() not in listed:
            raise name.error(f"names the unknown subgroup {quoted(name.text())}")
        lineage[name.text()] = listed[name.text()]
        name = listed[name.text()]["parent"]
    for own_name, item in reversed(lineage.items()):
        constraints += _kai_packs(item, f"subgroup {own_name}")
    minimum = lineage[label.text()]["minMember"]
    subgroup = Subgroup(label.text(), minimum.number(0), minimum)
    return evolve(membership, constraints=tuple(constraints), subgroup=subgroup)


def _kai_packs(holder: Field, group: str) -> Iterator[DraftConstraint]:
    constraint = holder["topologyConstraint"]
    constraint["topology"].ignore()
    for strength in ("required", "preferred"):
        if key := constraint[f"{strength}TopologyLevel"].text(""):
            yield DraftConstraint(domain_of(key), strength == "required", group=group)
