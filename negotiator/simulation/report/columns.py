"""The tables of runs' figures, for the terminal and the report."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from negotiator.model.wording import duration
from negotiator.simulation.results import Figures, Run


def hours(seconds: float) -> str:
    return f"{seconds / 3600:,.{0 if seconds >= 360_000 else 1}f}"


class FigureColumn(NamedTuple):
    heading: str  # two lines
    cell: Callable[[Figures], str]
    of_gpus: bool = False  # shown only for a pool that has GPUs


WAIT_COLUMNS = (
    FigureColumn("Jobs\ncompleted", lambda each: f"{each.completed}/{each.jobs}"),
    FigureColumn("Wait\nmedian", lambda each: duration(each.wait_median)),
    FigureColumn("Wait\n95%", lambda each: duration(each.wait_p95)),
)
_USE_COLUMNS = (
    FigureColumn("CPUs\nused", lambda each: f"{each.utilization:.1%}"),
    FigureColumn("GPUs\nused", lambda each: f"{each.gpu_utilization:.1%}", of_gpus=True),
    FigureColumn("Memory\nused", lambda each: f"{each.memory_utilization:.1%}"),
    FigureColumn("Useful\nCPU-h", lambda each: hours(each.useful_cpu_seconds)),
    FigureColumn("Useful\nGPU-h", lambda each: hours(each.useful_gpu_seconds), of_gpus=True),
)
_LOSS_COLUMNS = (
    FigureColumn("Evictions\nin all", lambda each: str(each.evictions)),
    FigureColumn("Most of\none job", lambda each: str(each.most_evictions_of_one_job)),
    FigureColumn("Lost\nCPU-h", lambda each: hours(each.lost_cpu_seconds)),
    FigureColumn("Lost\nGPU-h", lambda each: hours(each.lost_gpu_seconds), of_gpus=True),
)
_SHARE_COLUMNS = (
    FigureColumn("Share\nreceived", lambda each: f"{each.share_received:.1%}"),
    FigureColumn("Share\ndue", lambda each: f"{each.share_due:.1%}"),
)


def pool_columns(runs: Sequence[Run]) -> list[FigureColumn]:
    return _that_apply((*WAIT_COLUMNS, *_USE_COLUMNS, *_LOSS_COLUMNS), runs)


def vo_columns(runs: Sequence[Run]) -> list[FigureColumn]:
    return [*pool_columns(runs), *_SHARE_COLUMNS]


def guest_columns(runs: Sequence[Run]) -> list[FigureColumn]:
    return _that_apply((*WAIT_COLUMNS, *_LOSS_COLUMNS), runs)


def _that_apply(columns: Sequence[FigureColumn], runs: Sequence[Run]) -> list[FigureColumn]:
    has_gpus = any(run.capacity.gpus for run in runs)
    return [column for column in columns if has_gpus or not column.of_gpus]


class FigureRow(NamedTuple):
    name: str
    figures: Figures
    is_subgroup: bool = False


def vo_rows(run: Run) -> Iterator[FigureRow]:
    """Yield each VO, followed by its accounting groups."""
    for vo, figures in run.vos.items():
        yield FigureRow(vo, figures)
        for group, own in run.groups.get(vo, {}).items():
            yield FigureRow(group or "(no group)", own, is_subgroup=True)
