"""The causes, outside the negotiation cycle, for which a job of a real pool stays idle."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from classads.ad import ClassAd
from negotiator.advice.quoting import quote
from negotiator.advice.why.inquiry import Inquiry
from negotiator.model.job_lookup import ScheddReport
from negotiator.model.jobs import job_key
from negotiator.model.pool_health import MatchOutcome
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
    MatchOutcome.DECLINED_BY_SCHEDD: "was declined by its schedd",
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
    fate = evidence.fates.get(key)
    if fate and fate.outcome is MatchOutcome.SENT and fate.failures:
        earlier = (
            "the match before that was" if fate.failures == 1 else f"the {fate.failures} before that were"
        )
        detail = f"It was matched to {fate.slot} {ago(fate.sent_at, inquiry.now)}, but {earlier}"
        causes.append(OutsideCause(OutsideReason.MATCH_DECLINED, f"{detail} declined or lost."))
    elif fate and fate.outcome in _FAILURES:
        detail = (
            f"Its last match, to {fate.slot} {ago(fate.sent_at, inquiry.now)}, {_FAILURES[fate.outcome]}."
        )
        detail += f" That makes {fate.failures} in a row." * (fate.failures > 1)
        causes.append(OutsideCause(OutsideReason.MATCH_DECLINED, detail))
    if not evidence.has_negotiator:
        causes.append(OutsideCause(OutsideReason.NO_NEGOTIATOR, "No negotiator is advertised in the pool."))
    return causes or list(_not_offered(inquiry, whole_ad, submitter))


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


def _not_offered(inquiry: Inquiry, job: ClassAd, submitter: str) -> Iterator[OutsideCause]:
    """Notice a limit that the schedd does not publish, by the job's absence from the daemon's last cycle."""
    plan = inquiry.evidence.last_plan
    if (
        plan is None
        or job_key(job) not in inquiry.matched
        or job.integer("EnteredCurrentStatus", 0) >= plan.now
    ):
        return
    waited = any(share.submitter == submitter and share.idle_jobs for share in plan.shares)
    if not (waited or any(match.submitter == submitter for match in plan.matches)):
        yield OutsideCause(
            OutsideReason.NOT_OFFERED,
            f"The last cycle, {ago(plan.now, inquiry.now)}, was offered no job of {submitter}."
            " If that lasts, look at the schedd's START_VANILLA_UNIVERSE and its limits for this user.",
        )
