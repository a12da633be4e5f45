"""What a slot is doing, and why no waiting job has it."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from classads.values import is_true
from negotiator.advice.blame import refusing_clause
from negotiator.advice.clauses import clauses_of
from negotiator.advice.demand import template_demand
from negotiator.advice.fixes.sizes import amounts_text
from negotiator.advice.templates import templates_in
from negotiator.advice.what_if import group_identical
from negotiator.advice.why.explanation import Explanation, FunnelStep
from negotiator.advice.why.inquiry import Inquiry
from negotiator.advice.why.jobs import told
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.listing import SlotListing, name_of
from negotiator.cycle.slots.requirements import fit
from negotiator.cycle.slots.table import Slots
from negotiator.model.jobs import job_key
from negotiator.model.resources import resources_of
from negotiator.model.slots import is_template
from negotiator.model.wording import counted

_SHOWN = 10


def explain_slot(inquiry: Inquiry, ad: ClassAd) -> Explanation:
    name, slots = name_of(ad), inquiry.cycle.slots
    if is_template(ad):
        return _template(inquiry, name)
    row = slots.row_of.get(name)
    if row is None:
        return Explanation("slot", name, "excluded", f"{name} is kept out by NEGOTIATOR_SLOT_CONSTRAINT.")
    family = np.flatnonzero((slots.host == row) | (np.arange(len(slots)) == row)).tolist()
    names = {slots.names[each] for each in family}
    evictions = tuple(each for each in inquiry.evictions if each.slot in names)[:_SHOWN]
    uses = [
        f"{slots.names[each]} runs {_job_on(slots.ads[each])} of {slots.charged_to[each]}."
        for each in family
        if slots.claimed[each]
    ]
    uses += [
        f"{name} is matched to job {m.job} of {m.submitter}." for m in inquiry.plan.matches if m.slot == name
    ]
    uses += [
        f"{name} is held for job {m.job.id} of {m.submitter}."
        for m in inquiry.cycle.in_flight
        if m.slot == name
    ]
    about = Explanation("slot", name, "busy", "", notes=tuple(map(told, evictions)), evictions=evictions)
    left = slots.table.ad(row)
    if uses and not (
        slots.partitionable[row] and not inquiry.cycle.ledger.taken[row] and left.number("Cpus", 0) > 0
    ):
        summary = (
            f"{name} is busy with {counted(len(uses), 'job')}." if slots.partitionable[row] else uses.pop(0)
        )
        return evolve(about, summary=summary, notes=(*uses[:_SHOWN], *about.notes))
    free = {resource: amount for resource, amount in resources_of(left).items() if amount}
    return _idle(
        inquiry,
        left,
        evolve(about, notes=(f"It has {amounts_text(free)} free.", *uses[:_SHOWN], *about.notes)),
    )


def _job_on(slot: ClassAd) -> str:
    return f"job {job}" if (job := slot.string("JobId")) else "a job"


def _idle(inquiry: Inquiry, slot: ClassAd, about: Explanation) -> Explanation:
    name, causes = about.name, Counter[str]()
    for cause, count in _causes(inquiry, slot):
        causes[cause] += count
    left = causes.total()
    steps = [FunnelStep("all waiting jobs", 0, left)]
    for cause, count in causes.most_common():
        left -= count
        steps.append(FunnelStep(cause, count, left))
    held = next((each for each in inquiry.plan.reservations if name in each.slots), None)
    if held:
        why = f"it is reserved for {held.gang}, and charged to {held.submitter}"
    elif slot.string("State", "").lower() == "drained":
        why = "it is being drained"
    elif causes:
        why = f"for {steps[1].removed} of {counted(causes.total(), 'waiting job')}, {steps[1].rule}"
    else:
        why = "no job is waiting"
    summary = f"{name} is idle: {why}."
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
        return f"it has too little {' and '.join(short)}"
    if not verdict.job_accepts[0]:
        unmet = (each for each in clauses_of(job) if not is_true(alone.evaluate(each, job, slot)))
        return f"the job requires {next(unmet, 'another slot')}"
    return f"the slot requires {refusing_clause(alone, slot, job) or 'another job'}"


def _template(inquiry: Inquiry, name: str) -> Explanation:
    name = name or "template"
    (template,) = (each for each in templates_in(inquiry.snapshot.slots) if each.name == name)
    needed = template_demand(inquiry.snapshot, inquiry.policy, inquiry.plan)[name]
    summary = (
        f"{name} is a template with {counted(template.live, 'live slot')}; waiting jobs need {needed} more."
    )
    return Explanation("slot", name, "template", summary)
