"""Type names and helpers for the numpy arrays that hold one value for each slot."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]
Rows = NDArray[np.intp]

Reads = set[str]
"""Receives the lower-case names of the job attributes that a judgement rested on."""

TOLERANCE = 1e-9
"""Weights are sums of floats; a difference below this is rounding."""


@lru_cache(maxsize=4096)
def uniform(number: float, size: int) -> Numbers:
    """An array that repeats one number without storing it more than once."""
    return np.broadcast_to(number, size)


def is_uniform(numbers: Numbers) -> bool:
    return numbers.strides == (0,) and len(numbers) > 0
