"""GPUs as devices: which of a slot's `AvailableGPUs` suit a job's `RequireGPUs`, and which the job takes."""

from collections.abc import Iterable, Sequence

import numpy as np

from classads.ad import ClassAd
from classads.columns.table import Table
from classads.nodes import Expr, ListExpr, Record, Reference
from classads.parser import parse
from classads.values import Value, is_true
from negotiator.cycle.arrays import Numbers, Reads
from negotiator.cycle.slots.base import BaseSlots
from negotiator.cycle.slots.table import Slots
from negotiator.model.resources import Resources

# `RequireGPUs` is evaluated in each device's ad, and may read the job's attributes too.
_SUITABLE = parse("evalInEachContext(MY.RequireGPUs, TARGET.AvailableGPUs)")
_USABLE = parse(
    "TARGET.GPUs - max({0, min({TARGET.GPUs, size(TARGET.AvailableGPUs)})"
    " - countMatches(MY.RequireGPUs, TARGET.AvailableGPUs)})"
)


def needs_certain_gpus(slots: BaseSlots, job: ClassAd, reads: Reads) -> bool:
    """Whether the job can use only some devices. Under `--stock`, only its `Requirements` can say so."""
    if not slots.tracks_devices or job.entry("requestgpus") is None:
        return False
    reads.add("requiregpus")
    return job.entry("requiregpus") is not None


def usable_gpus(slots: Slots, job: ClassAd, reads: Reads) -> Numbers:
    """How many of each slot's GPUs meet the job's `RequireGPUs`. It is infinite where none is listed."""
    return slots.table.evaluate_from(job, _USABLE, reads).numbers(np.inf)


def usable_by_each(jobs: Table, slot: ClassAd, reads: Reads) -> Numbers:
    """`usable_gpus` of one slot, for each row of a table of jobs with `RequireGPUs`."""
    return jobs.evaluate(_USABLE, slot, reads).numbers(np.inf)


def has_gpus_for(slots: BaseSlots, slot: ClassAd, job: ClassAd, takes: Resources, reads: Reads) -> bool:
    """Whether enough of one slot's GPUs suit a job with `RequireGPUs`."""
    usable = slots.evaluate_from(job, _USABLE, slot, reads)
    return not isinstance(usable, int | float) or usable >= takes.get("gpus", 0)


def suitable_sets(slots: Slots, job: ClassAd, reads: Reads) -> list[frozenset[int]]:
    """For each slot, the places in its `AvailableGPUs` of the devices that suit the job."""
    codes, verdicts = slots.table.evaluate_from(job, _SUITABLE, reads).codes()
    sets = [frozenset(_true_places(verdict)) for verdict in verdicts]
    return [sets[code] for code in codes.tolist()]


def chosen(slots: BaseSlots, slot: ClassAd, job: ClassAd, takes: Resources) -> tuple[str, ...]:
    """The entries of `AvailableGPUs` that the job takes. A startd gives it the first that suit it."""
    devices = _listed(slot)
    if devices and job.entry("requiregpus"):
        devices = [devices[place] for place in _true_places(slots.evaluate(_SUITABLE, job, slot))]
    return tuple(map(str, devices[: int(takes.get("gpus", 0))]))


def without(slot: ClassAd, taken: Iterable[str]) -> dict[str, Expr]:
    """The change to a slot's ad when these devices are taken."""
    devices = _listed(slot)
    names = list(map(str, devices))
    for name in taken:
        if name in names:
            place = names.index(name)
            del names[place], devices[place]
    return {"AvailableGPUs": ListExpr(tuple(devices))} if len(devices) < len(_listed(slot)) else {}


def returned(parent: ClassAd, children: Sequence[ClassAd], total: float = 0) -> dict[str, Expr]:
    """The changes to a partitionable slot's ad when its children give their devices back.

    While it then lists fewer than `total`, the other devices that its own ad describes are added.
    """
    if parent.entry("availablegpus") is None:
        return {}
    devices, changes = _listed(parent), {}
    for child in children:
        for device in _listed(child):
            if isinstance(device, Reference) and device.name not in parent:
                if (properties := child.expr(device.name)) is None:
                    continue
                changes[device.name] = properties
            devices.append(device)
    if len(devices) < total:
        known = {device.key for device in devices if isinstance(device, Reference)}
        described = (e for e in parent.entries if e.key.startswith("gpus_") and isinstance(e.expr, Record))
        others = [Reference(entry.name) for entry in described if entry.key not in known]
        devices += others[: int(total) - len(devices)]
    return {**changes, "AvailableGPUs": ListExpr(tuple(devices))}


def _listed(slot: ClassAd) -> list[Expr]:
    devices = slot.expr("AvailableGPUs")
    return list(devices.items) if isinstance(devices, ListExpr) else []


def _true_places(verdicts: Value) -> list[int]:
    return [n for n, verdict in enumerate(verdicts) if is_true(verdict)] if isinstance(verdicts, list) else []
