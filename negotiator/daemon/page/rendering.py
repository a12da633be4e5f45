"""The page as HTML. It loads nothing and runs no script, and the template escapes every value."""

import base64
import hashlib
from importlib.resources import files
from itertools import islice

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from negotiator.daemon.gang_health import health_and_placements
from negotiator.daemon.page import figures
from negotiator.daemon.service import Service
from negotiator.model.events import Evicted
from negotiator.pools import clock
from negotiator.simulation.report.columns import duration

_MOST_ROWS = 20
_MOST_CHARACTERS = 400

_STYLE = files(__package__).joinpath("status.css").read_text("utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()

HEADERS = {
    "Content-Security-Policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; img-src data:;"
    " base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def _shown(value: object) -> object:
    if value is None:
        return "\N{EN DASH}"
    if isinstance(value, Markup) or not isinstance(value, str):
        return value
    cut = value[:_MOST_CHARACTERS] + "\N{HORIZONTAL ELLIPSIS}" * (len(value) > _MOST_CHARACTERS)
    return "".join(char if char.isprintable() else "\N{REPLACEMENT CHARACTER}" for char in cut)


def _amount(number: float) -> str:
    return f"{number:,.2f}".rstrip("0").rstrip(".")


def _cycle_time(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


_environment = Environment(
    autoescape=True, undefined=StrictUndefined, finalize=_shown, trim_blocks=True, lstrip_blocks=True
)
_environment.filters |= {"amount": _amount, "duration": duration, "cycle_time": _cycle_time}
_template = _environment.from_string(files(__package__).joinpath("status.html").read_text("utf-8"))


def status_page(service: Service) -> str:
    last, now = service.cycles.last, clock.now()
    return _template.render(
        style=Markup(_STYLE),
        most=_MOST_ROWS,
        now=now,
        machine=service.machine,
        pool=service.pool.name,
        started_at=service.started_at,
        last=last,
        occupancy=figures.occupancy(last.snapshot.slots, last.plan),
        waits=figures.waits((job.id, why) for job, why in last.waiting.items()),
        gangs=health_and_placements(service.pool, last.plan),
        evictions=list(islice(service.events.newest_first(Evicted), _MOST_ROWS)),
        evictions_in_hour=service.events.count(Evicted, now - 3600),
    )
