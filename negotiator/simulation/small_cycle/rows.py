"""Reads the slot ads that the simulator's own claim state machine publishes."""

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
        ad = prepared(source, reader.policy)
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
        self.set_ad(ad)

    def set_ad(self, ad: ClassAd) -> None:
        """Replace the ad by one that differs only in its amounts of resources, or in `RoomFreedAt`."""
        self.ad = ad
        self.cpus: float = ad.number("Cpus", 1.0)
        self.verdicts: dict[str, dict[Any, Any]] = {}
        """For `Verdicts`, by topic."""
