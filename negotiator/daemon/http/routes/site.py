"""The route of the site ad, which tells guests what to expect here."""

from negotiator.advice.site import RECENT_SECONDS, Recent, describe_site
from negotiator.daemon.http.routing import ApiRequest, Document, Routes
from negotiator.daemon.service import Service
from negotiator.model.events import Evicted, Matched
from negotiator.model.snapshot import Snapshot
from negotiator.pools import clock

routes = Routes()


@routes.get("/site")
def site(service: Service, call: ApiRequest) -> Document:
    now, policy, events = clock.now(), service.policy, service.events
    seconds = min(RECENT_SECONDS, now - (events.first_time() or now))
    since = now - seconds
    recent = Recent(seconds, events.count(Matched, since), list(events.newest_first(Evicted, since)))
    # A real pool's queues are too costly to read for each visitor.
    jobs = service.pool.local.jobs() if service.pool.local else ()
    snapshot = Snapshot(service.pool.slots(), jobs, now)
    return call.answer_with([describe_site(policy.uid_domain, snapshot, policy, recent)])
