"""The types for writing a route. A route is a function of the service and a request, and runs on a worker
thread.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto

from attrs import field, frozen

from classads.ad import ClassAd
from classads.errors import InputError
from classads.formats.reading import read_ads
from classads.formats.writing import write
from classads.values import MAX_INTEGER, from_bytes
from negotiator.daemon.service import Service
from negotiator.model.packing import pack, unpack
from negotiator.pools.schedd.callers import Caller, Denied

JSON = "application/json"
TEXT = "text/plain"
_AD_FORMATS = {"json": JSON, "packed": JSON, "long": TEXT, "new": TEXT, "xml": TEXT}


class RouteAccess(Enum):
    """Who may call a route."""

    ANYONE = auto()  # over TCP too
    USERS = auto()
    ADMINISTRATORS = auto()


@frozen
class Document:
    """An answer that is sent as it is. A route's other return values are sent as JSON."""

    text: str
    content_type: str = TEXT
    headers: Mapping[str, str] = field(factory=dict)


@frozen
class ApiRequest:
    """One HTTP request: its caller, query parameters and body."""

    peer: Caller | None  # None over TCP
    parameters: Mapping[str, list[str]]
    body: bytes = b""

    @property
    def caller(self) -> Caller:
        if self.peer is None:
            raise Denied("the TCP port is read-only: use the daemon's socket")
        return self.peer

    def texts(self, name: str) -> list[str]:
        return self.parameters.get(name, [])

    def text(self, name: str) -> str | None:
        return self.texts(name)[-1] if self.texts(name) else None

    def required(self, name: str) -> str:
        if text := self.text(name):
            return text
        raise InputError(f"the parameter {name} is missing")

    def flag(self, name: str) -> bool:
        return (self.text(name) or "").lower() in ("true", "1")

    def number(self, name: str, least: float = -MAX_INTEGER) -> float | None:
        text = self.text(name)
        if text is None:
            return None
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not abs(number) < MAX_INTEGER:
            raise InputError(f"{name} must be a number, not {text[:40]!r}")
        if number < least:
            raise InputError(f"{name} must be at least {least}, not {text[:40]}")
        return number

    def integer(self, name: str, least: float = -MAX_INTEGER) -> int | None:
        number = self.number(name, least)
        return None if number is None else int(number)

    def ads(self) -> list[ClassAd]:
        text = from_bytes(self.body)
        return unpack(text, checked=True) if self.text("format") == "packed" else read_ads(text, "request")

    def answer_with(self, ads: Iterable[ClassAd]) -> Document:
        form = self.text("format") or "json"
        if form not in _AD_FORMATS:
            raise InputError(f"there is no format {form[:40]!r}", fix=f"use one of {', '.join(_AD_FORMATS)}")
        text = pack(ads) if form == "packed" else write(ads, form)
        return Document(text or ("[]\n" if form == "json" else ""), _AD_FORMATS[form])


Handler = Callable[[Service, ApiRequest], object]


@frozen
class Route:
    method: str
    path: str
    access: RouteAccess
    handler: Handler


class Routes(list[Route]):
    """A module's routes, added by decorator. GET is open to anyone by default; POST must say who may call
    it.
    """

    def get(self, path: str, access: RouteAccess = RouteAccess.ANYONE) -> Callable[[Handler], Handler]:
        return self._adding("GET", path, access)

    def post(self, path: str, access: RouteAccess) -> Callable[[Handler], Handler]:
        return self._adding("POST", path, access)

    def _adding(self, method: str, path: str, access: RouteAccess) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.append(Route(method, path, access, handler))
            return handler

        return add
