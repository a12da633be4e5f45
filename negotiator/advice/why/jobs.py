"""Why a job or a gang waits, got its slot, or lost it."""

from collections.abc import Iterator, Sequence

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.advice.admission import outlook
from negotiator.advice.clauses import names_in
from negotiator.advice.fixes.search import fixes_to_run_at_all, fixes_to_start_now
from negotiator.advice.what_if import Trial, WhatIfPools, with_gang_attributes
from negotiator.advice.why.explanation import Explanation, Holder, Rival
from negotiator.advice.why.funnel import Funnel
from negotiator.advice.why.inquiry import Inquiry
from negotiator.advice.why.queue_position import ahead_of, holders_of, is_in_line, share_of
from negotiator.cycle.slots.requirements import requirements_of
from negotiator.model.events import Evicted, EvictionOutcome
from negotiator.model.gang.members import gang_key
from negotiator.model.jobs import JobStatus, is_idle, job_id, job_key, schedd_of
from negotiator.model.plan import Reason, Why
from negotiator.model.wording import counted

_PRIVATE = frozenset({"environment", "env", "gang"})
_EVICTIONS_SHOWN = 10


def explain_job(inquiry: Inquiry, job: ClassAd) -> Explanation:
    key, name = job_key(job), job_id(job)
    evictions = [each for each in inquiry.evictions if each.job == name and each.schedd in (None, key.schedd)]
    read = sorted(names_in(requirements_of(job)) - _PRIVATE)
    about = Explanation(
        "job",
        name,
        "idle",
        "",
        notes=tuple(map(told, evictions[:_EVICTIONS_SHOWN])),
        evictions=tuple(evictions[:_EVICTIONS_SHOWN]),
        requirements=str(requirements_of(job)),
        attributes={entry.name: str(entry.expr) for entry in filter(None, map(job.entry, read))},
    )
    if why := inquiry.waiting.get(key):
        return _waiting(inquiry, job, why, about)
    status = job.integer("JobStatus", JobStatus.IDLE)
    if status == JobStatus.HELD:
        funnel = Funnel(inquiry, job)
        summary = f"Job {name} is held: {job.string('HoldReason', 'no reason was given').rstrip('.')}."
        return evolve(about, state="held", summary=summary, funnel=tuple(funnel.steps(None)))
    if status in (JobStatus.COMPLETED, JobStatus.REMOVED):
        state = JobStatus(status).name.lower()
        return evolve(about, state=state, summary=f"Job {name} {_ending(job)}.")
    return _placed(inquiry, job, about)


def explain_gang(inquiry: Inquiry, members: Sequence[ClassAd]) -> Explanation:
    """Told through one member: one that no slot suits if there is one, else one that waits."""
    waiting = [job for job in members if job_key(job) in inquiry.waiting]
    of_each_role = {job.string("GangRole"): job for job in reversed(waiting)}.values()
    scarcest = min(of_each_role, key=lambda job: Funnel(inquiry, job).suitable.sum(), default=members[0])
    about, ids = explain_job(inquiry, scarcest), {job_id(job) for job in members}
    gangs = inquiry.plan.gangs
    status = next(
        (each for each in gangs if each.first_job in ids and each.schedd == schedd_of(scarcest)), None
    )
    if status is None:
        return about
    roles = [
        f"Role {role.name}: {role.placed} of {role.replicas} placed, {role.minimum} needed."
        for role in status.roles
    ]
    roles += [f"Its {pack} is {domain}." for pack, domain in status.domains.items()]
    if about.funnel and len(status.roles) > 1:
        roles.append(f"The funnel is that of role {scarcest.string('GangRole')}.")
    placed = counted(sum(role.placed for role in status.roles), "member")
    summary = f"Gang {status.gang} is {status.phase}, with {placed} placed. {status.detail or ''}".rstrip()
    if waiting or about.state == "held":
        summary = about.summary.replace(f"Job {about.name}", f"Gang {status.gang}", 1)
    notes = (*roles, *about.notes)
    return evolve(
        about, kind="gang", name=status.gang, state=status.phase.value, summary=summary, notes=notes
    )


def refinements(inquiry: Inquiry, job: ClassAd, about: Explanation) -> Iterator[Explanation]:
    """The explanation again each time that further cycles add to it: what lies ahead, then each fix."""
    why, key = inquiry.waiting.get(job_key(job)), gang_key(job)
    if why is None or why.reason is Reason.GANG_INCOMPLETE:
        return
    unit = [each for each in inquiry.jobs if gang_key(each) == key] if key else [job]
    fresh = [each.updated({"JobStatus": int(JobStatus.IDLE)}) for each in unit]
    finding = outlook("It", fresh, Why(why.reason, ""), WhatIfPools(inquiry.snapshot, inquiry.policy, unit))
    if finding.failed_trial:
        lasting = finding.reason.partition(why.detail.rstrip("."))[0].rstrip()
        fixes = fixes_to_run_at_all(*finding.failed_trial)
    else:
        lasting, own = finding.reason.rstrip(), set(map(job_key, unit))
        others = evolve(inquiry.snapshot, jobs=[each for each in inquiry.jobs if job_key(each) not in own])
        fixes = fixes_to_start_now(Trial(with_gang_attributes(unit), others, inquiry.policy), why.reason)
    yield (about := evolve(about, notes=(lasting, *about.notes)))
    for fix in fixes:
        yield (about := evolve(about, fixes=(*about.fixes, fix)))


