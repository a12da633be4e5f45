"""Whether a job and a slot accept each other, regardless of who holds the slot."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from attrs import define

from classads.ad import ClassAd
from classads.nodes import Expr
from classads.parser import parse
from classads.values import is_true
from negotiator.cycle.arrays import Mask, Numbers, Reads
from negotiator.cycle.slots import carving, devices
from negotiator.cycle.slots.base import BaseSlots
from negotiator.cycle.slots.table import Slots
from negotiator.model.jobs import DEFAULT_REQUIREMENTS
from negotiator.model.resources import Resources

_ANY_SLOT_IT_FITS = parse(DEFAULT_REQUIREMENTS)
# Evaluating a whole column costs about as much as evaluating this many slots one by one.
_ROWS_WORTH_A_COLUMN = 8


@define(slots=False)
class Fit:
    """The result of testing one job against every slot."""

    job_accepts: Mask
    slot_accepts: Mask
    has_room: Mask  # always true for slots whose Requirements alone decide
    _costs: Callable[[], Numbers]

    @property
    def matching(self) -> Mask:
        return self.job_accepts & self.slot_accepts & self.has_room

    @cached_property
    def least_cost(self) -> Numbers:
        return self._costs()


def fit(slots: Slots, job: ClassAd, reads: Reads, among: Mask | None = None) -> Fit:
    """Test a job against every slot. Given `among`, only `matching` and `least_cost` are valid, in those
    rows.
    """
    if among is not None and slots.any_consuming and not (among & ~slots.consuming).any():
        job_accepts = slot_accepts = among  # evaluated below, with what each slot would consume
    else:
        job_accepts, slot_accepts = _accepting(slots, job, reads)
    hopeless = among is not None and not (slots.any_consuming or (among & job_accepts & slot_accepts).any())
    if hopeless or not slots.measured.any():
        return Fit(job_accepts, slot_accepts, ~slots.measured, lambda: slots.weight)

    amounts = carving.requested(slots, job, reads)
    has_room = carving.has_room(carving.usable_room(slots, job, reads), amounts) | ~slots.measured
    costs = partial(carving.least_costs, slots, amounts)
    if not slots.any_consuming:
        return Fit(job_accepts, slot_accepts, has_room, costs)
    job_accepts, slot_accepts = job_accepts.copy(), slot_accepts.copy()
    for alike, takes in carving.alike_in(amounts, slots.consuming & has_room):
        stand_in = carving.as_consuming(job, takes)
        if np.count_nonzero(alike) >= _ROWS_WORTH_A_COLUMN:
            by_job, by_slot = _accepting(slots, stand_in, reads)
            job_accepts = (job_accepts & ~alike) | (by_job & alike)
            slot_accepts = (slot_accepts & ~alike) | (by_slot & alike)
            continue
        for row in np.flatnonzero(alike).tolist():
            job_accepts[row], slot_accepts[row] = accept(slots, slots.table.ad(row), stand_in, reads)
    return Fit(job_accepts, slot_accepts, has_room, costs)


def room_for(slots: BaseSlots, row: int, slot: ClassAd, job: ClassAd, reads: Reads) -> Resources | None:
    """What the job takes from one partitionable slot, given as an ad. None if they do not match."""
    takes = carving.takes_of(slots, row, slot, job, reads)
    if takes is None or (slots.divisible[row] and not carving.fits(slot.number, takes)):
        return None
    if devices.needs_certain_gpus(slots, job, reads) and not devices.has_gpus_for(
        slots, slot, job, takes, reads
    ):
        return None
    seen = carving.as_consuming(job, takes) if slots.consuming[row] else job
    return takes if all(accept(slots, slot, seen, reads)) else None


def requirements_of(job: ClassAd) -> Expr:
    return job.expr("Requirements") or _ANY_SLOT_IT_FITS


def _accepting(slots: Slots, job: ClassAd, reads: Reads) -> tuple[Mask, Mask]:
    reads.add("requirements")
    by_job = slots.table.evaluate_from(job, requirements_of(job), reads)
    return by_job.is_true(), slots.table.attribute("Requirements", job, reads).is_true()


def accept(slots: BaseSlots, slot: ClassAd, job: ClassAd, reads: Reads) -> tuple[bool, bool]:
    """Whether the job's `Requirements` accept the slot, and whether the slot's accept the job."""
    by_job = slots.evaluate_from(job, requirements_of(job), slot, reads)
    return is_true(by_job), is_true(slots.attribute(slot, "requirements", job, reads))
