"""The changes that users make to queued jobs: remove, hold, release, vacate, edit and change priority."""

from collections.abc import Callable

from attrs import Factory, frozen

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.jobs import JobStatus
from negotiator.model.outcomes import when_given_up
from negotiator.pools.schedd import job_states
from negotiator.pools.schedd.callers import Denied
from negotiator.pools.schedd.endings import HoldReason
from negotiator.pools.schedd.job_states import HoldCode, status_of
from negotiator.pools.schedd.submission import is_protected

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


def vacating(why: str) -> Change:
    def vacate(job: ClassAd, now: int) -> ClassAd:
        if status_of(job) is not JobStatus.RUNNING:
            raise Denied("it is not running")
        return job_states.vacated(job, why, now)

    return vacate


def editing(attributes: ClassAd) -> Change:
    """Raises InputError for an attribute that is not the user's to set."""
    if not attributes:
        raise InputError("no attribute is given", fix="give a name and a value, such as RequestMemory 2048")
    for name in attributes:
        if name.lower().startswith("gang"):
            raise InputError(f"{name} cannot be edited", fix="change a gang with `negotiator update`")
        if is_protected(name.lower()):
            raise InputError(f"{name} cannot be edited: only the pool sets it")
    return lambda job, _now: job.updated(attributes)


def prioritizing(priority: int, *, relative: bool) -> Change:
    def prioritize(job: ClassAd, _now: int) -> ClassAd:
        wanted = priority + (job.integer("JobPrio", 0) if relative else 0)
        if abs(wanted) > _PRIORITY_LIMIT:
            raise Denied(f"a priority lies between -{_PRIORITY_LIMIT} and {_PRIORITY_LIMIT}")
        return job.updated({"JobPrio": wanted})

    return prioritize
