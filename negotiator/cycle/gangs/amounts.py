"""Converts resource amounts to whole numbers, so that the search can add them without rounding errors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from negotiator.cycle.arrays import Numbers
from negotiator.cycle.slots.carving import Amounts
from negotiator.model.resources import Resources

Matrix = NDArray[np.int64]
"""A row for each slot and a column for each resource, in millionths."""

UNIT = 10**6
MOST = 10**12  # stands for a resource that a slot does not ration


def in_units(amounts: Numbers) -> Matrix:
    whole: Matrix = np.rint(np.minimum(np.fmax(amounts, 0), MOST) * UNIT).astype(np.int64)
    return whole


def matrix_of(amounts: Amounts, names: Sequence[str]) -> Matrix:
    return in_units(np.stack([amounts[name] for name in names], axis=1))


def vector_of(resources: Resources, names: Sequence[str]) -> tuple[int, ...]:
    return tuple(round(min(max(resources.get(name, 0), 0), MOST) * UNIT) for name in names)
