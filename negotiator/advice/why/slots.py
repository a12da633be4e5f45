"""What a slot is doing, and why no waiting job has it."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from classads.values import is_true
from negotiator.advice.blame import quote_slot, refusing_clause
from negotiator.advice.clauses import clauses_of
from negotiator.advice.demand import template_demand
from negotiator.advice.quoting import quote
from negotiator.advice.templates import templates_in
from negotiator.advice.what_if import group_identical
from negotiator.advice.why.explanation import Explanation, FunnelStep
from negotiator.advice.why.history import eviction_sentence, foreseen_eviction_sentence
from negotiator.advice.why.inquiry import Inquiry
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.listing import SlotListing, name_of
from negotiator.cycle.slots.requirements import fit
from negotiator.cycle.slots.table import Slots
from negotiator.model.jobs import job_key
from negotiator.model.resources import resources_of
from negotiator.model.slots import is_template, user_running_on
from negotiator.model.wording import amounts_text, counted, unit_of

_SHOWN = 10


def explain_slot(inquiry: Inquiry, ad: ClassAd) -> Explanation:
    name, slots = name_of(ad), inquiry.cycle.slots
    if is_template(ad):
        return _template(inquiry, name)
    row = slots.row_of.get(name)
    if row is None:
        return Explanation("slot", name, "excluded", f"{name} is kept out by NEGOTIATOR_SLOT_CONSTRAINT.")
    family = np.flatnonzero((slots.host == row) | (np.arange(len(slots)) == row)).tolist()
    names, now = {slots.names[each] for each in family}, inquiry.now
    evictions = tuple(each for each in inquiry.evidence.evictions if each.slot in names)[:_SHOWN]
    foreseen = tuple(each for each in inquiry.would_evict if each.slot in names)[:_SHOWN]
    matches = [each for each in inquiry.plan.matches if each.slot in names]
    kept = (each for each in inquiry.in_flight.values() if each.slot in names)
    uses = [_use_of(slots, each) for each in family if slots.claimed[each]]
    uses += [f"{each.slot} is kept for job {each.job.id} of {each.submitter}." for each in kept]
    forecast = [f"The next cycle would match it to job {each.job} of {each.submitter}." for each in matches]
    notes = (
        *forecast[1:_SHOWN],
        *(foreseen_eviction_sentence(each, now) for each in foreseen),
        *(eviction_sentence(each, now) for each in evictions),
    )
    about = Explanation("slot", name, "busy", "", evictions=evictions, would_evict=foreseen)
    if uses and not (slots.partitionable[row] and ad.number("Cpus", 0) > 0):
        running = sum(bool(user_running_on(slots.ads[each])) for each in family)
        summary = (
            f"{name} is busy, with {counted(running, 'job')} running." if slots.partitionable[row] else ""
        )
        summary = " ".join([summary or uses.pop(0), *forecast[:1]])
        return evolve(about, summary=summary, notes=(*_some(uses), *notes))
    free = {resource: _rounded(amount) for resource, amount in resources_of(ad).items() if amount}
    about = evolve(about, state="idle", notes=(f"It has {amounts_text(free)} free.", *_some(uses), *notes))
    subject = f"{name} is {'partly ' * bool(uses)}idle"
    if forecast:
        return evolve(about, summary=f"{subject}. {forecast[0]}")
    return _idle(inquiry, slots.table.ad(row), subject, about)


def _some(uses: list[str]) -> list[str]:
    more = len(uses) - _SHOWN
    return uses[:_SHOWN] + [f"And {more} more."] * (more > 0)


def _use_of(slots: Slots, row: int) -> str:
    name, ad = slots.names[row], slots.ads[row]
    if not (user := user_running_on(ad)):
        return f"{name} is claimed by {slots.charged_to[row]}, with no job running."
    return f"{name} runs {f'job {job}' if (job := ad.string('JobId')) else 'a job'} of {user}."


def _idle(inquiry: Inquiry, slot: ClassAd, subject: str, about: Explanation) -> Explanation:
    name, causes = about.name, Counter[str]()
    for cause, count in _causes(inquiry, slot):
        causes[cause] += count
    left = causes.total()
    steps = [FunnelStep("all waiting jobs", 0, left)]
    for cause, count in causes.most_common():
        left -= count
        steps.append(FunnelStep(cause, count, left))
    held = next((each for each in inquiry.snapshot.memory.reservations if name in each.slots), None)
    wanted = next((each for each in inquiry.would_reserve if name in each.slots), None)
    if held:
        why = f"it is reserved for {held.gang}, and charged to {held.submitter}"
    elif wanted:
        why = f"the next cycle would reserve it for {wanted.gang}, and charge it to {wanted.submitter}"
    elif slot.string("State", "").lower() == "drained":
        why = "it is being drained"
    elif causes:
        why = f"for {steps[1].removed} of {counted(causes.total(), 'waiting job')}, {steps[1].rule}"
    elif inquiry.plan.matches:
        why = "the next cycle would match every waiting job to another slot"
    else:
        why = (
            "no job that could be read is waiting"
            if inquiry.evidence.unreachable
            else "no job is waiting for a match"
        )
    summary = f"{subject}: {why}."
    return evolve(
        about, state="reserved" if held else "idle", summary=summary, funnel=tuple(steps) if causes else ()
    )


def _causes(inquiry: Inquiry, slot: ClassAd) -> Iterator[tuple[str, int]]:
    alone = Slots(SlotListing(inquiry.policy), [slot], inquiry.snapshot.now, inquiry.snapshot.seed)
    for request in group_identical((job for job in inquiry.jobs if job_key(job) in inquiry.waiting), alone):
        job = inquiry.presented(request.jobs.first.ad)
        if mismatch := _mismatch(alone, job):
            yield mismatch, len(request.jobs)
        else:
            yield from (
                (f"the job matches but is held back ({inquiry.waiting[each.key].reason})", 1)
                for each in request.jobs
            )


def _mismatch(alone: Slots, job: ClassAd) -> str | None:
    verdict, slot = fit(alone, job, set()), alone.ads[0]
    if verdict.matching[0]:
        return None
    free, wanted = carving.free_room(alone), carving.requested(alone, job, set())
    if short := [name for name in wanted if wanted[name][0] > free[name][0]]:
        return f"the job asks for more {' and '.join(map(unit_of, short))} than it has free"
    if not verdict.job_accepts[0]:
        unmet = (each for each in clauses_of(job) if not is_true(alone.evaluate(each, job, slot)))
        return f"the job requires {next((quote(each, job) for each in unmet), 'another slot')}"
    clause = refusing_clause(alone, slot, job)
    return f"the slot requires {quote_slot(alone, clause, slot) if clause else 'another job'}"


def _template(inquiry: Inquiry, name: str) -> Explanation:
    name = name or "template"
    (template,) = (each for each in templates_in(inquiry.snapshot.slots) if each.name == name)
    needed = template_demand(inquiry.snapshot, inquiry.policy, inquiry.plan)[name]
    summary = (
        f"{name} is a template with {counted(template.live, 'live slot')}; waiting jobs need {needed} more."
    )
    return Explanation("slot", name, "template", summary)


def _rounded(amount: float) -> float:
    return round(amount, 3) if amount < 1000 else amount // 1
