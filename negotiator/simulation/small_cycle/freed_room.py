"""`RoomFreedAt` in a small cycle. `negotiator/cycle/start.py` has the engine's form of the rule."""

from negotiator.model.memory import FreeResources
from negotiator.simulation.small_cycle.cycle import SmallCycle


def note_freed_room(cycle: SmallCycle) -> None:
    """Set `RoomFreedAt` on every slot, by comparing its free resources with the last cycle's."""
    slots, before = cycle.slots, cycle.snapshot.memory.free_room
    earlier = dict(
        zip(before.slots, zip(before.cpus, before.memory, before.freed_at, strict=True), strict=True)
    )
    for row, (cpus, memory) in zip(slots.rows, _free(cycle), strict=True):
        had = earlier.get(row.name)
        has_grown = had is None or cpus > had[0] or memory > had[1]
        freed_at = 0 if row.is_locked else cycle.now if has_grown else earlier[row.name][2]
        if row.ad.number("RoomFreedAt") != freed_at:
            row.set_ad(row.ad.updated({"RoomFreedAt": freed_at}))


def room_left(cycle: SmallCycle) -> FreeResources:
    kept = [
        (row.name, *free, row.ad.integer("RoomFreedAt", 0))
        for row, free in zip(cycle.slots.rows, _free(cycle), strict=True)
        if not row.is_locked
    ]
    return FreeResources(*zip(*kept, strict=True))


def _free(cycle: SmallCycle) -> list[tuple[float, float]]:
    return [
        (0.0, 0.0)
        if (row.holder or taken) and not row.partitionable
        else (row.cpus, row.ad.number("Memory", 1.0))
        for row, taken in zip(cycle.slots.rows, cycle.ledger.taken.tolist(), strict=True)
    ]
