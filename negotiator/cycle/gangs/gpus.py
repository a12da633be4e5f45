"""Lets the search count unequal GPUs, as one more resource for each `RequireGPUs` of a gang."""

from collections.abc import Sequence

import numpy as np

from negotiator.cycle.arrays import Mask
from negotiator.cycle.gangs.amounts import Matrix, in_units
from negotiator.cycle.gangs.kinds import MemberKind
from negotiator.cycle.slots import carving, devices
from negotiator.cycle.slots.table import Slots
from negotiator.cycle.state.cycle import Cycle


class GpuClasses:
    """The sets of GPUs that suit a gang's roles, where a slot has both GPUs that do and that do not.

    A member counts against each class that contains all the devices that it could use on the slot. That is
    exact if the classes are nested or disjoint, as with minimum capabilities. The final check of a placement
    catches the rest.
    """

    def __init__(self, cycle: Cycle, slots: Slots, kinds: Sequence[MemberKind]) -> None:
        self._cycle, self._slots = cycle, slots
        self._kinds: list[MemberKind] = []
        self._suitable: dict[MemberKind, list[frozenset[int]]] = {}
        self.mixed: Mask = np.zeros(len(slots), dtype=bool)
        """The slots on which some GPUs suit a role and others do not."""
        for kind in kinds:
            if "gpus" in slots.hands_out and devices.needs_certain_gpus(slots, kind.job, kind.reads):
                self._add(kind)
        self.names = tuple(f"GPUs that suit role {kind.role.name}" for kind in self._kinds)

    def _add(self, kind: MemberKind) -> None:
        empty, rows = self._cycle.empty_pool.exact, self._cycle.empty_pool_rows
        sets = devices.suitable_sets(empty, kind.job, kind.reads)
        usable = devices.usable_gpus(empty, kind.job, kind.reads)
        mixed = empty.partitionable & (usable > 0) & (usable < carving.free_room(empty)["gpus"])
        if mixed.any() and sets not in self._suitable.values():
            self._kinds.append(kind)
            self.mixed[rows] |= mixed
        self._suitable[kind] = sets

    def room(self, slots: Slots) -> list[Matrix]:
        """Return a column for each class: how many of its GPUs each of these slots has."""
        return [in_units(carving.usable_room(slots, kind.job, set())["gpus"]) for kind in self._kinds]

    def choices(self, kind: MemberKind, row: int) -> float:
        """Return how many of a slot's GPUs a member could use."""
        return float(carving.usable_room(self._slots, kind.job, set())["gpus"][row])

    def takes(self, kind: MemberKind) -> list[Matrix]:
        """Return a column for each class: how many of its GPUs a member takes from each slot."""
        columns = []
        for other in self._kinds:
            within = np.zeros(len(self._slots), dtype=bool)
            if kind in self._suitable:
                pairs = zip(self._suitable[kind], self._suitable[other], strict=True)
                within[self._cycle.empty_pool_rows] = [bool(own) and own <= theirs for own, theirs in pairs]
            columns.append(kind.takes[:, list(self._slots.hands_out).index("gpus")] * within)
        return columns
