"""The runs of a simulation."""

from collections.abc import Mapping, Sequence

from negotiator.cli.terminal import one_line
from negotiator.cli.views.table import TableColumn, right, some_of, table
from negotiator.model.wording import duration
from negotiator.simulation.report import columns
from negotiator.simulation.results import Figures, Run

_REASONS_SHOWN = 10


def run_tables(runs: Sequence[Run]) -> list[str]:
    """Each run by VO, and then the runs side by side."""
    lines = []
    for run in runs:
        length = duration(run.ended_at - run.began_at)
        lines += [f"{one_line(run.name)}: {length} on {run.cpus:,.10g} CPUs", ""]
        lines += _figures("VO", columns.VO_COLUMNS, {**run.vos, "(pool)": run.pool})
        lines += [*_unfinished(run), ""]
    if len(runs) == 1:
        return lines[:-1]
    return lines + _figures("Policy", columns.POOL_COLUMNS, {run.name: run.pool for run in runs})


def _figures(subject: str, shown: Sequence[columns.FigureColumn], rows: Mapping[str, Figures]) -> list[str]:
    return table(
        [TableColumn(f"\n{subject}"), *(right(column.heading) for column in shown)],
        ([name, *(column.cell(figures) for column in shown)] for name, figures in rows.items()),
        gap="  ",
    )


def _unfinished(run: Run) -> list[str]:
    lines = [
        one_line(f"Can never finish ({group.reason}): {some_of(group.jobs)}. {group.detail}")
        for group in run.unfinished[:_REASONS_SHOWN]
    ]
    if more := sum(len(group.jobs) for group in run.unfinished[_REASONS_SHOWN:]):
        lines.append(f"Nor can {more} more; --json lists them all.")
    return ["", *lines] if lines else []
