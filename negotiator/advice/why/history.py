"""Sentences about what has happened to a job, and about evictions that are only foreseen."""

from collections.abc import Iterator, Sequence

from classads.ad import ClassAd
from negotiator.advice.why.explanation import Explanation
from negotiator.model.events import Evicted, EvictionOutcome, Matched
from negotiator.model.jobs import JobStatus, job_id
from negotiator.model.wording import ago, duration

EVENTS_SHOWN = 10


def match_sentence(match: Matched, now: int) -> str:
    how = f", and preempted by {match.preempts}" if match.preempts else ""
    return f"Job {match.job} was matched to {match.slot} {ago(match.time, now)}{how}."


def eviction_sentence(eviction: Evicted, now: int) -> str:
    """Say who took the slot, when, by which rule, and at what cost."""
    job, slot, cause = _victim(eviction), eviction.slot, _cause(eviction)
    decided, left = ago(eviction.time, now), eviction.retires_at - now
    match eviction.outcome:
        case EvictionOutcome.EVICTED:
            ended = ago(eviction.ended_at or eviction.time, now)
            return f"Job {job} was evicted from {slot} {ended}{cause}. It lost {_work(eviction)}."
        case EvictionOutcome.ORDERED:  # a startd does not report what came of it
            loss = f"That costs it at most {_work(eviction)}"
            return f"The eviction of job {job} from {slot} was ordered {decided}{cause}. {loss}."
        case EvictionOutcome.SPARED:
            ending = "It was spared"
        case EvictionOutcome.RETIRING:
            ending = f"Its retirement ends in {duration(left)}" if left > 0 else "It is being stopped"
    return f"Job {job} was chosen for eviction from {slot} {decided}{cause}. {ending}."


def foreseen_eviction_sentence(eviction: Evicted, now: int) -> str:
    left = eviction.retires_at - now
    when = f" after {duration(left)} of retirement" if left > 0 else ""
    order = f"evict job {_victim(eviction)} from {eviction.slot}{when}{_cause(eviction)}"
    return f"The next cycle would {order}. It would lose at most {_work(eviction)}."


def interruption_sentences(job: ClassAd, evictions: Sequence[Evicted], now: int) -> Iterator[str]:
    """Say what last stopped the job, if that was not one of these evictions, such as a restart."""
    stopped, reason = job.integer("LastVacateTime"), job.string("VacateReason")
    if stopped and reason and not any(_explains(each, stopped) for each in evictions):
        yield f"A run of job {job_id(job)} was stopped {ago(stopped, now)}: {reason.rstrip('.')}."


def _explains(eviction: Evicted, stopped: int) -> bool:
    if eviction.outcome is EvictionOutcome.ORDERED:  # its end is not reported
        return eviction.time <= stopped
    return eviction.outcome is EvictionOutcome.EVICTED and (eviction.ended_at or 0) >= stopped


def ending_of(job: ClassAd, now: int) -> str:
    """Continue "Job 7.0 ..." for a job that has completed or was removed."""
    entered = job.integer("EnteredCurrentStatus")
    when = f" {ago(entered, now)}" if entered else ""
    if job.integer("JobStatus") == JobStatus.REMOVED:
        return f"was removed{when}: {job.string('RemoveReason', 'no reason was given').rstrip('.')}"
    how = ""
    if job.flag("ExitBySignal"):
        how = f" by signal {job.integer('ExitSignal')}"
    elif (code := job.integer("ExitCode")) is not None:
        how = f" with exit code {code}"
    where = job.string("LastRemoteHost")
    return f"has completed{how}{f' on {where}' if where else ''}{when}"


def explain_departed(
    kind: str, name: str, matches: Sequence[Matched], evictions: Sequence[Evicted], now: int
) -> Explanation:
    """Explain a job or gang of which only events are left."""
    events: list[Matched | Evicted] = [*matches, *evictions]
    notes = tuple(
        match_sentence(event, now) if isinstance(event, Matched) else eviction_sentence(event, now)
        for event in sorted(events, key=lambda event: -event.time)[:EVENTS_SHOWN]
    )
    summary = f"{kind.title()} {name} has left the queue. Only its matches and evictions are on record."
    return Explanation(kind, name, "left", summary, notes=notes, evictions=tuple(evictions[:EVENTS_SHOWN]))


def _victim(eviction: Evicted) -> str:
    return eviction.job or f"of {eviction.submitter}"


def _cause(eviction: Evicted) -> str:
    winner = f" for job {eviction.by} of {eviction.by_submitter}" if eviction.by else ""
    return f"{winner} ({eviction.reason}{f': {eviction.rule}' if eviction.rule else ''})"


def _work(eviction: Evicted) -> str:
    seconds = eviction.lost_cpu_seconds
    return (
        f"{seconds:.0f} CPU-seconds of work" if seconds < 3600 else f"{seconds / 3600:,.1f} CPU-hours of work"
    )
