"""The routes of `admit` and `why`. Each answer runs trial cycles, so they are not served over TCP."""

import json
from itertools import islice

from attrs import asdict

from classads.ad import ClassAd
from negotiator.advice.why.inquiry import Evidence, Inquiry
from negotiator.advice.why.lookup import explain
from negotiator.daemon.http.advising import assess_submission, present
from negotiator.daemon.http.routing import ApiRequest, RouteAccess, Routes
from negotiator.daemon.service import Service
from negotiator.model.events import Evicted, Matched
from negotiator.model.job_lookup import JobName, needs_queues
from negotiator.model.jobs import job_key
from negotiator.model.snapshot import Snapshot
from negotiator.pools import clock
from negotiator.store.events import EventLog

routes = Routes()

_EVENTS_READ = 10_000


@routes.post("/admit", RouteAccess.USERS)
def admit(service: Service, call: ApiRequest) -> dict[str, object]:
    return asdict(assess_submission(service, call, call.ads()))


@routes.get("/why", RouteAccess.USERS)
def why(service: Service, call: ApiRequest) -> list[dict[str, object]]:
    call.required("target")
    names = call.texts("target")
    schedds = service.pool.look_up(list(filter(None, map(JobName.parse, names))))
    if needs_queues(names, schedds):
        snapshot = present(service)
    else:
        snapshot = Snapshot(service.pool.slots(), (), clock.now())
    last = service.cycles.last
    events = _events(service.events, names, [job for report in schedds for job in report.queued])
    evidence = Evidence(*events, schedds, service.pool.health().fates, last.snapshot if last.number else None)
    inquiry = Inquiry(snapshot, service.policy, evidence)
    return list(map(asdict, explain(inquiry, names, service.policy.negotiator_admission_timeout)))


def _events(log: EventLog, names: list[str], queued: list[ClassAd]) -> tuple[list[Matched], list[Evicted]]:
    """Return the events that may concern these names. A job in the queue has none from before it came."""
    jobs, keys = [JobName.parse(name) for name in names], list(map(job_key, queued))
    are_queued = all(job and any(map(job.covers, keys)) for job in jobs)
    since = min(job.integer("QDate", 0) for job in queued) if are_queued else 0
    if all(jobs):
        texts = {f'"{job.cluster}.' for job in jobs if job}
        return (
            log.mentioning(Matched, texts, since, _EVENTS_READ),
            log.mentioning(Evicted, texts, since, _EVENTS_READ),
        )
    # The evictions of a gang or a slot do not have the name that the user gave.
    texts = {f'"{job.cluster}.' if job else json.dumps(name) for name, job in zip(names, jobs, strict=True)}
    return log.mentioning(Matched, texts, 0, _EVENTS_READ), list(
        islice(log.newest_first(Evicted), _EVENTS_READ)
    )
