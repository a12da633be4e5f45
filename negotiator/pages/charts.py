"""The numbers behind a chart. The macros of `charts.html` draw them as inline SVG."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

OTHERS = 6  # the colour shared by all who are too small for one of their own

Series = Mapping[int, NDArray[np.float64]]
"""For each colour, a value for each equal stretch of time."""


class AxisLabel(NamedTuple):
    position: float  # from 0 at the left edge to 1 at the right
    text: str


class StackedChart(NamedTuple):
    """Columns over time, with the colours one on top of the other. The axis runs from 0 to `top`."""

    title: str
    series: Series
    top: float
    labels: Sequence[AxisLabel]
    height: int
    width: int = 520

    def layers(self) -> Iterator[tuple[int, list[tuple[float, float, float, float]]]]:
        """Yield each colour with its columns as (left, width, top, height), in parts of the plot's size."""
        below: NDArray[np.float64] | float = 0.0
        for colour, values in self.series.items():
            below, width = below + values, 1 / len(values)
            columns = enumerate(zip((below / self.top).tolist(), (values / self.top).tolist(), strict=True))
            yield colour, [(place * width, width, top, size) for place, (top, size) in columns if size > 4e-4]


class ChartBar(NamedTuple):
    label: str
    colour: int
    value: float
    text: str


class BarChart(NamedTuple):
    """Rows of bars on one scale, under the name of their group."""

    title: str
    groups: Mapping[str, Sequence[ChartBar]]

    @property
    def longest(self) -> float:
        return max((bar.value for group in self.groups.values() for bar in group), default=0) or 1


def colours_by_size(sizes: Mapping[str, float]) -> dict[str, int]:
    """Give the largest a colour each, the largest first, and all the rest the colour `OTHERS`."""
    largest_first = sorted(sizes, key=lambda name: -sizes[name])
    return {name: min(place, OTHERS) for place, name in enumerate(largest_first)}


def legend_of(colours: Mapping[str, int]) -> dict[int, str]:
    return {colour: "others" if colour == OTHERS else name for name, colour in colours.items()}


def common_top(charted: Sequence[Series]) -> float:
    """Return a round top for the axis that holds the highest column of all these charts."""
    highest = max(float(np.sum(list(series.values()), axis=0).max()) for series in charted)
    top = round_up(highest)
    return next((part * top for part in (0.6, 0.8) if top >= 20 and part * top >= highest), top)


def round_up(value: float) -> float:
    """Return the next of 2, 4, 6, 8, 10, 20, ..., whose half is a round number too."""
    unit = 2 * 10 ** max(0, math.floor(math.log10(max(value, 1)) - 0.001))
    return float(max(1, math.ceil(round(value / unit, 6))) * unit)
