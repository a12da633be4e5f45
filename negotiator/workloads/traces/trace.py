"""The result of reading a cluster's log."""

from attrs import frozen

from classads.ad import ClassAd
from negotiator.model.wording import counted

RUNTIME = "SimulatedRuntime"
PARALLEL = "SimulatedParallel"
"""True of a job whose processors may be on several machines. It counts once, even when run as a gang."""


@frozen
class Trace:
    """Job and gang ads, each with `QDate` and `SimulatedRuntime`."""

    ads: tuple[ClassAd, ...]
    warnings: tuple[str, ...] = ()
    cpus: int | None = None  # of the cluster that it was recorded on
    file: str | None = None  # for errors in ads that users wrote


def left_out(source: str, count: int, why: str) -> tuple[str, ...]:
    return (f"{source}: left out {counted(count, 'job')} {why}",) if count else ()
