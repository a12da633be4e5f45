"""Explain why each job is still idle at the end of a cycle."""

from math import inf

import numpy as np

from classads.ad import ClassAd
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import TOLERANCE, Mask, Reads
from negotiator.cycle.jobs.limits import Limits, fixed_limits, limits_in
from negotiator.cycle.jobs.requests import GangRequest, IdleJobs
from negotiator.cycle.jobs.unmatched import unmatched
from negotiator.cycle.matching.backfill import barred
from negotiator.cycle.matching.screened_reasons import NONE_IS_FREE, ScreenedReasons
from negotiator.cycle.preemption.rules import obtainable
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.never import why_never
from negotiator.cycle.slots.requirements import Fit, fit
from negotiator.cycle.state.cycle import Cycle
from negotiator.model.jobs import job_key
from negotiator.model.plan import Reason, Unmatched, Why
from negotiator.model.wording import counted


def explain_idle_jobs(cycle: Cycle) -> list[Unmatched]:
    """One `Unmatched` for each schedd and reason."""
    idle: list[tuple[Why, IdleJobs]] = []
    screened = ScreenedReasons(cycle)
    for submitter in cycle.submitters.in_order():
        requests = [request for request in submitter.waiting() if not isinstance(request, GangRequest)]
        for request in requests:
            reads: Reads = set()
            others = screened.split(request)
            if (found := screened.why(submitter, request, reads)) is NONE_IS_FREE:
                why = _why_none_is_free(cycle, submitter, request.jobs.first.ad)
            else:
                why = found or why_idle(cycle, submitter, request.jobs.first.ad, reads)
            others += request.split(reads)
            requests += others
            submitter.requests += others
            idle.append((why, request.jobs))
    return unmatched(idle)


def why_idle(cycle: Cycle, submitter: Submitter, job: ClassAd, reads: Reads) -> Why:
    """The main reason why a job is idle. Permanent reasons are reported before temporary ones."""
    job = cycle.as_presented(job, submitter, submitter.group)
    verdict = fit(cycle.slots, job, reads)
    matching = verdict.matching
    if not (matching & ~cycle.slots.only_accounted).any() and (
        never := why_never(cycle.empty_pool, job, reads)
    ):
        return never._replace(permanent=True)
    has_way_in = obtainable(cycle, submitter, job, matching & ~cycle.ledger.taken, reads)
    open_to_it = has_way_in & cycle.on_offer
    return (
        _hard_limit_on(cycle, submitter, job, verdict, open_to_it, reads)
        or _reserved(cycle, submitter, job, open_to_it, reads)
        or _guarded(cycle, job)
        or (why_past_share(cycle, submitter) if open_to_it.any() else None)
        or _retirement(cycle, has_way_in & cycle.retiring)
        or _retirement_of_children(cycle, submitter, job, reads)
        or _not_yet(cycle, job, verdict, reads)
        or _no_free_slot(cycle, submitter)
    )


def _why_none_is_free(cycle: Cycle, submitter: Submitter, job: ClassAd) -> Why:
    """`why_idle` for a job that matches the empty pool, and no slot within its reach."""
    limit = _hard_limit(cycle, submitter, [fixed_limits(job)], 0.0)
    return limit or _guarded(cycle, job) or _no_free_slot(cycle, submitter)


def _guarded(cycle: Cycle, job: ClassAd) -> Why | None:
    return cycle.guards.stopped.get(job_key(job)) if cycle.guards.stopped else None


def _hard_limit_on(
    cycle: Cycle, submitter: Submitter, job: ClassAd, verdict: Fit, open_to_it: Mask, reads: Reads
) -> Why | None:
    needs, cost = [fixed_limits(job)], 0.0
    if open_to_it.any():
        if (expr := job.expr("ConcurrencyLimits")) and not needs[0]:
            codes, values = cycle.slots.table.evaluate_from(job, expr, reads).codes()
            needs = [limits_in(values[code]) for code in np.unique(codes[open_to_it])]
        if min(cycle.ledger.ceiling_room(submitter), cycle.ledger.quota_room(submitter)) < inf:
            cost = float(verdict.least_cost[open_to_it].min())
    return _hard_limit(cycle, submitter, needs, cost)


def _hard_limit(cycle: Cycle, submitter: Submitter, needs: list[Limits], cost: float) -> Why | None:
    """The concurrency limit, ceiling or quota that stops a job. `needs` has its limits on each slot."""
    ledger = cycle.ledger
    reached = [ledger.limit_reached(limits) for limits in needs]
    if all(reached) and (name := reached[0]):
        most, used = cycle.policy.concurrency_limit(name), ledger.limit_use[name]
        detail = f"The concurrency limit {name} is {most:.10g}, and {used:.10g} is in use."
        return Why(Reason.CONCURRENCY_LIMIT, detail + _need_beyond(needs[0][name], most - used))

    needed = max(cost, 2 * TOLERANCE) - TOLERANCE
    if (room := ledger.ceiling_room(submitter)) < needed:
        held = f"{submitter.name} holds {ledger.usage[submitter.name]:g}"
        detail = f"{held}, and its ceiling is {submitter.account.ceiling:g}."
        return Why(Reason.CEILING, detail + _need_beyond(cost, room))
    if (room := ledger.quota_room(submitter)) < needed and (
        group := ledger.tightest_quota(submitter.group)[1]
    ):
        held = f"Group {group.name} holds {ledger.subtree_usage[group]:g}"
        detail = f"{held} of its quota of {ledger.hard_quota(group):g}, and accepts no surplus."
        return Why(Reason.QUOTA, detail + _need_beyond(cost, room))
    return None


