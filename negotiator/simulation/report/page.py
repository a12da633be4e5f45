"""One HTML page that compares the runs of a simulation. It loads nothing, and runs no script."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files

import numpy as np

from negotiator.simulation.report import charts
from negotiator.simulation.report.columns import POOL_COLUMNS, VO_COLUMNS, FigureColumn, duration
from negotiator.simulation.results import Figures, JobRun, Run

_OTHERS = 6  # the colour of the VOs that are too small for one of their own
_OCCUPANCY_STRETCHES, _EVICTION_STRETCHES = 230, 46
_SHOWN = 10


def page(runs: Sequence[Run], workload: str) -> str:
    colours = _colours(runs)
    style = files(__package__).joinpath("report.css").read_text("utf-8")
    title = f"Simulation of {escape(workload)}"
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}</style></head><body>
<h1>{title}</h1>
<p>{runs[0].pool.jobs:,} jobs. A wait is all the time that a job spent idle, after evictions too.</p>
<h2>Policies side by side</h2>
{_table("Policy", POOL_COLUMNS, {run.name: run.pool for run in runs})}
<h2>Waits and evictions</h2>
{_legend(colours)}{_panels(_comparisons(runs, colours))}
<h2>Occupancy by VO over time</h2>
{_legend(colours)}{_panels(_timelines(runs, colours))}
<h2>Each VO</h2>
{"".join(map(_details, runs))}
</body></html>
"""


def _colours(runs: Sequence[Run]) -> dict[str, int]:
    """For the VOs that use the pool most."""
    use = Counter[str]()
    for run in runs:
        use.update({vo: round(figures.utilization * 1e6) for vo, figures in run.vos.items()})
    return {vo: min(place, _OTHERS) for place, (vo, _) in enumerate(use.most_common())}


def _legend(colours: Mapping[str, int]) -> str:
    names = {colour: "others" if colour == _OTHERS else vo for vo, colour in colours.items()}
    keys = (f'<span><i class="c{colour}"></i>{escape(name)}</span>' for colour, name in names.items())
    return f'<p class="legend">{"".join(keys)}</p>'


def _panels(panels: Iterable[tuple[str, str]]) -> str:
    sections = (f"<section><h3>{escape(title)}</h3>{chart}</section>" for title, chart in panels)
    return f'<div class="panels">{"".join(sections)}</div>'


def _comparisons(runs: Sequence[Run], colours: Mapping[str, int]) -> list[tuple[str, str]]:
    shown = {vo: colour for vo, colour in colours.items() if colour != _OTHERS}

    def panel(
        title: str, pick: Callable[[Figures], float | None], say: Callable[[float], str]
    ) -> tuple[str, str]:
        def bar(run: Run, vo: str) -> charts.Bar:
            value = pick(run.vos[vo])
            return charts.Bar(vo, shown[vo], value or 0, "never ran" if value is None else say(value))

        return title, charts.bars(title, {run.name: [bar(run, vo) for vo in shown] for run in runs})

    return [
        panel("Wait, 95th percentile", lambda each: each.wait_p95, duration),
        panel("Most evictions of one job", lambda each: each.most_evictions_of_one_job, str),
    ]


def _timelines(runs: Sequence[Run], colours: Mapping[str, int]) -> list[tuple[str, str]]:
    """All on the same scales, so that they can be compared by eye."""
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
        claimed.append({colour: charts.occupancy(own, fine) for colour, own in stays.items()})
        evicted.append({colour: np.histogram(own, coarse)[0].astype(float) for colour, own in ends.items()})
    most_claimed, most_evicted = _top(claimed), _top(evicted)
    per_stretch = f"Evictions in each {duration(seconds / _EVICTION_STRETCHES)}"
    return [
        (
            run.name,
            charts.stacked(f"CPUs claimed, of {run.cpus:,.10g}", cpus, most_claimed, seconds, 150)
            + (charts.stacked(per_stretch, losses, most_evicted, seconds, 90) if run.pool.evictions else ""),
        )
        for run, cpus, losses in zip(runs, claimed, evicted, strict=True)
    ]


def _top(charted: Sequence[charts.Series]) -> float:
    return charts.round_up(max(float(np.sum(list(series.values()), axis=0).max()) for series in charted))


def _details(run: Run) -> str:
    unfinished = "".join(
        f"<li>Can never finish ({escape(group.reason)}): {len(group.jobs):,} of the jobs,"
        f" first {escape(' '.join(group.jobs[:_SHOWN]))}. {escape(group.detail)}</li>"
        for group in run.unfinished
    )
    return f"<h3>{escape(run.name)}</h3>{_table('VO', VO_COLUMNS, run.vos)}<ul>{unfinished}</ul>"


def _table(subject: str, columns: Sequence[FigureColumn], rows: Mapping[str, Figures]) -> str:
    headings = "".join(f"<th>{heading}</th>" for heading in (subject, *(each.heading for each in columns)))
    body = "".join(
        f"<tr><th>{escape(name)}</th>{''.join(f'<td>{each.cell(figures)}</td>' for each in columns)}</tr>"
        for name, figures in rows.items()
    )
    return f'<div class="scroll"><table><thead><tr>{headings}</tr></thead><tbody>{body}</tbody></table></div>'
