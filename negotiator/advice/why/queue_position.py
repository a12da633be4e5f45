"""Find who holds the slots that would suit a waiting job, and whose jobs would be served before it."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from classads.ad import ClassAd
from negotiator.advice.what_if import UNMATCHABLE
from negotiator.advice.why.explanation import Holder, Rival
from negotiator.advice.why.inquiry import Inquiry
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import Mask
from negotiator.model.jobs import JobKey, job_key
from negotiator.model.plan import Reason, Why

_NAMED = 10
_LIMITS = frozenset({Reason.CONCURRENCY_LIMIT, Reason.CEILING})


def is_in_line(why: Why) -> bool:
    """Whether a job that waits for this reason could start if slots came free."""
    return why.reason not in (*UNMATCHABLE, Reason.GANG_INCOMPLETE) and not why.permanent


def holders_of(inquiry: Inquiry, suitable: Mask) -> tuple[Holder, ...]:
    """Return the submitters who hold the suitable slots, the largest holder first."""
    cycle, slots = inquiry.cycle, inquiry.cycle.slots
    hosts = np.isin(slots.host, cycle.empty_pool_rows[suitable])
    held = Counter(slots.charged_to[row] for row in np.flatnonzero(hosts & slots.claimed).tolist())
    held.update(match.submitter for match in inquiry.plan.matches if hosts[slots.row_of[match.slot]])
    return tuple(Holder(name, count) for name, count in held.most_common(_NAMED) if name)


def ahead_of(inquiry: Inquiry, job: ClassAd, companions: Collection[JobKey]) -> tuple[Rival, ...]:
    """Return the jobs that the cycle matches, and the waiting jobs that would get a free slot before this
    one.
    """
    own, key = inquiry.submitter(job), job_key(job)
    reason = inquiry.waiting[key].reason
    served = Counter(match.submitter for match in inquiry.plan.matches)
    rivals = []
    for submitter in inquiry.cycle.submitters.in_order():
        queue = sorted(each for request in submitter.waiting() for each in request.jobs)
        keys = [each.key for each in queue]
        if submitter is own:
            keys = keys[: keys.index(key)] if key in keys else []
        whys = filter(None, (inquiry.waiting.get(other) for other in keys if other not in companions))
        contenders = (why for why in whys if is_in_line(why) and why.reason not in _LIMITS - {reason})
        precedence = _precedence(inquiry, submitter, own)
        if count := served[submitter.name] + (sum(1 for _ in contenders) if precedence else 0):
            rivals.append(
                Rival(submitter.name, count, precedence or "served in this cycle, from its own share")
            )
    return tuple(sorted(rivals, key=lambda rival: rival.submitter == own.name)[:_NAMED])


def share_of(inquiry: Inquiry, submitter: Submitter) -> str:
    usage = inquiry.cycle.ledger.usage[submitter.name]
    return (
        f"{submitter.name} has priority {submitter.priority:.2f} (lower is better)"
        f" and holds {usage:g} of a fair share of {submitter.due:.2f}."
    )


def _precedence(inquiry: Inquiry, other: Submitter, own: Submitter) -> str | None:
    if other is own:
        return "the same submitter's, with a higher JobPrio or submitted earlier"
    usage = inquiry.cycle.ledger.group_usage
    if other.group is not own.group:
        if usage[other.group] * own.group.quota < usage[own.group] * other.group.quota:
            return f"its group holds only {usage[other.group]:g} of a quota of {other.group.quota:g}"
    elif other.priority < own.priority:
        return f"better priority: {other.priority:.2f} against {own.priority:.2f}"
    elif (
        inquiry.cycle.ledger.usage[other.name] < other.due and inquiry.cycle.ledger.usage[own.name] >= own.due
    ):
        return f"below its fair share of {other.due:.2f}"
    return None
