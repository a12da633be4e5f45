"""Reads Grove's topology constraints, and its older network pack groups, as `Pack` entries."""

from collections.abc import Iterator, Mapping, Sequence

from negotiator.workloads.manifests.drafts import DraftConstraint, DraftRole, named_in
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Manifest
from negotiator.workloads.manifests.selectors import domain_of, label_terms, on_nodes
from negotiator.workloads.manifests.topology import WIDEST_FIRST, domain_at


def packs_of(holder: Field, manifest: Manifest, roles: tuple[str, ...] = ()) -> Iterator[DraftConstraint]:
    """Read a `topologyConstraint`. In a PodCliqueSet it names levels, and in a PodGang node labels."""
    constraint = holder["topologyConstraint"]
    for required, level in ((True, _required_level(holder)), (False, constraint["pack"]["preferred"])):
        if level.text("").lower() == "numa":
            level.warn("is read as `host`: the pods share a machine, but perhaps not a NUMA node")
        if level:
            yield DraftConstraint(domain_at(level.text().lower(), manifest), required, roles)
    for strength in ("required", "preferred"):
        if key := constraint["packConstraint"][strength]:
            yield DraftConstraint(domain_of(key.text()), strength == "required", roles)


def check_nesting(holder: Field, roles: Sequence[DraftRole], enclosing: int = 0) -> None:
    """Raise an error if a clique or group asks for a wider domain than the one that encloses it."""
    level = _required_level(holder)
    name = level.text("").lower()
    depth = WIDEST_FIRST.index(name) if name in WIDEST_FIRST else enclosing
    if depth < enclosing:
        raise level.error(f"is {name}, wider than the {WIDEST_FIRST[enclosing]} that encloses it")
    for role in roles:
        check_nesting(role.origin, role.roles, depth)


def network_packs(
    holder: Field, listing: str, roles: Mapping[str, DraftRole], manifest: Manifest
) -> Iterator[DraftConstraint]:
    """Yield a preferred `Pack` for each network pack group, and add its node selector to its roles'
    requirements.
    """
    by = domain_at(manifest.knobs.manifest_network_level.lower(), manifest)
    for group in (*holder["networkPackGroups"].items(), *holder["networkPackGroupConfigs"].items()):
        members = named_in(group[listing], roles)
        condition = on_nodes(label_terms(group["networkTopology"]["nodeLabelSelector"]))
        for role in members:
            role.pods = role.pods and role.pods.requiring(condition)
        if members:
            yield DraftConstraint(by, required=False, roles=tuple(role.name for role in members))


def _required_level(holder: Field) -> Field:
    constraint = holder["topologyConstraint"]
    return constraint["pack"]["required"] or constraint["packDomain"]
