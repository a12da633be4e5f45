"""Evaluates one slot against all requests at once, and keeps this verdict for as long as it holds.

The rest of the cycle evaluates one request against all slots. The reverse is cheaper if few slots are free.
"""

from collections.abc import Hashable, Sequence, Set
from functools import reduce
from operator import or_

import numpy as np
from attrs import define

from classads.ad import ClassAd
from classads.columns.bitsets import BitSet, full, minus, pack
from classads.columns.table import Table
from classads.nodes import literal
from negotiator.cycle.arrays import Reads
from negotiator.cycle.jobs.requests import SUBMITTER_KEYS, Request
from negotiator.cycle.slots import carving, devices
from negotiator.cycle.slots.requirements import requirements_of
from negotiator.cycle.slots.table import SHAPE_KEYS, USAGE_KEYS, Slots

_REQUESTS_READ_PER_SLOT_JUDGED = 10
MOST_PARTS = 64  # if a request splits into more parts than this, the rest get no row in the table


@define
class SlotVerdict:
    """The requests that a slot matches, and those that it has room for but refuses.

    If `is_exact` is false, nothing is known, and both sets hold every request. The verdict holds until the
    time `until`, for any slot ad whose values for `keys` give this `signature`.
    """

    matching: BitSet
    refusing: BitSet
    is_exact: bool
    keys: tuple[str, ...]
    signature: Hashable
    until: float
    source: ClassAd | None = None  # an ad that is known to have the signature

    def holds_for(self, slots: Slots, row: int) -> bool:
        table = slots.table
        if slots.now >= self.until or (self.is_exact and slots.consuming[row]):
            return False
        as_given = not table.is_updated(row) and table.overlaid.isdisjoint(self.keys)
        if as_given and slots.ads[row] is self.source:
            return True
        if table.ad(row).signature(self.keys) != self.signature:
            return False
        self.source = slots.ads[row] if as_given else None
        return True


class RequestTable:
    """A table with one row for each request, and the slots' verdicts on them. It is kept between cycles."""

    def __init__(self, requests: Sequence[Request], slots: Slots, earlier: "RequestTable | None") -> None:
        keys = tuple(sorted({*slots.table.others_read, *(earlier.keys if earlier else ())}))
        parts = (request.jobs.group.parts(keys)[:MOST_PARTS] for request in requests)
        jobs = [part.runs[0].ad for own in parts for part in own]
        self._jobs = [job for job in jobs if not carving.may_need_no_cpu(job)]
        self._ads = [job.updated({"Requirements": requirements_of(job)}) for job in self._jobs]
        self._table = Table(self._ads, slots.now, slots.seed)
        self._resources, self._tracks_devices = tuple(slots.hands_out), slots.tracks_devices
        self._particular = np.array(
            [devices.needs_certain_gpus(slots, job, set()) for job in self._jobs], bool
        )
        self.keys: tuple[str, ...] = ()
        """The job attributes read so far. A row stands for all the jobs that agree with it on these."""
        self._names_seen = (-1, -1)
        self._rows: dict[Hashable, int] = {}
        self._index({"requestcpus", "requiregpus", *keys})
        self._verdicts: dict[bool, dict[str, SlotVerdict]] = {False: {}, True: {}}
        """By slot name: under False for the pool as it is, and under True for the empty pool."""

    def worth(self) -> float:
        """Estimate the cost of rebuilding this table and its verdicts, as a number of slots judged."""
        return sum(map(len, self._verdicts.values())) + len(self._ads) / _REQUESTS_READ_PER_SLOT_JUDGED

    def carry_on(self, slots: Slots) -> bool:
        """Move on to a new cycle. Return False if the verdicts cannot be kept."""
        if slots.now < self._table.now or (tuple(slots.hands_out), slots.tracks_devices) != (
            self._resources,
            self._tracks_devices,
        ):
            return False
        self._table.advance(self._ads, slots.now, slots.seed)
        self._names_seen = (-1, -1)
        for verdicts in self._verdicts.values():
            for name in verdicts.keys() - slots.row_of.keys():
                del verdicts[name]
        return True

    def row_of(self, request: Request, slots: Slots) -> int | None:
        """Return the row that stands for all of the request's jobs, or None.

        The jobs must agree on every attribute read so far. Otherwise evaluating the request would split it.
        """
        if self._names_seen != (seen := (len(self._table.rows_read), len(slots.table.others_read))):
            self._names_seen = seen
            self._index({*self._table.rows_read, *slots.table.others_read})
        return self._rows.get(request.jobs.group.signature(self.keys))

    def kept(self, slots: Slots, row: int, emptied: bool = False) -> SlotVerdict | None:
        verdict = self._verdicts[emptied].get(slots.names[row])
        return verdict if verdict and verdict.holds_for(slots, row) else None

    def judge(self, slots: Slots, row: int, emptied: bool = False) -> SlotVerdict:
        verdict = self._verdicts[emptied][slots.names[row]] = self._judge(slots, row)
        return verdict

    def known_to_match(self, empty: Slots) -> BitSet:
        """The requests that match one of the empty pool's slots whose verdicts still hold."""
        rows = (empty.row_of[name] for name in self._verdicts[True] if name in empty.row_of)
        verdicts = filter(None, (self.kept(empty, row, emptied=True) for row in rows))
        return reduce(or_, (verdict.matching for verdict in verdicts if verdict.is_exact), 0)

    def _index(self, keys: Set[str]) -> None:
        if not keys <= {*self.keys}:
            self.keys = tuple(sorted({*keys, *self.keys}))
            self._rows = {job.signature(self.keys): row for row, job in enumerate(self._jobs)}

    def _judge(self, slots: Slots, row: int) -> SlotVerdict:
        slot, everything = slots.table.ad(row), full(len(self._table))
        reads: Reads = {"requirements", *SHAPE_KEYS, *self._resources}
        amounts = filter(None, map(slot.entry, self._resources))
        # Under a consumption policy, each request would have to be rewritten for the slot.
        if not slots.consuming[row] and all(amount.value is not None for amount in amounts):
            with self._table.recording() as basis:
                matching, refusing = self._fits(slots, row, slot, reads)
            if (
                basis.until() > slots.now
                and not basis.read_any(SUBMITTER_KEYS)
                and reads.isdisjoint(USAGE_KEYS)
            ):
                keys = tuple(sorted(reads))
                return SlotVerdict(matching, refusing, True, keys, slot.signature(keys), basis.until())
        return SlotVerdict(everything, everything, False, (), slot.signature(()), slots.now + 1)

    def _fits(self, slots: Slots, row: int, slot: ClassAd, reads: Reads) -> tuple[BitSet, BitSet]:
        table = self._table
        room = np.ones(len(table), dtype=bool)
        for name in self._resources:
            asked = table.attribute(f"request{name}", slot, reads).numbers(0.0)
            room &= carving.at_least(asked, float(name == "cpus")) <= carving.free_amount(slot, name)
            if name == "gpus" and slot.entry("availablegpus") and (room & self._particular).any():
                room &= ~self._particular | (asked <= devices.usable_by_each(table, slot, reads))
        roomy = pack(room)
        tried = roomy if slots.measured[row] else full(len(table))
        rule = slot.expr("Requirements") or literal(False)
        accepted = tried and tried & table.evaluate_from(slot, rule, reads).truth().true
        return table.true_among(accepted, "requirements", slot, reads), minus(roomy, accepted)


@define
class Screening:
    """The state that `state/screen.py` keeps between cycles."""

    table: RequestTable | None = None
    credit: float = 0.0  # how many slots it may still judge
    missing: int = 0  # how often the table has lacked a request
