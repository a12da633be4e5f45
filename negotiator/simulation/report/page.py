"""One HTML page that compares the runs of a simulation. It loads nothing, and runs no script."""

from collections import Counter
from collections.abc import Mapping, Sequence

from negotiator.model.wording import duration
from negotiator.pages.charts import colours_by_size, legend_of
from negotiator.pages.rendering import render, style_sheet
from negotiator.simulation.report import charts, columns
from negotiator.simulation.report.conclusion import conclusion, outcome_of, size_of
from negotiator.simulation.results import Run


def page(runs: Sequence[Run], workload: str, changes: Mapping[str, Sequence[str]]) -> str:
    """Render the report. `changes` has, for each run but the first, the lines that say how it differs."""
    use = Counter[str]()
    for run in runs:
        use.update({vo: round(figures.utilization * 1e6) for vo, figures in run.vos.items()})
    colours = colours_by_size(use)
    uncharted = max(run.ended_at for run in runs) - charts.charted_until(runs)
    return render(
        __package__,
        "report.html",
        style=style_sheet(__package__, "report.css"),
        workload=workload,
        runs=runs,
        size=size_of(runs[0].capacity),
        conclusion=conclusion(runs),
        outcomes=[outcome_of(run, runs[0]) for run in runs],
        changes=changes,
        columns=columns,
        pools=[columns.FigureRow(run.name, run.pool) for run in runs],
        uncharted=duration(uncharted) if uncharted > 0 else None,
        legend=legend_of(colours),
        comparisons=charts.comparisons(runs, colours),
        timelines=charts.timelines(runs, colours),
    )
