"""The table columns that show a run's figures, in the terminal and in the report."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from negotiator.model.wording import duration
from negotiator.simulation.results import Figures


def _cpu_hours(seconds: float) -> str:
    return f"{seconds / 3600:,.{0 if seconds >= 360_000 else 1}f}"


class FigureColumn(NamedTuple):
    heading: str  # two lines
    cell: Callable[[Figures], str]


POOL_COLUMNS: Sequence[FigureColumn] = (
    FigureColumn("Jobs\ncompleted", lambda each: f"{each.completed}/{each.jobs}"),
    FigureColumn("Wait\nmedian", lambda each: duration(each.wait_median)),
    FigureColumn("Wait\n95%", lambda each: duration(each.wait_p95)),
    FigureColumn("Pool\nused", lambda each: f"{each.utilization:.1%}"),
    FigureColumn("Useful\nCPU-h", lambda each: _cpu_hours(each.useful_cpu_seconds)),
    FigureColumn("Evictions\nin all", lambda each: str(each.evictions)),
    FigureColumn("Most of\none job", lambda each: str(each.most_evictions_of_one_job)),
    FigureColumn("Lost\nCPU-h", lambda each: _cpu_hours(each.lost_cpu_seconds)),
)
VO_COLUMNS: Sequence[FigureColumn] = (
    *POOL_COLUMNS,
    FigureColumn("Share\nreceived", lambda each: f"{each.share_received:.1%}"),
    FigureColumn("Share\ndue", lambda each: f"{each.share_due:.1%}"),
)
