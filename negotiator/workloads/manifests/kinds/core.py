"""Pods, Jobs, and the controllers that keep a number of replicas."""

from collections.abc import Iterator

from attrs import evolve

from classads.nodes import reference
from negotiator.workloads.manifests.drafts import Draft, DraftRole, Membership, Pods
from negotiator.workloads.manifests.expressions import call, identifier, or_else
from negotiator.workloads.manifests.manifest import Manifest, Object
from negotiator.workloads.manifests.membership import is_queued_whole, labelled_membership, own_membership
from negotiator.workloads.manifests.pods import PodTemplate, read_pods, suspension


def read_pod(pod: Object, manifest: Manifest) -> Iterator[Draft]:
    if pod.field["status"].ignore()["phase"].text("") in ("Succeeded", "Failed"):
        pod.field.warn("has ended, and is left out")
        return
    template = PodTemplate.at(pod.field, pod, {})
    yield _draft(pod, 1, read_pods(template, manifest), labelled_membership(template, manifest))


def read_replicas(controller: Object, manifest: Manifest) -> Iterator[Draft]:
    spec = controller.spec
    template = _template(controller, {})
    pods, membership = read_pods(template, manifest), labelled_membership(template, manifest)
    if pods.constraints and not membership:
        membership = Membership(controller.name, controller, spec)
    spec["podManagementPolicy"].choice("OrderedReady", "Parallel", default="")
    yield _draft(controller, spec["replicas"].number(1), pods, membership)


def read_job(job: Object, manifest: Manifest) -> Iterator[Draft]:
    """A job for each completion, of which `parallelism` may run at once."""
    spec = job.spec
    template = _template(job, {"job-name": job.name, "batch.kubernetes.io/job-name": job.name})
    parallelism = spec["parallelism"].number(1)
    completions = spec["completions"].number(parallelism)
    defaults: dict[str, object] = dict(suspension(spec["suspend"], template))
    if deadline := spec["activeDeadlineSeconds"].number(None, least=1):
        defaults["AllowedExecuteDuration"] = deadline
    if not parallelism:
        spec["parallelism"].warn("is 0, so no pod is made")
    elif parallelism < completions:
        defaults["ConcurrencyLimits"] = _at_most(parallelism, job, manifest)
    pods = read_pods(template, manifest, defaults=defaults)
    if spec["completionMode"].choice("Indexed", "NonIndexed", default="") == "Indexed":
        pods = _told_its_index(pods)
    membership = labelled_membership(template, manifest)
    if membership is None and (pods.constraints or is_queued_whole(template)):
        membership = own_membership(template, template.tag("kueue.x-k8s.io/job-min-parallelism"))
    if membership and membership.minimum is None and parallelism < completions:
        membership = evolve(membership, minimum=parallelism)
    yield _draft(job, completions if parallelism else 0, pods, membership)


def _template(owner: Object, implied_labels: dict[str, str]) -> PodTemplate:
    template = owner.spec["template"]
    if not template:
        raise template.error("is missing")
    return PodTemplate.at(template, owner, implied_labels)


def _draft(owner: Object, replicas: int, pods: Pods, membership: Membership | None) -> Draft:
    role = DraftRole(owner.name, owner.field, replicas, pods, membership=membership)
    return Draft(owner.name, owner.namespace, owner.field, [role])


def _at_most(count: int, job: Object, manifest: Manifest) -> str:
    """A limit of the job's own, of which each pod takes so much that `count` of them fill it."""
    context = manifest.context
    whose = f"{context.owner}_{context.first_cluster}" if context else ""
    share = manifest.policy.concurrency_limit_default / (count + 0.5)
    return f"{identifier(f'job_{whose}_{job.field.value.line}_{job.name}')}:{share:.9f}"


def _told_its_index(pods: Pods) -> Pods:
    variables = pods.attributes.string("Environment")
    if variables is None:
        return pods
    index = or_else(reference("GangIndex"), reference("ProcId"))
    environment = call("strcat", variables, " JOB_COMPLETION_INDEX=", index)
    return evolve(pods, attributes=pods.attributes.updated({"Environment": environment}))
