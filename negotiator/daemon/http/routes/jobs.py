"""Routes that read and change the job queue, and read its history."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import filterfalse

from classads.ad import ClassAd
from classads.allowance import EvaluationAllowance
from classads.errors import InputError
from classads.nodes import Expr, Record, walk
from negotiator.api.messages import Changed, Submitted
from negotiator.daemon.http.advising import admit_submission
from negotiator.daemon.http.queries import (
    STEPS_OF_A_QUERY,
    answer_query,
    clusters_named,
    constrained,
    is_id,
    job_targets,
    jobs_named,
    names_of_job,
)
from negotiator.daemon.http.routing import ApiRequest, Document, RouteAccess, Routes
from negotiator.daemon.service import Service
from negotiator.model.jobs import JobStatus, is_idle, job_id, submitter_of, user_of
from negotiator.pools.schedd import changes
from negotiator.pools.schedd.callers import Caller, Denied
from negotiator.store import history
from negotiator.store.jobs import id_of
from negotiator.workloads.submit.unsupported import unsupported

routes = Routes()

_PRIVATE = ("environment", "env")
_COUNTED = (JobStatus.IDLE, JobStatus.RUNNING, JobStatus.HELD, JobStatus.REMOVED, JobStatus.COMPLETED)


@routes.get("/jobs")
def list_jobs(service: Service, call: ApiRequest) -> Document:
    jobs = _queued(service, job_targets(call))
    return answer_query(call, _with_reasons(service, _seen_by(call.peer, jobs)))


@routes.get("/history")
def list_history(service: Service, call: ApiRequest) -> Document:
    targets, since = job_targets(call), call.integer("since")
    clusters, names = clusters_named(list(filter(is_id, targets))), list(filterfalse(is_id, targets))
    jobs = jobs_named(targets, history.newest_first(service.database, clusters, names, since))
    if since is not None:
        jobs = (job for job in jobs if job.number("EnteredCurrentStatus", 0) >= since)
    return answer_query(call, _seen_by(call.peer, jobs))


@routes.get("/submitters")
def list_submitters(service: Service, call: ApiRequest) -> Document:
    counts: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)
    domain = service.policy.uid_domain
    alike: dict[Hashable, list[ClassAd]] = defaultdict(list)
    for job in service.pool.jobs():
        alike[job.signature(("owner", "user", "accountinggroup", "jobstatus"))].append(job)
    for jobs in alike.values():
        job = jobs[0]
        counts[submitter_of(job, domain), user_of(job, domain)][job.integer("JobStatus", 0)] += len(jobs)
    return answer_query(call, [_submitter_ad(service, *names, counts[names]) for names in sorted(counts)])


@routes.post("/clusters", RouteAccess.USERS)
def reserve_cluster(service: Service, call: ApiRequest) -> dict[str, int]:
    return {"cluster": service.local_pool.queue.reserve_cluster(call.caller)}


@routes.post("/jobs", RouteAccess.USERS)
def submit(service: Service, call: ApiRequest) -> Submitted:
    cluster, directory = call.integer("cluster"), call.text("directory")
    pool, ads = service.local_pool, call.ads()
    with EvaluationAllowance(total=STEPS_OF_A_QUERY):
        warnings = unsupported(ads)
    try:
        warnings += admit_submission(service, call, ads, may_insist=True)
    except Denied as refusal:  # what is not acted on may be the cause
        raise Denied("\n  ".join([str(refusal), *warnings])) from None
    jobs = pool.queue.submit(call.caller, ads, cluster, directory, warnings.append)
    return {"jobs": jobs, "warnings": warnings}


@routes.post("/jobs/remove", RouteAccess.USERS)
def remove(service: Service, call: ApiRequest) -> Changed:
    removal = changes.giving_up if call.flag("timed_out") else changes.removal
    return _change(service, call, removal(_reason(call, "rm")))


@routes.post("/jobs/hold", RouteAccess.USERS)
def hold(service: Service, call: ApiRequest) -> Changed:
    return _change(service, call, changes.holding(_reason(call, "hold")))


@routes.post("/jobs/release", RouteAccess.USERS)
def release(service: Service, call: ApiRequest) -> Changed:
    return _change(service, call, changes.releasing(_reason(call, "release")))


@routes.post("/jobs/vacate", RouteAccess.USERS)
def vacate(service: Service, call: ApiRequest) -> Changed:
    return _change(service, call, changes.vacating(_reason(call, "vacate")))


@routes.post("/jobs/edit", RouteAccess.USERS)
def edit(service: Service, call: ApiRequest) -> Changed:
    ads = call.ads()
    if len(ads) != 1:
        raise InputError("an edit is one ad", fix="send, say, [ RequestMemory = 2048 ]")
    return _change(service, call, changes.editing(ads[0]), is_edit=True)


@routes.post("/jobs/prioritize", RouteAccess.USERS)
def prioritize(service: Service, call: ApiRequest) -> Changed:
    call.required("priority")
    priority = call.integer("priority") or 0
    return _change(service, call, changes.prioritizing(priority, relative=call.flag("relative")))


@routes.post("/jobs/report", RouteAccess.USERS)
def report(service: Service, call: ApiRequest) -> None:
    ads = call.ads()
    if len(ads) != 1:
        raise InputError("a report is one ad", fix="send, say, [ Ready = true ]")
    service.local_pool.queue.report(call.caller, call.required("job"), ads[0])


def _reason(call: ApiRequest, command: str) -> str:
    return f"{call.text('reason') or f'via negotiator {command}'} (by user {call.caller.name})"


def _change(service: Service, call: ApiRequest, change: changes.Change, *, is_edit: bool = False) -> Changed:
    """Apply `change` to the jobs that the request names. A target is reported as refused only if none of its
    jobs changed.
    """
    targets = job_targets(call)
    if not targets and call.text("constraint") is None:
        raise InputError("no job is named", fix="give a job, a cluster, a user or a constraint")
    with EvaluationAllowance(total=STEPS_OF_A_QUERY):
        jobs = [job for job in _queued(service, targets) if targets or call.caller.controls(job)]
        _refuse_ambiguous(service, targets, jobs)
        chosen = list(constrained(call, _seen_by(call.peer, jobs)))
    result = service.local_pool.queue.change(call.caller, map(job_id, chosen), change, is_edit=is_edit)
    refused = dict.fromkeys(targets, "no such job is in the queue")
    for job in chosen:
        why = result.refused.get(job_id(job))
        for target in refused.keys() & names_of_job(job):
            if why is None:
                del refused[target]
            else:
                refused[target] = why
    return {"changed": result.changed, "refused": refused}


def _queued(service: Service, targets: Sequence[str]) -> Iterable[ClassAd]:
    """The jobs that the targets name, or all, in the order of their ids."""
    if service.pool.local is None:
        return sorted(jobs_named(targets, service.pool.jobs()), key=id_of)
    return jobs_named(targets, service.pool.local.queue.in_order(clusters_named(targets)))


def _refuse_ambiguous(service: Service, targets: Sequence[str], jobs: Sequence[ClassAd]) -> None:
    """Raise InputError for a name that is both a user's and a gang's."""
    known = {name for account in service.accounts() for name in (account, account.rpartition("@")[0])}
    for name in filterfalse(is_id, targets):
        owned = [job for job in jobs if name in (job.string("Owner"), job.string("User"))]
        members = [job for job in jobs if job.string("GangName") == name]
        if members and (owned or name in known) and members != owned:
            raise InputError(
                f"{name} is ambiguous: it names a user, and a gang of {members[0].string('Owner')}",
                fix=f"for the gang give its cluster, {members[0].integer('ClusterId')}; "
                f"for the user give -constraint 'Owner == \"{name.partition('@')[0]}\"'",
            )


def _seen_by(peer: Caller | None, jobs: Iterable[ClassAd]) -> Iterable[ClassAd]:
    """Hide the environment of other users' jobs. This must come before any constraint, or constraints could
    be used to guess it.
    """
    if peer and peer.is_administrator:
        return jobs
    return (job if peer and peer.controls(job) else _without_environment(job) for job in jobs)


def _without_environment(job: ClassAd) -> ClassAd:
    gang = job.expr("Gang")
    hidden = [name for name in _PRIVATE if name in job.layout.index]
    if gang is not None and _holds_environment(gang):
        hidden.append("gang")
    return job.without(*hidden) if hidden else job


@lru_cache(maxsize=256)
def _holds_environment(gang: Expr) -> bool:
    return any(
        name.lower() in _PRIVATE for part in walk(gang) if isinstance(part, Record) for name in part.names
    )


def _with_reasons(service: Service, jobs: Iterable[ClassAd]) -> Iterator[ClassAd]:
    """Add `IdleReason` and `IdleReasonDetail` to idle jobs. The queue does not store them, so its ads stay
    unchanged between cycles.
    """
    waiting = service.cycles.last.waiting
    notes: Callable[[str, str], ClassAd] = lru_cache(
        lambda reason, detail: ClassAd({"IdleReason": reason, "IdleReasonDetail": detail})
    )
    for job in jobs:
        why = waiting.of(job) if is_idle(job) else None
        yield job if why is None else job.updated(notes(why.reason.value, why.detail))


def _submitter_ad(service: Service, name: str, user: str, counts: Counter[int]) -> ClassAd:
    identity = {"MyType": "Submitter", "Name": name, "User": user, "Owner": user.partition("@")[0]}
    jobs = {f"{status.name.title()}Jobs": counts[status] for status in _COUNTED}
    return ClassAd({**identity, "Machine": service.machine, **jobs})
