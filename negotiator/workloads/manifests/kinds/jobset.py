"""Reads a JobSet. Each of its replicated Jobs becomes a role."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from attrs import evolve

from negotiator.workloads.manifests import restarts
from negotiator.workloads.manifests.drafts import (
    Draft,
    DraftConstraint,
    DraftRole,
    Membership,
    Slicing,
    role_named,
)
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.kinds.core import job_role
from negotiator.workloads.manifests.manifest import Manifest, Object, name_in
from negotiator.workloads.manifests.membership import is_operator_gang, join_one_gang
from negotiator.workloads.manifests.operator_setup import Setup
from negotiator.workloads.manifests.pod_rules import exclusive_rule
from negotiator.workloads.manifests.pods import run_attributes
from negotiator.workloads.manifests.selectors import domain_of
from negotiator.workloads.manifests.template import PodTemplate

_PREFIX = "jobset.sigs.k8s.io"
_JOB_KEY = f"{_PREFIX}/job-key"


def read_job_set(job_set: Object, manifest: Manifest) -> Iterator[Draft]:
    yield job_set_draft(job_set, job_set.spec, manifest)


def job_set_draft(
    owner: Object,
    spec: Field,
    manifest: Manifest,
    enclosing: Sequence[Field] = (),
    gang: Mapping[str, object] | None = None,
    setups: Mapping[str, Setup] = {},
) -> Draft:
    """Read a JobSet's spec, which `owner` has or makes. `gang` has attributes if the owner asks for one."""
    roles: dict[str, DraftRole] = {}
    templates = []
    for item in spec["replicatedJobs"].items():
        name = name_in(item["name"])
        if name in roles:
            raise item["name"].error(f"is a duplicate: two replicated Jobs are named {name}")
        templates.append(evolve(_template(name, item, owner, enclosing), setup=setups.get(name, Setup())))
        roles[name] = _role(name, item, spec, templates[-1], manifest)
    if not roles:
        raise spec["replicatedJobs"].error("is missing")
    for unused in (spec["network"], spec["coordinator"]):
        if unused.ignore() and manifest.runs_pods and not setups:
            unused.warn("is not honoured: pods have no DNS names here. In a gang, use GANG_MASTER_ADDR")
    order = spec["startupPolicy"]["startupPolicyOrder"].choice("AnyOrder", "InOrder", default="")
    _keep_order(roles, in_order=order == "InOrder")
    listed = list(zip(roles.values(), templates, strict=True))
    if gang is None and order != "AnyOrder" and all(template.is_for_kai for template in templates):
        for role in roles.values():  # KAI makes a PodGroup of each, unless told that the order is free
            join_one_gang(owner.name + f"-{role.name}" * (len(roles) > 1), role.origin, [role])
    elif gang is not None or any(
        role.pods and is_operator_gang(it, role.pods, manifest) for role, it in listed
    ):
        join_one_gang(owner.name, owner.field, list(roles.values()), gang or {})
    for role, template in listed:
        _keep_exclusive(role, template)
    return Draft(owner.name, owner.namespace, owner.field, list(roles.values()))


def _template(name: str, item: Field, owner: Object, enclosing: Sequence[Field]) -> PodTemplate:
    labels = {
        f"{_PREFIX}/jobset-name": owner.name,
        f"{_PREFIX}/replicatedjob-name": name,
        f"{_PREFIX}/group-name": item["groupName"].text("default"),
        _JOB_KEY: f"{owner.namespace}/{owner.name}/{name}",
    }
    job = item["template"]
    return PodTemplate.at(job["spec"]["template"], owner, labels, job["metadata"], *enclosing)


def _role(name: str, item: Field, spec: Field, template: PodTemplate, manifest: Manifest) -> DraftRole:
    defaults = run_attributes(spec, template) | run_attributes(template.owner.spec, template)
    job, copies = item["template"]["spec"], item["replicas"].number(1)
    defaults |= restarts.of_job_set(spec, job)
    return job_role(name, item, job, template, manifest, copies=copies, mode="Indexed", defaults=defaults)


def _keep_order(roles: Mapping[str, DraftRole], *, in_order: bool) -> None:
    """A role with `Ready = false` counts as ready only once it has completed."""
    for earlier, role in pairwise(roles.values()) if in_order else ():
        role.starts_after.append(earlier.name)
    for role in roles.values():
        for dependency in role.origin["dependsOn"].items():
            earlier = role_named(dependency["name"], roles)
            role.starts_after.append(earlier.name)
            if dependency["status"].choice("Ready", "Complete") == "Complete" and earlier.pods:
                earlier.pods = earlier.pods.having({"Ready": False})


def _keep_exclusive(role: DraftRole, template: PodTemplate) -> None:
    """With an exclusive topology, each Job lies in one domain and shares it with no other Job."""
    key = template.tag(f"alpha.{_PREFIX}/exclusive-topology")
    if not (key and role.pods and role.replicas):
        return
    by, size = domain_of(key.text()), role.replicas // role.origin["replicas"].number(1)
    role.pods = evolve(
        role.pods,
        slicings=(Slicing(size, DraftConstraint(by), key), *role.pods.slicings),
        rules=(*role.pods.rules, exclusive_rule(key, _JOB_KEY, template.implied_labels[_JOB_KEY])),
    )
    role.constraints.append(DraftConstraint(by, max_per_domain=size))
    if role.membership is None:
        role.membership, role.minimum = Membership(template.owner.name, template.owner, key, 1), None
