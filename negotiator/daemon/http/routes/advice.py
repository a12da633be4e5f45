"""The routes of `admit` and `why`. Each answer runs trial cycles, so they are not served over TCP."""

from itertools import islice

from attrs import asdict

from negotiator.advice.why.inquiry import Inquiry, Past
from negotiator.advice.why.lookup import cluster_in, explain
from negotiator.daemon.http.advising import assess_submission, present
from negotiator.daemon.http.routing import ApiRequest, RouteAccess, Routes
from negotiator.daemon.service import Service
from negotiator.model.events import Evicted, Matched
from negotiator.store import history

routes = Routes()

_EVENTS_READ = 10_000


@routes.post("/admit", RouteAccess.USERS)
def admit(service: Service, call: ApiRequest) -> dict[str, object]:
    return asdict(assess_submission(service, call, call.ads()))


@routes.get("/why", RouteAccess.USERS)
def why(service: Service, call: ApiRequest) -> list[dict[str, object]]:
    call.required("target")
    names = call.texts("target")
    clusters = {cluster for cluster in map(cluster_in, names) if cluster is not None}
    snapshot = present(service)
    queued = [job for job in service.pool.jobs() if job.integer("ClusterId") in clusters] if clusters else []
    past = Past(
        list(islice(service.events.newest_first(Matched), _EVENTS_READ if clusters else 0)),
        list(islice(service.events.newest_first(Evicted), _EVENTS_READ)),
        [*queued, *(history.newest_first(service.database, clusters) if clusters else ())],
    )
    inquiry = Inquiry(snapshot, service.policy, past)
    return list(map(asdict, explain(inquiry, names, service.policy.negotiator_admission_timeout)))
