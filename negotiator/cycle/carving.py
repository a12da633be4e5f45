"""What a job takes out of a partitionable slot, whether that fits, and what it costs."""

from collections.abc import Iterator
from functools import lru_cache
from math import inf

import numpy as np

from classads.ad import ClassAd
from classads.nodes import Expr, ListExpr, Reference, Select, reference, walk
from classads.values import Value, is_true
from negotiator.cycle.arrays import Mask, Numbers, Reads
from negotiator.cycle.slots import Slots
from negotiator.model.resources import Amount, Resources, minus, resource_names, resources_of

Amounts = dict[str, Numbers]
"""For each resource, one amount for each slot."""

# A slot that does not state one of these does not ration it. Of any other resource it has none.
_UNRATIONED_IF_UNSTATED = ("cpus", "memory", "disk")


def _unstated(name: str) -> float:
    return inf if name in _UNRATIONED_IF_UNSTATED else 0.0


def free_room(slots: Slots) -> Amounts:
    """What each slot has now: all of a static or dynamic slot, the rest of a partitionable one."""
    return {name: slots.table.attribute(name).numbers(_unstated(name)) for name in slots.hands_out}


def requested(slots: Slots, job: ClassAd, reads: Reads) -> Amounts:
    """What the job would take of each slot. NaN stands for a consumption policy that gives no amount."""
    amounts = {}
    filled = _with_every_request(slots, job) if slots.consuming.any() else None
    for name, handed_out in slots.hands_out.items():
        reads.add(f"request{name}")
        expr = job.expr(f"request{name}")
        asked = slots.table.evaluate_from(job, expr, reads).numbers(0.0) if expr else np.zeros(len(slots))
        amount = np.where(asked > 0, asked, 1.0 if name == "cpus" else 0.0)
        if filled is not None:
            consumed = slots.table.attribute(f"consumption{name}", filled, reads).numbers(np.nan)
            amount = np.where(slots.consuming, np.where(handed_out, consumed, 0.0), amount)
        amounts[name] = amount
    return amounts


def has_room(free: Amounts, amounts: Amounts) -> Mask:
    fits = [(amount >= 0) & (amount <= free[name]) for name, amount in amounts.items()]
    room: Mask = np.all(fits, axis=0) & np.any([amount > 0 for amount in amounts.values()], axis=0)
    return room


def takes_of(slots: Slots, row: int, slot: ClassAd, job: ClassAd, reads: Reads) -> dict[str, Amount] | None:
    """`requested` for one slot, exactly. None if its consumption policy gives no amount."""
    if not slots.consuming[row]:
        asked = {
            name: _amount(slots.job_attribute(job, f"request{name}", slot, reads)) for name in slots.hands_out
        }
        return {"cpus": 1} | {name: amount for name, amount in asked.items() if amount}
    filled = _with_every_request(slots, job)
    takes = {}
    for name in resource_names(slot.string("MachineResources")):
        amount = _amount(slots.attribute(slot, f"consumption{name}", filled, reads))
        if amount is None:
            return None
        takes[name] = amount
    return takes


def fits(slot: ClassAd, takes: Resources) -> bool:
    return any(takes.values()) and all(
        amount <= slot.number(name, _unstated(name)) for name, amount in takes.items()
    )


def standing_in(job: ClassAd, takes: Resources) -> ClassAd:
    """The job as a slot with a consumption policy sees it: asking for what it would consume."""
    changes: dict[str, Expr | Amount] = {}
    for name, amount in takes.items():
        if (original := job.expr(f"request{name}")) is not None:
            changes[f"_cp_orig_request{name}"] = original
            changes[f"request{name}"] = int(amount) if float(amount).is_integer() else amount
    return job.updated(changes)


