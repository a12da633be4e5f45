"""The status page's charts of usage over a day, a week and a month."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from negotiator.api.messages import UsageRow
from negotiator.daemon.usage_report import usage_rows
from negotiator.model.usage import HOUR, HourlyUsage, SlotUse, hour_of
from negotiator.pages.charts import AxisLabel, StackedChart, colours_by_size, common_top, legend_of
from negotiator.store.database import Database
from negotiator.store.usage import sums

_MB_IN_GB = 1024
_TITLES = ("CPUs in use", "GPUs in use", "Memory in use, GB")


class _Period(NamedTuple):
    name: str
    columns: int
    step: int  # the seconds in one column
    label_every: int  # seconds
    label: str  # for strftime


_PERIODS = (
    _Period("The last day", 24, HOUR, 4 * HOUR, "%H:%M"),
    _Period("The last week", 42, 4 * HOUR, 24 * HOUR, "%a"),
    _Period("The last 30 days", 30, 24 * HOUR, 7 * 24 * HOUR, "%b %d"),
)


class UsagePanel(NamedTuple):
    name: str
    charts: list[StackedChart]
    rows: list[UsageRow]


class UsageCharts(NamedTuple):
    panels: list[UsagePanel]
    colours: Mapping[str, int]  # by VO
    legend: Mapping[int, str]


def usage_charts(database: Database, running: Sequence[SlotUse], now: int) -> UsageCharts:
    """Return a panel for each period, by VO. A resource that nobody has used gets no chart."""
    edges = [hour_of(now) + HOUR - each.step * np.arange(each.columns, -1, -1) for each in _PERIODS]
    stored = [list(sums(database, int(at[0]), each.step)) for each, at in zip(_PERIODS, edges, strict=True)]
    means = [_means(rows, running, at, now) for rows, at in zip(stored, edges, strict=True)]
    colours = colours_by_size({vo: float(used[0].sum()) for vo, used in means[-1].items() if used.any()})
    drawn = np.flatnonzero(sum((used.sum(axis=1) for used in means[-1].values()), np.zeros(len(_TITLES))))
    panels = []
    for period, at, rows, by_vo in zip(_PERIODS, edges, stored, means, strict=True):
        by_colour = {colour: np.zeros((len(_TITLES), period.columns)) for colour in colours.values()}
        for vo in by_vo.keys() & colours.keys():
            by_colour[colours[vo]] += by_vo[vo]
        charts = []
        for resource in drawn.tolist():
            series = {colour: used[resource] for colour, used in by_colour.items()}
            labels = _labels(period, at)
            charts.append(StackedChart(_TITLES[resource], series, common_top([series]), labels, 130, 380))
        panels.append(UsagePanel(period.name, charts, usage_rows(rows, running, int(at[0]), now, "vo")[0]))
    return UsageCharts(panels, colours, legend_of(colours))


def _means(
    stored: Iterable[HourlyUsage], running: Sequence[SlotUse], edges: NDArray[np.int_], now: int
) -> dict[str, NDArray[np.float64]]:
    """Return, for each VO, the mean CPUs, GPUs and GB in use between each two edges."""
    step, ends = int(edges[1] - edges[0]), np.minimum(edges[1:], now)
    used: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros((len(_TITLES), len(ends))))
    for hour, key, usage in stored:
        if hour < edges[-1]:
            amounts = usage.cpu_seconds, usage.gpu_seconds, usage.memory_seconds
            used[key.vo][:, (hour - edges[0]) // step] += amounts
    runs = defaultdict(list)
    for run in running:
        runs[run.key.vo].append((run.since, run.cpus, run.gpus, run.memory))
    for vo, own in runs.items():
        table = np.array(own)
        used[vo] += table[:, 1:].T @ np.maximum(0, ends - np.maximum(table[:, :1], edges[:-1]))
    scale = np.array([[1], [1], [_MB_IN_GB]]) * np.maximum(1, ends - edges[:-1])
    return {vo: amounts / scale for vo, amounts in used.items()}


def _labels(period: _Period, edges: NDArray[np.int_]) -> list[AxisLabel]:
    """Label round local times, counted back from the last midnight."""
    start, end = int(edges[0]), int(edges[-1])
    midnight = int(datetime.fromtimestamp(end).replace(hour=0, minute=0, second=0).timestamp())
    times = range(start + (midnight - start) % period.label_every, end, period.label_every)
    # An hour later is still the same day if the clocks have changed.
    shift = HOUR if period.label_every >= 24 * HOUR else 0
    return [
        AxisLabel((time - start) / (end - start), datetime.fromtimestamp(time + shift).strftime(period.label))
        for time in times
    ]
