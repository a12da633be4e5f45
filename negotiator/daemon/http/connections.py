"""Limits open connections, so that idle ones cannot use up the daemon's descriptors."""

import asyncio
import resource
import socket
import struct
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, cast

IDLE_SECONDS = 30
MAX_CONNECTIONS = 512  # of one user or address

_CREDENTIALS = struct.Struct("iII")  # pid, uid, gid


def peer_uid(link: Any) -> int | None:
    """The user at the other end of a Unix socket. None for any other socket."""
    if link is None or link.family != socket.AF_UNIX:
        return None
    uid: int = _CREDENTIALS.unpack(link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))[
        1
    ]
    return uid


class Connections:
    """Closes a connection that has been idle too long. Past a limit, it closes the oldest idle connection of
    the caller who has the most. Use it only from the event loop's thread.
    """

    def __init__(self) -> None:
        self._most = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2
        self._callers: dict[asyncio.BaseTransport, Hashable] = {}
        self._open: dict[
            Hashable, dict[asyncio.BaseTransport, asyncio.TimerHandle | None]
        ] = {}  # None if busy

    def counting(self, make_protocol: Callable[[], asyncio.Protocol]) -> Callable[[], asyncio.Protocol]:
        return lambda: _Counted(make_protocol(), self)

    @contextmanager
    def busy(self, transport: asyncio.BaseTransport | None) -> Iterator[None]:
        self._mark(transport, idle=False)
        try:
            yield
        finally:
            self._mark(transport, idle=True)

    def opened(self, transport: asyncio.BaseTransport) -> None:
        uid = peer_uid(transport.get_extra_info("socket"))
        caller = (transport.get_extra_info("peername") or [""])[0] if uid is None else uid
        self._callers[transport] = caller
        self._open.setdefault(caller, {})[transport] = None
        self._mark(transport, idle=True)
        if len(self._open[caller]) > MAX_CONNECTIONS:
            self._drop_one_of(caller)
        elif len(self._callers) > self._most:
            self._drop_one_of(max(self._open, key=lambda each: len(self._open[each])))

    def closed(self, transport: asyncio.BaseTransport) -> None:
        if transport in self._callers:
            self._mark(transport, idle=False)
            caller = self._callers.pop(transport)
            del self._open[caller][transport]
            if not self._open[caller]:
                del self._open[caller]

    def _mark(self, transport: asyncio.BaseTransport | None, *, idle: bool) -> None:
        if transport is None or transport not in self._callers:
            return
        own = self._open[self._callers[transport]]
        if timer := own[transport]:
            timer.cancel()
        own[transport] = (
            asyncio.get_running_loop().call_later(IDLE_SECONDS, transport.close) if idle else None
        )

    def _drop_one_of(self, caller: Hashable) -> None:
        own = self._open[caller]
        transport = next((each for each, timer in own.items() if timer), next(reversed(own)))
        self.closed(transport)
        cast(asyncio.Transport, transport).abort()


class _Counted(asyncio.Protocol):
    """Tells `Connections` of one connection, and leaves all else to the HTTP server's protocol."""

    def __init__(self, inner: asyncio.Protocol, connections: Connections) -> None:
        self._inner, self._connections = inner, connections
        self._transport: asyncio.BaseTransport

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport
        self._inner.connection_made(transport)
        self._connections.opened(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connections.closed(self._transport)
        self._inner.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._inner.data_received(data)

    def eof_received(self) -> bool | None:
        return self._inner.eof_received()

    def pause_writing(self) -> None:
        self._inner.pause_writing()

    def resume_writing(self) -> None:
        self._inner.resume_writing()
