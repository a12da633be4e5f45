"""The daemon's recent cycles, kept within a size limit by a thread of their own."""

import logging
import os
import threading
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from classads.errors import InputError
from classads.garbage import without_collection
from negotiator.model.decisions import Decisions
from negotiator.model.plan import Plan
from negotiator.model.snapshot import Snapshot
from negotiator.store import saved_cycles
from negotiator.store.saved_cycles import CycleEncoder, CycleSummary, SavedCycle
from policies.policy import Policy

_MOST_CYCLES = 1000
_MOST_WAITING = 8
_MEGABYTE = 2**20

_log = logging.getLogger(__name__)


class _Kept(NamedTuple):
    size: int
    is_quiet: bool


class CycleArchive:
    """A file that it cannot read, such as one from a newer release, is neither counted nor removed."""

    def __init__(self, state: Path) -> None:
        self._state = state
        self._writer = ThreadPoolExecutor(1, "archive")
        self._room = threading.Semaphore(_MOST_WAITING)
        self._last_outcome: Hashable = None
        self._last_number = 0
        self._kept: dict[int, _Kept] = {}
        self._complaint = ""
        self._encoder = CycleEncoder()
        self._writer.submit(self._take_stock)

    def offer(self, snapshot: Snapshot, policy: Policy, plan: Plan) -> None:
        """Returns at once. While the writer is far behind, cycles go unsaved."""
        if self._room.acquire(blocking=False):
            self._writer.submit(self._consider, snapshot, policy, plan)

    def close(self) -> None:
        self._writer.shutdown()

    def _take_stock(self) -> None:
        for number in saved_cycles.numbers_in(self._state):
            self._last_number, path = number, saved_cycles.path_of(self._state, number)
            with suppress(InputError, OSError):
                self._kept[number] = _Kept(path.stat().st_size, saved_cycles.read_summary(path).is_quiet)

    def _consider(self, snapshot: Snapshot, policy: Policy, plan: Plan) -> None:
        try:
            limit, outcome = int(policy.saved_cycles_max_mb * _MEGABYTE), _outcome(policy, plan)
            if limit and outcome != self._last_outcome and (plan.matches or plan.evictions or plan.unmatched):
                self._save(snapshot, policy, plan, limit)
            self._last_outcome = outcome
            self._prune(limit)
        except OSError as error:
            self._complain(f"Cycles are not being saved: {error.strerror}")
        except Exception:
            _log.exception("A cycle could not be saved")
        finally:
            self._room.release()

    @without_collection()
    def _save(self, snapshot: Snapshot, policy: Policy, plan: Plan, limit: int) -> None:
        number, idle = self._last_number + 1, sum(len(group.jobs) for group in plan.unmatched)
        summary = CycleSummary(
            number, plan.now, len(snapshot.slots), idle, len(plan.matches), len(plan.evictions)
        )
        encoder, self._encoder = self._encoder, CycleEncoder()  # one that fails is not used again
        data = encoder.encode(SavedCycle(summary, snapshot, policy, Decisions.of(plan)))
        self._encoder = encoder
        if len(data) > limit:
            self._complain("Cycles are not being saved: one alone is larger than SAVED_CYCLES_MAX_MB")
            return
        _write_privately(saved_cycles.path_of(self._state, number), data)
        self._last_number, self._complaint = number, ""
        self._kept[number] = _Kept(len(data), summary.is_quiet)

    def _prune(self, limit: int) -> None:
        """Quiet cycles go first, oldest first. The latest cycle goes last, whatever it is."""
        total = sum(kept.size for kept in self._kept.values())
        for number in sorted(
            self._kept, key=lambda n: (n == self._last_number, not self._kept[n].is_quiet, n)
        ):
            if total <= limit and len(self._kept) <= _MOST_CYCLES:
                break
            saved_cycles.path_of(self._state, number).unlink(missing_ok=True)
            total -= self._kept.pop(number).size

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint:
            _log.warning("%s", complaint)
        self._complaint = complaint


def _outcome(policy: Policy, plan: Plan) -> Hashable:
    """Equal for cycles that differ only in their time."""
    return (
        policy,
        plan.counts.get("slots"),
        tuple((match.job, match.slot) for match in plan.matches),
        tuple(eviction.slot for eviction in plan.evictions),
        tuple((row.jobs[0], len(row.jobs), row.reason) for row in plan.unmatched if row.jobs),
    )


def _write_privately(path: Path, data: bytes) -> None:
    path.parent.mkdir(mode=0o700, exist_ok=True)
    unfinished = path.with_name("unfinished")
    try:
        with open(
            os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW, 0o600), "wb"
        ) as file:
            file.write(data)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
