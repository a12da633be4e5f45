"""The pool as it would be with no jobs running. It shows whether a job could ever match."""

from collections.abc import Callable, Hashable
from functools import reduce

import numpy as np

from classads.ad import ClassAd
from classads.nodes import Expr
from negotiator.cycle.slots import devices
from negotiator.cycle.slots.cache import Cache
from negotiator.cycle.slots.listing import name_of
from negotiator.cycle.slots.table import Slots
from negotiator.model.resources import Amount, plus, resources_of
from negotiator.model.slots import BOUND_PODS


def emptied(slots: Slots, cache: Cache) -> Slots:
    """Merge dynamic slots back into their parents. A dynamic slot whose parent is missing is kept."""
    if not slots.partitionable.any():
        return slots
    ads, is_child = slots.ads, slots.host != np.arange(len(slots))
    children = {parent: [ads[row] for row in rows] for parent, rows in slots.children.items()}
    families: list[Hashable] = list(map(id, ads))
    for parent, own in children.items():
        families[parent] = families[parent], *map(id, own)
    unlisted = cache.claims.by_parent
    for name, siblings in unlisted.items():
        families[slots.row_of[name]] = families[slots.row_of[name]], siblings
    kept = np.flatnonzero(~is_child).tolist()

    def without_jobs(place: int) -> ClassAd:
        row = kept[place]
        if not ads[row].flag("PartitionableSlot"):
            return ads[row]
        siblings = unlisted.get(slots.names[row])
        return _whole(
            ads[row],
            lambda: sorted([*children.get(row, ()), *(siblings.ads if siblings else ())], key=name_of),
        )

    empty = cache.emptied_slots.by_keys([families[row] for row in kept], ads, without_jobs)
    pool = Slots(cache.empty_pool, empty, slots.now, slots.seed)
    pool.table.borrow(slots.table, np.array(kept, dtype=np.intp), slots.changing)
    return pool


def _whole(parent: ClassAd, children: Callable[[], list[ClassAd]]) -> ClassAd:
    """The partitionable slot with the resources of all its children added back."""
    changes: dict[str, Amount | Expr] = {}
    for name, free in resources_of(parent).items():
        total = parent.number(f"TotalSlot{name}")
        if total is None:
            listed = parent.get(f"Child{name}")
            parts = listed if isinstance(listed, list) else [child.number(name) for child in children()]
            total = reduce(plus, (part for part in parts if isinstance(part, int | float)), free)
        if total > free:
            changes[name] = plus(total, 0)
    if "gpus" in changes:
        changes |= devices.returned(parent, children(), parent.updated(changes).number("GPUs", 0))
    if BOUND_PODS in parent:
        parent = parent.without(BOUND_PODS)
    return parent.updated(changes) if changes else parent
