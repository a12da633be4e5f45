"""Names for the arrays that hold one value for each slot."""

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Numbers = NDArray[np.float64]
Rows = NDArray[np.intp]

Reads = set[str]
"""Receives the lower-case names of the job attributes that a judgement rested on."""

TOLERANCE = 1e-9
"""Weights are sums of floats; a difference below this is rounding."""
