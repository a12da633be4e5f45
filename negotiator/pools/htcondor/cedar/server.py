"""Serving commands, with a thread for each caller."""

import logging
import selectors
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.admission import CallerAdmission, CommandHandler, SecurityPolicy
from negotiator.pools.htcondor.cedar.channel import Channel, ChannelLimits
from negotiator.pools.htcondor.cedar.errors import PeerError, PeerGone
from negotiator.pools.htcondor.cedar.listeners import Listener, SharedPortListener

__all__ = ["CommandHandler", "SecurityPolicy", "Server"]

MAX_CALLERS = 64
_LIMITS = ChannelLimits(silence=10, seconds=30, received_bytes=2**20)
_TOUCH_SECONDS = 600

log = logging.getLogger(__name__)


class Server:
    """Serves from `start` until `close`, which also closes the listeners."""

    def __init__(
        self,
        listeners: Sequence[Listener],
        address: Callable[[], str],
        handlers: Mapping[int, CommandHandler],
        policy: SecurityPolicy,
    ) -> None:
        self.admission = CallerAdmission(handlers, policy)
        self._listeners = listeners
        self._address = address
        self._free_threads = threading.BoundedSemaphore(MAX_CALLERS)
        self._closing, self._closed = socket.socketpair()
        self._thread = threading.Thread(target=self._accept, name="command port", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing.close()
        if self._thread.is_alive():
            self._thread.join()
        self._closed.close()
        for listener in self._listeners:
            listener.close()

    def _accept(self) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._closed, selectors.EVENT_READ)
            for listener in self._listeners:
                listener.socket.setblocking(False)
                selector.register(listener.socket, selectors.EVENT_READ, listener)
            while all(ready := [key.data for key, _ in selector.select(_TOUCH_SECONDS)]):
                for listener in ready:
                    self._take(listener)
                for listener in self._listeners:
                    if isinstance(listener, SharedPortListener):
                        listener.touch()

    def _take(self, listener: Listener) -> None:
        try:
            accepted = listener.socket.accept()[0]
        except OSError:
            time.sleep(0.1)  # we are out of descriptors, or the caller has gone
            return
        if self._free_threads.acquire(blocking=False):
            threading.Thread(target=self._serve, args=(listener, accepted), daemon=True).start()
        else:
            accepted.close()

    def _serve(self, listener: Listener, accepted: socket.socket) -> None:
        host = "this machine"
        try:
            with Channel(listener.caller_on(accepted), _LIMITS) as channel:
                host = channel.peer.host
                if handler := self.admission.admit(channel, Address.parse(self._address())):
                    handler.serve(channel)
        except PeerGone:
            pass
        except PeerError as error:
            log.warning("refused a caller from %s: %s", host, error)
        finally:
            self._free_threads.release()
