"""A shortcut that rules out the requests which match no available slot, without evaluating them one by one.

In a full pool most requests find nothing. The screen evaluates only the slots that have changed, each against
all requests at once. Where it does not know, or would cost more, the request is evaluated as usual.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_

import numpy as np

from classads.columns.bitsets import BitSet
from negotiator.cycle.accounting.ledger import Ledger
from negotiator.cycle.accounting.submitters import Submitters
from negotiator.cycle.arrays import Mask
from negotiator.cycle.jobs.requests import GangRequest, Request
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.table import Slots
from negotiator.cycle.slots.verdicts import RequestTable, Screening, SlotVerdict

FEWEST_REQUESTS = 24  # with fewer requests, their table is not worth building
# Credit limits the screen's work: judging one slot costs 1. That takes as long as several evaluations, but
# the verdict serves later cycles too. Credit is earned for each request in a cycle, for each that is
# evaluated and matches nothing, and for each that the screen rules out.
CREDIT_FOR_A_REQUEST = 0.4
_CREDIT_FOR_A_FAILURE = 0.5
_CREDIT_FOR_A_SHORTCUT = 1.0


class Screen:
    """Knows which requests each available slot matches.

    `in_reach` marks the slots that are idle, or that some job might preempt. Such a slot is called open while
    it has a CPU left and no match has taken it.
    """

    def __init__(
        self, slots: Slots, ledger: Ledger, submitters: Submitters, in_reach: Mask, kept: Screening
    ) -> None:
        self._slots, self._ledger, self._submitters = slots, ledger, submitters
        self._in_reach, self._kept = in_reach, kept
        if kept.table and not kept.table.carry_on(slots):
            kept.table = None
        requests = sum(len(each.requests) for each in submitters.values())
        open_rows = np.flatnonzero(self._in_reach & self._has_cpus() & ~self._ledger.taken).tolist()
        # While a pool fills, matches would outdate the verdicts before they had paid for themselves.
        self._may_build = requests >= FEWEST_REQUESTS and len(open_rows) <= requests + kept.credit
        kept.credit = min(kept.credit, len(slots)) + requests * CREDIT_FOR_A_REQUEST
        self._changes_seen = len(self._ledger.changed_rows)
        self._matching: dict[int, BitSet] = {}  # by the row of an open slot
        self._any: BitSet | None = None
        self._unjudged: set[int] = set()
        self._load_kept_verdicts(open_rows)

    def is_exhausted(self) -> bool:
        """Whether no slot within reach has a CPU left."""
        self._catch_up()
        return not (self._matching or self._unjudged)

    def rules_out(self, request: Request) -> bool:
        """Whether it is certain that the request's jobs match no slot within reach, and need not be split."""
        self._catch_up()
        if (row := self.row_of(request)) is None or self._matches(row):
            return False
        # Judging more slots may read job attributes in which the request's jobs differ, so ask again.
        if self._unjudged and not (self._judge_open_slots() and self.rules_out(request)):
            return False
        self._kept.credit += _CREDIT_FOR_A_SHORTCUT
        return True

    def note_failure(self) -> None:
        """Note that a request was evaluated and matched nothing. That earns the screen credit."""
        self._kept.credit += _CREDIT_FOR_A_FAILURE

    @property
    def table(self) -> RequestTable | None:
        return self._kept.table

    def row_of(self, request: Request) -> int | None:
        """Return the request's row in the table of requests, or None if it has none.

        The table is rebuilt once it has lacked enough requests to make that worth the cost.
        """
        kept = self._kept
        if kept.table and (row := kept.table.row_of(request, self._slots)) is not None:
            return row
        if kept.table and request.jobs.group.signature(kept.table.keys) is None:
            return None  # it has yet to be split
        kept.missing += 1
        if not self._may_build or len(self._matching) + len(self._unjudged) > kept.credit:
            return None
        if kept.table and kept.missing <= kept.table.worth():
            return None
        waiting = (each for submitter in self._submitters.values() for each in submitter.waiting())
        kept.table = RequestTable(
            [each for each in waiting if not isinstance(each, GangRequest)], self._slots, kept.table
        )
        kept.missing, self._may_build = 0, False
        self._matching, self._any, self._unjudged = {}, None, set(self.open_rows())
        return kept.table.row_of(request, self._slots)

    def open_rows(self) -> list[int]:
        """The slots within reach that still have a CPU."""
        self._catch_up()
        return [*self._matching, *self._unjudged]

    def rows_out_of_reach(self) -> list[int]:
        """The partitionable and dynamic slots that have a CPU, but that no job can get in this cycle."""
        slots = self._slots
        parts = (slots.partitionable | slots.dynamic) & ~slots.locked & self._has_cpus()
        rows: list[int] = np.flatnonzero(parts & (self._ledger.taken | ~self._in_reach)).tolist()
        return rows

    def verdicts(self, slots: Slots, rows: list[int], emptied: bool = False) -> list[SlotVerdict] | None:
        """The verdicts of these slots. None if judging them would cost too much."""
        if (table := self._kept.table) is None:
            return None
        kept = [table.kept(slots, row, emptied) for row in rows]
        if not self._pay_for(kept.count(None)):
            return None
        return [verdict or table.judge(slots, row, emptied) for row, verdict in zip(rows, kept, strict=True)]

    def _has_cpus(self) -> Mask:
        """Mark the slots that have a CPU, or that might take a job without one.

        Under `--stock`, a slot with no CPU is ruled out only if its `Requirements` refuse every job.
        """
        slots = self._slots
        has_cpus: Mask = np.broadcast_to(carving.free_room(slots).get("cpus", np.inf), len(slots)) > 0
        if (has_cpus | slots.measured).all():
            return has_cpus
        return has_cpus | ~(slots.measured | slots.table.rejecting_everyone("requirements"))

    def _catch_up(self) -> None:
        """Forget the verdicts of the slots that matches have changed."""
        ledger, slots = self._ledger, self._slots
        if self._changes_seen == len(ledger.changed_rows):
            return
        for row in set(ledger.changed_rows[self._changes_seen :]):
            self._matching.pop(row, None)
            self._unjudged.discard(row)
            is_used_up = slots.measured[row] and slots.amount(row, "cpus") == 0
            if self._in_reach[row] and not (ledger.taken[row] or is_used_up):
                self._unjudged.add(row)
        self._changes_seen, self._any = len(ledger.changed_rows), None

    def _load_kept_verdicts(self, rows: list[int]) -> None:
        for row in rows:
            if self._kept.table and (verdict := self._kept.table.kept(self._slots, row)):
                self._matching[row] = verdict.matching
            else:
                self._unjudged.add(row)

    def _judge_open_slots(self) -> bool:
        rows = sorted(self._unjudged)
        if len(rows) > self._kept.credit or (verdicts := self.verdicts(self._slots, rows)) is None:
            return False
        self._matching.update((row, verdict.matching) for row, verdict in zip(rows, verdicts, strict=True))
        self._unjudged, self._any = set(), None
        return True

    def _matches(self, row: int) -> bool:
        if self._any is None:
            self._any = union(self._matching.values())
        return bool(self._any >> row & 1)

    def _pay_for(self, slots: int) -> bool:
        if slots > self._kept.credit:
            return False
        self._kept.credit -= slots
        return True


def union(sets: Iterable[BitSet]) -> BitSet:
    return reduce(or_, sets, 0)
