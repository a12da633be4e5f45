"""Why a job that the trial cycle leaves idle waits."""

from collections.abc import Iterator
from typing import NamedTuple

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.advice.admission import JobVerdict, Verdict, as_waiting, outlook
from negotiator.advice.fixes.search import fixes_to_run_at_all, fixes_to_start_now
from negotiator.advice.what_if import UNMATCHABLE, Trial, WhatIfPools, with_gang_attributes
from negotiator.advice.why.explanation import Explanation
from negotiator.advice.why.funnel import Funnel
from negotiator.advice.why.inquiry import Inquiry
from negotiator.advice.why.queue_position import ahead_of, is_in_line, occupants_of, share_of
from negotiator.advice.why.start_delay import first_opening
from negotiator.cycle.gangs.status import reserved_sentence
from negotiator.model.gang.members import gang_key
from negotiator.model.gang.state import Reservation
from negotiator.model.jobs import job_id, job_key, schedd_of
from negotiator.model.plan import Reason, Why
from negotiator.model.wording import continuing, counted


class Prospects(NamedTuple):
    """What further trials found out about a waiting job, as far as their time allowed."""

    outlook: JobVerdict | None = None
    fixes: tuple[str, ...] = ()


def refusal_of(inquiry: Inquiry, job: ClassAd) -> Why | None:
    """Return why the trial cycle leaves the job idle, if it does.

    A cycle cannot see the Requirements of a closed slot, so it may take a passing refusal for a lasting one.
    """
    why = inquiry.waiting.get(job_key(job))
    if why and why.permanent and why.reason is not Reason.GANG_INCOMPLETE and inquiry.has_closed_slots:
        unit = _unit(inquiry, job)
        if WhatIfPools(inquiry.snapshot, inquiry.policy, unit).empty(unit).obstacle() is None:
            return Why(Reason.BUSY, "Slots that it needs are being vacated, drained, or kept for other jobs.")
    return why


def _unit(inquiry: Inquiry, job: ClassAd) -> list[ClassAd]:
    """Return the jobs that start or wait together with this one, all as if idle."""
    key = gang_key(job)
    return [as_waiting(each) for each in inquiry.jobs if gang_key(each) == key] if key else [job]


def search_prospects(inquiry: Inquiry, job: ClassAd) -> Iterator[Prospects]:
    """Yield all that is known each time that a trial adds to it: first the outlook, then each fix."""
    why = inquiry.waiting.get(job_key(job))
    if why is None or why.reason is Reason.GANG_INCOMPLETE:
        return
    unit = _unit(inquiry, job)
    what_if = WhatIfPools(inquiry.snapshot, inquiry.policy, unit)
    verdict = outlook(unit, why, what_if)
    yield (found := Prospects(verdict))
    if verdict.failed_trial:
        fixes = fixes_to_run_at_all(*verdict.failed_trial)
    else:
        own = set(map(job_key, unit))
        others = evolve(inquiry.snapshot, jobs=[each for each in inquiry.jobs if job_key(each) not in own])
        as_they_are = with_gang_attributes(each for each in inquiry.jobs if job_key(each) in own)
        fixes = fixes_to_start_now(Trial(as_they_are, others, inquiry.policy), why.reason)
    for fix in fixes:
        yield (found := found._replace(fixes=(*found.fixes, fix)))


def explain_waiting(
    inquiry: Inquiry, job: ClassAd, why: Why, subject: str, about: Explanation, prospects: Prospects
) -> Explanation:
    verdict = prospects.outlook
    try:
        member = with_gang_attributes([job])[0]
    except InputError:  # a malformed gang
        member = job
    funnel = Funnel(inquiry, member)
    never_runs = verdict is not None and verdict.verdict is Verdict.REJECT
    notes = []
    if why.reason in UNMATCHABLE and (opening := first_opening(inquiry, inquiry.presented(member))):
        notes.append(opening.sentence)
        about = evolve(about, matches_at=inquiry.now + opening.seconds)
    elif verdict:
        is_news = verdict.obstacle is not None and verdict.obstacle != why
        notes.append(f"It {verdict.prospect}." + (f" {verdict.detail}" if is_news else ""))
    foreseen = ""
    if own := next((each for each in inquiry.would_reserve if _is_for(each, job)), None):
        why = why._replace(detail=why.detail.removesuffix(reserved_sentence(own, inquiry.now)).rstrip())
        foreseen = f" The next cycle would reserve {counted(len(own.slots), 'slot')} for it."
    summary = _summary(inquiry, job, subject, why, funnel.blamed(why)) + foreseen
    notes += about.notes
    if is_in_line(why) and not never_runs and funnel.suitable.any():
        occupants = occupants_of(inquiry, funnel.suitable)
        about = evolve(about, holders=occupants.holders, ahead=ahead_of(inquiry, job))
        before = sum(rival.jobs for rival in about.ahead)
        place = f"It has {counted(before, 'job')} ahead of it." if before else "It is first in line."
        notes.append(f"{place} {share_of(inquiry, inquiry.submitter(job))}")
        if why.reason is Reason.BUSY and occupants.predicate:
            summary = f"{subject} waits (busy): every slot that suits it {occupants.predicate}."
    return evolve(
        about,
        summary=summary,
        reason=why.reason.value,
        detail=why.detail,
        notes=tuple(notes),
        funnel=tuple(funnel.steps(why.reason)),
        conflicts=tuple(funnel.conflicts()),
        fixes=prospects.fixes,
    )


def _is_for(reservation: Reservation, job: ClassAd) -> bool:
    """Whether the reservation is the job's, or its gang's. A wide job's is named after its job id."""
    key = reservation.key
    return key == gang_key(job) or (key.name, key.schedd) == (job_id(job), schedd_of(job) or "")


def _summary(inquiry: Inquiry, job: ClassAd, subject: str, why: Why, detail: str) -> str:
    """The cycle's sentence counts the trial's own matches and reservations. If there are any, say so."""
    acts = []
    if inquiry.plan.matches:
        acts.append(f"match {counted(len(inquiry.plan.matches), 'other job')}")
    if others := [each.gang for each in inquiry.would_reserve if not _is_for(each, job)]:
        acts.append(f"reserve slots for {', '.join(others[:3])}")
    if acts and not why.permanent and why.reason is not Reason.GANG_INCOMPLETE:
        lead = f"The next cycle would {' and '.join(acts)}, and then find"
        return f"{subject} waits ({why.reason}). {lead}: {continuing(detail)}"
    return f"{subject} waits ({why.reason}): {continuing(detail)}"