def alike_in(amounts: Amounts, among: Mask) -> Iterator[tuple[Mask, dict[str, Amount]]]:
    """Split these slots into sets that would give the job the same amounts."""
    among = among.copy()
    while among.any():
        first = int(among.argmax())
        takes = {name: float(amount[first]) for name, amount in amounts.items()}
        alike = among & np.all([amounts[name] == amount for name, amount in takes.items()], axis=0)
        alike[first] = True
        yield alike, takes
        among &= ~alike


def remainder(slot: ClassAd, takes: Resources) -> dict[str, Amount]:
    """The resources of a partitionable slot that change when this is taken, with their new amounts."""
    had = {name: slot.number(name) for name, amount in takes.items() if amount}
    return {name: max(0, minus(amount, takes[name])) for name, amount in had.items() if amount is not None}


def changes_after(
    slots: Slots, slot: ClassAd, takes: Resources, job: ClassAd | None
) -> dict[str, Amount | Expr]:
    """The `remainder` and, given the job, the GPUs that it leaves."""
    changes: dict[str, Amount | Expr] = dict(remainder(slot, takes))
    if job is not None and takes.get("gpus") and (devices := gpus_left(slots, slot, job, int(takes["gpus"]))):
        changes["AvailableGPUs"] = devices
    return changes


def gpus_left(slots: Slots, slot: ClassAd, job: ClassAd, count: int) -> Expr | None:
    """`AvailableGPUs` without the first devices that suit the job, so that the next job sees the others."""
    devices = slot.expr("AvailableGPUs")
    if not isinstance(devices, ListExpr):
        return None
    wanted = job.expr("RequireGPUs")

    def suits(device: Expr) -> bool:
        properties = slots.evaluate(device, slot)
        return wanted is None or (
            isinstance(properties, ClassAd) and is_true(slots.evaluate(wanted, properties))
        )

    taken = [place for place, device in enumerate(devices.items) if suits(device)][:count]
    return ListExpr(tuple(device for place, device in enumerate(devices.items) if place not in taken))


def cost_of(slots: Slots, row: int, slot: ClassAd, takes: Resources) -> float:
    """What a match adds to its submitter's usage."""
    if not slots.divisible[row] or not slots.policy.negotiator_use_slot_weights:
        return slots.weight_of(slot)
    if (resource := _weighing_resource(slot.expr("SlotWeight"))) in takes:
        return float(takes[resource])
    if slots.consuming[row]:
        return slots.weight_of(slot) - slots.weight_of(slot.updated(remainder(slot, takes)))
    return slots.weight_of(slot.updated(dict.fromkeys(resources_of(slot), 0) | dict(takes)))


def least_costs(slots: Slots, amounts: Amounts) -> Numbers:
    """`cost_of` for all slots at once where it is cheap to know, and zero elsewhere."""
    costs = np.where(slots.divisible, 0.0, slots.weight)
    if not slots.policy.negotiator_use_slot_weights:
        return slots.weight
    for expr, rows in slots.weighings.items():
        if (resource := _weighing_resource(expr)) in amounts:
            costs = np.where(rows, amounts[resource], costs)
        elif _names_in(expr) <= amounts.keys():
            for alike, takes in alike_in(amounts, rows & ~slots.consuming):
                costs[alike] = slots.weight_of(ClassAd({**takes, "SlotWeight": expr}))
    return costs


@lru_cache(maxsize=64)
def _weighing_resource(weight: Expr | None) -> str:
    """The attribute that a slot's weight merely names, as in `SlotWeight = Cpus`."""
    return weight.key if isinstance(weight, Reference) else ""


@lru_cache(maxsize=64)
def _names_in(expr: Expr) -> frozenset[str]:
    named = (node for node in walk(expr) if isinstance(node, Reference | Select))
    return frozenset(node.key for node in named if node is not reference("MY"))


def _amount(value: Value) -> Amount | None:
    return value + 0 if isinstance(value, int | float) and value >= 0 else None


def _with_every_request(slots: Slots, job: ClassAd) -> ClassAd:
    missing = {f"request{name}": 0 for name in slots.hands_out if job.entry(f"request{name}") is None}
    return job.updated(missing) if missing else job
