"""A job's own rules for leaving, holding and running again, tried in the schedd's order."""

from classads.ad import ClassAd
from classads.scalar import evaluate
from classads.values import UNDEFINED, Value, is_true
from negotiator.model.jobs import JobStatus
from negotiator.pools.schedd import job_states
from negotiator.pools.schedd.endings import HoldReason
from negotiator.pools.schedd.job_states import HoldCode, status_of

_TIME_LIMITS = (
    ("AllowedJobDuration", "job", HoldCode.JOB_DURATION_EXCEEDED),
    ("AllowedExecuteDuration", "execute", HoldCode.EXECUTE_DURATION_EXCEEDED),
)
_RULES = frozenset(
    ["periodicvacate", "timerremove", "periodichold", "periodicrelease", "periodicremove"]
    + [name.lower() for name, _, _ in _TIME_LIMITS]
)


def overrun_at(job: ClassAd) -> int | None:
    """The first second at which a running job is past a limit on its duration."""
    limits = [limit for name, _, _ in _TIME_LIMITS if (limit := job.number(name)) is not None]
    return job.integer("JobCurrentStartDate", 0) + int(min(*limits, 2**40)) + 1 if limits else None


def periodically(job: ClassAd, now: int) -> ClassAd | None:
    """The job as its rules now want it, or None if they leave it alone."""
    if job.layout.index.keys().isdisjoint(_RULES):
        return None
    status = status_of(job)
    if status is JobStatus.REMOVED:
        return None
    if status is JobStatus.RUNNING:
        if hold := _overrun(job, now):
            return job_states.held(job, hold, now)
        if job_states.is_placed(job) and (why := _fired(job, "PeriodicVacate", now)):
            return job_states.vacated(job, why, now)
    if 0 <= job.number("TimerRemove", -1) < now:
        return job_states.removed(job, _sentence(job, "TimerRemove"), now)
    if status is not JobStatus.HELD:
        if hold := _hold(job, "PeriodicHold", now):
            return job_states.held(job, hold, now)
    elif job.integer("HoldReasonCode") != HoldCode.USER_REQUEST and (
        why := _fired(job, "PeriodicRelease", now)
    ):
        return job_states.released(job, why, now)
    why = _fired(job, "PeriodicRemove", now)
    return job_states.removed(job, why, now) if why else None


def on_exit(job: ClassAd, now: int) -> ClassAd:
    """Where a job goes that has ended by itself."""
    if changed := periodically(job, now):
        return changed
    if hold := _hold(job, "OnExitHold", now):
        return job_states.held(job, hold, now)
    if _value(job, "OnExitRemove", now) == 0:
        return job_states.requeued(job, now)
    return job_states.completed(job, now)


def _overrun(job: ClassAd, now: int) -> HoldReason | None:
    ran = now - job.integer("JobCurrentStartDate", now)
    for name, kind, code in _TIME_LIMITS:
        limit = job.number(name)
        if limit is not None and ran > limit:
            return HoldReason(f"The job exceeded allowed {kind} duration of {limit} seconds", code)
    return None


def _hold(job: ClassAd, rule: str, now: int) -> HoldReason | None:
    why = _fired(job, rule, now)
    if why is None:
        return None
    reason = job.string(f"{rule}Reason") or why
    return HoldReason(reason, HoldCode.JOB_POLICY, job.integer(f"{rule}SubCode", 0))


def _fired(job: ClassAd, rule: str, now: int) -> str | None:
    return _sentence(job, rule) if is_true(_value(job, rule, now)) else None


def _sentence(job: ClassAd, rule: str) -> str:
    return f"The job attribute {rule} expression '{job.text(rule)}' evaluated to TRUE"


def _value(job: ClassAd, name: str, now: int) -> Value:
    expr = job.expr(name)
    return UNDEFINED if expr is None else evaluate(expr, job, now=now)
