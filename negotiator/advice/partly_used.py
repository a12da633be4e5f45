"""Detect Requirements, such as `TARGET.Cpus <= 2`, that only a partly used partitionable slot can meet."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from math import inf, isfinite, nan

import numpy as np

from classads.ad import ClassAd
from classads.names import attributes_in
from classads.nodes import Literal, walk
from classads.values import UNDEFINED, Value
from negotiator.advice.clauses import clauses_of
from negotiator.advice.fixes.sizes import requests_of
from negotiator.cycle.arrays import Mask
from negotiator.cycle.slots.carving import Amounts, big_enough
from negotiator.cycle.slots.requirements import fit
from negotiator.cycle.slots.table import Slots

_MOST_TRIED = 16


def needs_fuller_slots(slots: Slots, jobs: Iterable[ClassAd]) -> bool:
    """Whether some jobs match no empty slot, and each of them would match a partly used one.

    This overwrites the free resources in `slots`, so do not use that table afterwards.
    """
    whole = {name: slots.table.attribute(name).numbers(nan) for name in slots.hands_out}
    unmatched = [
        (job, big_enough(slots, job, set()) & slots.partitionable)
        for job in jobs
        if not fit(slots, job, set()).matching.any()
    ]
    return bool(unmatched) and all(
        among.any() and _fits_some(slots, whole, job, among) for job, among in unmatched
    )


def _fits_some(slots: Slots, whole: Amounts, job: ClassAd, among: Mask) -> bool:
    for left in islice(_remainders(job), _MOST_TRIED):
        for name, free in whole.items():
            amounts, codes = np.unique(np.minimum(free, left.get(name, inf)), return_inverse=True)
            slots.table.overlay(name, codes, list(map(_as_value, amounts.tolist())))
        if (fit(slots, job, set()).matching & big_enough(slots, job, set()) & among).any():
            return True
    return False


def _remainders(job: ClassAd) -> Iterator[Mapping[str, float]]:
    """Yield amounts that might be left free on a slot: the job's requests, then numbers in its clauses."""
    asked = {"cpus": 1, **requests_of(job)}
    yield asked
    yield from ({name: amount} for name, amount in asked.items() if len(asked) > 1)
    for clause in clauses_of(job):
        amounts = (node.value for node in walk(clause) if isinstance(node, Literal))
        for amount in (each for each in amounts if isinstance(each, int) and not isinstance(each, bool)):
            yield from ({name: amount} for name in sorted(attributes_in(clause) & {"cpus", "memory", "gpus"}))


def _as_value(amount: float) -> Value:
    if not isfinite(amount):
        return UNDEFINED
    return int(amount) if amount.is_integer() and abs(amount) < 2**62 else amount
