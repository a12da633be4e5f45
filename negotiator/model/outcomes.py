"""The final outcome of a job."""

from enum import StrEnum

from classads.ad import ClassAd
from negotiator.model.jobs import JobStatus

OUTCOME = "Outcome"


class Outcome(StrEnum):
    COMPLETED = "completed"
    FAILED = "failed"
    UNAVAILABLE = "unavailable"
    EVICTED = "evicted"
    REMOVED = "removed"
    RETIRED = "retired"  # its gang was scaled down or updated


def when_given_up(job: ClassAd) -> Outcome:
    """The outcome of a job that is unfinished at its deadline. It failed if it ran without interruption."""
    starts = job.integer("NumJobStarts", 0)
    if not starts:
        return Outcome.UNAVAILABLE
    return (
        Outcome.FAILED if job.integer("JobStatus") == JobStatus.RUNNING and starts == 1 else Outcome.EVICTED
    )
