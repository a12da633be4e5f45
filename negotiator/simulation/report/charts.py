"""Turn the results of simulated runs into the report's charts."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from negotiator.model.wording import duration
from negotiator.pages.charts import OTHERS, AxisLabel, BarChart, ChartBar, StackedChart, common_top, round_up
from negotiator.simulation.results import Figures, JobRun, Run

_OCCUPANCY_STRETCHES, _EVICTION_STRETCHES = 230, 46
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


def timelines(runs: Sequence[Run], colours: Mapping[str, int]) -> list[tuple[str, list[StackedChart]]]:
    """Return each run's occupancy and evictions over time. All have the same scales, to compare by eye."""
    began = runs[0].began_at
    seconds = max(1, *(run.ended_at - began for run in runs))
    fine, coarse = (
        np.linspace(began, began + seconds, stretches + 1)
        for stretches in (_OCCUPANCY_STRETCHES, _EVICTION_STRETCHES)
    )
    claimed, evicted = [], []
    for run in runs:
        stays: dict[int, list[JobRun]] = {colour: [] for colour in colours.values()}
        for stay in run.stays:
            stays[colours[stay.vo]].append(stay)
        ends = {colour: [stay.ended_at for stay in own if stay.evicted] for colour, own in stays.items()}
        claimed.append({colour: occupancy(own, fine) for colour, own in stays.items()})
        evicted.append({colour: np.histogram(own, coarse)[0].astype(float) for colour, own in ends.items()})
    most_claimed, most_evicted, labels = common_top(claimed), common_top(evicted), _time_labels(seconds)
    per_stretch = f"Evictions in each {duration(seconds / _EVICTION_STRETCHES)}"
    return [
        (
            run.name,
            [StackedChart(f"CPUs claimed, of {run.cpus:,.10g}", cpus, most_claimed, labels, 150)]
            + ([StackedChart(per_stretch, losses, most_evicted, labels, 90)] if run.pool.evictions else []),
        )
        for run, cpus, losses in zip(runs, claimed, evicted, strict=True)
    ]


def occupancy(stays: Sequence[JobRun], edges: NDArray[np.float64]) -> NDArray[np.float64]:
    """The mean number of CPUs claimed between each two edges."""
    changes = sorted(
        change for stay in stays for change in ((stay.began_at, stay.cpus), (stay.ended_at, -stay.cpus))
    )
    times, steps = np.array(changes or [(0, 0)], dtype=np.float64).T
    so_far = np.concatenate(([0.0], np.cumsum(np.cumsum(steps)[:-1] * np.diff(times))))
    return np.diff(np.interp(edges, times, so_far)) / np.diff(edges)


def _time_labels(seconds: int) -> list[AxisLabel]:
    days = 86400 * (1 if seconds <= 7 * 86400 else int(round_up(seconds / 86400 / 7)))
    step = next((step for step in _TIME_STEPS if seconds <= 7 * step), days)
    return [
        AxisLabel(time / seconds, duration(time) if time else "0") for time in range(0, seconds + 1, step)
    ]
