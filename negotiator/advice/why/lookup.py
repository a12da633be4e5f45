"""Find the job, gang or slot that a user named, and explain it."""

import re
from collections.abc import Iterator, Sequence

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from classads.spelling import nearest
from negotiator.advice.time_limit import within
from negotiator.advice.why.explanation import Explanation
from negotiator.advice.why.inquiry import Inquiry
from negotiator.advice.why.jobs import explain_gang, explain_job, refinements
from negotiator.advice.why.slots import explain_slot
from negotiator.cycle.slots.listing import name_of
from negotiator.model.gang.members import gang_key
from negotiator.model.jobs import job_key, schedd_of

_JOB = re.compile(r"(?:(?P<schedd>[^#]+)#)?(?P<cluster>[0-9]{1,18})(?:\.(?P<proc>[0-9]{1,18}))?(?:#[0-9]+)?")
_NAMES_LISTED = 5


def explain(inquiry: Inquiry, names: Sequence[str], seconds: float | None = None) -> list[Explanation]:
    """One explanation for each job, cluster, gang or slot. The search for fixes gets `seconds` in all."""
    first = [_at_once(inquiry, name) for name in names]
    answers = [about for about, _ in first]

    def refined() -> Iterator[tuple[int, Explanation]]:
        for place, (about, job) in enumerate(first):
            yield from ((place, better) for better in (refinements(inquiry, job, about) if job else ()))

    found, is_complete = within(seconds, refined())
    for place, better in found:
        answers[place] = better
    if is_complete:
        return answers
    note = f"The search for fixes was cut short after {seconds:g} s."
    return [evolve(about, notes=(*about.notes, note)) if about.reason else about for about in answers]


def cluster_in(name: str) -> int | None:
    found = _JOB.fullmatch(name)
    return int(found["cluster"]) if found else None


def _at_once(inquiry: Inquiry, name: str) -> tuple[Explanation, ClassAd | None]:
    """Return the quick explanation, and the job that it describes: of several, the first that waits."""
    found = _JOB.fullmatch(name)
    jobs = _numbered(inquiry, found) if found else []
    jobs = jobs or [job for job in inquiry.jobs if (key := gang_key(job)) and key.name == name]
    if not jobs:
        return explain_slot(inquiry, _slot(inquiry, name)), None
    job = min(jobs, key=lambda job: job_key(job) not in inquiry.waiting)
    key = gang_key(job)
    if key is None or (found and found["proc"]):
        return explain_job(inquiry, job), job
    return explain_gang(inquiry, [each for each in inquiry.jobs if gang_key(each) == key] or [job]), job


def _numbered(inquiry: Inquiry, found: re.Match[str]) -> list[ClassAd]:
    cluster = int(found["cluster"])
    return [
        job
        for job in (*inquiry.jobs, *inquiry.past.jobs)
        if job.integer("ClusterId") == cluster
        and (not found["proc"] or job.integer("ProcId", 0) == int(found["proc"]))
        and found["schedd"] in (None, schedd_of(job))
    ]


def _slot(inquiry: Inquiry, name: str) -> ClassAd:
    """Find a slot by its name, by the id of the job that it runs, or by a machine that has only one slot."""
    slots = {name_of(ad): ad for ad in inquiry.snapshot.slots}
    wanted = name.lower()
    named = [own for own in slots if own.lower() == wanted]
    named = named or [own for own, ad in slots.items() if ad.string("JobId") == name]
    for own, ad in () if named else slots.items():
        machine = own.lower().rpartition("@")[2]
        if wanted in (own.lower().partition("@")[0], machine, machine.partition(".")[0]) and not ad.flag(
            "DynamicSlot"
        ):
            named.append(own)
    if len(named) == 1:
        return slots[named[0]]
    if named:
        raise InputError(
            f"{name} could be {len(named)} slots", fix=f"name one: {', '.join(named[:_NAMES_LISTED])}"
        )
    near = nearest(name, [*slots, *(status.gang for status in inquiry.plan.gangs)], loosely=True)
    raise InputError(
        f"there is no job, gang or slot {name[:200]}", fix=f"did you mean {near}?" if near else None
    )
