"""The slot attribute `RoomFreedAt`: when a slot's free resources last grew, or it was first seen."""

import numpy as np

from negotiator.cycle.arrays import Numbers
from negotiator.cycle.state import Cycle
from negotiator.model.memory import FreeRoom


def note_freed_room(cycle: Cycle) -> None:
    """Set `RoomFreedAt` on every slot, by comparing its free resources with the last cycle's."""
    slots, before, now = cycle.slots, cycle.snapshot.memory.free_room, cycle.now
    stated = slots.table.attribute("RoomFreedAt").numbers(now)
    times = np.where((stated >= 0) & (stated <= now), stated, now).astype(np.intp)
    rows = slots.rows_named(before.slots)
    cpus, memory = _free(cycle)
    if (known := rows >= 0).any():
        grown = (cpus[rows] > np.array(before.cpus, float)) | (memory[rows] > np.array(before.memory, float))
        times[rows[known]] = np.where(grown, now, np.array(before.freed_at, np.intp))[known]
    cycle.room_freed_at = times
    distinct, codes = np.unique(times, return_inverse=True)
    slots.table.overlay("RoomFreedAt", codes, distinct.tolist())


def room_left(cycle: Cycle) -> FreeRoom:
    """Each slot's free resources after this cycle's matches, for the next cycle to compare with."""
    cpus, memory = (tuple(amounts.tolist()) for amounts in _free(cycle))
    return FreeRoom(tuple(cycle.slots.names), cpus, memory, tuple(cycle.room_freed_at.tolist()))


def _free(cycle: Cycle) -> list[Numbers]:
    slots = cycle.slots
    busy = (slots.claimed | cycle.ledger.taken) & ~slots.partitionable
    return [np.where(busy, 0.0, slots.table.attribute(name).numbers(1.0)) for name in ("Cpus", "Memory")]
