"""The resources that one search may use: those free now, at some later time, or in the empty pool."""

from collections.abc import Mapping, Sequence

import numpy as np
from attrs import field, frozen
from numpy.typing import NDArray

from classads.parser import parse
from negotiator.cycle.arrays import Mask, Rows
from negotiator.cycle.gang_search.problem import EvictableClaim, Sharing
from negotiator.cycle.gangs.amounts import Matrix, in_units
from negotiator.cycle.gangs.domains import Domains
from negotiator.cycle.gangs.kinds import MemberKind
from negotiator.cycle.state.cycle import Cycle

MatchCounts = NDArray[np.int64]

NO_LIMIT = 10**6
# A plain job may be matched to such a slot and wait for it, but the other members of a gang cannot wait.
_UNABLE_TO_START = parse('Offline =?= true || member(State, {"Matched", "Drained"})')


def able_to_start(cycle: Cycle) -> Mask:
    """The slots that would start a job at once if they had room for it."""
    if _UNABLE_TO_START not in cycle.gangs.shared:
        cycle.gangs.shared[_UNABLE_TO_START] = cycle.slots.table.evaluate(_UNABLE_TO_START).is_true()
    unable: Mask = cycle.gangs.shared[_UNABLE_TO_START]
    return ~unable[cycle.slots.host]


def open_slots(cycle: Cycle, closed: Mask | None) -> Mask:
    """The slots whose free resources a gang may use. `closed` marks those that are reserved for others."""
    idle = (cycle.on_offer | cycle.ledger.carved) & ~cycle.held & able_to_start(cycle)
    return idle if closed is None else idle & (cycle.slots.partitionable | ~closed)


def room_now(
    cycle: Cycle, sizes: Matrix, resources: Sequence[str], closed: Mask | None
) -> tuple[Matrix, MatchCounts]:
    """Return each slot's free resources, less what is reserved where `closed`, and its matches left."""
    idle, free = open_slots(cycle, closed), sizes.copy()
    if closed is not None:
        for active in cycle.ledger.reservations.values():
            for column, name in enumerate(resources):
                if name in active.kept:
                    free[:, column] -= in_units(active.kept[name]) * closed
    matches = np.where(cycle.slots.partitionable, cycle.ledger.matches_left(NO_LIMIT), 1)
    return np.maximum(free, 0) * idle[:, None], matches * idle


def places_in(free: Matrix, matches: MatchCounts, takes: Matrix) -> MatchCounts:
    """Return how many members that take these amounts fit each slot."""
    each = np.where(takes > 0, free // np.maximum(takes, 1), NO_LIMIT)
    places: MatchCounts = np.minimum(each.min(axis=1), matches)
    return places


@frozen(eq=False)
class Supply:
    """What each slot offers to a search.

    `free` is its free resources, `matches` how many members it may take, and `offered` marks the slots
    open to each kind of member.
    """

    free: Matrix
    matches: MatchCounts
    offered: Mapping[MemberKind, Mask]
    claims: Mapping[int, tuple[EvictableClaim, ...]] = field(factory=dict)
    emptied: bool = False  # whether NUMA nodes count as unused
    sharing: Sharing | None = None

    def places(self, kind: MemberKind) -> MatchCounts:
        """Return how many members of a kind fit each slot's free resources."""
        return places_in(self.free, self.matches, kind.takes) * self.offered[kind]

    def best_rows(self, most: int, among: Mask | bool = True) -> dict[MemberKind, list[int]]:
        return {kind: kind.best_of(among & (self.places(kind) > 0), most) for kind in self.offered}

    def tightest_domain(self, domains: Domains) -> Mask | None:
        """Return the slots of the fullest domain that could hold the whole gang, which the search would try
        first.
        """

        def by_domain(counts: MatchCounts) -> Rows:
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
