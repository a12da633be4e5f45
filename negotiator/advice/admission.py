"""Admission: say whether new jobs start now, will have to wait, or can never run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from attrs import evolve, frozen

from classads.ad import ClassAd
from negotiator.advice.blame import blamed
from negotiator.advice.fixes.search import fixes_to_run_at_all
from negotiator.advice.fixes.sizes import jobs_by_role
from negotiator.advice.partly_used import needs_fuller_slots
from negotiator.advice.time_limit import within
from negotiator.advice.what_if import UNMATCHABLE, Trial, WhatIfPools, group_identical, idle_reasons, is_final
from negotiator.cycle.gangs.status import reserved_sentence
from negotiator.cycle.negotiation import negotiate
from negotiator.cycle.slots.requirements import fit
from negotiator.model.gang.members import gang_key
from negotiator.model.gang.state import GangKey
from negotiator.model.jobs import JobKey, JobStatus, is_idle, job_id, job_key
from negotiator.model.plan import Plan, Reason, Why
from negotiator.model.snapshot import Snapshot
from negotiator.model.wording import duration
from policies.admission import Admission
from policies.policy import Policy

_LIMITS = (Reason.CEILING, Reason.QUOTA, Reason.CONCURRENCY_LIMIT)
_MOST_LINES = 20
_MOST_GIVEN_FIXES = 5


class Verdict(StrEnum):
    ALLOW = "allow"
    WARN = "warn"
    REJECT = "reject"

    @property
    def severity(self) -> int:
        return list(Verdict).index(self)


@frozen
class Assessment:
    """The answer for a whole submission: its worst verdict, the reasons (worst first), and fixes."""

    verdict: Verdict
    reasons: tuple[str, ...] = ()
    fixes: tuple[str, ...] = ()


class JobVerdict(NamedTuple):
    """The verdict on one job or gang that does not start now."""

    verdict: Verdict
    prospect: str  # continues "Job 7.0 ..."
    detail: str = ""  # a sentence that gives the cause
    obstacle: Why | None = None  # what refuses it even in the best possible pool
    failed_trial: tuple[Trial, Reason] | None = None  # for a rejection


class _Finding(NamedTuple):
    verdict: Verdict
    reason: str


class _Unit(NamedTuple):
    """Waiting jobs that are judged together: a whole gang, or one job that represents identical ones."""

    name: str
    jobs: Sequence[ClassAd]
    why: Why


def assess(
    jobs: Sequence[ClassAd],
    snapshot: Snapshot,
    policy: Policy,
    mode: Admission = Admission.STRICT,
    seconds: float | None = None,
) -> Assessment:
    """Judge a submission. `jobs` are the ads as they would be queued, with gangs expanded into members.

    Jobs that could not be judged within `seconds` are admitted with a warning.
    """
    if mode is Admission.OFF:
        return Assessment(Verdict.ALLOW, ("Admission is off, so nothing was checked.",))
    found, is_complete = within(seconds, _judged(jobs, snapshot, policy))
    findings = [finding for finding in found if isinstance(finding, _Finding)]
    if not is_complete:
        findings.append(
            _Finding(Verdict.WARN, f"The check was cut short at its time limit of {seconds:g} s.")
        )
    findings.sort(key=lambda finding: -finding.verdict.severity)
    reasons = [finding.reason for finding in findings[:_MOST_LINES]]
    reasons += [f"And {len(findings) - _MOST_LINES} more."] * (len(findings) > _MOST_LINES)
    verdict = findings[0].verdict if findings else Verdict.ALLOW
    if mode is Admission.WARN and verdict is Verdict.REJECT:
        verdict = Verdict.WARN
    return Assessment(verdict, tuple(reasons), tuple(fix for fix in found if isinstance(fix, str)))


def outlook(jobs: Sequence[ClassAd], why: Why, what_if: WhatIfPools) -> JobVerdict:
    """Judge a job or gang that does not start now, by trying it in more and more favourable pools."""
    if not what_if.has_slots:
        return JobVerdict(Verdict.WARN, "will wait: the pool has no slots yet")
    if why.reason is Reason.GANG_INCOMPLETE:
        return JobVerdict(Verdict.WARN, "will wait for the rest of its jobs", why.detail)
    if what_if.empty(jobs).lasting_obstacle() is None:
        until = "other jobs have ended" if why.reason in _LIMITS else "slots are free"
        return JobVerdict(Verdict.WARN, f"will wait until {until}", why.detail)
    trial = what_if.in_time(jobs)
    obstacle = trial.lasting_obstacle()
    if obstacle is None:
        cause = "a start delay, a time window or another condition that changes"
        first = "until slots are free, and " * (why.reason is Reason.BUSY)
        return JobVerdict(Verdict.WARN, f"will wait {first}for {cause}", why.detail)
    if what_if.templates:
        trial = what_if.grown(jobs)
        obstacle = trial.lasting_obstacle()
    if obstacle is None:
        growing = (each for each in trial.templates if each.addable)
        counts = ", ".join(f"{each.name} has {each.live} and can add {each.addable}" for each in growing)
        return JobVerdict(Verdict.WARN, f"will wait until the pool grows ({counts})")
    if not is_final(obstacle):
        return JobVerdict(Verdict.WARN, "may never run", obstacle.detail, obstacle)
    slots = trial.sample_slots()
    members = jobs_by_role(trial).values()
    refused = (job for job in members if len(members) == 1 or not fit(slots, job, set()).matching.any())
    details = {blamed(obstacle, slots, job) for job in refused}
    detail = details.pop() if len(details) == 1 else obstacle.detail
    if obstacle.reason in UNMATCHABLE and needs_fuller_slots(slots, members):
        return JobVerdict(Verdict.WARN, "will wait until other jobs have taken part of a slot")
    grown = ", even with every template at its MaxCount" if what_if.templates else ""
    return JobVerdict(Verdict.REJECT, f"can never run{grown}", detail, obstacle, (trial, obstacle.reason))


def as_waiting(job: ClassAd) -> ClassAd:
    return job if is_idle(job) else job.updated({"JobStatus": int(JobStatus.IDLE)})


def _judged(jobs: Sequence[ClassAd], snapshot: Snapshot, policy: Policy) -> Iterator[_Finding | str]:
    """Yield every finding first, so that a time limit cuts off only the slower search for fixes."""
    jobs = list(map(as_waiting, jobs))
    # HTCondor gives a partitionable slot one job per cycle. That short wait deserves no warning.
    filling = evolve(policy, corrections=evolve(policy.corrections, fill_slots=True, no_stranding=True))
    joined = evolve(snapshot, jobs=(*snapshot.jobs, *jobs))
    plan = negotiate(joined, policy)
    waiting = _waiting(plan, jobs)
    if waiting and filling.corrections != policy.corrections:
        waiting = {
            key: why for key, why in _waiting(negotiate(joined, filling), jobs).items() if key in waiting
        }
    yield from _starting(plan, jobs, waiting)
    if not waiting:
        return
    what_if = WhatIfPools(snapshot, policy, jobs)
    units = sorted(_units(jobs, snapshot, waiting, what_if), key=lambda u: u.why.reason not in UNMATCHABLE)
    rejected = []
    for unit in units:
        finding = outlook(unit.jobs, unit.why, what_if)
        yield _Finding(finding.verdict, f"{unit.name} {finding.prospect}. {finding.detail}".rstrip())
        rejected += [(unit.name, *finding.failed_trial)] if finding.failed_trial else []
    for name, trial, reason in rejected[:_MOST_GIVEN_FIXES]:
        yield from (f"{name}: {fix}" if len(units) > 1 else fix for fix in fixes_to_run_at_all(trial, reason))


def _waiting(plan: Plan, jobs: Sequence[ClassAd]) -> dict[JobKey, Why]:
    """Return the new jobs that were not matched, except optional members of gangs that did start."""
    started = {gang_key(match.ad) for match in plan.matches if match.gang}
    own = {job_key(job) for job in jobs if not (started and gang_key(job) in started)}
    waiting = {key: why for key, why in idle_reasons(plan) if key in own}
    for reservation in plan.reservations:  # jobs that are not queued yet have reserved nothing
        sentence = f" {reserved_sentence(reservation, plan.now)}"
        plain = {why: why._replace(detail=why.detail.removesuffix(sentence)) for why in set(waiting.values())}
        waiting = {key: plain[why] for key, why in waiting.items()}
    return waiting


def _starting(plan: Plan, jobs: Sequence[ClassAd], waiting: dict[JobKey, Why]) -> Iterator[_Finding]:
    own = {job_key(job) for job in jobs}
    matches = [match for match in plan.matches if match.key in own]
    victims = {slot for match in matches for slot in match.victims}
    wait = max((each.retires_at - plan.now for each in plan.evictions if each.slot in victims), default=0)
    if wait > 0:
        yield _Finding(
            Verdict.WARN, f"It will wait up to {duration(wait)} for the jobs that it evicts to retire."
        )
    elif matches and not waiting:
        evicting = f", by evicting {len(victims)}" if victims else ""
        gangs = any(match.gang for match in matches) and len(matches) < len(jobs)
        extent = f" with {len(matches)} of its {len(jobs)} jobs" if gangs else ""
        yield _Finding(Verdict.ALLOW, f"It fits now{extent}{evicting}.")


def _units(
    jobs: Sequence[ClassAd], snapshot: Snapshot, waiting: dict[JobKey, Why], what_if: WhatIfPools
) -> Iterator[_Unit]:
    gangs: dict[GangKey | None, list[ClassAd]] = defaultdict(list)
    for job in jobs:
        if job_key(job) in waiting:
            gangs[gang_key(job)].append(job)
    plain = gangs.pop(None, [])
    for job in snapshot.jobs if gangs else ():
        if (key := gang_key(job)) in gangs:
            gangs[key].append(as_waiting(job))
    for key, members in gangs.items():
        yield _Unit(f"Gang {key.name if key else ''}", members, waiting[job_key(members[0])])
    for request in group_identical(plain, what_if.grown(plain[:1]).sample_slots()) if plain else ():
        first, more = request.jobs.first.ad, len(request.jobs) - 1
        name = f"Job {job_id(first)}" + (f" (and {more} like it)" if more else "")
        yield _Unit(name, [first], waiting[job_key(first)])
