"""Reads KubeRay's RayCluster, RayJob and RayService as the pods that the operator makes for them."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from negotiator.model.gang.ad import MAX_MEMBERS
from negotiator.model.gang.failure import ENDS_GANG
from negotiator.workloads.manifests import resources, restarts
from negotiator.workloads.manifests.drafts import Draft, DraftRole
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Manifest, Object, name_in
from negotiator.workloads.manifests.membership import is_operator_gang, join_one_gang, labelled_membership
from negotiator.workloads.manifests.overlay import Patch, overlaid
from negotiator.workloads.manifests.pods import read_pods, run_attributes
from negotiator.workloads.manifests.quantities import MIB
from negotiator.workloads.manifests.template import PodTemplate

KINDS = ("raycluster", "rayjob", "rayservice")

# What the operator's own containers request.
_AUTOSCALER = {"cpu": Fraction(1, 2), "memory": Fraction(512 * MIB)}
_WAIT_FOR_HEAD = {"cpu": Fraction(1, 5), "memory": Fraction(256 * MIB)}
_SUBMITTER = {"cpu": Fraction(1, 2), "memory": Fraction(200 * MIB)}

_NOT_PLACING = """
    authOptions autoscalerOptions deletionStrategy deploymentUnhealthySecondThreshold enableIngress entrypoint
    entrypointNumCpus entrypointNumGpus entrypointResources excludeHeadPodFromServeSvc headService
    headServiceAnnotations idleTimeoutSeconds ingressOptions jobId labels metadata networkPolicy priority
    rayClusterDeletionDelaySeconds rayStartParams rayVersion resources runtimeEnvYAML scaleStrategy
    serveConfigV2 serveService serviceType serviceUnhealthySecondThreshold shutdownAfterJobFinishes
    submitterConfig tlsOptions upgradeStrategy
