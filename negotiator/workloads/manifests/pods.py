"""A pod template as the attributes of a job."""

from collections.abc import Iterator, Mapping

from attrs import field, frozen

from classads.ad import ClassAd
from classads.nodes import Expr, literal
from negotiator.model.jobs import JobStatus
from negotiator.workloads.manifests import classes, resources, taints
from negotiator.workloads.manifests.affinity import read_affinity
from negotiator.workloads.manifests.commands import command_attributes
from negotiator.workloads.manifests.drafts import DraftConstraint, Pods
from negotiator.workloads.manifests.expressions import all_of, binary, or_else, target, total
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Manifest, Object
from negotiator.workloads.manifests.selectors import domain_of, node_conditions, node_preferences

KUEUE_QUEUE = "kueue.x-k8s.io/queue-name"
HELD = {"JobStatus": int(JobStatus.HELD)}

_QUEUES = (KUEUE_QUEUE, "scheduling.volcano.sh/queue-name", "volcano.sh/queue-name", "kai.scheduler/queue")
_NUMA_POLICIES = ("numa.scheduling.kubenexus.io/policy", "volcano.sh/numa-topology-policy")
_BOUND_VOLUMES = ("persistentVolumeClaim", "ephemeral")
# kube-scheduler gives a taint half as much weight again as all of a pod's preferences.
_TAINT_WEIGHT = 150


@frozen
class PodTemplate:
    """A pod's spec, with its labels and annotations. Those of its `owner` count after its own."""

    owner: Object
    metadata: Field
    spec: Field
    implied_labels: Mapping[str, str] = field(factory=dict)  # what its controller would add

    @classmethod
    def at(cls, template: Field, owner: Object, implied_labels: Mapping[str, str]) -> "PodTemplate":
        return cls(owner, template["metadata"], template["spec"], implied_labels)

    def tag(self, *keys: str) -> Field:
        """The first of these labels or annotations that is there."""
        places = [
            part[kind] for part in (self.metadata, self.owner.metadata) for kind in ("labels", "annotations")
        ]
        found = [place.entry(key) for key in keys for place in places]
        return next(filter(None, found), found[0])


def read_pods(
    template: PodTemplate,
    manifest: Manifest,
    *,
    defaults: Mapping[str, object] | None = None,
    requests: resources.Quantities | None = None,
) -> Pods:
    """`defaults` are attributes from the enclosing object. `requests` stand in for those of containers."""
    spec, owner = template.spec, template.owner
    if requests is None:
        requests = resources.pod_requests(spec)
        if not spec["containers"].items():
            spec["containers"].warn("is missing, so these pods ask for no resources")
    _warn_of_host_needs(spec)
    classes.check_preemption_policy(spec["preemptionPolicy"])
    stated = {
        "Tolerations": taints.tolerations(spec["tolerations"]) or None,
        "AllowedExecuteDuration": spec["activeDeadlineSeconds"].number(None, least=1),
        "JobMaxVacateTime": spec["terminationGracePeriodSeconds"].number(None),
    }
    priority_class = spec["priorityClassName"] or template.tag("kueue.x-k8s.io/priority-class")
    priority = classes.priority_attributes(priority_class, manifest)
    attributes = {
        **resources.request_attributes(requests),
        "Requirements": all_of([*node_conditions(spec), *resources.resource_conditions(requests)]),
        "Rank": _rank(spec, manifest),
        **command_attributes(spec, owner.name, manifest.context),
        **(classes.default_priority(spec, manifest) if spec["priority"] or not priority else {}),
        **(defaults or {}),
        **priority,
        **classes.queue_attributes(template.tag(*_QUEUES), manifest),
        **numa_attributes(template.tag(*_NUMA_POLICIES)),
        **_numa_resources(template.tag("numa.scheduling.kubenexus.io/resources")),
        **(HELD if _is_gated(spec) else {}),
        **{name: value for name, value in stated.items() if value is not None},
    }
    labels = {**template.implied_labels, **template.metadata["labels"].strings()}
    return Pods(
        ClassAd(attributes), labels, tuple(read_affinity(spec, labels)), tuple(_kueue_packs(template))
    )


def numa_attributes(policy: Field) -> dict[str, object]:
    name = policy.text("none").lower()
    if name in ("single-numa", "single-numa-node"):
        return {"NumaPolicy": "single-numa"}
    if name != "none":
        policy.warn("is not honoured: the only NUMA policy is single-numa")
    return {}


def suspension(flag: Field, template: PodTemplate) -> dict[str, int]:
    """A suspended job is held, unless Kueue would let it go as soon as it fits."""
    return HELD if flag.flag() and not template.tag(KUEUE_QUEUE) else {}


def _numa_resources(listed: Field) -> dict[str, object]:
    names = listed.text("").replace(",", " ").split()
    return {"NumaResources": list(map(resources.attribute_of, names))} if names else {}


def _rank(spec: Field, manifest: Manifest) -> Expr:
    preferred = spec["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
    weights = list(node_preferences(preferred))
    if weights and not manifest.policy.is_set("NEGOTIATOR_PRE_JOB_RANK"):
        preferred.warn("decides only among slots with equal room, unless NEGOTIATOR_PRE_JOB_RANK is changed")
    penalty = binary(_TAINT_WEIGHT * max(1, len(weights)), "*", or_else(target(taints.UNTOLERATED), 0))
    return binary(total(weights) if weights else literal(0), "-", penalty)


def _kueue_packs(template: PodTemplate) -> Iterator[DraftConstraint]:
    template.tag("kueue.x-k8s.io/podset-unconstrained-topology")
    for strength in ("required", "preferred"):
        if key := template.tag(f"kueue.x-k8s.io/podset-{strength}-topology"):
            yield DraftConstraint(domain_of(key.text()), strength == "required")


def _is_gated(spec: Field) -> bool:
    """The gates of Grove and Kueue wait for what a cycle decides anyway."""
    names = [gate["name"].text() for gate in spec["schedulingGates"].items()]
    return any(not name.startswith(("grove.io/", "kueue.x-k8s.io/")) for name in names)


def _warn_of_host_needs(spec: Field) -> None:
    for volume in spec["volumes"].ignore().items():
        for claim in filter(None, (volume[kind] for kind in _BOUND_VOLUMES)):
            claim.warn("is not honoured: where a volume lies does not limit where the pods go")
    for container in (*spec["containers"].items(), *spec["initContainers"].items()):
        for port in container["ports"].ignore().items():
            if port["hostPort"] or spec["hostNetwork"].flag():
                port.warn("takes a port of the host, but two such pods may be put on one node")
