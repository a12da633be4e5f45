"""The causes, outside the negotiation cycle, for which a job of a real pool stays idle."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from classads.ad import ClassAd
from negotiator.advice.quoting import quote
from negotiator.advice.why.inquiry import Inquiry
from negotiator.model.gang.members import gang_key
from negotiator.model.job_lookup import ScheddReport
from negotiator.model.jobs import is_parallel, job_key, schedd_of
from negotiator.model.pool_health import MatchFate, MatchOutcome
from negotiator.model.requests import ResourceRequest
from negotiator.model.wording import ago, counted, duration


class OutsideReason(StrEnum):
    SCHEDD_UNREACHABLE = "schedd-unreachable"
    SCHEDD_LIMIT = "schedd-limit"
    NOT_ADVERTISED = "not-advertised"
    MATCH_DECLINED = "match-declined"
    NOT_OFFERED = "not-offered"
    NO_NEGOTIATOR = "no-negotiator"


class OutsideCause(NamedTuple):
    reason: OutsideReason
    detail: str


_FAILURES = {
    MatchOutcome.UNDELIVERED: "could not be delivered to its schedd",
    MatchOutcome.DECLINED_BY_SCHEDD: "was declined by its schedd, or the schedd could not reach the startd",
    MatchOutcome.DECLINED_BY_STARTD: "reached the startd, which declined it or gave the job back at once",
}


def outside_causes(inquiry: Inquiry, job: ClassAd) -> list[OutsideCause]:
    """Return what keeps an idle job from starting whatever a cycle decides, the most certain cause first."""
    key, evidence = job_key(job), inquiry.evidence
    report = next((each for each in evidence.schedds or () if each.name == key.schedd), None)
    if report is None or report.ad is None:
        return []
    whole_ad = next((each for each in report.queued if job_key(each) == key), job)
    causes = list(_limits(report.name, report.ad, whole_ad, inquiry.now))
    submitter = inquiry.submitter(job).name
    if submitter.lower() not in map(str.lower, report.advertised):
        detail = (
            f"Its schedd has not yet advertised {submitter} to the collector, so no cycle asks for its jobs."
        )
        causes.append(OutsideCause(OutsideReason.NOT_ADVERTISED, detail))
    if (fate := evidence.fates.get(key)) and (detail := _failed_match(fate, inquiry.now)):
        causes.append(OutsideCause(OutsideReason.MATCH_DECLINED, detail))
    if not evidence.has_negotiator:
        causes.append(OutsideCause(OutsideReason.NO_NEGOTIATOR, "No negotiator is advertised in the pool."))
    return causes or list(_not_offered(inquiry, whole_ad))


def unreachable_sentence(report: ScheddReport) -> str:
    return f"The schedd {report.name} cannot be reached: {report.failure}."


def _limits(name: str, schedd: ClassAd, job: ClassAd, now: int) -> Iterator[OutsideCause]:
    most, running = schedd.integer("MaxJobsRunning"), schedd.integer("ShadowsRunning", 0)
    if most is not None and running >= most:
        detail = f"Its schedd {name} runs {counted(running, 'job')}, and its MAX_JOBS_RUNNING is {most}."
        yield OutsideCause(OutsideReason.SCHEDD_LIMIT, detail)
    if schedd.flag("CurbMatchmaking") and (curb := schedd.expr("CurbMatchmaking")):
        detail = f"Its schedd {name} takes no matches while CURB_MATCHMAKING is true: {quote(curb, schedd)}."
        yield OutsideCause(OutsideReason.SCHEDD_LIMIT, detail)
    if (left := job.integer("JobCoolDownExpiration", 0) - now) > 0:
        detail = f"Its schedd keeps it back after a failed run. That cool-down ends in {duration(left)}."
        yield OutsideCause(OutsideReason.SCHEDD_LIMIT, detail)


def _failed_match(fate: MatchFate, now: int) -> str:
    """Say how the job's latest matches failed, if they did. It is usually matched again at once."""
    where = f"to {fate.slot} {ago(fate.sent_at, now)}"
    if fate.outcome in _FAILURES:
        detail = f"Its last match, {where}, {_FAILURES[fate.outcome]}."
    elif fate.outcome is MatchOutcome.SENT and fate.before in _FAILURES:
        detail = f"It was matched {where}, but the match before that {_FAILURES[fate.before]}."
    else:
        return ""
    return detail + f" That makes {fate.failures} failures in a row." * (fate.failures > 1)


def _not_offered(inquiry: Inquiry, job: ClassAd) -> Iterator[OutsideCause]:
    """Report an idle job that could be matched, but that its schedd did not offer to the last cycle."""
    last = inquiry.evidence.last_snapshot
    if last is None or job_key(job) not in inquiry.matched or gang_key(job) or is_parallel(job):
        return
    was_idle = job.integer("EnteredCurrentStatus", 0) < last.now
    if was_idle and not any(_may_stand_for(request, job) for request in last.requests):
        yield OutsideCause(
            OutsideReason.NOT_OFFERED,
            f"Its schedd did not offer it to the last cycle, {ago(last.now, inquiry.now)}."
            " If that lasts, look at the schedd's START_VANILLA_UNIVERSE and its limits for this user.",
        )


def _may_stand_for(request: ResourceRequest, job: ClassAd) -> bool:
    """Whether the job is one that the request names, or is of the autocluster of those that it does not."""
    if schedd_of(request.ad) != schedd_of(job):
        return False
    cluster, proc = job.integer("ClusterId", 0), job.integer("ProcId", 0)
    if any(ids.holds(cluster, proc) for ids in request.ids):
        return True
    theirs, own = request.ad.integer("AutoClusterId"), job.integer("AutoClusterId")
    return bool(request.unnamed) and (theirs == own or None in (theirs, own))