def told(eviction: Evicted) -> str:
    """Who took the slot, by which rule, and at what cost."""
    lost = f"{eviction.lost_cpu_seconds:.0f} CPU-seconds of work"
    verb, cost = {
        EvictionOutcome.EVICTED: ("was evicted", f"It lost {lost}"),
        EvictionOutcome.SPARED: ("was to be evicted", "It was spared"),
        EvictionOutcome.RETIRING: (
            "is being evicted",
            f"It is guaranteed {eviction.retirement} s of running in all",
        ),
        EvictionOutcome.ORDERED: ("is evicted", f"It loses at most {lost}"),
    }[eviction.outcome]
    winner = f" for job {eviction.by} of {eviction.by_submitter}" if eviction.by else ""
    rule = f" ({eviction.reason}: {eviction.rule})" if eviction.rule else f" ({eviction.reason})"
    return (
        f"Job {eviction.job or 'of ' + eviction.submitter} {verb} from {eviction.slot}{winner}{rule}. {cost}."
    )


def _waiting(inquiry: Inquiry, job: ClassAd, why: Why, about: Explanation) -> Explanation:
    try:
        funnel = Funnel(inquiry, with_gang_attributes([job])[0])
    except InputError:  # a malformed gang
        funnel = Funnel(inquiry, job)
    holders: tuple[Holder, ...] = ()
    ahead: tuple[Rival, ...] = ()
    notes = about.notes
    if is_in_line(why) and funnel.suitable.any():
        key = gang_key(job)
        companions = {job_key(each) for each in inquiry.jobs if gang_key(each) == key} if key else set()
        holders, ahead = holders_of(inquiry, funnel.suitable), ahead_of(inquiry, job, companions)
        before = sum(rival.jobs for rival in ahead)
        place = f"It has {counted(before, 'job')} ahead of it." if before else "It is first in line."
        notes = (*notes, f"{place} {share_of(inquiry, inquiry.submitter(job))}")
    detail = funnel.blamed(why)
    if why.reason is Reason.BUSY and holders:
        detail = (
            f"every slot that suits it is busy with jobs of {', '.join(h.submitter for h in holders[:3])}."
        )
    return evolve(
        about,
        summary=f"Job {about.name} waits ({why.reason}): {_continuing(detail)}",
        reason=why.reason.value,
        detail=why.detail,
        notes=notes,
        funnel=tuple(funnel.steps(why.reason)),
        conflicts=tuple(funnel.conflicts()),
        holders=holders,
        ahead=ahead,
    )


def _placed(inquiry: Inquiry, job: ClassAd, about: Explanation) -> Explanation:
    key, name, slots = job_key(job), about.name, inquiry.cycle.slots
    match = inquiry.matched.get(key)
    booked = next((each for each in inquiry.cycle.in_flight if each.job == key), None)
    earlier = next((each for each in inquiry.past.matches if (each.job, each.schedd) == key), None)
    claimed = (
        ad.string("Name")
        for ad in slots.ads
        if ad.string("JobId") == name and schedd_of(ad) in (None, key.schedd)
    )
    coming = match or booked
    slot = coming.slot if coming else job.string("RemoteHost") or next(claimed, None)
    if slot is None:
        state = "idle" if is_idle(job) else "running"
        return evolve(about, state=state, summary=f"Job {name} is {state}, and takes no part in this cycle.")
    victims = [
        each for each in inquiry.evictions if each.by == name and each.outcome is not EvictionOutcome.SPARED
    ]
    preempts = match.preempts if match else earlier.preempts if earlier else None
    how = f"it preempted by {preempts}" if preempts else "it ranked best of those open to it on its turn"
    verb = "is matched to" if coming else "runs on"
    summary = f"Job {name} {verb} {slot}" + (f": {how}." if coming or earlier else ".")
    if booked and booked.victims:
        summary = f"Job {name} is matched to {slot}, and starts when what runs there has retired."
        about = evolve(about, reason=Reason.RETIREMENT.value)
    elif (
        about.evictions
        and about.evictions[0].outcome in (EvictionOutcome.RETIRING, EvictionOutcome.ORDERED)
        and not coming
    ):
        summary, about = about.notes[0], evolve(about, notes=about.notes[1:])
    grounds = (*_ranks(inquiry, job, slot), share_of(inquiry, inquiry.submitter(job)))
    notes = (*map(told, victims[:_EVICTIONS_SHOWN]), *about.notes, *grounds)
    return evolve(about, state="matched" if coming else "running", summary=summary, notes=notes)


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


def _ending(job: ClassAd) -> str:
    if job.integer("JobStatus") == JobStatus.REMOVED:
        return f"was removed: {job.string('RemoveReason', 'no reason was given').rstrip('.')}"
    how = (
        f"by signal {job.integer('ExitSignal')}"
        if job.flag("ExitBySignal")
        else f"with exit code {job.integer('ExitCode', 0)}"
    )
    where = job.string("LastRemoteHost")
    return f"has completed {how}" + (f" on {where}" if where else "")


def _continuing(sentence: str) -> str:
    """In lower case, unless it begins with a knob or a name."""
    first = sentence.partition(" ")[0]
    return sentence[0].lower() + sentence[1:] if first.istitle() and first.isalpha() else sentence
