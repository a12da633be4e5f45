"""Resources that have names, such as GPUs, and go to one job at a time."""

import math

from classads.ad import ClassAd
from classads.nodes import literal
from classads.scalar import evaluate
from classads.values import is_true
from negotiator.model.resources import Resources
from negotiator.pools.claims.state import Hold, Slot


def devices_of(ad: ClassAd, resources: Resources) -> dict[str, tuple[str, ...]]:
    """The named devices behind a slot's resources, as in `AssignedGPUs = "GPU-a1,GPU-b2"`."""
    listed = {name: ad.string(f"Assigned{name}", "").replace(",", " ").split() for name in resources}
    return {name: tuple(devices) for name, devices in listed.items() if devices}


def properties_name(resource: str, device: str) -> str:
    """The attribute that holds a device's properties: `GPUs_GPU_a1` for `GPU-a1`."""
    return f"{resource}_" + "".join(letter if letter.isalnum() else "_" for letter in device)


def choose_devices(slot: Slot, hold: Hold, now: int) -> dict[str, tuple[str, ...]]:
    """Free devices, those first whose properties meet the job's `Require<R>`."""
    chosen = {}
    for resource, devices in slot.free_devices().items():
        wanted = hold.match.ad.expr(f"Require{resource}") or literal(True)
        unsuited = set()
        for device in devices:
            properties = slot.ad.get(properties_name(resource, device))
            if isinstance(properties, ClassAd) and not is_true(evaluate(wanted, properties, now=now)):
                unsuited.add(device)
        count = math.ceil(hold.takes.get(resource, 0))
        chosen[resource] = tuple(sorted(devices, key=unsuited.__contains__)[:count])
    return chosen
