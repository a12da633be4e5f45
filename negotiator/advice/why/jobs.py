"""Why a job waits, got its slot, or lost it."""

from collections.abc import Iterator

from attrs import evolve

from classads.ad import ClassAd
from classads.names import attributes_in
from negotiator.advice.quoting import quote
from negotiator.advice.why import history
from negotiator.advice.why.explanation import Explanation
from negotiator.advice.why.funnel import Funnel
from negotiator.advice.why.history import EVENTS_SHOWN
from negotiator.advice.why.inquiry import Inquiry
from negotiator.advice.why.outside import outside_causes
from negotiator.advice.why.queue_position import share_of
from negotiator.advice.why.waiting import Prospects, explain_waiting, refusal_of
from negotiator.cycle.slots.requirements import requirements_of
from negotiator.model.events import Evicted, EvictionOutcome
from negotiator.model.jobs import JobKey, JobStatus, is_idle, job_key, needs_slot, schedd_of
from negotiator.model.plan import Reason
from negotiator.model.wording import ago, continuing, counted

_PRIVATE = frozenset({"environment", "env", "gang"})
_SUSPENDED = 7  # a JobStatus that only HTCondor's schedd gives


def explain_job(inquiry: Inquiry, job: ClassAd, prospects: Prospects, subject: str = "") -> Explanation:
    """`subject` begins the summary, in place of "Job 7.0"."""
    key, about = job_key(job), _facts(inquiry, job)
    subject = subject or f"Job {key.id}"
    status = job.integer("JobStatus", JobStatus.IDLE)
    if status == JobStatus.HELD:
        summary = f"{subject} is held: {job.string('HoldReason', 'no reason was given').rstrip('.')}."
        return evolve(about, state="held", summary=summary, funnel=tuple(Funnel(inquiry, job).steps(None)))
    if status in (JobStatus.COMPLETED, JobStatus.REMOVED):
        summary = f"{subject} {history.ending_of(job, inquiry.now)}."
        return evolve(about, state=JobStatus(status).name.lower(), summary=summary)
    if not is_idle(job):
        return _running(inquiry, job, subject, about)
    why = refusal_of(inquiry, job)
    if why:
        about = explain_waiting(inquiry, job, why, subject, about, prospects)
    else:
        about = _not_refused(inquiry, job, subject, about)
    causes = outside_causes(inquiry, job)
    if not causes or (why and why.permanent):
        return evolve(about, notes=(*about.notes, *(cause.detail for cause in causes)))
    (reason, detail), *others = causes
    in_the_cycle = f"Apart from that: {continuing(about.summary)}"
    notes = (*(cause.detail for cause in others), in_the_cycle, *about.notes)
    summary = f"{subject} waits ({reason}): {continuing(detail)}"
    return evolve(about, summary=summary, reason=reason.value, detail=detail, notes=notes, fixes=())


def is_victim(eviction: Evicted, key: JobKey) -> bool:
    return eviction.job == key.id and eviction.schedd in (None, key.schedd)


def _facts(inquiry: Inquiry, job: ClassAd) -> Explanation:
    """What is said of a job in any state: its Requirements, and its past evictions."""
    key, requirements = job_key(job), requirements_of(job)
    evictions = tuple(each for each in inquiry.evidence.evictions if is_victim(each, key))[:EVENTS_SHOWN]
    read = filter(None, map(job.entry, sorted(attributes_in(requirements) - _PRIVATE)))
    return Explanation(
        "job",
        key.id,
        "idle",
        "",
        notes=(
            *(history.eviction_sentence(each, inquiry.now) for each in evictions),
            *history.interruption_sentences(job, evictions, inquiry.now),
        ),
        evictions=evictions,
        requirements=quote(requirements, job),
        attributes={entry.name: entry.source or quote(entry.expr) for entry in read},
    )


def _not_refused(inquiry: Inquiry, job: ClassAd, subject: str, about: Explanation) -> Explanation:
    """Explain an idle job that has a match already, or would get one, or is not negotiated for at all."""
    key = job_key(job)
    if sent := inquiry.in_flight.get(key):
        until = "starts when what runs there has retired" if sent.victims else "has not started there yet"
        summary = f"{subject} is matched to {sent.slot}, and {until}."
        reason = Reason.RETIREMENT.value if sent.victims else None
        notes = (*_last_match(inquiry, job), *about.notes)
        return evolve(about, state="matched", summary=summary, reason=reason, notes=notes)
    if match := inquiry.matched.get(key):
        how = (
            f"it would preempt by {match.preempts}" if match.preempts else "it ranks best of those open to it"
        )
        summary = f"{subject} is idle. The next cycle would match it to {match.slot}: {how}."
        victims = [each for each in inquiry.would_evict if _is_for(inquiry, each, job)][:EVENTS_SHOWN]
        foreseen = (history.foreseen_eviction_sentence(each, inquiry.now) for each in victims)
        notes = (*foreseen, *about.notes, *_grounds(inquiry, job, match.slot))
        return evolve(about, summary=summary, notes=notes, would_match=match.slot, would_evict=tuple(victims))
    if not needs_slot(job):
        return evolve(about, summary=f"{subject} is idle. Its schedd starts it without a match.")
    if slot := job.string("RemoteHost"):
        return evolve(about, summary=f"{subject} is idle, but its last run on {slot} is still being stopped.")
    return evolve(about, summary=f"{subject} is idle, and the next cycle would not consider it.")


