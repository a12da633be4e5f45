"""Reads a Node as a partitionable slot under the policy's slot rules, and its bound Pods as claims on it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from classads.ad import ClassAd
from classads.nodes import reference
from classads.scalar import evaluate
from negotiator.model.resources import Amount, minus, resources_of
from negotiator.model.slots import BOUND_PODS
from negotiator.workloads.defaults import CONDOR_VERSION
from negotiator.workloads.manifests import classes, gpu_sharing, ownership, taints
from negotiator.workloads.manifests.bound_pods import claim_attributes
from negotiator.workloads.manifests.expressions import all_of
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import CLASSES, DEFAULT_CLASS, Manifest, Object
from negotiator.workloads.manifests.pod_rules import anti_affinities
from negotiator.workloads.manifests.pods import labels_of
from negotiator.workloads.manifests.resources import (
    GPU_RESOURCE,
    GPUS,
    STANDARD,
    Quantities,
    amount_of,
    attribute_of,
    pod_requests,
    quantities,
)
from negotiator.workloads.manifests.selectors import HOSTNAME
from negotiator.workloads.manifests.template import PodTemplate
from negotiator.workloads.manifests.topology import level_attributes
from negotiator.workloads.slot_ads import within_limits

_ARCHITECTURES = {"amd64": "X86_64", "arm64": "aarch64"}
# Every submit file asks for some disk, and every pod for one of the Pods.
_IF_UNSTATED = {"ephemeral-storage": Fraction(2**50), "pods": Fraction(10**6)}
_NUMA_NODES = "topology.kubenexus.io/numa-nodes"
_EMPTY_SLOT = ClassAd(
    {
        "MyType": "Machine",
        "TargetType": "Job",
        "SlotID": 1,
        "SlotType": "Partitionable",
        "PartitionableSlot": True,
        "State": "Unclaimed",
        "Activity": "Idle",
        "CurrentRank": 0.0,
        "CondorVersion": CONDOR_VERSION,
        "HasFileTransfer": True,
    }
)
_CLAIMED = {"SlotType": "Dynamic", "DynamicSlot": True, "State": "Claimed", "Activity": "Busy"}


def read_nodes(manifest: Manifest) -> list[ClassAd]:
    """Return each Node's slot, followed by a dynamic slot for each pod that is bound to it."""
    bound: dict[str, list[Object]] = defaultdict(list)
    for pod in manifest.all("pod"):
        if ownership.is_bound(pod, manifest):
            bound[pod.ignored().spec["nodeName"].text()].append(pod)
    shared = ClassAd(classes.class_attributes(manifest))
    slots: dict[str, list[ClassAd]] = {}
    for node in manifest.all("node"):
        if node.name in slots:
            raise node.metadata["name"].error(f"is a duplicate: two Nodes are named {node.name}")
        slot = _slot(node, manifest).updated(shared)
        slots[node.name] = _with_claims(slot, bound.get(node.name, []), manifest) if bound else [slot]
    for pod in (pod for name, pods in bound.items() if name not in slots for pod in pods):
        pod.field.warn("is bound to a node that is not in this file, and is left out")
    return [slot for family in slots.values() for slot in family]


def empty_slot(
    name: str,
    labels: Mapping[str, str],
    offered: Quantities,
    tainted: Sequence[taints.Taint],
    manifest: Manifest,
) -> ClassAd:
    """Return the slot of a machine on which nothing runs."""
    listed = {"cpu": offered["cpu"], "memory": offered["memory"], **_IF_UNSTATED, **offered}
    kept = {key: amount for key, amount in listed.items() if amount or key in STANDARD}
    amounts = {attribute_of(key): amount_of(key, amount) for key, amount in kept.items()}
    vendor = next((key for key in kept if attribute_of(key) == GPUS), None)
    architecture = labels.get("kubernetes.io/arch", "amd64")
    attributes = {
        "Name": f"slot1@{name}",
        "Machine": name,
        "Labels": labels,
        "Arch": _ARCHITECTURES.get(architecture, architecture),
        "OpSys": labels.get("kubernetes.io/os", "linux").upper(),
        "MachineResources": " ".join(amounts),
        **{prefix + key: amount for prefix in ("", "Total", "TotalSlot") for key, amount in amounts.items()},
        **({GPU_RESOURCE: vendor} if vendor else {}),
        **taints.taint_attributes(tainted),
        "WithinResourceLimits": within_limits(amounts),
    }
    conditions = (name for name in ("WithinResourceLimits", taints.TOLERATED) if name in attributes)
    attributes["Requirements"] = all_of(map(reference, ("Start", *conditions)))
    levels = ClassAd(level_attributes(labels, manifest))
    return levels.updated(_EMPTY_SLOT).updated(manifest.slot_rules).updated(attributes)