"""


class WorkerGroup(NamedTuple):
    """A worker group, with its counts in pods: a replica has `numOfHosts` of them."""

    name: str
    spec: Field
    least: int
    desired: int
    most: int | None


def cluster_spec(owner: Object) -> Field:
    inner = {"rayjob": "rayClusterSpec", "rayservice": "rayClusterConfig"}.get(owner.kind)
    return owner.spec[inner] if inner else owner.spec


def worker_groups(cluster: Field) -> Iterator[WorkerGroup]:
    """As in the operator, `replicas` is brought within its bounds, and a suspended group has no pods."""
    names = set()
    for spec in cluster["workerGroupSpecs"].items():
        name, hosts = name_in(spec["groupName"]), spec["numOfHosts"].number(1) or 1
        if name.lower() in names:
            raise spec["groupName"].error(f"is a duplicate: two worker groups are named {name}")
        names.add(name.lower())
        least = spec["minReplicas"].number(0)
        most = spec["maxReplicas"].number(None, least=least)
        desired = max(least, spec["replicas"].number(0))
        if spec["suspend"].flag():
            spec.ignore()
        elif most is None or most * hosts > MAX_MEMBERS:
            yield WorkerGroup(name, spec, least * hosts, desired * hosts, None)
        else:
            yield WorkerGroup(name, spec, least * hosts, min(desired, most) * hosts, most * hosts)


def read_ray(owner: Object, manifest: Manifest) -> Iterator[Draft]:
    cluster = cluster_spec(owner)
    if manifest.runs_pods:
        message = "KubeRay's `ray start` is not added: each pod runs only the command that it states"
        manifest.source.warn(message, owner.field.value.line)
    for holder in (owner.spec, cluster, cluster["headGroupSpec"], *cluster["workerGroupSpecs"].items()):
        for name in _NOT_PLACING.split():
            holder[name].ignore()
    if not cluster["gcsFaultToleranceOptions"]["storage"]:
        cluster["gcsFaultToleranceOptions"].ignore()
    modes = ("K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode")
    mode = owner.spec["submissionMode"].choice(*modes, default=modes[0]) if owner.kind == "rayjob" else ""
    if selector := owner.spec["clusterSelector"] if owner.spec["clusterSelector"].entries() else None:
        selector.warn("names a cluster that exists already, so only the submitter's pod becomes a job")
    parts = [] if selector else list(_cluster_roles(owner, cluster, mode, manifest))
    if mode == "K8sJobMode":
        parts.append(_submitter(owner, cluster, manifest))
    roles = [role for role, _ in parts]
    if mode == "K8sJobMode" and not selector:
        roles[-1].starts_after = [roles[0].name]
        roles[-1].minimum = 0 if parts[0][1].is_for_kai else None  # KAI does not count it
    asks = owner.metadata["labels"].entry("ray.io/gang-scheduling-enabled") or _names_a_gang_scheduler(owner)
    if asks or any(role.pods and is_operator_gang(template, role.pods, manifest) for role, template in parts):
        join_one_gang(owner.name, owner.field, roles)
    yield Draft(owner.name, owner.namespace, owner.field, roles)


def _names_a_gang_scheduler(owner: Object) -> bool:
    named = owner.metadata["labels"].entry("ray.io/scheduler-name").text("")
    queues = ("volcano.sh/queue-name", "kai.scheduler/queue")
    return named in ("volcano", "kai-scheduler") or any(map(owner.metadata["labels"].peek, queues))


def _cluster_roles(
    owner: Object, cluster: Field, mode: str, manifest: Manifest
) -> Iterator[tuple[DraftRole, PodTemplate]]:
    head, scales = cluster["headGroupSpec"], cluster["enableInTreeAutoscaling"].flag()
    template = _template(head["template"], owner, "head", "headgroup")
    stated = cluster["autoscalerOptions"]["resources"]
    autoscaler = resources.container_requests(stated) if stated else _AUTOSCALER
    added = [autoscaler] * scales + [_SUBMITTER] * (mode == "SidecarMode")
    yield _role("head", head, template, resources.pod_requests(template.spec, added), manifest), template
    for group in worker_groups(cluster):
        template = _template(group.spec["template"], owner, "worker", group.name)
        requests = resources.pod_requests(template.spec, init=[_WAIT_FOR_HEAD])
        name = f"{group.name}-workers" if group.name.lower() in ("head", "submitter") else group.name
        role = _role(name, group.spec, template, requests, manifest)
        role.replicas = group.desired
        if scales:
            role.bounds = {"MinReplicas": group.least, "MaxReplicas": group.most}
        role.minimum = _needed(group, template, scales=scales)
        yield role, template


def _needed(group: WorkerGroup, template: PodTemplate, *, scales: bool) -> int:
    """Return how many of a group's pods its gang needs, which differs from one scheduler to another."""
    if template.is_for_kueue:
        return group.desired
    if template.is_for_kai or template.owner.metadata["labels"].peek("kai.scheduler/queue"):
        return group.least or group.desired
    return group.least if scales else group.desired


def _submitter(owner: Object, cluster: Field, manifest: Manifest) -> tuple[DraftRole, PodTemplate]:
    """Return the pod that hands a RayJob's entrypoint to the cluster."""
    stated, requests = owner.spec["submitterPodTemplate"], None
    if not stated:
        images = [
            each["image"] for each in cluster["headGroupSpec"]["template"]["spec"]["containers"].items()
        ]
        default: Patch = {
            "spec": {"containers": [{"name": "ray-job-submitter", "image": next(iter(images), "")}]}
        }
        stated, requests = overlaid(stated, default), _SUBMITTER
    template = PodTemplate.at(stated, owner, {})
    return _role("submitter", stated, template, requests, manifest), template


def _template(template: Field, owner: Object, node_type: str, group: str) -> PodTemplate:
    labels = {"ray.io/cluster": owner.name, "ray.io/node-type": node_type, "ray.io/group": group}
    return PodTemplate.at(template, owner, labels | {"ray.io/is-ray-node": "yes"})


def _role(
    name: str, origin: Field, template: PodTemplate, requests: resources.Quantities | None, manifest: Manifest
) -> DraftRole:
    owner = template.owner
    defaults = run_attributes(cluster_spec(owner), template) | run_attributes(owner.spec, template)
    if name == "submitter":
        defaults |= restarts.replaced(owner.spec["submitterConfig"]["backoffLimit"].number(2))
        defaults[ENDS_GANG] = owner.spec["shutdownAfterJobFinishes"].flag()
    else:
        defaults |= restarts.replaced()
    pods = read_pods(template, manifest, defaults=defaults, requests=requests)
    return DraftRole(name, origin, 1, pods, membership=labelled_membership(template, manifest))
