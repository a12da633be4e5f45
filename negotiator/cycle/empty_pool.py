"""The pool as it would be if no job ran in it."""

from collections import defaultdict
from functools import reduce

from classads.ad import ClassAd
from classads.nodes import Expr, ListExpr, Reference
from negotiator.cycle.slots import Slots, parent_name
from negotiator.model.resources import Amount, plus, resources_of


def emptied(slots: Slots) -> Slots:
    """Partitionable slots take back their children. A dynamic slot whose parent is missing stays as it is."""
    if not slots.partitionable.any():
        return slots
    children: dict[str, list[ClassAd]] = defaultdict(list)
    kept: list[tuple[str, ClassAd]] = []
    for name, ad, dynamic in zip(slots.names, slots.ads, slots.dynamic.tolist(), strict=True):
        if dynamic and (parent := parent_name(name)) in slots.row_of:
            children[parent].append(ad)
        else:
            kept.append((name, ad))
    ads = (_whole(ad, children[name]) if ad.flag("PartitionableSlot") else ad for name, ad in kept)
    return Slots(ads, slots.policy, slots.now, slots.seed)


def _whole(parent: ClassAd, children: list[ClassAd]) -> ClassAd:
    changes: dict[str, Amount | Expr] = {}
    for name, free in resources_of(parent).items():
        total = parent.number(f"TotalSlot{name}")
        if total is None:
            listed = parent.get(f"Child{name}")
            parts = listed if isinstance(listed, list) else [child.number(name) for child in children]
            total = reduce(plus, (part for part in parts if isinstance(part, int | float)), free)
        if total > free:
            changes[name] = plus(total, 0)
    if "gpus" in changes:
        lists = [ad.expr("AvailableGPUs") for ad in (parent, *children)]
        devices = [device for listed in lists if isinstance(listed, ListExpr) for device in listed.items]
        known = [device for device in devices if not isinstance(device, Reference) or device.name in parent]
        changes["AvailableGPUs"] = ListExpr(tuple(known))
    return parent.updated(changes) if changes else parent
