"""Find who holds the slots that would suit a waiting job, and whose jobs would be served before it."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from classads.ad import ClassAd
from negotiator.advice.what_if import UNMATCHABLE
from negotiator.advice.why.explanation import Holder, Rival
from negotiator.advice.why.inquiry import Inquiry
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import Mask
from negotiator.model.gang.members import gang_key
from negotiator.model.jobs import job_key
from negotiator.model.plan import Reason, Why
from negotiator.model.slots import user_running_on

_NAMED = 10
_LIMITS = frozenset({Reason.CONCURRENCY_LIMIT, Reason.CEILING})


def is_in_line(why: Why) -> bool:
    """Whether a job that waits for this reason could start if slots came free."""
    return why.reason not in (*UNMATCHABLE, Reason.GANG_INCOMPLETE) and not why.permanent


class Occupants(NamedTuple):
    """Who has the slots that suit a job, as numbers of slots by submitter."""

    running: Counter[str]
    claiming: Counter[str]  # with no job on the claim
    matched: Counter[str]  # and not running yet
    foreseen: Counter[str]  # in the next cycle

    @property
    def holders(self) -> tuple[Holder, ...]:
        return tuple(Holder(*each) for each in self.running.most_common(_NAMED))

    @property
    def predicate(self) -> str:
        """Continues "Every slot that suits it ...". It is empty if nobody has any of them."""
        forms = ("is busy with jobs of {}", "is claimed by {} with no job running", "is kept for jobs of {}")
        parts = zip((*forms, "would go to jobs of {} in the next cycle"), self, strict=True)
        return ", or ".join(
            form.format(", ".join(name for name, _ in held.most_common(3))) for form, held in parts if held
        )


def occupants_of(inquiry: Inquiry, suitable: Mask) -> Occupants:
    slots, found = inquiry.cycle.slots, Occupants(Counter(), Counter(), Counter(), Counter())
    suits = np.isin(slots.host, inquiry.cycle.empty_pool_rows[suitable])
    for row in np.flatnonzero(suits & slots.claimed).tolist():
        if user := user_running_on(slots.ads[row]):
            found.running[user] += 1
        elif user := slots.charged_to[row]:
            found.claiming[user] += 1
    found.matched.update(
        each.submitter for each in inquiry.in_flight.values() if suits[slots.row_of[each.slot]]
    )
    found.foreseen.update(each.submitter for each in inquiry.plan.matches if suits[slots.row_of[each.slot]])
    return found


def ahead_of(inquiry: Inquiry, job: ClassAd) -> tuple[Rival, ...]:
    """Return the jobs that the next cycle would match, and those that would get a free slot before this."""
    own, key = inquiry.submitter(job), job_key(job)
    reason, gang = inquiry.waiting[key].reason, gang_key(job)
    companions = {job_key(each) for each in inquiry.jobs if gang_key(each) == gang} if gang else set()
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
            rivals.append(Rival(submitter.name, count, precedence or "would be served from its own share"))
    return tuple(sorted(rivals, key=lambda rival: rival.submitter == own.name)[:_NAMED])


def share_of(inquiry: Inquiry, submitter: Submitter) -> str:
    slots = inquiry.cycle.slots
    held = slots.weight[slots.claimed & slots.charged_to.equal_to(submitter.name)].sum()
    return (
        f"{submitter.name} has priority {submitter.priority:.2f} (lower is better)"
        f" and holds a slot weight of {held:g}. Its fair share is {submitter.due:.2f}."
    )


def _precedence(inquiry: Inquiry, other: Submitter, own: Submitter) -> str | None:
    if other is own:
        return "the same submitter's, with a higher JobPrio or submitted earlier"
    usage = inquiry.cycle.ledger.group_usage
    if other.group is not own.group:
        if usage[other.group] * own.group.quota < usage[own.group] * other.group.quota:
            return f"its group would hold only {usage[other.group]:g} of a quota of {other.group.quota:g}"
    elif other.priority < own.priority:
        return f"better priority: {other.priority:.2f} against {own.priority:.2f}"
    elif (
        inquiry.cycle.ledger.usage[other.name] < other.due and inquiry.cycle.ledger.usage[own.name] >= own.due
    ):
        return f"below its fair share of {other.due:.2f}"
    return None
