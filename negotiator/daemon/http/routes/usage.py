"""The route that says who got how much of the pool."""

from classads.errors import InputError
from negotiator.api.messages import UsageReport
from negotiator.daemon.http.routing import ApiRequest, Routes
from negotiator.daemon.service import Service
from negotiator.daemon.usage_report import GROUPINGS, usage_rows
from negotiator.model.usage import hour_of
from negotiator.pools import clock
from negotiator.store.usage import sums

routes = Routes()

_WEEK = 7 * 86400


@routes.get("/usage")
def usage(service: Service, call: ApiRequest) -> UsageReport:
    by, asked, recorder = call.text("by") or "user", call.integer("since"), service.usage
    if by not in GROUPINGS:
        raise InputError(f"usage cannot be summed by {by[:40]!r}", fix=f"use one of {', '.join(GROUPINGS)}")
    # A visitor of the TCP port may not make the schedds work.
    warnings = [] if call.peer is None else recorder.catch_up()
    warnings += [f"the history of {name} could not be read: {why}" for name, why in recorder.unread.items()]
    now = clock.now()
    since = hour_of(max(0, now - _WEEK if asked is None else asked))
    running, waits = recorder.running(service.cycles.last.snapshot.slots)
    rows, total = usage_rows([*sums(service.database, since), *waits], running, since, now, by)
    return UsageReport(
        since=since,
        until=now,
        recorded_since=max(recorder.progress.began_at, now - service.policy.usage_lifetime),
        by=by,
        rows=rows,
        total=total,
        warnings=warnings,
    )
