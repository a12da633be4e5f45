"""One HTML page that compares the runs of a simulation. It loads nothing, and runs no script."""

from collections import Counter
from collections.abc import Sequence

from negotiator.pages.charts import colours_by_size, legend_of
from negotiator.pages.rendering import render, style_sheet
from negotiator.simulation.report import charts
from negotiator.simulation.report.columns import POOL_COLUMNS, VO_COLUMNS
from negotiator.simulation.results import Run


def page(runs: Sequence[Run], workload: str) -> str:
    use = Counter[str]()
    for run in runs:
        use.update({vo: round(figures.utilization * 1e6) for vo, figures in run.vos.items()})
    colours = colours_by_size(use)
    return render(
        __package__,
        "report.html",
        style=style_sheet(__package__, "report.css"),
        workload=workload,
        runs=runs,
        pools={run.name: run.pool for run in runs},
        pool_columns=POOL_COLUMNS,
        vo_columns=VO_COLUMNS,
        legend=legend_of(colours),
        comparisons=charts.comparisons(runs, colours),
        timelines=charts.timelines(runs, colours),
    )
