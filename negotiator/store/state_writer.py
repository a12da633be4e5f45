"""The one thread that changes the daemon's state. All other threads send it work."""

import logging
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from classads.allowance import CURRENT, EvaluationAllowance
from classads.limits import COSTLY_STEPS
from negotiator.store.database import Database
from negotiator.store.opening import StoreError

T = TypeVar("T")

_log = logging.getLogger(__name__)


class StateWriter:
    """Runs each piece of work as one transaction.

    When the disk is full, a `request` (such as a submit) is undone and refused. A `record` (such as a
    job's exit) cannot be undone, so it is kept in memory and stored later.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._executor = ThreadPoolExecutor(1, "state-writer", initializer=_limit_evaluations)
        self._thread = self._executor.submit(threading.current_thread).result()
        self._behind = False

    def request(self, work: Callable[[], T], steps: float = math.inf) -> T:
        """Do and store all of the work, or raise and leave no trace. `steps` bounds its evaluations."""
        allowance = EvaluationAllowance(total=steps, each=COSTLY_STEPS)
        return self._executor.submit(self._all_or_nothing, work, allowance).result()

    def record(self, work: Callable[[], T]) -> T:
        """Do work that cannot be undone, and wait for it. Called from other work, it joins that
        transaction.
        """
        if threading.current_thread() is self._thread:
            return work()
        return self._executor.submit(self._without_rollback, work).result()

    def post(self, work: Callable[[], object]) -> None:
        """As `record`, but later and without waiting. Work posted after `close` is dropped."""
        with suppress(RuntimeError):
            self._executor.submit(self._without_rollback, work).add_done_callback(_log_failure)

    def close(self) -> None:
        self._executor.shutdown()

    def _all_or_nothing(self, work: Callable[[], T], allowance: EvaluationAllowance) -> T:
        self._database.commit()
        try:
            with allowance:
                result = work()
            self._database.commit()
        except BaseException:
            self._database.rollback()
            raise
        self._catch_up()  # stores what the commit's effects changed
        return result

    def _without_rollback(self, work: Callable[[], T]) -> T:
        try:
            return work()
        finally:
            self._catch_up()

    def _catch_up(self) -> None:
        try:
            self._database.commit()
        except StoreError as error:
            if not self._behind:
                _log.error("%s. Running jobs go on; nothing starts until it can be written.", error)
            self._behind = True
        else:
            self._behind = False


def _limit_evaluations() -> None:
    """Everything waits for this thread, so no expression in a job's ad may keep it long."""
    CURRENT.set(EvaluationAllowance(each=COSTLY_STEPS))


def _log_failure(done: Future[object]) -> None:
    if error := done.exception():
        _log.error("An event could not be handled", exc_info=error)
