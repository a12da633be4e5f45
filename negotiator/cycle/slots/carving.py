"""What a job takes from a partitionable slot, whether that fits, and how much weight it costs."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, reduce
from math import inf
from operator import and_, or_

import numpy as np

from classads.ad import ClassAd
from classads.names import attributes_in
from classads.nodes import Expr, Reference
from negotiator.cycle.arrays import Mask, Numbers, Reads, is_uniform, uniform
from negotiator.cycle.slots import devices
from negotiator.cycle.slots.base import BaseSlots
from negotiator.cycle.slots.table import Slots
from negotiator.model.resources import Amount, Resources, amount_of, minus, resources_of, taken_by

Amounts = dict[str, Numbers]
"""For each resource, one amount for each slot."""
Has = Callable[[str], Amount | None]
"""Gives what one slot has of a resource, if it says."""

# If a slot omits one of these, the amount is unlimited. If it omits any other resource, it has none.
_UNRATIONED_IF_UNSTATED = ("cpus", "memory", "disk")


def _unstated(name: str) -> float:
    return inf if name in _UNRATIONED_IF_UNSTATED else 0.0


def free_room(slots: Slots) -> Amounts:
    """The resources of each slot: the size of a static or dynamic slot, or what a partitionable one has
    left.
    """
    return {name: slots.table.attribute(name).numbers(_unstated(name)) for name in slots.hands_out}


def usable_room(slots: Slots, job: ClassAd, reads: Reads) -> Amounts:
    """`free_room` without the GPUs that do not suit the job."""
    free = free_room(slots)
    if "gpus" in free and devices.needs_certain_gpus(slots, job, reads):
        free["gpus"] = np.minimum(free["gpus"], devices.usable_gpus(slots, job, reads))
    return free


def free_amount(slot: ClassAd, name: str) -> float:
    amount = slot.get(name)
    return amount if isinstance(amount, int | float) else _unstated(name)


def requested(slots: Slots, job: ClassAd, reads: Reads) -> Amounts:
    """`takes_of` for all slots at once. NaN means that a consumption policy gave no number."""
    amounts = {}
    filled = with_every_request(slots, job) if slots.any_consuming else None
    for name, handed_out in slots.hands_out.items():
        amount = _requested(slots, job, name, reads)
        if filled is not None:
            consumes = slots.table.attribute(f"consumption{name}", filled, reads).numbers(np.nan)
            amount = np.where(slots.consuming, np.where(handed_out, consumes, 0.0), amount)
        amounts[name] = amount
    return amounts


def _requested(slots: Slots, job: ClassAd, name: str, reads: Reads) -> Numbers:
    reads.add(key := f"request{name}")
    entry, least = job.entry(key), float(name == "cpus" and not needs_no_cpu(job, reads))
    if entry is None or entry.value is not None:
        return uniform(float((entry and amount_of(entry.value)) or least), len(slots))
    amounts = slots.table.evaluate_from(job, entry.expr, reads).numbers(0.0)
    return at_least(amounts, least)


def at_least(amounts: Numbers, least: float) -> Numbers:
    """The amounts, with `least` for a request that is not positive."""
    return np.where(amounts > 0, amounts, least)


def may_need_no_cpu(job: ClassAd) -> bool:
    return (entry := job.entry("requestcpus")) is not None and entry.value == 0


def needs_no_cpu(job: ClassAd, reads: Reads) -> bool:
    """Whether the job takes no CPU. Only a pod may, or a gang member that requests memory or disk."""
    if not may_need_no_cpu(job):
        return False
    reads |= {"gangname", "requestmemory", "requestdisk", "requestpods"}
    takes_more = max(job.number("RequestMemory", 0), job.number("RequestDisk", 0)) > 0
    return "RequestPods" in job or ("GangName" in job and takes_more)


def has_room(free: Amounts, amounts: Amounts) -> Mask:
    """The slots whose free resources cover the amounts. A job must take something, and nothing negative."""
    same = {name: amount.item(0) for name, amount in amounts.items() if is_uniform(amount)}
    room: Mask = reduce(and_, (free[name] >= same.get(name, amount) for name, amount in amounts.items()))
    if len(same) == len(amounts) and all(amount >= 0 for amount in same.values()):
        return room if any(same.values()) else np.zeros_like(room)
    room &= reduce(and_, (amount >= 0 for amount in amounts.values()))
    room &= reduce(or_, (amount > 0 for amount in amounts.values()))
    return room


def big_enough(slots: Slots, job: ClassAd, reads: Reads) -> Mask:
    return has_room(usable_room(slots, job, reads), requested(slots, job, reads))


def takes_of(
    slots: BaseSlots, row: int, slot: ClassAd, job: ClassAd, reads: Reads
) -> dict[str, Amount] | None:
    """What the job would take from one slot. None if the slot's consumption policy gives no number."""
    if not slots.consuming[row]:
        requests = {name: slots.job_attribute(job, f"request{name}", slot, reads) for name in slots.hands_out}
        return taken_by(requests, needs_cpu=not needs_no_cpu(job, reads))
    filled, names = with_every_request(slots, job), slots.resources_listed(row)
    return consumed({name: slots.attribute(slot, f"consumption{name}", filled, reads) for name in names})


