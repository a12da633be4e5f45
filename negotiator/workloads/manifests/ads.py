"""A draft as one gang ad, or as plain job ads."""

from collections.abc import Iterator, Sequence

from classads.ad import ClassAd
from classads.errors import InputError
from classads.nodes import literal
from negotiator.model.gang.ad import read_gang
from negotiator.model.jobs import JobStatus
from negotiator.workloads.manifests.drafts import Draft, DraftConstraint, DraftRole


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
    for role, pods in draft.templates():
        for rule in pods.rules:
            rule.origin.warn("is not honoured: it selects no other pod that is placed with this one")
        lost = {
            "topology": pods.constraints,
            "bounds for scaling": role.bounds,
            "start order": role.starts_after,
        }
        for what in filter(lost.__getitem__, lost):
            role.origin.warn(f"is not a whole gang, and so loses its {what}")
        job = shared.updated(pods.attributes).updated({"MyType": "Job", "ReplicaType": role.name})
        yield from [job] * role.replicas


def _gang_ad(draft: Draft, shared: ClassAd) -> ClassAd:
    roles = [_role_ad(role) for role in draft.roles]
    ad = shared.updated(
        {"MyType": "Gang", "Name": draft.name, "Roles": roles, **_constraint_entries(draft.constraints)}
    )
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
        **_constraint_entries([*role.constraints, *(role.pods.constraints if role.pods else ())]),
    }
    attributes = role.pods.attributes if role.pods else ClassAd()
    return attributes.updated({name: value for name, value in shape.items() if value is not None})


def _constraint_entries(constraints: Sequence[DraftConstraint]) -> dict[str, object]:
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
    }
    return {name: value for name, value in entry.items() if value is not None}
