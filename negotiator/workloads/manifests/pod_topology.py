"""Reads the topology annotations of Kueue and KAI, and arranges a gang's roles by them."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import gcd

from attrs import evolve

from negotiator.workloads.manifests.drafts import DraftConstraint, DraftRole, Slicing
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.selectors import domain_of
from negotiator.workloads.manifests.template import PodTemplate

_KUEUE, _KAI = "kueue.x-k8s.io/podset", "kai.scheduler"
_STRENGTHS = {"required": True, "preferred": False}
_MAX_SLICINGS = 3
_REPLICA_TYPE = "training.kubeflow.org/replica-type"


def read_packs(template: PodTemplate) -> Iterator[DraftConstraint]:
    """KAI's annotations bind a whole workload if they are on it, and one role if they are on its template."""
    template.tag(f"{_KUEUE}-unconstrained-topology")
    for strength, required in _STRENGTHS.items():
        if key := template.tag(f"{_KUEUE}-{strength}-topology"):
            group = template.tag(f"{_KUEUE}-group-name").text("")
            yield DraftConstraint(domain_of(key.text()), required, group=group)
        for metadata in dict.fromkeys((template.owner.metadata.value, template.metadata.value)):
            is_owners = metadata is template.owner.metadata.value
            annotations = (template.owner.metadata if is_owners else template.metadata)["annotations"]
            if key := annotations.entry(f"{_KAI}/topology-{strength}-placement"):
                annotations.entry(f"{_KAI}/topology")
                yield DraftConstraint(domain_of(key.text()), required, group=_KAI if is_owners else "")


def read_slicings(template: PodTemplate) -> Iterator[Slicing]:
    """Yield Kueue's slices and KAI's segments."""
    if key := template.tag(f"{_KUEUE}-slice-required-topology"):
        yield _slicing(template.tag(f"{_KUEUE}-slice-size"), key, required=True)
    elif layers := template.tag(f"{_KUEUE}-slice-required-topology-constraints"):
        yield from _layers(layers)
    elif template.owner.kind == "pytorchjob" and template.implied_labels.get(_REPLICA_TYPE) == "worker":
        for strength, required in _STRENGTHS.items():
            if key := template.tag(f"{_KAI}/segment-topology-{strength}-placement"):
                template.tag(f"{_KAI}/topology")
                yield _slicing(template.tag(f"{_KAI}/segment-size"), key, required=required)


def _slicing(size: Field, key: Field, *, required: bool) -> Slicing:
    if not size:
        raise key.error(
            "needs a size beside it", "add kueue.x-k8s.io/podset-slice-size, or KAI's segment-size"
        )
    return Slicing(size.number(1, least=1), DraftConstraint(domain_of(key.text()), required), size)


def _layers(field: Field) -> list[Slicing]:
    try:
        layers = [(layer["size"], layer["topology"]) for layer in json.loads(field.text())]
    except (ValueError, TypeError, KeyError, RecursionError):
        layers = []
    is_valid = all(isinstance(size, int) and size > 0 and isinstance(key, str) for size, key in layers)
    if not (is_valid and 1 <= len(layers) <= _MAX_SLICINGS):
        raise field.error("is not a list of 1 to 3 layers", 'write, say, [{"topology": "rack", "size": 4}]')
    return [Slicing(size, DraftConstraint(domain_of(key)), field) for size, key in layers]


def arranged(roles: Sequence[DraftRole]) -> tuple[list[DraftRole], list[DraftConstraint]]:
    """Return the roles with their slices as inner gangs, and the constraints that belong beside them.

    Those are the constraints that bind several roles together, or all the slices of one.
    """
    shared: dict[DraftConstraint, list[str]] = defaultdict(list)
    result = []
    for role in roles:
        if role.pods is None:
            inner, constraints = arranged(role.roles)
            result.append(evolve(role, roles=inner, constraints=[*role.constraints, *constraints]))
            continue
        own = []
        for constraint in dict.fromkeys([*role.constraints, *role.pods.constraints]):
            if constraint.group or role.pods.slicings:
                shared[evolve(constraint, group=constraint.group or f"role {role.name}")].append(role.name)
            else:
                own.append(constraint)
        result.append(_sliced(evolve(role, constraints=own), role.pods.slicings if role.replicas else ()))
    return result, [
        evolve(constraint, roles=() if len(names) == len(roles) else tuple(names))
        for constraint, names in shared.items()
    ]


def _sliced(role: DraftRole, slicings: Sequence[Slicing], depth: int = 1) -> DraftRole:
    if not slicings:
        return role
    (stated, pack, origin), *finer = slicings
    size = gcd(stated, role.replicas)
    if size < stated:
        origin.warn(f"is read as {size}, because {stated} does not divide the {role.replicas} pods")
    inner = DraftRole(role.name, role.origin, size, role.pods)
    return evolve(
        role,
        name=role.name + "-slice" * depth,
        replicas=role.replicas // size,
        pods=None,
        roles=[_sliced(inner, finer, depth + 1)],
        minimum=None if role.minimum is None else -(-role.minimum // size),
        bounds={name: count // size for name, count in role.bounds.items() if isinstance(count, int)},
        constraints=[pack],
    )
