"""Assigns named devices, such as GPUs, to jobs. A device goes to one job at a time."""

import math

from classads.ad import ClassAd
from classads.nodes import Call, ListExpr, reference
from classads.scalar import evaluate
from classads.values import is_true
from negotiator.model.resources import Resources
from negotiator.pools.startd.state import HeldResources, Slot


def devices_of(ad: ClassAd, resources: Resources) -> dict[str, tuple[str, ...]]:
    """The named devices behind a slot's resources, as in `AssignedGPUs = "GPU-a1,GPU-b2"`."""
    listed = {name: ad.string(f"Assigned{name}", "").replace(",", " ").split() for name in resources}
    return {name: tuple(devices) for name, devices in listed.items() if devices}


def properties_name(resource: str, device: str) -> str:
    """The attribute that holds a device's properties: `GPUs_GPU_a1` for `GPU-a1`."""
    return f"{resource}_" + "".join(letter if letter.isalnum() else "_" for letter in device)


def choose_devices(slot: Slot, hold: HeldResources, now: int) -> dict[str, tuple[str, ...]]:
    """Pick a job's devices. Prefer those that meet its `Require<R>`, then those on its NUMA node."""
    chosen = {}
    for resource, devices in slot.free_devices().items():
        unsuited = {device for device in devices if not _suits(slot.ad, resource, device, hold.match.ad, now)}
        count = math.ceil(hold.takes.get(resource, 0))
        near = _of_numa_node(slot, resource, hold.match.numa_node)
        ranked = sorted((device in unsuited, device not in near, n) for n, device in enumerate(devices))
        chosen[resource] = tuple(devices[n] for _, _, n in ranked[:count])
    return chosen


def _suits(slot: ClassAd, resource: str, device: str, job: ClassAd, now: int) -> bool:
    """Whether a device meets the job's `Require<R>`, which reads the device's properties and the job's."""
    properties = slot.expr(properties_name(resource, device))
    if properties is None or job.entry(f"require{resource}".lower()) is None:
        return True
    test = Call("countMatches", (reference(f"Require{resource}"), ListExpr((properties,))))
    return is_true(evaluate(test, job, slot, now))


def _of_numa_node(slot: Slot, resource: str, node: int | None) -> tuple[str, ...]:
    """The devices on one NUMA node. They are divided among `NumaNodes` in the order in which both are
    listed.
    """
    nodes = None if node is None else slot.ad.get("NumaNodes")
    if node is None or not isinstance(nodes, list) or node >= len(nodes):
        return ()
    counts = [each.integer(resource, 0) for each in nodes if isinstance(each, ClassAd)]
    return slot.devices[resource][sum(counts[:node]) : sum(counts[: node + 1])]
