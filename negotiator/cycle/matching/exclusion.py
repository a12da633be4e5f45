"""Leaves out of a cycle the jobs that the access lists or `NEGOTIATOR_JOB_CONSTRAINT` exclude."""

from collections import defaultdict
from collections.abc import Iterable

from classads.ad import ClassAd
from classads.values import is_true
from negotiator.cycle.jobs.requests import Request
from negotiator.cycle.state.cycle import Cycle
from negotiator.model.plan import Reason, Unmatched, Why


def admitted(cycle: Cycle, request: Request, companions: Iterable[ClassAd] = ()) -> bool:
    """Remove the jobs that the policy excludes from the request, and return whether any are left.

    `companions` are the members of the same gang. If the access lists refuse one of them, all are
    excluded.
    """
    constraint, objection_to = cycle.policy.negotiator_job_constraint, cycle.access_check.objection
    if constraint is None and not cycle.policy.access.lists:
        return True
    jobs = list(request.jobs)
    request.jobs.clear()
    kept_out: dict[tuple[str, str], list[str]] = defaultdict(list)
    shared = next(filter(None, map(objection_to, companions)), None)
    for job in jobs:
        if objection := shared or objection_to(job.ad):
            kept_out[f"It is not allowed: {objection}.", job.schedd].append(job.id)
        elif constraint is not None and not is_true(cycle.slots.evaluate(constraint, job.ad)):
            kept_out["NEGOTIATOR_JOB_CONSTRAINT keeps it out of negotiation.", job.schedd].append(job.id)
        else:
            request.jobs.append(job)
    for (detail, schedd), ids in kept_out.items():
        cycle.set_aside.append(
            Unmatched.of(ids, Why(Reason.JOB_REQUIREMENTS, detail, permanent=True), schedd)
        )
    return bool(request.jobs)
