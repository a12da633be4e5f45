"""`RoomFreedAt`: when a slot last gained free room, or was first seen."""

import numpy as np

from negotiator.cycle.state import Cycle
from negotiator.model.memory import FreeRoom


def note_freed_room(cycle: Cycle) -> None:
    slots, before = cycle.slots, cycle.snapshot.memory.free_room
    stated = slots.table.attribute("RoomFreedAt").numbers(cycle.now).tolist()
    times = []
    for name, first_seen, cpus, memory in zip(slots.names, stated, *_free(cycle), strict=True):
        if (last := before.get(name)) is None:
            times.append(int(first_seen) if 0 <= first_seen <= cycle.now else cycle.now)
        else:
            times.append(cycle.now if cpus > last.cpus or memory > last.memory else last.freed_at)
    distinct, codes = np.unique(np.array(times, dtype=np.int64), return_inverse=True)
    slots.table.overlay("RoomFreedAt", codes, distinct.tolist())


def room_left(cycle: Cycle) -> dict[str, FreeRoom]:
    """The free room after this cycle's matches, which the next cycle compares with."""
    freed_at = cycle.slots.table.attribute("RoomFreedAt").numbers(cycle.now).astype(np.int64).tolist()
    return dict(zip(cycle.slots.names, map(FreeRoom, *_free(cycle), freed_at), strict=True))


def _free(cycle: Cycle) -> list[list[float]]:
    slots = cycle.slots
    busy = (slots.claimed | cycle.ledger.taken) & ~slots.partitionable
    amounts = (slots.table.attribute(name).numbers(1.0) for name in ("Cpus", "Memory"))
    return [np.where(busy, 0.0, amount).tolist() for amount in amounts]