def consumed(consumption: Mapping[str, object]) -> dict[str, Amount] | None:
    """What a job takes, given the values of a slot's `Consumption...` attributes."""
    takes = {name: amount for name, value in consumption.items() if (amount := amount_of(value)) is not None}
    return takes if len(takes) == len(consumption) else None


def fits(has: Has, takes: Resources) -> bool:
    for name, amount in takes.items():
        if amount > (_unstated(name) if (left := has(name)) is None else left):
            return False
    return any(takes.values())


def as_consuming(job: ClassAd, takes: Resources) -> ClassAd:
    """The job with its requests replaced by what it would consume, as a consumption policy presents it."""
    changes: dict[str, Expr | Amount] = {}
    for name, amount in takes.items():
        if (original := job.expr(f"request{name}")) is not None:
            changes[f"_cp_orig_request{name}"] = original
            changes[f"request{name}"] = int(amount) if float(amount).is_integer() else amount
    return job.updated(changes)


def alike_in(amounts: Amounts, among: Mask) -> Iterator[tuple[Mask, dict[str, Amount]]]:
    """Group the slots in `among` by the amounts that the job would take from them."""
    among = among.copy()
    while among.any():
        first = int(among.argmax())
        takes = {name: float(amount[first]) for name, amount in amounts.items()}
        alike = among & np.all([amounts[name] == amount for name, amount in takes.items()], axis=0)
        alike[first] = True
        yield alike, takes
        among &= ~alike


def remainder(has: Has, takes: Resources) -> dict[str, Amount]:
    """The new amounts of the resources that change when `takes` is carved from a partitionable slot."""
    changes = {}
    for name, amount in takes.items():
        if amount and (left := has(name)) is not None:
            changes[name] = minus(left, amount) if left > amount else 0
    return changes


def after_taking(slots: Slots, slot: ClassAd, takes: Resources, job: ClassAd) -> ClassAd:
    """What is left of a partitionable slot, `AvailableGPUs` included, when a job takes these resources."""
    taken = devices.chosen(slots, slot, job, takes) if takes.get("gpus") else ()
    return slot.updated({**remainder(slot.number, takes), **devices.without(slot, taken)})


def cost_of(slots: BaseSlots, row: int, slot: ClassAd, takes: Resources) -> float:
    """What a match adds to its submitter's usage."""
    if not slots.divisible[row] or not slots.policy.negotiator_use_slot_weights:
        return slots.weight_of(slot)
    if (resource := _weighing_resource(slot.expr("SlotWeight"))) in takes:
        return float(takes[resource])
    if slots.consuming[row]:
        return slots.weight_of(slot) - slots.weight_of(slot.updated(remainder(slot.number, takes)))
    return slots.weight_of(slot.updated(dict.fromkeys(resources_of(slot), 0) | dict(takes)))


def present_cost(slots: BaseSlots, row: int, takes: Resources) -> float:
    """`cost_of` for a slot in its current state. It avoids building an ad for the usual weights."""
    if not slots.divisible[row]:
        return float(slots.weight[row])
    resource = _weighing_resource(slots.weighing(row))
    if resource in takes and slots.policy.negotiator_use_slot_weights:
        return float(takes[resource])
    return cost_of(slots, row, slots.table.ad(row), takes)


def least_costs(slots: Slots, amounts: Amounts) -> Numbers:
    """A lower bound on `cost_of` for every slot: exact where it is cheap to compute, otherwise zero."""
    if not slots.policy.negotiator_use_slot_weights:
        return slots.weight
    costs = slots.weight * ~slots.divisible
    for expr, rows in slots.weighings.items():
        if (resource := _weighing_resource(expr)) in amounts:
            np.copyto(costs, amounts[resource], where=rows)
        elif attributes_in(expr) <= amounts.keys():
            for alike, takes in alike_in(amounts, rows & ~slots.consuming):
                costs[alike] = slots.weight_of(ClassAd({**takes, "SlotWeight": expr}))
    return costs


@lru_cache(maxsize=64)
def _weighing_resource(weight: Expr | None) -> str:
    """The attribute name if the weight is a bare reference, as in `SlotWeight = Cpus`; otherwise ""."""
    return weight.key if isinstance(weight, Reference) else ""


def with_every_request(slots: BaseSlots, job: ClassAd) -> ClassAd:
    """The job with a request of 0 for each resource that it does not mention."""
    missing = {f"request{name}": 0 for name in slots.hands_out if job.entry(f"request{name}") is None}
    return job.updated(missing) if missing else job
