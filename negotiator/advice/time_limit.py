"""Taking what a search has found by the time that someone stops waiting."""

import threading
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def within(seconds: float | None, findings: Iterable[T]) -> tuple[list[T], bool]:
    """The findings so far, and whether those are all. A search that is late ends at its next finding."""
    if seconds is None:
        return list(findings), True
    found: list[T] = []
    failures: list[Exception] = []
    abandoned = threading.Event()

    def search() -> None:
        try:
            for finding in findings:
                if abandoned.is_set():
                    return
                found.append(finding)
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=search, name="advice", daemon=True)
    thread.start()
    thread.join(min(seconds, threading.TIMEOUT_MAX))
    is_complete = not thread.is_alive()
    abandoned.set()
    if failures:
        raise failures[0]
    return found.copy(), is_complete
