"""The pool as it would be with no jobs running. It shows whether a job could ever match."""

from collections.abc import Callable
from functools import reduce
from itertools import compress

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
    unlisted, parents = cache.claims.by_parent, np.flatnonzero(slots.partitionable & ~is_child).tolist()
    families = [
        (id(ads[row]), unlisted.get(slots.names[row]), *map(id, children.get(row, ()))) for row in parents
    ]

    def without_jobs(place: int) -> ClassAd:
        row = parents[place]
        siblings = unlisted.get(slots.names[row])
        return _whole(
            ads[row],
            lambda: sorted([*children.get(row, ()), *(siblings.ads if siblings else ())], key=name_of),
        )

    empty = ads.copy()
    for row, whole in zip(parents, cache.emptied_slots.by_keys(families, ads, without_jobs), strict=True):
        empty[row] = whole
    pool = Slots(cache.empty_pool, list(compress(empty, (~is_child).tolist())), slots.now, slots.seed)
    pool.table.borrow(slots.table, np.flatnonzero(~is_child), slots.changing)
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
