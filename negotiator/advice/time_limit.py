"""Run a search under a time limit, and keep the results that it found in time."""

import threading
from collections.abc import Iterable
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_given_up = ContextVar[threading.Event]("given_up")


class _Late(Exception):
    """Stops a search whose time limit has passed."""


def stop_if_late() -> None:
    """End the current search if its time is up. Call this before each costly step."""
    if (given_up := _given_up.get(None)) and given_up.is_set():
        raise _Late


def within(seconds: float | None, findings: Iterable[T]) -> tuple[list[T], bool]:
    """Return the items that `findings` yields within `seconds`, and whether those were all of them."""
    if seconds is None:
        return list(findings), True
    if seconds <= 0:
        return [], False
    found: list[T] = []
    failures: list[Exception] = []
    given_up = threading.Event()

    def search() -> None:
        _given_up.set(given_up)
        try:
            for finding in findings:
                stop_if_late()
                found.append(finding)
        except _Late:
            pass
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=search, name="advice", daemon=True)
    thread.start()
    thread.join(min(seconds, threading.TIMEOUT_MAX))
    is_complete = not thread.is_alive()
    given_up.set()
    if failures:
        raise failures[0]
    return found.copy(), is_complete
