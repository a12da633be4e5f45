"""Serves the routes on the Unix socket, and the read-only ones on TCP."""

import asyncio
import ipaddress
import logging
import os
import socket
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from http import HTTPStatus
from itertools import chain
from urllib.parse import parse_qs

from aiohttp import web

from classads.allowance import AllowanceSpent, EvaluationAllowance
from classads.errors import InputError
from classads.values import to_bytes
from negotiator.api.address import socket_address
from negotiator.api.messages import MAX_BODY_BYTES, MAX_URL_BYTES, PREFIX, json_text
from negotiator.daemon.http.connections import Connections, peer_uid
from negotiator.daemon.http.routes import (
    administration,
    advice,
    events,
    gangs,
    jobs,
    page,
    priorities,
    shadow,
    site,
    slots,
    usage,
)
from negotiator.daemon.http.routing import JSON, ApiRequest, Document, Route, RouteAccess
from negotiator.daemon.http.throttle import Throttle, TooManyRequests
from negotiator.daemon.service import Service
from negotiator.pools.protocol import PoolError
from negotiator.pools.schedd.callers import Caller, Denied
from negotiator.store.opening import StoreError

ROUTES = [
    *administration.routes,
    *jobs.routes,
    *slots.routes,
    *priorities.routes,
    *events.routes,
    *gangs.routes,
    *site.routes,
    *usage.routes,
    *shadow.routes,
    *advice.routes,
    *page.routes,
]

_SHUTDOWN_SECONDS = 1
_BACKLOG = 1024
_ACCEPTED_AT_ONCE = 16  # before the limits on connections are applied

_log = logging.getLogger(__name__)


@asynccontextmanager
async def serving(service: Service) -> AsyncIterator[None]:
    connections, throttle = Connections(), Throttle()
    application = web.Application(client_max_size=MAX_BODY_BYTES, middlewares=[_problems_as_json])
    for route in ROUTES:
        handler = partial(_handle, service, connections, throttle, route)
        for prefix in (PREFIX, "") if route.path in ("/", "/metrics") else (PREFIX,):
            application.router.add_route(route.method, prefix + route.path, handler)
    runner = web.AppRunner(
        application,
        access_log=None,
        max_line_size=MAX_URL_BYTES + 64,
        shutdown_timeout=_SHUTDOWN_SECONDS,
        handler_cancellation=True,
    )
    await runner.setup()
    assert runner.server is not None
    state, loop, servers = str(service.options.state), asyncio.get_running_loop(), []
    protocol = connections.counting(runner.server)
    try:
        if service.options.listen:
            servers.append(
                await loop.create_server(protocol, *service.options.listen, backlog=_ACCEPTED_AT_ONCE)
            )
            _log.info("Answering queries on http://%s:%d", *servers[0].sockets[0].getsockname()[:2])
        listener = _bound_socket(state)
        servers.append(await loop.create_unix_server(protocol, sock=listener, backlog=_ACCEPTED_AT_ONCE))
        for listening in chain.from_iterable(server.sockets for server in servers):
            with listening.dup() as same:  # asyncio takes one number for both the batch and the backlog
                same.listen(_BACKLOG)
        yield
    finally:
        for server in servers:
            server.close()
        await runner.cleanup()
        with socket_address(state) as address, suppress(FileNotFoundError):
            os.unlink(address)


def _bound_socket(state: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    with socket_address(state) as address:
        with suppress(FileNotFoundError):
            os.unlink(address)  # left by a dead daemon, since we hold the state directory's lock
        listener.bind(address)
        os.chmod(address, 0o666)  # each request is authorized by its sender's uid
    return listener


async def _handle(
    service: Service, connections: Connections, throttle: Throttle, route: Route, request: web.Request
) -> web.Response:
    peer = _peer(request)
    with connections.busy(request.transport):
        if peer and peer.is_administrator:
            return await _answer(service, route, peer, request)
        async with throttle.turn(peer or request.remote, service.policy.max_request_rate):
            return await _answer(service, route, peer, request)


async def _answer(service: Service, route: Route, peer: Caller | None, request: web.Request) -> web.Response:
    parameters = parse_qs(request.rel_url.raw_query_string, keep_blank_values=True, errors="surrogateescape")
    if route.access is not RouteAccess.ANYONE:
        caller = ApiRequest(peer, parameters).caller
        if route.access is RouteAccess.ADMINISTRATORS and not caller.is_administrator:
            raise Denied("permission denied: only root and the daemon's own user may do this")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, request.content_length or 0)
    call = ApiRequest(peer, parameters, await request.read() if route.method == "POST" else b"")
    abandoned = threading.Event()

    def respond() -> web.Response:
        with EvaluationAllowance(is_unwanted=abandoned.is_set):
            return _response(route.handler(service, call))

    work = asyncio.ensure_future(asyncio.to_thread(respond))
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:  # the caller has gone, but keeps its turn until the thread is free
        abandoned.set()
        await asyncio.gather(work, return_exceptions=True)
        raise


def _peer(request: web.Request) -> Caller | None:
    link = request.get_extra_info("socket")
    if (uid := peer_uid(link)) is not None:
        return Caller.of(uid)
    # Guard against DNS rebinding: a web page could point its own host name at 127.0.0.1 and read this port.
    if link is None or (_is_loopback(link.getsockname()[0]) and not _is_loopback(request.url.host or "")):
        raise Denied("this port answers only to the names localhost, 127.0.0.1 and ::1")
    return None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _response(answer: object, status: int = HTTPStatus.OK) -> web.Response:
    if not isinstance(answer, Document):
        answer = Document(json_text({} if answer is None else answer), JSON)
    headers = {"Content-Type": f"{answer.content_type}; charset=utf-8", "X-Content-Type-Options": "nosniff"}
    return web.Response(body=to_bytes(answer.text), status=status, headers={**headers, **answer.headers})


@web.middleware
async def _problems_as_json(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    try:
        return await handler(request)
    except InputError as error:
        parts = ("cause", "file", "line", "column", "fix", "source_line")
        return _response({part: getattr(error, part) for part in parts}, HTTPStatus.BAD_REQUEST)
    except AllowanceSpent:
        cause = "the expressions in this request, or in the ads that it reads, take too many steps"
        return _response({"cause": cause, "fix": "simplify them, or name fewer jobs"}, HTTPStatus.BAD_REQUEST)
    except Denied as error:
        return _response({"cause": str(error)}, HTTPStatus.FORBIDDEN)
    except TooManyRequests as error:
        return _response({"cause": str(error)}, HTTPStatus.TOO_MANY_REQUESTS)
    except (StoreError, PoolError) as error:
        return _response({"cause": str(error)}, HTTPStatus.SERVICE_UNAVAILABLE)
    except web.HTTPException as error:
        return _response({"cause": error.text}, error.status)
    except ConnectionError:
        return _response({"cause": "the request was cut short"}, HTTPStatus.BAD_REQUEST)
    except Exception:
        _log.exception("%s %s failed", request.method, request.rel_url.raw_path)
        return _response(
            {"cause": "the daemon failed at this: see its log"}, HTTPStatus.INTERNAL_SERVER_ERROR
        )
