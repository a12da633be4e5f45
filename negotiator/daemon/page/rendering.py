"""The status page as HTML. It loads nothing and runs no script."""

import base64
import hashlib
from itertools import islice

from negotiator.daemon.gang_health import health_and_placements
from negotiator.daemon.page import figures
from negotiator.daemon.page.usage import usage_charts
from negotiator.daemon.service import Service
from negotiator.model.events import Evicted
from negotiator.pages.rendering import render, style_sheet
from negotiator.pools import clock

_MOST_ROWS = 20

_STYLE = style_sheet(__package__, "status.css")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()

HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:;"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def _cycle_time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def status_page(service: Service) -> str:
    last, now = service.cycles.last, clock.now()
    return render(
        __package__,
        "status.html",
        style=_STYLE,
        cycle_time=_cycle_time,
        most=_MOST_ROWS,
        now=now,
        machine=service.machine,
        pool=service.pool.name,
        started_at=service.started_at,
        last=last,
        health=service.pool.health(),
        occupancy=figures.occupancy(last.snapshot, last.plan),
        usage=usage_charts(service.database, service.usage.running(last.snapshot.slots)[0], now),
        waits=figures.waits((job.id, why) for job, why in last.waiting.items()),
        gangs=health_and_placements(service.pool, last.plan),
        evictions=list(islice(service.events.newest_first(Evicted), _MOST_ROWS)),
        evictions_in_hour=service.events.count(Evicted, now - 3600),
    )
