"""`wait` and `submit --wait`: follow jobs to their end, and say how they ended."""

from collections.abc import Sequence
from typing import NamedTuple

from classads.ad import ClassAd
from negotiator.api import waiting
from negotiator.api.client import Client
from negotiator.cli.exits import ExitStatus
from negotiator.cli.terminal import warn
from negotiator.model.jobs import JobStatus, job_id
from negotiator.model.outcomes import OUTCOME, Outcome, when_given_up

_READ = ("ClusterId", "ProcId", "JobStatus", "ExitCode", "ExitBySignal", "ExitSignal", "NumJobStarts")
_VALUES = {
    name: name
    for name in (*_READ, "HoldReason", "HoldReasonCode", "RemoveReason", "IdleReasonDetail", OUTCOME)
}
# A failure would happen again at another site, so it counts for more than a lack of slots.
_WORST_FIRST = (ExitStatus.FAILED, ExitStatus.EVICTED, ExitStatus.UNAVAILABLE)
_EXITS: dict[str | None, ExitStatus] = {
    Outcome.UNAVAILABLE: ExitStatus.UNAVAILABLE,
    Outcome.EVICTED: ExitStatus.EVICTED,
    Outcome.RETIRED: ExitStatus.DONE,
}


class JobResult(NamedTuple):
    status: ExitStatus
    summary: str


def wait_for(client: Client, targets: Sequence[str], *, timeout: float | None, keep: bool) -> ExitStatus:
    """Wait until the jobs end or the time is up. Those still waiting or running are removed, unless kept."""
    ids = waiting.resolved(client, targets)
    waiting.until_ended(client, ids, timeout)
    latest = {job_id(job): job for job in waiting.latest_ads(client, ids, _VALUES)}
    results = {name: result_of(job) for name, job in latest.items()}
    for name, result in results.items():
        if result.status != ExitStatus.DONE:
            warn(f"Job {name} {result.summary}")
    if not keep:
        for name in (name for name, job in latest.items() if _is_under_way(job)):
            client.remove(name, reason=f"submit --wait: {results[name].summary}", timed_out=True)
    statuses = {result.status for result in results.values()}
    return next((status for status in _WORST_FIRST if status in statuses), ExitStatus.DONE)


def result_of(job: ClassAd) -> JobResult:
    status = job.integer("JobStatus")
    if status == JobStatus.COMPLETED:
        if job.flag("ExitBySignal"):
            return JobResult(ExitStatus.FAILED, f"was killed by signal {job.integer('ExitSignal')}")
        code = job.integer("ExitCode", 0)
        return JobResult(ExitStatus.FAILED if code else ExitStatus.DONE, f"exited with status {code}")
    if status == JobStatus.REMOVED:
        status = _EXITS.get(job.string(OUTCOME), ExitStatus.FAILED)
        return JobResult(status, _because("was removed", job.string("RemoveReason")))
    if not _is_under_way(job):
        return JobResult(ExitStatus.FAILED, _because("is held", job.string("HoldReason")))
    outcome = when_given_up(job)
    if outcome is Outcome.FAILED:
        return JobResult(ExitStatus.FAILED, "was still running when the time was up")
    if outcome is Outcome.EVICTED:
        return JobResult(ExitStatus.EVICTED, "was evicted, and did not finish in time")
    return JobResult(
        ExitStatus.UNAVAILABLE, _because("did not start in time", job.string("IdleReasonDetail"))
    )


def _is_under_way(job: ClassAd) -> bool:
    if job.integer("JobStatus") == JobStatus.HELD:
        return job.integer("HoldReasonCode") in waiting.HELD_ON_REQUEST
    return job.integer("JobStatus") not in (JobStatus.COMPLETED, JobStatus.REMOVED)


def _because(what: str, why: str | None) -> str:
    return f"{what}: {why}" if why else what
