"""Dealing with many peers at once, so that a slow one holds up nobody else."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Generic, ParamSpec, TypeVar

from negotiator.pools.htcondor.cedar.errors import PeerError, printable

_P = ParamSpec("_P")
_T = TypeVar("_T")
_AFTER_FAILURE_SECONDS = 1.0
_SLACK = 3

_log = logging.getLogger(__name__)


def in_background(call: Callable[_P, _T], *args: _P.args, **keywords: _P.kwargs) -> Future[_T]:
    """Start the call in a thread of its own, which does not keep the process from ending."""
    future: Future[_T] = Future()

    def run() -> None:
        try:
            future.set_result(call(*args, **keywords))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


class PeerCalls(Generic[_T]):
    """Runs one call for each peer, and waits for each only about as long as it took the last time.

    One that is late runs on to its own time limit. Its result is dropped, but the next one is given longer.
    """

    def __init__(self, what: str) -> None:
        self.failures: dict[str, str] = {}
        """Of the last run, by peer."""
        self._what = what
        self._reported: dict[str, set[str]] = {}  # each peer's failures since it last answered
        self._running: dict[str, Future[_T]] = {}
        self._took: dict[str, float | None] = {}  # None after a failure

    def run(self, calls: Mapping[str, Callable[[], _T]], patience: float) -> dict[str, _T]:
        """The results of those that succeeded in time. A peer that is new to us gets `patience` seconds."""
        started = time.monotonic()
        self._running = {peer: future for peer, future in self._running.items() if not future.done()}
        self._took = {peer: took for peer, took in self._took.copy().items() if peer in calls}
        failures = dict.fromkeys(calls.keys() & self._running.keys(), "it has yet to answer the last call")
        limits = {peer: self._limit(peer, patience) for peer in calls if peer not in failures}
        for peer in limits:
            self._running[peer] = in_background(self._timed, peer, calls[peer])
        results = {}
        for peer, limit in sorted(limits.items(), key=lambda item: -item[1]):
            try:
                results[peer] = self._running[peer].result(max(0, started + limit - time.monotonic()))
            except TimeoutError:
                failures[peer] = f"it did not answer within {limit:.0f} s"
            except PeerError as error:
                failures[peer] = str(error)
        self._report(failures)
        return results

    def _limit(self, peer: str, patience: float) -> float:
        took = self._took.get(peer, 0.0)
        return min(patience, _AFTER_FAILURE_SECONDS) if took is None else max(patience, _SLACK * took)

    def _timed(self, peer: str, call: Callable[[], _T]) -> _T:
        started = time.monotonic()
        try:
            result = call()
        except Exception:
            self._took[peer] = None
            raise
        self._took[peer] = time.monotonic() - started
        return result

    def _report(self, failures: dict[str, str]) -> None:
        self._reported = {peer: self._reported.get(peer, set()) for peer in failures}
        for peer, failure in failures.items():
            if failure not in self._reported[peer]:
                self._reported[peer].add(failure)
                _log.warning("Could not %s %s: %s", self._what, printable(peer), failure)
        self.failures = failures
