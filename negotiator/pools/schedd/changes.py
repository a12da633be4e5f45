"""The changes that users make to queued jobs: remove, hold, release and change priority."""

from collections.abc import Callable

from attrs import Factory, frozen

from classads.ad import ClassAd
from negotiator.model.jobs import JobStatus
from negotiator.model.outcomes import when_given_up
from negotiator.pools.schedd import job_states
from negotiator.pools.schedd.callers import Denied
from negotiator.pools.schedd.endings import HoldReason
from negotiator.pools.schedd.job_states import HoldCode, status_of

_PRIORITY_LIMIT = 2**31 - 1

Change = Callable[[ClassAd, int], ClassAd]
"""Takes a job and the time, and returns the changed job. Raises `Denied` if it does not apply."""


@frozen
class ChangeResult:
    changed: list[str] = Factory(list)
    refused: dict[str, str] = Factory(dict)


def removal(why: str) -> Change:
    return lambda job, now: job_states.removed(job, why, now)


def giving_up(why: str) -> Change:
    return lambda job, now: job_states.removed(job, why, now, when_given_up(job))


def holding(why: str) -> Change:
    def hold(job: ClassAd, now: int) -> ClassAd:
        if status_of(job) is JobStatus.HELD:
            raise Denied("it is already held")
        return job_states.held(job, HoldReason(why, HoldCode.USER_REQUEST), now)

    return hold


def releasing(why: str) -> Change:
    def release(job: ClassAd, now: int) -> ClassAd:
        if status_of(job) is not JobStatus.HELD:
            raise Denied("it is not held")
        return job_states.released(job, why, now)

    return release


def prioritizing(priority: int, *, relative: bool) -> Change:
    def prioritize(job: ClassAd, _now: int) -> ClassAd:
        wanted = priority + (job.integer("JobPrio", 0) if relative else 0)
        if abs(wanted) > _PRIORITY_LIMIT:
            raise Denied(f"a priority lies between -{_PRIORITY_LIMIT} and {_PRIORITY_LIMIT}")
        return job.updated({"JobPrio": wanted})

    return prioritize
