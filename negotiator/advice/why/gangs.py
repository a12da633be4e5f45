"""Why a gang waits or runs. It is told through one member, with a line for each role."""

from collections import Counter
from collections.abc import Iterator, Sequence

from attrs import evolve

from classads.ad import ClassAd
from negotiator.advice.why.explanation import Explanation
from negotiator.advice.why.funnel import Funnel
from negotiator.advice.why.inquiry import Inquiry
from negotiator.advice.why.jobs import explain_job
from negotiator.advice.why.outside import outside_causes
from negotiator.advice.why.waiting import Prospects
from negotiator.model.gang.members import gang_key, gang_of, role_of
from negotiator.model.gang.state import GangStatus, PlacementPhase
from negotiator.model.jobs import JobStatus, is_idle, job_id, job_key, schedd_of
from negotiator.model.wording import counted


def explain_gang(inquiry: Inquiry, members: Sequence[ClassAd], prospects: Prospects) -> Explanation:
    member, ids = _telling_member(inquiry, members), set(map(job_id, members))
    statuses = (each for each in inquiry.plan.gangs if each.schedd == schedd_of(member))
    status = next((each for each in statuses if each.first_job in ids), None)
    if status is None:
        return explain_job(inquiry, member, prospects)
    subject, phase = f"Gang {status.gang}", _phase(inquiry, members, status)
    speaks_for_all = (
        job_key(member) in inquiry.waiting
        or all(job.integer("JobStatus") == JobStatus.HELD for job in members)
        or (is_idle(member) and bool(outside_causes(inquiry, member)))
    )
    about = explain_job(inquiry, member, prospects, subject if speaks_for_all else "")
    notes = list(_role_lines(inquiry, members, status))
    if about.funnel and len(status.roles) > 1:
        notes.append(f"The table of slots is that of role {member.string('GangRole')}.")
    if not speaks_for_all:
        placed = sum(_is_placed(inquiry, job) for job in members)
        summary = f"{subject} is {phase}, with {counted(placed, 'member')} placed."
        if foreseen := sum(job_key(job) in inquiry.matched for job in members):
            summary += f" The next cycle would place {foreseen}{' more' * bool(placed)}."
        elif status.detail and phase is status.phase:
            summary += f" {status.detail}"
        about = evolve(about, summary=summary, notes=(about.summary, *about.notes))
    return evolve(about, kind="gang", name=status.gang, state=phase.value, notes=(*notes, *about.notes))


def _telling_member(inquiry: Inquiry, members: Sequence[ClassAd]) -> ClassAd:
    """Return a waiting member of the role that the fewest slots suit, or else the first member."""
    waiting = [job for job in members if job_key(job) in inquiry.waiting]
    of_each_role = {job.string("GangRole"): job for job in reversed(waiting)}.values()
    return min(of_each_role, key=lambda job: Funnel(inquiry, job).suitable.sum(), default=members[0])


def _is_placed(inquiry: Inquiry, job: ClassAd) -> bool:
    return job.integer("JobStatus") == JobStatus.RUNNING or job_key(job) in inquiry.in_flight


def _phase(inquiry: Inquiry, members: Sequence[ClassAd], status: GangStatus) -> PlacementPhase:
    """Return the gang's phase now. `status` has its phase after the trial cycle."""
    running = sum(job.integer("JobStatus") == JobStatus.RUNNING for job in members)
    if running:
        placed = _placed_by_role(inquiry, members)
        is_whole = placed.total() >= status.minimum and all(placed[r.name] >= r.minimum for r in status.roles)
        return PlacementPhase.RUNNING if is_whole else PlacementPhase.BROKEN
    if any(_is_placed(inquiry, job) for job in members):
        return PlacementPhase.STARTING
    is_reserved = any(each.key == gang_key(members[0]) for each in inquiry.snapshot.memory.reservations)
    return PlacementPhase.RESERVED if is_reserved else PlacementPhase.WAITING


def _placed_by_role(inquiry: Inquiry, members: Sequence[ClassAd]) -> Counter[str]:
    placed = (job for job in members if _is_placed(inquiry, job))
    return Counter(".".join(role_of(job, gang_of(job)).path) for job in placed)


def _role_lines(inquiry: Inquiry, members: Sequence[ClassAd], status: GangStatus) -> Iterator[str]:
    placed = _placed_by_role(inquiry, members) if status.roles else Counter()
    for role in status.roles:
        yield f"Role {role.name}: {placed[role.name]} of {role.replicas} placed, {role.minimum} needed."
    verb = "would be" if any(job_key(job) in inquiry.matched for job in members) else "is"
    yield from (f"Its {pack} {verb} {domain}." for pack, domain in status.domains.items())
