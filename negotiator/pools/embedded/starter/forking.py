"""Starts the launcher process, and asks it for children."""

import json
import logging
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

_LAUNCHER = """
import sys
sys.path.append(sys.argv[1])
from negotiator.pools.embedded.starter.child.launcher import main
main(int(sys.argv[2]))
"""

_log = logging.getLogger(__name__)


class Launcher:
    """The process starts when it is first needed, and again if it has died. Any thread may call `fork`."""

    def __init__(self, lock: int) -> None:
        self._lock = lock
        self._guard = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def fork(self, program: bytes) -> socket.socket:
        """Return the socket to a new child. Raises OSError if the daemon is short of something."""
        ours, theirs = socket.socketpair()
        with self._guard, theirs, ExitStack() as on_failure:
            on_failure.callback(ours.close)
            socket.send_fds(self._requests(), [program], [theirs.fileno()])
            on_failure.pop_all()
        return ours

    def close(self) -> None:
        """Let the launcher end, which it does once its children have."""
        with self._guard:
            if self._running:
                process, requests = self._running
                self._running = None
                requests.close()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)

    def _requests(self) -> socket.socket:
        if self._running and self._running[0].poll() is not None:
            self._running[1].close()
            self._running = None
        if self._running is None:
            ours, theirs = socket.socketpair()
            root = str(Path(__file__).parents[__name__.count(".")])  # the folder that holds the package
            with theirs, ExitStack() as on_failure:
                on_failure.callback(ours.close)
                process = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-X", "utf8", "-c", _LAUNCHER, root, str(self._lock)],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    pass_fds=[self._lock],
                    cwd="/",
                    start_new_session=True,
                )
                on_failure.pop_all()
            self._running = process, ours
        return self._running[1]


def answers(channel: socket.socket) -> Iterator[dict[str, Any]]:
    """What a child says. It ends once the child and all its processes are gone."""
    # A signal that came too late to be read resets the socket.
    with suppress(ConnectionError), channel.makefile("rb") as lines:
        for answer in map(json.loads, lines):
            if "fault" in answer:
                _log.error("A process of the daemon's failed:\n%s", answer["fault"])
            yield answer
