"""Reads the slot ads that the simulator's own claim state machine publishes."""

from collections.abc import Sequence
from copy import copy
from typing import Any

from classads.ad import ClassAd
from negotiator.cycle.jobs.limits import fixed_limits
from negotiator.cycle.slots.base import BaseSlots
from negotiator.cycle.slots.claims import is_locked
from negotiator.cycle.slots.listing import name_of, prepared
from negotiator.model.slots import parent_name


class SlotRow:
    """The facts in one slot ad that do not depend on the time."""

    def __init__(self, source: ClassAd, reader: BaseSlots) -> None:
        self.source = source
        self.ad = ad = prepared(source, reader.policy)
        self.name = name_of(ad)
        self.weight = reader.weight_of(ad)
        self.has_exact_weight = self.weight * 1024 % 1 == 0
        """Whether a sum of such weights is the same in any order."""
        self.partitionable = ad.flag("PartitionableSlot")
        self.parent = parent_name(self.name) if ad.flag("DynamicSlot") else None
        self.holder = ad.string("AccountingGroup") or ad.string("RemoteUser")
        """The submitter whose job runs here, if one does."""
        self.limits = fixed_limits(ad)
        self.is_locked = is_locked(ad, reader.policy)
        self.is_changing_hands = "preemptinguser" in ad.layout.index or ad.string("State") == "Preempting"
        self.cpus: float = ad.number("Cpus", 1.0)
        self.verdicts: dict[str, dict[Any, Any]] = {}
        """For `Verdicts`, by topic."""

    def with_ad(self, ad: ClassAd) -> "SlotRow":
        """The row with other amounts of resources, or with another `RoomFreedAt`."""
        row = copy(self)
        row.ad, row.cpus, row.verdicts = ad, ad.number("Cpus", 1.0), {}
        return row


class SlotReader:
    """Reads only the ads that are new objects since the last call."""

    def __init__(self, empty_pool: BaseSlots) -> None:
        self._empty_pool = empty_pool
        self._known: dict[int, SlotRow] = {}

    def rows(self, ads: Sequence[ClassAd]) -> list[SlotRow]:
        known = self._known.get
        rows = [known(id(ad)) or SlotRow(ad, self._empty_pool) for ad in ads]
        self._known = dict(zip(map(id, ads), rows, strict=True))
        return rows

    def replace(self, row: SlotRow) -> None:
        """Return this row for its source ad from now on."""
        self._known[id(row.source)] = row
