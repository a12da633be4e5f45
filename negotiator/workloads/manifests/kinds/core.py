"""Reads Pods, Jobs, and the controllers that keep a number of replicas."""

from collections.abc import Iterator, Mapping

from attrs import evolve

from classads.nodes import reference
from negotiator.workloads.manifests import ownership, restarts
from negotiator.workloads.manifests.drafts import Draft, DraftRole, Membership, Pods
from negotiator.workloads.manifests.expressions import binary, call, identifier, or_else
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Manifest, Object
from negotiator.workloads.manifests.membership import labelled_membership, own_membership
from negotiator.workloads.manifests.pods import read_pods, run_attributes
from negotiator.workloads.manifests.template import PodTemplate

_INDEX = or_else(reference("GangIndex"), or_else(reference("ReplicaIndex"), reference("ProcId")))


def read_pod(pod: Object, manifest: Manifest) -> Iterator[Draft]:
    """A pod that waits in a cluster belongs to its namespace, as the bound ones do."""
    if ownership.has_ended(pod):
        pod.field.warn("has ended, and is left out")
        return
    template = PodTemplate.at(pod.field, pod, {})
    pods, membership = read_pods(template, manifest), labelled_membership(template, manifest)
    draft = _draft(pod, DraftRole(pod.name, pod.field, 1, pods, membership=membership))
    if ownership.is_live(pod):
        draft.attributes["Owner"] = pod.namespace
    yield draft


def read_replicas(controller: Object, manifest: Manifest) -> Iterator[Draft]:
    """Kueue admits a StatefulSet's pods together, and a Deployment's one by one."""
    spec, is_stateful = controller.spec, controller.kind == "statefulset"
    revision = "controller-revision-hash" if is_stateful else "pod-template-hash"
    template = PodTemplate.at(spec["template"], controller, {revision: f"{controller.name} as written"})
    pods, membership = read_pods(template, manifest), labelled_membership(template, manifest)
    if membership is None and (pods.has_topology or (is_stateful and template.is_for_kueue)):
        membership = Membership(controller.name, controller, spec)
    spec["podManagementPolicy"].choice("OrderedReady", "Parallel", default="")
    replicas = spec["replicas"].number(1)
    yield _draft(
        controller, DraftRole(controller.name, controller.field, replicas, pods, membership=membership)
    )


def read_job(job: Object, manifest: Manifest) -> Iterator[Draft]:
    labels = {"job-name": job.name, "batch.kubernetes.io/job-name": job.name}
    template = PodTemplate.at(job.spec["template"], job, labels)
    role = job_role(job.name, job.field, job.spec, template, manifest)
    membership = role.membership
    if membership is None and role.pods and (role.pods.has_topology or template.is_for_kueue):
        membership = own_membership(template, template.tag("kueue.x-k8s.io/job-min-parallelism"))
    if membership and membership.minimum is None:
        membership = evolve(membership, minimum=role.minimum)
    yield _draft(job, evolve(role, membership=membership, minimum=None))


def job_role(
    name: str,
    origin: Field,
    spec: Field,
    template: PodTemplate,
    manifest: Manifest,
    *,
    copies: int = 1,
    mode: str = "NonIndexed",
    defaults: Mapping[str, object] = {},
) -> DraftRole:
    """Read so many `copies` of a Job: a job for each completion, of which `parallelism` run at once."""
    parallelism = spec["parallelism"].number(1)
    completions = spec["completions"].number(parallelism)
    if spec["podFailurePolicy"] and manifest.runs_pods:
        spec["podFailurePolicy"].warn("is not honoured: every failure counts towards the backoffLimit")
    attributes = {
        **restarts.replaced(restarts.backoff_limit(spec)),
        **defaults,
        **run_attributes(spec, template),
    }
    at_once = copies * parallelism if 0 < parallelism < completions else None
    if not parallelism:
        spec["parallelism"].warn("is 0, so no pod is made")
    elif at_once:
        attributes["ConcurrencyLimits"] = _at_most(
            at_once, f"{origin.value.line}_{template.owner.name}", manifest
        )
    pods = read_pods(template, manifest, defaults=attributes)
    if spec["completionMode"].choice("Indexed", "NonIndexed", default=mode) == "Indexed":
        pods = _with_index(pods, completions)
    replicas, membership = copies * completions * bool(parallelism), labelled_membership(template, manifest)
    return DraftRole(name, origin, replicas, pods, minimum=at_once, membership=membership)


def _draft(owner: Object, role: DraftRole) -> Draft:
    return Draft(owner.name, owner.namespace, owner.field, [role])


def _at_most(count: int, name: str, manifest: Manifest) -> str:
    """Return a concurrency limit of the job's own, of which `count` pods use all."""
    context = manifest.context
    whose = f"{context.owner}_{context.first_cluster}" if context else ""
    share = manifest.policy.concurrency_limit_default / (count + 0.5)
    return f"{identifier(f'job_{whose}_{name}')}:{share:.9f}"


def _with_index(pods: Pods, completions: int) -> Pods:
    variables = pods.attributes.expr("Environment")
    if variables is None:
        return pods
    index = binary(_INDEX, "%", completions)
    return pods.having({"Environment": call("strcat", variables, " JOB_COMPLETION_INDEX=", index)})
