"""Turn the results of simulated runs into the report's charts."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from negotiator.model.wording import duration
from negotiator.pages.charts import OTHERS, AxisLabel, BarChart, ChartBar, StackedChart, common_top, round_up
from negotiator.simulation.occupancy import claimed_until
from negotiator.simulation.results import Figures, JobRun, Run

_OCCUPANCY_STRETCHES, _EVICTION_STRETCHES = 230, 46
_RESOURCES = (("CPUs", 1), ("GPUs", 1), ("GB of memory", 1024))  # in the order of `Capacity`
_TIME_STEPS = (1, 10, 30, *(60 * n for n in (2, 5, 10, 30)), *(3600 * n for n in (1, 3, 6, 12)))


def comparisons(runs: Sequence[Run], colours: Mapping[str, int]) -> list[BarChart]:
    """Return charts with a group of bars for each run, and a bar for each of the larger VOs."""
    shown = {vo: colour for vo, colour in colours.items() if colour != OTHERS}

    def chart(title: str, pick: Callable[[Figures], float | None], say: Callable[[float], str]) -> BarChart:
        def bar(run: Run, vo: str) -> ChartBar:
            value = pick(run.vos[vo])
            return ChartBar(vo, shown[vo], value or 0, "never ran" if value is None else say(value))

        return BarChart(title, {run.name: [bar(run, vo) for vo in shown] for run in runs})

    return [
        chart("Wait, 95th percentile", lambda each: each.wait_p95, duration),
        chart("Most evictions of one job", lambda each: each.most_evictions_of_one_job, str),
    ]


def charted_until(runs: Sequence[Run]) -> int:
    """Return where the time axis ends: at the last exit, unless a few long jobs would stretch it by half."""
    began, last = runs[0].began_at, max(run.ended_at for run in runs)
    ends = [[each.ended_at for each in run.job_runs] or [began] for run in runs]
    starts = [each.began_at for run in runs for each in run.job_runs]
    most_ended = max(int(np.percentile(own, 95, method="lower")) for own in ends)
    busy = max([most_ended, *starts]) - began
    return last if last - began <= 1.5 * busy or not busy else began + math.ceil(1.05 * busy)


def timelines(runs: Sequence[Run], colours: Mapping[str, int]) -> list[tuple[str, list[StackedChart]]]:
    """Return each run's occupancy and evictions over time. All have the same scales, to compare by eye."""
    began = runs[0].began_at
    seconds = max(1, charted_until(runs) - began)
    fine, coarse = (
        np.linspace(began, began + seconds, stretches + 1)
        for stretches in (_OCCUPANCY_STRETCHES, _EVICTION_STRETCHES)
    )
    labels, by_colour = _time_labels(seconds), [_by_colour(run, colours) for run in runs]
    charts: list[list[StackedChart]] = [[] for _ in runs]
    for resource, (title, unit) in enumerate(_RESOURCES):
        if any(run.capacity[resource] for run in runs):
            claimed = [
                {
                    colour: np.diff(claimed_until(own, resource, fine)) / np.diff(fine) / unit
                    for colour, own in each.items()
                }
                for each in by_colour
            ]
            for run, own_charts, series in zip(runs, charts, claimed, strict=True):
                heading = f"{title} claimed, of {round(run.capacity[resource] / unit, 1):,.10g}"
                own_charts.append(StackedChart(heading, series, common_top(claimed), labels, 120))
    evicted = [{colour: _evictions(own, coarse) for colour, own in each.items()} for each in by_colour]
    for run, own_charts, series in zip(runs, charts, evicted, strict=True):
        if run.pool.evictions:
            heading = f"Evictions in each {duration(seconds / _EVICTION_STRETCHES)}"
            own_charts.append(StackedChart(heading, series, common_top(evicted), labels, 90))
    return [(run.name, own_charts) for run, own_charts in zip(runs, charts, strict=True)]


def _by_colour(run: Run, colours: Mapping[str, int]) -> dict[int, list[JobRun]]:
    runs: dict[int, list[JobRun]] = {colour: [] for colour in colours.values()}
    for each in run.job_runs:
        runs[colours[each.vo]].append(each)
    return runs


def _evictions(runs: Sequence[JobRun], edges: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.histogram([run.ended_at for run in runs if run.evicted], edges)[0].astype(float)


def _time_labels(seconds: int) -> list[AxisLabel]:
    days = 86400 * (1 if seconds <= 7 * 86400 else int(round_up(seconds / 86400 / 7)))
    step = next((step for step in _TIME_STEPS if seconds <= 7 * step), days)
    return [
        AxisLabel(time / seconds, duration(time) if time else "0") for time in range(0, seconds + 1, step)
    ]
