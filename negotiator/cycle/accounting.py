"""The start of a cycle: charge submitters for their claims and matches in flight, and queue idle jobs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from classads.ad import ClassAd
from classads.nodes import reference
from classads.values import is_true
from negotiator.cycle.limits import limits_in
from negotiator.cycle.offers import claim_on
from negotiator.cycle.requests import Filing, Request, requests_of
from negotiator.cycle.slots import Labels
from negotiator.cycle.state import Cycle
from negotiator.model.jobs import is_idle, schedd_of, submitter_of
from negotiator.model.memory import InFlight
from negotiator.model.plan import Reason, Unmatched


def account_for_claims(cycle: Cycle) -> None:
    """Enter in the ledger the usage and concurrency limits of running and in-flight jobs."""
    slots, ledger = cycle.slots, cycle.ledger
    for name, weight in slots.charged_to.totals(np.where(slots.claimed, slots.weight, 0.0)).items():
        if weight:
            ledger.charge(cycle.submitters[name], weight)
    _account_for_matches_in_flight(cycle)

    # Our own preemptions are counted as matches in flight, so count only those that we do not remember.
    unannounced = ~ledger.taken
    for attribute, rows in (("ConcurrencyLimits", slice(None)), ("PreemptingConcurrencyLimits", unannounced)):
        lists = Labels(slots.table, reference(attribute))
        for code, times in Counter(lists.codes[rows][lists.codes[rows] >= 0].tolist()).items():
            ledger.count(limits_in(lists.names[code]), times)
    for name, weight in slots.charged_to.totals(slots.weight * (slots.changing_hands & unannounced)).items():
        ledger.leaving[name] += weight


def enqueue_jobs(cycle: Cycle, jobs: Sequence[ClassAd]) -> None:
    """Group the idle jobs into requests, and add each request to its submitter's queue."""
    filed = cycle.cache.filed_jobs.of(jobs, Filing().file)
    if on_their_way := {match.job for match in cycle.in_flight}:
        filed = [(kind, job) for kind, job in filed if job.key not in on_their_way]
    for request in requests_of(filed):
        first = request.jobs[0].ad
        if is_idle(first) and admitted(cycle, request):
            cycle.submitters.enqueue(submitter_of(first, cycle.policy.uid_domain), request)


def _account_for_matches_in_flight(cycle: Cycle) -> None:
    slots, ledger, matches = cycle.slots, cycle.ledger, cycle.snapshot.memory.in_flight
    if not matches:
        return
    claimed = (slots.ads[row] for row in np.flatnonzero(slots.claimed).tolist())
    running = {(ad.string("JobId"), schedd_of(ad)) for ad in claimed}
    for match in matches:
        row = slots.row_of.get(match.slot)
        seen_running = match.job in running or (match.job.id, None) in running
        if row is None or seen_running or match.expires_at <= cycle.now or _overtaken(cycle, match, row):
            continue
        cycle.in_flight.append(match)
        victims = [claim_on(slots, slots.row_of[name]) for name in match.victims if name in slots.row_of]
        for claim in victims:
            ledger.displace(claim)
        # `takes` is empty if the pool has already subtracted the match from the slot's ad.
        if match.takes or not slots.partitionable[row]:
            ledger.occupy(row, match.takes, victims)
        ledger.charge(cycle.submitters[match.submitter], match.cost)
        ledger.count(match.limits)


def _overtaken(cycle: Cycle, match: InFlight, row: int) -> bool:
    """Whether the slot has been claimed since the match was made, which ends the wait for it."""
    slots = cycle.slots
    if not slots.claimed[row] or slots.partitionable[row]:
        return False
    return not match.victims or (slots.charged_to[row] == match.submitter and "JobId" not in slots.ads[row])


def admitted(cycle: Cycle, request: Request, companions: Iterable[ClassAd] = ()) -> bool:
    """Remove the jobs that the policy excludes from the request, and return whether any are left.

    `companions` are the members of the same gang. If the access lists refuse one of them, all are
    excluded.
    """
    constraint, objection_to = cycle.policy.negotiator_job_constraint, cycle.doorkeeper.objection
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
        cycle.set_aside.append(Unmatched(tuple(ids), Reason.JOB_REQUIREMENTS, detail, schedd or None))
    return bool(request.jobs)
