"""The runs of a simulation."""

from collections.abc import Sequence

from negotiator.cli.terminal import one_line
from negotiator.cli.views.table import TableColumn, right, some_of, table
from negotiator.model.wording import duration
from negotiator.simulation.report import columns
from negotiator.simulation.report.columns import FigureRow
from negotiator.simulation.report.conclusion import bottleneck_of, conclusion, size_of
from negotiator.simulation.results import Run

_REASONS_SHOWN = 10


def run_tables(runs: Sequence[Run]) -> list[str]:
    """Each run by VO, and then the runs side by side with the conclusion."""
    lines = []
    for run in runs:
        length = duration(run.ended_at - run.began_at)
        sides = {"(sponsor)": run.sponsor, "(guests)": run.guests, "(pool)": run.pool}
        rows = [
            *columns.vo_rows(run),
            *(FigureRow(name, figures) for name, figures in sides.items() if figures),
        ]
        lines += [f"{one_line(run.name)}: {length} on {size_of(run.capacity)}", ""]
        lines += _figures("VO", columns.vo_columns(runs), rows)
        lines += [*(["", shortage] if (shortage := bottleneck_of(run)) else []), *_unfinished(run), ""]
    if len(runs) == 1:
        return lines[:-1]
    lines += _figures("Run", columns.pool_columns(runs), [FigureRow(run.name, run.pool) for run in runs])
    return [*lines, "", *map(one_line, conclusion(runs))]


def _figures(subject: str, shown: Sequence[columns.FigureColumn], rows: Sequence[FigureRow]) -> list[str]:
    return table(
        [TableColumn(f"\n{subject}"), *(right(column.heading) for column in shown)],
        (
            ["  " * row.is_subgroup + row.name, *(column.cell(row.figures) for column in shown)]
            for row in rows
        ),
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