def _slot(node: Object, manifest: Manifest) -> ClassAd:
    stated, status = node.metadata.ignore()["labels"], node.field["status"].ignore()
    labels = {HOSTNAME: node.name} | stated.strings()
    if len({key.lower() for key in labels}) < len(labels):
        stated.warn("has keys that differ only in letter case, which are read as one")
    offered = _resources(status["allocatable"] or status["capacity"] or status["allocatable"])
    slot = empty_slot(node.name, labels, offered, list(_taints(node)), manifest)
    return slot.updated(_numa_nodes(stated.entry(_NUMA_NODES), resources_of(slot)))


def _resources(allocatable: Field) -> Quantities:
    """Return what a node hands out. A slot has the GPUs of one vendor only."""
    listed = quantities(allocatable)
    if not {"cpu", "memory"} <= listed.keys():
        raise allocatable.error("must give cpu and memory")
    vendors = [name for name, amount in listed.items() if amount and attribute_of(name) == GPUS]
    for name in vendors[1:]:
        allocatable.entry(name).warn(f"is left out: the slot's GPUs are those of {vendors[0]}")
        del listed[name]
    return listed


def _taints(node: Object) -> Iterator[taints.Taint]:
    """Yield a node's own taints, and those that Kubernetes puts on one that is cordoned or not ready."""
    spec = node.spec.ignore()
    own = taints.read_taints(spec["taints"])
    yield from own
    if spec["unschedulable"].flag():
        yield taints.Taint("node.kubernetes.io/unschedulable")
    for condition in node.field["status"]["conditions"].items():
        state = condition["status"].text("").lower()
        if condition["type"].text("") == "Ready" and state != "true":
            yield taints.Taint(f"node.kubernetes.io/{'unreachable' if state == 'unknown' else 'not-ready'}")


def _numa_nodes(label: Field, amounts: Mapping[str, Amount]) -> dict[str, object]:
    """The label gives only a count, so the NUMA nodes are taken to be alike."""
    count = label.number(1, least=1, most=64)
    if count == 1:
        return {}
    shares = {name: amounts[name.lower()] / count for name in ("Cpus", "Memory")}
    gpus, odd = divmod(int(amounts.get("gpus", 0)), count)
    return {"NumaNodes": [shares | {GPUS: gpus + (number < odd)} for number in range(count)]}


def _with_claims(slot: ClassAd, pods: Sequence[Object], manifest: Manifest) -> list[ClassAd]:
    """Carve each pod from the slot. On a node that is overfull, the last pods get what is left."""
    slot = slot.updated({BOUND_PODS: len(pods)})
    free: dict[str, Amount] = {
        name: slot.number(name, 0) for name in slot.string("MachineResources", "").split()
    }
    claims = []
    for number, pod in enumerate(pods, 1):
        template = PodTemplate.at(pod.field, pod, {})
        asked = _requests_on(slot, template)
        takes = {name: min(left, asked.get(name, 0)) for name, left in free.items()}
        free = {name: minus(left, takes[name]) for name, left in free.items()}
        sizes = {prefix + name: amount for prefix in ("", "TotalSlot") for name, amount in takes.items()}
        own = {
            "Name": f"slot1_{number}@{slot.string('Machine')}",
            **sizes,
            **_claim(slot, template, manifest),
        }
        claims.append(slot.without("PartitionableSlot", CLASSES, DEFAULT_CLASS).updated(own))
    return [slot.updated(free), *claims]


def _requests_on(slot: ClassAd, template: PodTemplate) -> dict[str, Amount]:
    requests = {**pod_requests(template.spec), "pods": Fraction(1)}
    if template.owner.namespace == gpu_sharing.RESERVATION_NAMESPACE:
        requests.pop(gpu_sharing.NVIDIA_GPU, None)
    elif share := gpu_sharing.share_on(slot, template):
        requests[gpu_sharing.NVIDIA_GPU] = share
    return {attribute_of(name): amount_of(name, amount) for name, amount in requests.items()}


def _claim(slot: ClassAd, template: PodTemplate, manifest: Manifest) -> dict[str, object]:
    """Return who holds a claim, and how the slot ranks the pod."""
    pod, spec, labels = template.owner, template.spec, labels_of(template)
    user = f"{pod.namespace}@{manifest.policy.uid_domain}"
    priority = classes.priority_attributes(spec["priorityClassName"], manifest, spec["priority"])
    priority = priority or classes.default_priority(spec, manifest)
    job = ClassAd({"Owner": pod.namespace, "User": user, "Namespace": pod.namespace, **priority})
    rank = evaluate(reference("Rank"), slot, job, 0)
    is_terminating = bool(pod.metadata["deletionTimestamp"])
    return {
        **_CLAIMED,
        "RemoteUser": user,
        "RemoteOwner": user,
        "JobId": f"{pod.namespace}/{pod.name}",
        "CurrentRank": float(rank) if isinstance(rank, int | float) else 0.0,
        **claim_attributes(labels, anti_affinities(spec, labels), terminating=is_terminating),
    }
