"""Find the job, gang or slot that a user named, and explain it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from classads.spelling import nearest
from negotiator.advice.time_limit import within
from negotiator.advice.why.explanation import Explanation
from negotiator.advice.why.gangs import explain_gang
from negotiator.advice.why.history import explain_departed
from negotiator.advice.why.inquiry import Inquiry
from negotiator.advice.why.jobs import explain_job
from negotiator.advice.why.outside import OutsideReason, unreachable_sentence
from negotiator.advice.why.slots import explain_slot
from negotiator.advice.why.waiting import Prospects, search_prospects
from negotiator.cycle.slots.listing import name_of
from negotiator.model.gang.members import gang_key
from negotiator.model.job_lookup import JobName
from negotiator.model.jobs import JobKey, is_idle, job_key

_NAMES_LISTED = 5


class _NamedJob(NamedTuple):
    """The job that stands for a name, and all the members if the name means its gang."""

    job: ClassAd
    members: Sequence[ClassAd] = ()


def explain(inquiry: Inquiry, names: Sequence[str], seconds: float | None = None) -> list[Explanation]:
    """Return an explanation for each job, cluster, gang or slot. The search for fixes gets `seconds`."""
    targets = [_jobs_named(inquiry, name) or _explain_other(inquiry, name) for name in names]

    def search() -> Iterator[tuple[int, Prospects]]:
        for place, target in enumerate(targets):
            if isinstance(target, _NamedJob):
                yield from ((place, found) for found in search_prospects(inquiry, target.job))

    found, is_complete = within(seconds, search())
    prospects, answers = dict(found), []
    for place, target in enumerate(targets):
        if isinstance(target, Explanation):
            answers.append(target)
            continue
        own = prospects.get(place, Prospects())
        if target.members:
            about = explain_gang(inquiry, target.members, own)
        else:
            about = explain_job(inquiry, target.job, own)
        if not is_complete and job_key(target.job) in inquiry.waiting:
            about = evolve(
                about, notes=(*about.notes, f"The search for fixes was cut short after {seconds:g} s.")
            )
        if is_idle(target.job):  # the jobs of these schedds may be ahead of it
            unread = map(unreachable_sentence, inquiry.evidence.unreachable[:_NAMES_LISTED])
            about = evolve(about, notes=(*about.notes, *unread))
        answers.append(about)
    return answers


def _jobs_named(inquiry: Inquiry, name: str) -> _NamedJob | None:
    """Of several jobs, the first that waits stands for the name."""
    numbered, reports = JobName.parse(name), inquiry.evidence.schedds or ()
    jobs = []
    if numbered:
        reported = (job for report in reports for job in (*report.queued, *report.ended))
        in_cluster = (
            job for job in (*inquiry.jobs, *reported) if job.integer("ClusterId") == numbered.cluster
        )
        jobs = [job for job in in_cluster if numbered.covers(job_key(job))]
    jobs = jobs or [job for job in inquiry.jobs if (key := gang_key(job)) and key.name == name]
    if not jobs:
        return None
    job = min(jobs, key=lambda job: job_key(job) not in inquiry.waiting)
    key = gang_key(job)
    if key is None or (numbered and numbered.proc is not None):
        return _NamedJob(job)
    return _NamedJob(job, [each for each in inquiry.jobs if gang_key(each) == key])


def _explain_other(inquiry: Inquiry, name: str) -> Explanation:
    """Explain a name that is in no queue that could be read."""
    numbered = JobName.parse(name)
    unreachable = [
        report
        for report in inquiry.evidence.unreachable
        if not numbered or numbered.schedd in (None, report.name)
    ]
    sentences = tuple(map(unreachable_sentence, unreachable[:_NAMES_LISTED]))
    if (slot := _slot(inquiry, name)) is not None:
        about = explain_slot(inquiry, slot)
        return evolve(about, notes=(*sentences, *about.notes))
    departed = _departed(inquiry, name, numbered)
    if not unreachable and inquiry.evidence.schedds == []:
        sentences = ("No schedd is advertised in the pool.",)
    if sentences:
        about = departed or Explanation("job" if numbered else "gang", name, "", "")
        summary = f"The state of {name} is not known. {' '.join(sentences)}"
        reason = OutsideReason.SCHEDD_UNREACHABLE.value
        return evolve(about, state="unknown", summary=summary, reason=reason, detail=sentences[0])
    if departed:
        return departed
    known = [*map(name_of, inquiry.snapshot.slots), *(status.gang for status in inquiry.plan.gangs)]
    near = nearest(name, known, loosely=True)
    raise InputError(
        f"there is no job, gang or slot {name[:200]}", fix=f"did you mean {near}?" if near else None
    )


def _departed(inquiry: Inquiry, name: str, numbered: JobName | None) -> Explanation | None:
    evidence = inquiry.evidence
    if numbered:
        matches = [each for each in evidence.matches if numbered.covers(JobKey(each.job, each.schedd))]
        evictions = [
            each for each in evidence.evictions if numbered.covers(JobKey(each.job or "", each.schedd))
        ]
    else:
        matches = [each for each in evidence.matches if each.gang == name]
        members = {(each.job, each.submitter) for each in matches}
        evictions = [each for each in evidence.evictions if (each.job, each.submitter) in members]
    if not (matches or evictions):
        return None
    return explain_departed("job" if numbered else "gang", name, matches, evictions, inquiry.now)


def _slot(inquiry: Inquiry, name: str) -> ClassAd | None:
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
    return None
