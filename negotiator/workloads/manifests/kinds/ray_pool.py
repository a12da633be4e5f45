"""Reads the worker groups of a Ray cluster as a pool: a slot for each worker, and a template for more."""

import json
from collections.abc import Iterator
from fractions import Fraction
from math import ceil

from classads.ad import ClassAd
from negotiator.model.gang.ad import MAX_MEMBERS
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.kinds import nodes, ray
from negotiator.workloads.manifests.manifest import Manifest, Object
from negotiator.workloads.manifests.quantities import quantity
from negotiator.workloads.manifests.resources import GPUS, attribute_of, quantities

_RAY_NAMES = {"cpu": "cpu", "num-cpus": "cpu", "memory": "memory", "gpu": GPUS, "num-gpus": GPUS}


def read_worker_groups(manifest: Manifest) -> list[ClassAd]:
    owners = [found for found in manifest.objects if found.kind in ray.KINDS]
    slots: list[ClassAd] = []
    for owner in owners:
        for group in ray.worker_groups(ray.cluster_spec(owner)):
            if len(slots) + group.desired > MAX_MEMBERS:
                raise group.spec.error(f"takes the file past its limit of {MAX_MEMBERS:,} workers")
            slots += _slots(f"{owner.name}-" * (len(owners) > 1) + group.name, group, owner, manifest)
    return slots


def _slots(name: str, group: ray.WorkerGroup, owner: Object, manifest: Manifest) -> Iterator[ClassAd]:
    template = group.spec["template"]
    labels = {
        **template["spec"]["nodeSelector"].strings(),
        **template["metadata"]["labels"].strings(),
        **group.spec["labels"].strings(),
        "ray.io/group": group.name,
    }
    offered = _resources(group.spec)
    for number in range(group.desired):
        slot = nodes.empty_slot(f"{name}-{number}", labels, offered, [], manifest)
        yield slot.updated({"SlotTemplate": name})
    scales = ray.cluster_spec(owner)["enableInTreeAutoscaling"].flag()
    if group.most != group.desired and not scales:
        group.spec["maxReplicas"].warn(
            "counts, although without enableInTreeAutoscaling nothing adds workers"
        )
    shape = nodes.empty_slot(name, labels, offered, [], manifest).without("Machine")
    limit = {} if group.most is None else {"MaxCount": group.most}
    yield shape.updated({"MyType": "SlotTemplate", "Name": name, **limit})


def _resources(spec: Field) -> dict[str, Fraction]:
    """Return what Ray hands out on a worker: what the group states, or else its first container's limits."""
    containers = spec["template"]["spec"]["containers"]
    if not containers.items():
        raise containers.error("is missing")
    stated = containers.items()[0]["resources"]
    found = quantities(stated["requests"]) | quantities(stated["limits"])
    if "cpu" in found:
        found["cpu"] = Fraction(ceil(found["cpu"]))
    parameters = spec["rayStartParams"]
    gpus = next((name for name in found if attribute_of(name) == GPUS), "nvidia.com/gpu")
    overrides = {name: parameters.entry(name) for name in ("num-cpus", "memory", "num-gpus")}
    found |= _custom(parameters.entry("resources"))
    for name, amount in (overrides | spec["resources"].entries()).items():
        if amount:
            resource = _RAY_NAMES.get(name.lower(), name)
            found[gpus if resource == GPUS else resource] = quantity(amount)
    for name in ("cpu", "memory"):
        if name not in found:
            raise stated.error(f"must give {name} for the group to be a pool", "add a limit")
    return found


def _custom(field: Field) -> dict[str, Fraction]:
    """Read Ray's custom resources: a JSON object, which is quoted once more for the shell."""
    try:
        stated = json.loads(field.text("{}").strip().strip("'"))
        stated = json.loads(stated) if isinstance(stated, str) else stated
        return {name: abs(Fraction(repr(float(amount)))) for name, amount in stated.items()}
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        raise field.error("is not a JSON object of amounts", """write, say, '"{\\"TPU\\": 4}"'""") from None
