"""The route that tells how a shadow compares with the pool's own negotiator."""

from attrs import asdict

from negotiator.api.messages import ShadowReport
from negotiator.daemon.http.routing import ApiRequest, Routes
from negotiator.daemon.service import Service
from negotiator.pools.schedd.callers import Denied

routes = Routes()


@routes.get("/shadow")
def shadow(service: Service, _call: ApiRequest) -> ShadowReport:
    totals = service.pool.health().shadow
    if totals is None:
        raise Denied("this daemon is no shadow: start one with --pool HOST --shadow")
    return {
        "verdict": totals.verdict,
        "summary": totals.summary,
        "agreement": totals.overall.agreement,
        "since": totals.since,
        "cycles": totals.cycles,
        "our_matches": totals.our_matches,
        "their_matches": totals.their_matches,
        "submitters": [{"submitter": name, **asdict(tally)} for name, tally in totals.most_different_first()],
    }
