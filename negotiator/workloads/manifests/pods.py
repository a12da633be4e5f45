"""Reads a pod template as the attributes of a job."""

from collections.abc import Mapping

from classads.ad import ClassAd
from classads.nodes import Expr, literal
from negotiator.model.jobs import JobStatus
from negotiator.workloads.manifests import classes, gpu_sharing, resources, restarts, taints
from negotiator.workloads.manifests.commands import command_attributes
from negotiator.workloads.manifests.drafts import Pods
from negotiator.workloads.manifests.expressions import all_of, binary, or_else, target, total
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Manifest
from negotiator.workloads.manifests.pod_rules import port_labels, read_rules
from negotiator.workloads.manifests.pod_topology import read_packs, read_slicings
from negotiator.workloads.manifests.selectors import PodLabels, node_conditions, node_preferences
from negotiator.workloads.manifests.template import KUEUE_QUEUE, PodTemplate

HELD = {"JobStatus": int(JobStatus.HELD)}

_QUEUES = (
    *(KUEUE_QUEUE, "scheduling.volcano.sh/queue-name", "volcano.sh/queue-name"),
    *("kai.scheduler/queue", "runai/queue"),
)
_CLASSES = ("kueue.x-k8s.io/priority-class", "ray.io/priority-class-name", "priorityClassName")
_NUMA_POLICIES = ("numa.scheduling.kubenexus.io/policy", "volcano.sh/numa-topology-policy")
_BOUND_VOLUMES = ("persistentVolumeClaim", "ephemeral")
# kube-scheduler gives a taint half as much weight again as all of a pod's preferences.
_TAINT_WEIGHT = 150


def read_pods(
    template: PodTemplate,
    manifest: Manifest,
    *,
    defaults: Mapping[str, object] | None = None,
    requests: resources.Quantities | None = None,
) -> Pods:
    """`defaults` are attributes from the enclosing object. `requests` replace those of the containers."""
    spec = template.spec
    if requests is None:
        requests = resources.pod_requests(spec)
        if not spec["containers"].items():
            spec["containers"].warn("is missing, so these pods ask for no resources")
    warn_of_volumes(spec)
    classes.check_preemption_policy(spec["preemptionPolicy"])
    # A pod that names its node passes the scheduler by, and the kubelet heeds only NoExecute taints.
    implied = [taints.EVERY_NO_SCHEDULE] if spec["nodeName"].text("") else []
    stated = {
        "Tolerations": [*taints.tolerations(spec["tolerations"]), *implied] or None,
        "AllowedExecuteDuration": spec["activeDeadlineSeconds"].number(None, least=1),
        "JobMaxVacateTime": spec["terminationGracePeriodSeconds"].number(None),
    }
    priority = classes.priority_attributes(
        spec["priorityClassName"] or template.tag(*_CLASSES), manifest, spec["priority"]
    )
    # condor_submit adds its own tests of the amounts, and warns of a job that has them already.
    tested = {} if manifest.context and manifest.context.to_schedd else requests
    attributes = {
        **resources.request_attributes(requests),
        "Requirements": all_of([*node_conditions(spec), *resources.resource_conditions(tested)]),
        "Rank": _rank(spec, manifest),
        **command_attributes(template, manifest.context),
        **restarts.of_pod(spec),
        **({} if priority else classes.default_priority(spec, manifest)),
        **(defaults or {}),
        **priority,
        **classes.queue_attributes(template.tag(*_QUEUES), manifest),
        **numa_attributes(template.tag(*_NUMA_POLICIES)),
        **_numa_resources(template.tag("numa.scheduling.kubenexus.io/resources")),
        **(HELD if _is_gated(spec) else {}),
        **{name: value for name, value in stated.items() if value is not None},
    }
    labels = labels_of(template)
    pods = Pods(
        ClassAd(attributes),
        labels,
        read_rules(spec, labels),
        tuple(read_packs(template)),
        tuple(read_slicings(template)),
    )
    return gpu_sharing.with_share(pods, template)


def labels_of(template: PodTemplate) -> PodLabels:
    stated = template.metadata["labels"].strings()
    return PodLabels(
        template.owner.namespace, {**template.implied_labels, **stated, **port_labels(template.spec)}
    )


def numa_attributes(policy: Field) -> dict[str, object]:
    name = policy.text("none").lower()
    if name in ("single-numa", "single-numa-node"):
        return {"NumaPolicy": "single-numa"}
    if name != "none":
        policy.warn("is not honoured: the only NUMA policy is single-numa")
    return {}


def run_attributes(holder: Field, template: PodTemplate) -> dict[str, object]:
    """Read a workload's `suspend` and `activeDeadlineSeconds`.

    A suspended workload is held, unless Kueue would let it go as soon as it fits.
    """
    deadline = holder["activeDeadlineSeconds"].number(None)
    return {
        **(HELD if holder["suspend"].flag() and not template.is_for_kueue else {}),
        **({"AllowedExecuteDuration": deadline} if deadline else {}),
    }


def _numa_resources(listed: Field) -> dict[str, object]:
    names = listed.text("").replace(",", " ").split()
    return {"NumaResources": list(map(resources.attribute_of, names))} if names else {}


def _rank(spec: Field, manifest: Manifest) -> Expr:
    preferred = spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    weights = list(node_preferences(preferred))
    if weights and not manifest.policy.is_set("NEGOTIATOR_PRE_JOB_RANK"):
        preferred.warn("decides only among equally full slots, unless NEGOTIATOR_PRE_JOB_RANK is changed")
    penalty = binary(_TAINT_WEIGHT * max(1, len(weights)), "*", or_else(target(taints.UNTOLERATED), 0))
    return binary(total(weights) if weights else literal(0), "-", penalty)


def _is_gated(spec: Field) -> bool:
    """Whether a gate holds the pod. Those of Grove and Kueue wait for what a cycle decides anyway."""
    names = [gate["name"].text() for gate in spec["schedulingGates"].items()]
    return any(not name.startswith(("grove.io/", "kueue.x-k8s.io/")) for name in names)


def warn_of_volumes(spec: Field) -> None:
    for volume in spec["volumes"].ignore().items():
        for claim in filter(None, (volume[kind] for kind in _BOUND_VOLUMES)):
            claim.warn("is not honoured: where a volume lies does not limit where the pods go")
