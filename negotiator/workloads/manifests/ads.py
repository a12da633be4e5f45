"""Writes a draft as one gang ad, or as plain job ads."""

from collections.abc import Iterator, Sequence

from classads.ad import ClassAd
from classads.errors import InputError
from classads.nodes import literal
from negotiator.model.gang.ad import MAX_LISTED_CONSTRAINTS, read_gang
from negotiator.model.gang.failure import ENDS_GANG, MAX_RESTARTS, ON_FAILURE
from negotiator.model.gang.probe import READINESS_PROBE
from negotiator.model.gang.variables import MASTER_ROLE
from negotiator.model.jobs import JobStatus
from negotiator.workloads.manifests.drafts import Draft, DraftConstraint, DraftRole
from negotiator.workloads.manifests.pod_topology import arranged

_OF_MEMBERS = (ON_FAILURE, MAX_RESTARTS, ENDS_GANG, READINESS_PROBE)


def ads_of(draft: Draft, owner: str, cluster: int) -> list[ClassAd]:
    identity = {
        "ClusterId": cluster,
        "Owner": owner,
        "JobBatchName": draft.name,
        "Namespace": draft.namespace,
    }
    shared = ClassAd({**identity, "JobStatus": int(JobStatus.IDLE), **draft.attributes})
    if draft.is_gang:
        return [_gang_ad(draft, shared)]
    return [job.updated({"ProcId": proc}) for proc, job in enumerate(_plain_jobs(draft, shared))]


def _plain_jobs(draft: Draft, shared: ClassAd) -> Iterator[ClassAd]:
    for role, pods, count in draft.pod_sets():
        lost = {
            "topology": pods.has_topology or (role.membership and role.membership.constraints),
            "bounds for scaling": role.bounds,
            "start order": role.starts_after,
        }
        for what in filter(lost.__getitem__, lost):
            role.origin.warn(f"becomes plain jobs, not part of a gang, and so loses its {what}")
        if MASTER_ROLE in pods.attributes:
            fix = "lower the minimum of its group to the pods in this file"
            raise role.origin.error("is not a whole gang, so its pods could not find each other", fix)
        attributes = pods.attributes if "GangName" in shared else pods.attributes.without(*_OF_MEMBERS)
        job = shared.updated(attributes).updated({"MyType": "Job", "ReplicaType": role.name})
        for index in range(count):
            yield job.updated({"ReplicaIndex": index}) if len(draft.roles) > 1 else job


def _gang_ad(draft: Draft, shared: ClassAd) -> ClassAd:
    top, between_roles = arranged(draft.roles)
    roles, entries = (
        [_role_ad(role) for role in top],
        _constraint_entries([*between_roles, *draft.constraints]),
    )
    for name, listed in entries.items():
        if len(listed) > MAX_LISTED_CONSTRAINTS:
            draft.origin.warn(
                f"needs {len(listed)} entries of {name}, and only {MAX_LISTED_CONSTRAINTS} are kept"
            )
            del listed[MAX_LISTED_CONSTRAINTS:]
    ad = shared.updated({"MyType": "Gang", "Name": draft.name, "Roles": roles, **entries})
    try:
        read_gang(ad)
    except InputError as error:
        raise draft.origin.error(f"makes no valid {error.cause}", error.fix) from None
    return ad


def _role_ad(role: DraftRole) -> ClassAd:
    shape = {
        "Name": role.name,
        "Replicas": role.replicas,
        "MinAvailable": role.minimum,
        **role.bounds,
        "StartsAfter": role.starts_after or None,
        "Roles": [literal(_role_ad(inner)) for inner in role.roles] or None,
        **_constraint_entries(role.constraints),
    }
    attributes = role.pods.attributes if role.pods else ClassAd()
    return attributes.updated({name: value for name, value in shape.items() if value is not None})


def _constraint_entries(constraints: Sequence[DraftConstraint]) -> dict[str, list[dict[str, object]]]:
    packs = [_constraint_entry(constraint) for constraint in constraints if constraint.packs]
    spreads = [_constraint_entry(constraint) for constraint in constraints if not constraint.packs]
    return {name: entries for name, entries in (("Pack", packs), ("Spread", spreads)) if entries}


def _constraint_entry(constraint: DraftConstraint) -> dict[str, object]:
    entry = {
        "By": constraint.by,
        "Required": None if constraint.required else False,
        "Roles": constraint.roles or None,
        "MaxSkew": constraint.max_skew,
        "MaxPerDomain": constraint.max_per_domain,
        **dict(constraint.options),
    }
    return {name: value for name, value in entry.items() if value is not None}
