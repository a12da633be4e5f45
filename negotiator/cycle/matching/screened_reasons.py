"""Explains cheaply why requests stay idle, from the verdicts that `state/screen.py` already holds."""

from functools import cached_property

from classads.columns.bitsets import BitSet
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import Reads
from negotiator.cycle.jobs.requests import Request
from negotiator.cycle.slots.never import NeverMatchCache
from negotiator.cycle.slots.verdicts import MOST_PARTS, RequestTable
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.screen import Screen, union
from negotiator.model.plan import Reason, Why

NONE_IS_FREE = Why(Reason.BUSY, "")
"""A placeholder reason: the request matches the empty pool, but no slot that it can get now."""
_EVERY_REQUEST: BitSet = -1


class ScreenedReasons:
    """Finds a request's reason without evaluating it. It is valid only after the cycle's last match."""

    def __init__(self, cycle: Cycle) -> None:
        self._cycle = cycle
        self._known: _KnownMatches | None = None

    def split(self, request: Request) -> list[Request]:
        """Split the request by the attributes that the screen has read, and return the parts that are split
        off.

        Nothing is evaluated.
        """
        screen = self._cycle.screen
        # A guard's reason is noted for a request's first job only.
        if not (screen and screen.table) or self._cycle.guards.stopped:
            return []
        keys = screen.table.keys
        return request.split(set(keys)) if 1 < len(request.jobs.group.parts(keys)) <= MOST_PARTS else []

    def why(self, submitter: Submitter, request: Request, reads: Reads) -> Why | None:
        """A permanent reason, or `NONE_IS_FREE`. None if the request has to be evaluated."""
        cycle, screen = self._cycle, self._cycle.screen
        if not (screen and screen.rules_out(request) and screen.table):
            return None
        if self._known is None or self._known.table is not screen.table:
            self._known = _KnownMatches(cycle, screen, screen.table)
        known = self._known
        if (row := screen.row_of(request)) is None or known.refused_for_now >> row & 1:
            return None
        if known.matching_when_empty >> row & 1:
            return NONE_IS_FREE
        job = cycle.as_presented(request.jobs.first.ad, submitter, submitter.group)
        found = self._nevers.find(request) or self._nevers.work_out(
            cycle.empty_pool, job, cycle.slots.table.overlaid, reads
        )
        if isinstance(found, int):
            known.learn(found)
            return NONE_IS_FREE
        if found is None or known.matching_out_of_reach >> row & 1 or screen.row_of(request) != row:
            return None
        return found._replace(permanent=True)

    @cached_property
    def _nevers(self) -> NeverMatchCache:
        self._cycle.cache.nevers.carry_on(self._cycle.empty_pool)
        return self._cycle.cache.nevers


class _KnownMatches:
    """What the slots' verdicts say about the requests. Each field is a set of rows of the `RequestTable`."""

    def __init__(self, cycle: Cycle, screen: Screen, table: RequestTable) -> None:
        self._slots, self._empty, self._screen, self.table = cycle.slots, cycle.empty_pool, screen, table
        self.refused_for_now = self._refused_for_now()
        """The requests that some slot may refuse now although it has room, but would accept if empty."""
        self.matching_when_empty = table.known_to_match(self._empty)

    def learn(self, row: int) -> None:
        """Judge a slot of the empty pool that matched one request, since it probably matches many."""
        for verdict in self._screen.verdicts(self._empty, [row], emptied=True) or ():
            self.matching_when_empty |= verdict.matching if verdict.is_exact else 0

    @cached_property
    def matching_out_of_reach(self) -> BitSet:
        verdicts = self._screen.verdicts(self._slots, self._screen.rows_out_of_reach())
        return _EVERY_REQUEST if verdicts is None else union(verdict.matching for verdict in verdicts)

    def _refused_for_now(self) -> BitSet:
        slots, empty = self._slots, self._empty
        rows = [
            row for row in self._screen.open_rows() if slots.partitionable[row] and not slots.dynamic[row]
        ]
        if (present := self._screen.verdicts(slots, rows)) is None:
            return _EVERY_REQUEST
        refusing = {
            empty.row_of[slots.names[row]]: it.refusing
            for row, it in zip(rows, present, strict=True)
            if it.refusing
        }
        if (emptied := self._screen.verdicts(empty, list(refusing), emptied=True)) is None:
            return _EVERY_REQUEST
        return union(requests & it.matching for requests, it in zip(refusing.values(), emptied, strict=True))
