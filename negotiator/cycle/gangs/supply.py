"""The resources that one search may use: those free now, at some later time, or in the empty pool."""

from collections.abc import Mapping

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from negotiator.cycle.arrays import Mask, Rows
from negotiator.cycle.gang_search.problem import EvictableClaim, Sharing
from negotiator.cycle.gangs.amounts import Matrix
from negotiator.cycle.gangs.domains import Domains
from negotiator.cycle.gangs.kinds import MemberKind

Counts = NDArray[np.int64]

NO_LIMIT = 10**6


@frozen(eq=False)
class Supply:
    """What each slot offers to a search.

    `free` is its free resources, `matches` how many members it may take, and `offered` marks the slots
    open to each kind of member.
    """

    free: Matrix
    matches: Counts
    offered: Mapping[MemberKind, Mask]
    claims: Mapping[int, tuple[EvictableClaim, ...]] = field(factory=dict)
    emptied: bool = False  # whether NUMA nodes count as unused
    sharing: Sharing | None = None

    def places(self, kind: MemberKind) -> Counts:
        """Return how many members of a kind fit each slot's free resources."""
        each = np.where(kind.takes > 0, self.free // np.maximum(kind.takes, 1), NO_LIMIT)
        places: Counts = np.minimum(each.min(axis=1), self.matches) * self.offered[kind]
        return places

    def best_rows(self, most: int, among: Mask | bool = True) -> dict[MemberKind, list[int]]:
        return {kind: kind.best_of(among & (self.places(kind) > 0), most) for kind in self.offered}

    def tightest_domain(self, domains: Domains) -> Mask | None:
        """Return the slots of the fullest domain that could hold the whole gang, which the search would try
        first.
        """

        def by_domain(counts: Counts) -> Rows:
            return np.bincount(domains.of_rows + 1, counts, len(domains.names) + 1)[1:]

        kinds = list(self.offered)
        places, wanted = (
            np.array([self.places(kind) for kind in kinds]),
            [len(kind.members) for kind in kinds],
        )
        able = [by_domain(own) >= count for own, count in zip(places, wanted, strict=True)]
        able.append(by_domain(places.sum(axis=0)) >= sum(wanted))
        room = np.where(np.all(able, axis=0), by_domain(places.max(axis=0)), np.inf)
        if room.min(initial=np.inf) == np.inf:
            return None
        tightest = np.append(room == room.min(), False)[domains.of_rows]
        (best,) = kinds[0].best_of(tightest & (places[0] > 0), 1)
        rows: Mask = domains.of_rows == domains.of_rows[best]
        return rows
