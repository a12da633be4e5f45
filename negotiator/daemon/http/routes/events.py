"""Routes that list matches and evictions."""

from collections.abc import Iterable
from itertools import islice

from attrs import asdict

from negotiator.daemon.http.routing import ApiRequest, Routes
from negotiator.daemon.service import Service
from negotiator.model.events import Evicted, LoggedEvent, Matched
from negotiator.model.jobs import cluster_of

routes = Routes()


@routes.get("/matches")
def list_matches(service: Service, call: ApiRequest) -> list[dict[str, object]]:
    events = service.events.newest_first(Matched, call.integer("since") or 0)
    if by := call.text("by"):
        events = (event for event in events if by.lower() in _names(event.job, event.submitter, event.vo))
    return _rows(call, events)


@routes.get("/evictions")
def list_evictions(service: Service, call: ApiRequest) -> list[dict[str, object]]:
    events = service.events.newest_first(Evicted, call.integer("since") or 0)
    if by := call.text("by"):
        events = (
            event
            for event in events
            if by.lower() in {event.reason, *_names(event.by, event.by_submitter, event.by_vo)}
        )
    return _rows(call, events)


def _names(job: str | None, submitter: str | None, vo: str | None) -> set[str]:
    """Return the values of `by` that select a job: its id, cluster, VO, and submitter with or without group
    and domain.
    """
    account = (submitter or "").partition("@")[0]
    names = (job, cluster_of(job or ""), submitter, account, *account.rpartition(".")[::2], vo)
    return {name.lower() for name in names if name}


def _rows(call: ApiRequest, newest_first: Iterable[LoggedEvent]) -> list[dict[str, object]]:
    events = list(islice(newest_first, call.integer("limit", least=0)))
    several_schedds = len({event.schedd for event in events} - {None}) > 1
    return [
        asdict(event, filter=lambda field, _: several_schedds or field.name != "schedd")
        for event in reversed(events)
    ]
