"""A Node, as an empty partitionable slot under the policy's slot rules."""

from collections.abc import Iterator, Mapping
from fractions import Fraction

from classads.ad import ClassAd
from classads.nodes import reference
from negotiator.model.resources import Amount
from negotiator.workloads.defaults import CONDOR_VERSION
from negotiator.workloads.manifests import taints
from negotiator.workloads.manifests.expressions import all_of
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.manifest import Manifest, Object
from negotiator.workloads.manifests.resources import (
    GPU_RESOURCE,
    GPUS,
    STANDARD,
    amount_of,
    attribute_of,
    quantities,
)
from negotiator.workloads.manifests.selectors import HOSTNAME
from negotiator.workloads.manifests.topology import level_attributes
from negotiator.workloads.slot_ads import rule_attributes, within_limits
from policies.startd import common_rules

_ARCHITECTURES = {"amd64": "X86_64", "arm64": "aarch64"}
_UNSTATED_DISK = Fraction(2**50)  # every submit file asks for some
_NUMA_NODES = "topology.kubenexus.io/numa-nodes"
_EMPTY_SLOT = {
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


def read_nodes(manifest: Manifest) -> list[ClassAd]:
    rules, _ = common_rules(manifest.policy)
    shared = ClassAd({**_EMPTY_SLOT, **rule_attributes(rules)})
    slots: dict[str, ClassAd] = {}
    for node in manifest.all("node"):
        if node.name in slots:
            raise node.metadata["name"].error(f"is a duplicate: two Nodes are named {node.name}")
        slots[node.name] = _slot(node, shared, manifest)
    return list(slots.values())


def _slot(node: Object, shared: ClassAd, manifest: Manifest) -> ClassAd:
    labels = {HOSTNAME: node.name} | node.metadata.ignore()["labels"].strings()
    status = node.field["status"].ignore()
    amounts, vendor = _resources(status["allocatable"] or status["capacity"] or status["allocatable"])
    tainted = list(_taints(node))
    architecture = labels.get("kubernetes.io/arch", "amd64")
    attributes = {
        "Name": f"slot1@{node.name}",
        "Machine": node.name,
        "Labels": labels,
        "Arch": _ARCHITECTURES.get(architecture, architecture),
        "OpSys": labels.get("kubernetes.io/os", "linux").upper(),
        "MachineResources": " ".join(amounts),
        **{
            f"{prefix}{name}": amount
            for prefix in ("", "Total", "TotalSlot")
            for name, amount in amounts.items()
        },
        **({GPU_RESOURCE: vendor} if vendor else {}),
        **_numa_nodes(node.metadata["labels"].entry(_NUMA_NODES), amounts),
        **taints.taint_preferences(tainted),
        "WithinResourceLimits": within_limits(amounts),
        "Requirements": all_of(
            [*map(reference, ("Start", "WithinResourceLimits")), taints.admission(tainted)]
        ),
    }
    return ClassAd(level_attributes(labels, manifest)).updated(shared).updated(attributes)


def _resources(allocatable: Field) -> tuple[dict[str, Amount], str | None]:
    """What the node hands out, and the resource that its `GPUs` stand for."""
    listed = quantities(allocatable)
    if not {"cpu", "memory"} <= listed.keys():
        raise allocatable.error("must give cpu and memory")
    listed = {"cpu": listed["cpu"], "memory": listed["memory"], "ephemeral-storage": _UNSTATED_DISK} | listed
    vendors = [name for name, amount in listed.items() if amount and attribute_of(name) == GPUS]
    for name in vendors[1:]:
        allocatable.entry(name).warn(f"is left out: the slot's GPUs are those of {vendors[0]}")
        del listed[name]
    kept = {name: amount for name, amount in listed.items() if amount or name in STANDARD}
    return {attribute_of(name): amount_of(name, n) for name, n in kept.items()}, next(iter(vendors), None)


def _taints(node: Object) -> Iterator[taints.Taint]:
    """Its own, and those that Kubernetes puts on a node that is cordoned or not ready."""
    spec = node.spec.ignore()
    yield from taints.read_taints(spec["taints"])
    if spec["unschedulable"].flag():
        yield taints.Taint("node.kubernetes.io/unschedulable")
    for condition in node.field["status"]["conditions"].items():
        if condition["type"].text("") == "Ready" and condition["status"].text("").lower() != "true":
            yield taints.Taint("node.kubernetes.io/not-ready")


def _numa_nodes(label: Field, amounts: Mapping[str, Amount]) -> dict[str, object]:
    """The label gives only a count, so the nodes are taken to be alike."""
    count = label.number(1, least=1, most=64)
    if count == 1:
        return {}
    shares = {name: amounts[name] / count for name in ("Cpus", "Memory")}
    gpus, odd = divmod(int(amounts.get(GPUS, 0)), count)
    return {"NumaNodes": [shares | {GPUS: gpus + (number < odd)} for number in range(count)]}