def _need_beyond(need: float, room: float) -> str:
    """State the job's need if the limit is not used up, because the refusal would otherwise look wrong."""
    return f" The job needs {need:.10g}." if room > TOLERANCE else ""


def _reserved(cycle: Cycle, submitter: Submitter, job: ClassAd, open_to_it: Mask, reads: Reads) -> Why | None:
    if not (
        cycle.ledger.reservations
        and open_to_it.any()
        and barred(cycle, submitter, job, reads)[open_to_it].all()
    ):
        return None
    held = next(
        active.reservation for active in cycle.ledger.reservations.values() if active.rows[open_to_it].any()
    )
    detail = f"The room that it could have is reserved for {held.gang}"
    if held.starts_by is not None:
        detail += (
            f"; with an AllowedExecuteDuration of at most {held.starts_by - cycle.now} s it could use it"
        )
    return Why(Reason.RESERVED, f"{detail}.")


def why_past_share(cycle: Cycle, submitter: Submitter) -> Why:
    """The reason for a job that matches an available slot, but whose submitter has used its share."""
    if submitter.leaves_jobs_to_schedd:
        return Why(
            Reason.BUSY, "NEGOTIATOR_DEPTH_FIRST leaves it for the schedd to start beside a job like it."
        )
    group = submitter.group
    usage = cycle.ledger.group_usage[group]
    if cycle.root.children and usage + 1 > group.allocation:
        return Why(
            Reason.QUOTA, f"Group {group.name} holds {usage:g} of the {group.allocation:.6g} allocated to it."
        )
    return _fair_share(cycle, submitter)


def _retirement(cycle: Cycle, protected: Mask) -> Why | None:
    if not protected.any():
        return None
    soonest = cycle.slots.retirement_left[protected].min()
    count = counted(int(np.count_nonzero(protected)), "slot")
    return Why(
        Reason.RETIREMENT, f"It could preempt {count} after retirement; the first ends in {soonest:.0f} s."
    )


def _retirement_of_children(cycle: Cycle, submitter: Submitter, job: ClassAd, reads: Reads) -> Why | None:
    """The reason for a job that could merge several dynamic slots once their retirement ends."""
    slots = cycle.slots
    if not cycle.may_merge or not (protected := slots.dynamic & cycle.retiring & ~cycle.ledger.taken).any():
        return None
    protected &= np.isin(slots.host, cycle.empty_pool_rows[fit(cycle.empty_pool, job, reads).matching])
    return _retirement(cycle, obtainable(cycle, submitter, job, protected, reads))


def _not_yet(cycle: Cycle, job: ClassAd, verdict: Fit, reads: Reads) -> Why | None:
    """The reason for a job that a slot with enough resources refuses only for now, as under a start delay."""
    slots = cycle.slots
    refusing = verdict.job_accepts & ~verdict.slot_accepts & slots.partitionable & cycle.on_offer
    if cycle.policy.corrections.fill_slots:
        refusing &= verdict.has_room
    if refusing.any() and not slots.any_consuming:
        refusing &= ~slots.table.always_rejected("requirements", job, slots.changing, reads)
    if refusing.any() and not cycle.policy.corrections.fill_slots:
        refusing &= carving.big_enough(slots, job, reads)
    if not refusing.any():
        return None
    empty, refusing = cycle.empty_pool, refusing.take(cycle.empty_pool_rows)
    if not (
        empty.any_consuming or (refusing & empty.table.attribute("Requirements", job, reads).is_true()).any()
    ):
        return None
    count = int(np.count_nonzero(refusing & fit(empty, job, reads).matching))
    detail = f"The Requirements of {counted(count, 'slot')} with room for it refuse it for now."
    return Why(Reason.SLOT_REQUIREMENTS, detail) if count else None


def _no_free_slot(cycle: Cycle, submitter: Submitter) -> Why:
    lost_to_others = any(match.submitter != submitter.name for match in reversed(cycle.ledger.matches))
    if lost_to_others and cycle.ledger.usage[submitter.name] + 1 > submitter.due:
        return _fair_share(cycle, submitter)
    return Why(Reason.BUSY, "Every slot that it matches is busy with jobs that it may not preempt.")


def _fair_share(cycle: Cycle, submitter: Submitter) -> Why:
    held = f"{submitter.name} holds {cycle.ledger.usage[submitter.name]:g}"
    return Why(
        Reason.FAIR_SHARE,
        f"{held}, and its share at priority {submitter.priority:.2f} is {submitter.due:.2f}.",
    )
