"""Charts as inline SVG. Colours are the CSS classes `c0`, `c1`, ... of the page."""

import math
from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from negotiator.simulation.report.columns import duration
from negotiator.simulation.results import JobRun

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 520, 48, 14, 18, 24
_SPAN = _WIDTH - _LEFT - _RIGHT
_TIME_STEPS = (1, 10, 30, *(60 * n for n in (2, 5, 10, 30)), *(3600 * n for n in (1, 3, 6, 12)))

Series = Mapping[int, NDArray[np.float64]]
"""For each colour, a value for each equal stretch of time."""


class Bar(NamedTuple):
    label: str
    colour: int
    value: float
    text: str


def occupancy(stays: Sequence[JobRun], edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean number of CPUs claimed between each two edges."""
    changes = sorted(
        change for stay in stays for change in ((stay.began_at, stay.cpus), (stay.ended_at, -stay.cpus))
    )
    times, steps = np.array(changes or [(0, 0)], dtype=np.float64).T
    so_far = np.concatenate(([0.0], np.cumsum(np.cumsum(steps)[:-1] * np.diff(times))))
    return np.diff(np.interp(edges, times, so_far)) / np.diff(edges)


def stacked(title: str, series: Series, top: float, seconds: int, height: int) -> str:
    """Columns over time, one on top of the other."""
    floor, marks = height - _BOTTOM, []
    scale = (floor - _TOP) / top
    for value in (0, top / 2, top):
        y = floor - value * scale
        marks.append(f'<path class="grid" d="M{_LEFT} {y:.1f}h{_SPAN}"/>')
        marks.append(_text(_LEFT - 6, y + 4, f"{value:,.10g}", "end"))
    marks += [
        _text(_LEFT + _SPAN * time / seconds, floor + 16, duration(time) if time else "0", "middle")
        for time in range(0, seconds + 1, _time_step(seconds))
    ]
    below: NDArray[np.float64] | float = 0.0
    for colour, values in series.items():
        below = below + values
        width = _SPAN / len(values)
        columns = "".join(
            f"M{_LEFT + place * width:.1f} {floor - peak * scale:.1f}"
            f"h{width:.2f}v{value * scale:.1f}h-{width:.2f}z"
            for place, (peak, value) in enumerate(zip(below.tolist(), values.tolist(), strict=True))
            if value * scale >= 0.05
        )
        marks.append(f'<path class="c{colour}" d="{columns}"/>')
    return _svg(title, height, [_text(_LEFT, 11, title), *marks])


def bars(title: str, groups: Mapping[str, Sequence[Bar]]) -> str:
    """Rows of bars on one scale, under the name of their group."""
    left, row = 150, 15
    longest = max((bar.value for group in groups.values() for bar in group), default=0) or 1
    marks, y = [], 4
    for name, group in groups.items():
        marks.append(_text(left - 8, y + 10, name if len(name) < 24 else f"{name[:22]}…", "end"))
        for bar in group:
            length = max(1.0, bar.value / longest * (_WIDTH - left - 60))
            shape = f'class="c{bar.colour}" x="{left}" y="{y}" width="{length:.1f}" height="{row - 3}"'
            marks.append(f"<rect {shape}><title>{escape(bar.label)}</title></rect>")
            marks.append(_text(left + length + 5, y + 10, bar.text))
            y += row
        y += 8
    return _svg(title, y, marks)


def round_up(value: float) -> float:
    """The next of 2, 4, 6, 8, 10, 20, ..., whose half is a round number too."""
    unit = 2 * 10 ** max(0, math.floor(math.log10(max(value, 1)) - 0.001))
    return float(max(1, math.ceil(round(value / unit, 6))) * unit)


def _time_step(seconds: int) -> int:
    days = 86400 * (1 if seconds <= 7 * 86400 else int(round_up(seconds / 86400 / 7)))
    return next((step for step in _TIME_STEPS if seconds <= 7 * step), days)


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(title: str, height: int, marks: Sequence[str]) -> str:
    return (
        f'<svg viewBox="0 0 {_WIDTH} {height}" role="img" aria-label="{escape(title)}">{"".join(marks)}</svg>'
    )
