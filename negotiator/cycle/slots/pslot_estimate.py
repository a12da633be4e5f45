"""Estimate, for all partitionable slots at once, what a job would get by evicting their dynamic slots.

The estimate only ranks the slots. `MergeFinder` works out the real merge for each slot that is then
tried.
"""

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np

from classads.ad import ClassAd
from classads.columns.table import Table
from negotiator.cycle.arrays import TOLERANCE, Mask, Numbers, Reads, Rows
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.offers import Child
from negotiator.cycle.slots.ranking import MatchKind
from negotiator.cycle.slots.requirements import fit
from negotiator.cycle.slots.table import Slots

SEVERAL_USERS = "various_dSlot_users"  # what the rank knobs see as a merged slot's RemoteUser
_VAST = 2.0**44  # larger amounts would destroy the precision of a running total


class MergeEstimate:
    """The dynamic slots whose retirement has ended, as arrays ordered by parent and then by eviction
    order.
    """

    def __init__(self, slots: Slots, children: Mapping[int, Sequence[Child]]) -> None:
        listed = [
            (row, it) for row, own in children.items() for it in own if it.claim.retires_at <= slots.now
        ]
        claims = [child.claim for _, child in listed]
        self.parents: Rows = np.array([row for row, _ in listed], dtype=np.intp)
        self.rows: Rows = np.array([-1 if it.row is None else it.row for it in claims], dtype=np.intp)
        self.ranks: Numbers = np.array([child.rank for _, child in listed], dtype=float)
        self._amounts = {
            name: np.nan_to_num([it.resources.get(name, 0) for it in claims]).clip(0, _VAST)
            for name in slots.hands_out
        }
        self._slots = slots
        self.merged = copy(slots)
        """The pool with the resources that the last call to `match_kinds` would free."""
        ads = [slots.table.ad(row) if row in children else ad for row, ad in enumerate(slots.ads)]
        self.merged.table = Table(ads, slots.now, slots.seed)

    def match_kinds(self, job: ClassAd, child_kinds: Numbers, reads: Reads) -> Numbers:
        """The `MatchKind` by which the job could get each parent, given the kind for each child."""
        slots, kinds = self._slots, np.zeros(len(self._slots))
        evictable = np.flatnonzero(child_kinds)
        parents = self.parents[evictable]
        firsts = np.flatnonzero(np.diff(parents, prepend=-1))
        counts = np.diff(firsts, append=len(parents))

        def running_total(amounts: Numbers) -> Numbers:
            totals = np.cumsum(amounts[evictable], dtype=float)
            within: Numbers = totals - np.repeat(totals[firsts] - amounts[evictable][firsts], counts)
            return within

        free, wanted = carving.free_room(slots), carving.requested(slots, job, reads)
        room = {name: free[name][parents] + running_total(own) for name, own in self._amounts.items()}
        short = np.any([room[name] + TOLERANCE < wanted[name][parents] for name in room], axis=0)
        lasts = firsts + counts - 1
        enough = firsts + np.add.reduceat(short, firsts, dtype=np.intp)
        rows, enough, lasts = (each[enough <= lasts] for each in (parents[firsts], enough, lasts))
        if not len(rows):
            return kinds

        # Requirements may demand more than the job takes, so retry a failed parent with all its children.
        matching = self._matching(job, rows, room, enough, reads)
        if (enough < lasts)[~matching].any():
            enough = np.where(matching, enough, lasts)
            matching = self._matching(job, rows, room, enough, reads)
        by_priority = running_total(child_kinds == float(MatchKind.PRIORITY))[enough] > 0
        kinds[rows] = matching * np.where(by_priority, float(MatchKind.PRIORITY), float(MatchKind.RANK))
        self.merged.table.overlay("RemoteUser", np.where(slots.partitionable, 0, -1), [SEVERAL_USERS])
        return kinds

    def _matching(self, job: ClassAd, rows: Rows, room: carving.Amounts, upto: Rows, reads: Reads) -> Mask:
        """Whether the job matches each parent once its children, up to the one in `upto`, are evicted."""
        table = self.merged.table
        table.remove_overlays()
        for name, totals in room.items():
            stated = ~np.isnan(self._slots.table.attribute(name).numbers(np.nan)[rows])
            codes = np.full(len(table), -1)
            codes[rows[stated]] = np.flatnonzero(stated)
            amounts = totals[upto].clip(max=_VAST).round(9).tolist()
            table.overlay(name, codes, [int(it) if it.is_integer() else it for it in amounts])
        matching: Mask = fit(self.merged, job, reads).matching[rows]
        return matching
