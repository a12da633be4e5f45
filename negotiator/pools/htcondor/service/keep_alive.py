"""Telling `condor_master` that we are alive, so that it can restart a daemon that hangs."""

import logging
import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.master import inheritance
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.settings import PoolSettings

_WATCH_SECONDS = 1.0
_RETRY_SECONDS = 60.0

_log = logging.getLogger(__name__)


class KeepAlive:
    """A cycle that outlasts `NOT_RESPONDING_TIMEOUT` counts as a hang. If the master dies, we stop."""

    def __init__(self, site: PoolSettings) -> None:
        self._site = site
        self._cycle_began: float | None = None
        self._due_at = 0.0
        self._stopped = threading.Event()

    def start(self) -> None:
        if inheritance().address:
            threading.Thread(target=self._run, name="keep-alive", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def use(self, site: PoolSettings) -> None:
        self._site, self._due_at = site, 0.0

    @contextmanager
    def starting_cycle(self) -> Iterator[None]:
        """The cycle lasts until `end_cycle`, unless this first part of it fails."""
        self._cycle_began = time.monotonic()
        try:
            yield
        except BaseException:
            self.end_cycle()
            raise

    def end_cycle(self) -> None:
        self._cycle_began = None

    def _run(self) -> None:
        while os.getppid() == inheritance().parent_pid:
            now, timeout = time.monotonic(), self._site.network_knobs.negotiator_not_responding_timeout
            left = math.ceil(timeout - (now - (self._cycle_began or now)))
            if now >= self._due_at and left > 0:
                self._due_at = now + left / 3
                if not self._send(left):
                    self._due_at = min(self._due_at, now + _RETRY_SECONDS)
            if self._stopped.wait(_WATCH_SECONDS):
                return
        _log.warning("condor_master has gone, so we stop too")
        os.kill(os.getpid(), signal.SIGTERM)

    def _send(self, seconds: int) -> bool:
        """Promise another keep-alive within so many seconds."""
        master, connector = inheritance(), self._site.connector
        try:
            call = (Address.parse(master.address or ""), Command.DC_CHILDALIVE, self._site.limits)
            with (
                connector.resume(*call, master.session)
                if master.session
                else connector.open(*call) as channel
            ):
                channel.send(channel.message().integer(os.getpid()).integer(seconds))
        except PeerError as error:
            _log.warning("condor_master missed a keep-alive: %s", error)
            return False
        return True