def _running(inquiry: Inquiry, job: ClassAd, subject: str, about: Explanation) -> Explanation:
    key, now = job_key(job), inquiry.now
    on_slots = (ad for ad in inquiry.cycle.slots.ads if ad.string("JobId") == key.id)
    claimed = (ad.string("Name") for ad in on_slots if schedd_of(ad) in (None, key.schedd))
    slot = job.string("RemoteHost") or next(claimed, None)
    if slot is None:
        return evolve(about, state="running", summary=f"{subject} is running.")
    if job.flag("GangGated"):
        summary = f"{subject} has {slot}, and starts there when the members that it waits for are ready."
    elif job.integer("JobStatus") == _SUSPENDED:
        summary = f"{subject} is suspended on {slot}."
    else:
        started = job.integer("JobCurrentStartDate")
        summary = f"{subject} runs on {slot}" + (
            f", where it started {ago(started, now)}." if started else "."
        )
    notes = about.notes
    foreseen = tuple(each for each in inquiry.would_evict if is_victim(each, key))
    if about.evictions and _is_pending(about.evictions[0], job):
        summary, notes = f"{summary} {notes[0]}", notes[1:]
    elif foreseen:
        summary += f" {history.foreseen_eviction_sentence(foreseen[0], now)}"
    notes = (*_last_match(inquiry, job), *notes, *_grounds(inquiry, job, slot))
    return evolve(about, state="running", summary=summary, notes=notes, would_evict=foreseen)


def _is_pending(eviction: Evicted, job: ClassAd) -> bool:
    """Whether the eviction concerns the job's present run, and has not ended."""
    is_open = eviction.outcome in (EvictionOutcome.RETIRING, EvictionOutcome.ORDERED)
    return is_open and eviction.time >= job.integer("JobCurrentStartDate", 0)


def _is_for(inquiry: Inquiry, eviction: Evicted, job: ClassAd) -> bool:
    return eviction.by == job_key(job).id and eviction.by_submitter in (None, inquiry.submitter(job).name)


def _last_match(inquiry: Inquiry, job: ClassAd) -> Iterator[str]:
    """Say when the job was last matched, and whom that displaced."""
    key, evidence = job_key(job), inquiry.evidence
    if match := next((each for each in evidence.matches if (each.job, each.schedd) == key), None):
        yield history.match_sentence(match, inquiry.now)
        victims = [
            each for each in evidence.evictions if _is_for(inquiry, each, job) and each.time >= match.time
        ]
        yield from (history.eviction_sentence(each, inquiry.now) for each in victims[:EVENTS_SHOWN])


def _grounds(inquiry: Inquiry, job: ClassAd, slot: str) -> list[str]:
    return [*_ranks(inquiry, job, slot), share_of(inquiry, inquiry.submitter(job))]


def _ranks(inquiry: Inquiry, job: ClassAd, slot: str) -> Iterator[str]:
    """How the slot compares with the others that suit the job, all taken as empty."""
    cycle, policy, presented = inquiry.cycle, inquiry.policy, inquiry.presented(job)
    row, suitable, table = cycle.slots.row_of.get(slot), Funnel(inquiry, job).suitable, cycle.empty_pool.table
    if row is None or not suitable.any():
        return
    place = cycle.empty_pool.row_of[cycle.slots.names[cycle.slots.host[row]]]
    yield f"It matches {counted(int(suitable.sum()), 'slot')}, busy or not."
    before, own, after = policy.negotiator_pre_job_rank, job.expr("Rank"), policy.negotiator_post_job_rank
    columns = {
        "NEGOTIATOR_PRE_JOB_RANK": table.evaluate(before, presented) if before else None,
        "Its Rank": table.evaluate_from(presented, own) if own else None,
        "NEGOTIATOR_POST_JOB_RANK": table.evaluate(after, presented) if after else None,
    }
    for label, column in columns.items():
        if column is not None and (ranks := column.numbers(0.0))[suitable].min() < ranks[suitable].max():
            span = f"{ranks[suitable].min():.10g} to {ranks[suitable].max():.10g}"
            yield f"{label} gives this slot {ranks[place]:.10g}, and those slots from {span}."
