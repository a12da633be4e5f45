"""Leaves out of a cycle the jobs that the access lists or `NEGOTIATOR_JOB_CONSTRAINT` exclude."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from classads.ad import ClassAd
from classads.values import is_true
from negotiator.cycle.arrays import Reads
from negotiator.cycle.jobs.requests import IdleJob, IdleJobs, Request
from negotiator.cycle.jobs.unmatched import unmatched
from negotiator.cycle.state.cycle import Cycle
from negotiator.model.plan import Reason, Why


def admitted(cycle: Cycle, request: Request, companions: Iterable[ClassAd] = ()) -> bool:
    """Remove the jobs that the policy excludes from the request, and return whether any are left.

    `companions` are the members of the same gang. If the access lists refuse one of them, all are
    excluded.
    """
    objection_to = cycle.access_check.objection
    if cycle.policy.negotiator_job_constraint is None and not cycle.policy.access.lists:
        return True
    by_verdict: dict[str, list[IdleJob]] = defaultdict(list)
    shared = next(filter(None, map(objection_to, companions)), None)
    for run in request.jobs.runs:
        if objection := shared or objection_to(run.ad):
            by_verdict[f"It is not allowed: {objection}."].append(run)
            continue
        for part, passes in _constrained(cycle, run):
            by_verdict["" if passes else "NEGOTIATOR_JOB_CONSTRAINT keeps it out of negotiation."].append(
                part
            )
    kept = by_verdict.pop("", [])
    if by_verdict:
        request.jobs = IdleJobs(kept)
        cycle.set_aside += unmatched(
            (Why(Reason.JOB_REQUIREMENTS, detail), IdleJobs(runs)) for detail, runs in by_verdict.items()
        )
    return bool(request.jobs)


def _constrained(cycle: Cycle, run: IdleJob) -> Iterator[tuple[IdleJob, bool]]:
    """The run in parts, each with whether `NEGOTIATOR_JOB_CONSTRAINT` lets it through."""
    constraint = cycle.policy.negotiator_job_constraint
    if constraint is None:
        yield run, True
        return
    reads: Reads = set()
    passes = is_true(cycle.slots.evaluate_from(run.ad, constraint, None, reads))
    for part in run.told_apart_by(reads):
        yield part, passes if part is run else is_true(cycle.slots.evaluate(constraint, part.ad))
