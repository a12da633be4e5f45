"""Bipartite matching of a gang's members to places. A place is room on a slot for exactly one member."""

from collections import deque
from collections.abc import Iterator, Sequence

Takers = tuple[int, ...]
"""The demands that could use a place."""


class Matching:
    """A matching that grows by augmenting paths.

    Places are tried in order and never dropped, so if they are sorted by price the result is the
    cheapest. Places open to the same demands are one node of the graph, so their number does not slow the
    search.
    """

    def __init__(self, demands: int, vacancies: Sequence[Takers]) -> None:
        self.counts = [0] * demands
        self._vacancies = vacancies
        self._unused = list(range(len(vacancies)))
        self._held: list[dict[Takers, list[int]]] = [{} for _ in range(demands)]

    def extend(self, limits: Sequence[int], total: int) -> bool:
        """Match until there are `total` members, giving no demand more than its limit or less than it has."""
        lacking = total - sum(self.counts)
        hopeless: set[Takers] = set()
        unused = []
        for vacancy in self._unused:
            takers = self._vacancies[vacancy]
            if lacking > 0 and takers not in hopeless:
                if self._augment(vacancy, limits):
                    lacking -= 1
                    continue
                hopeless.add(takers)
            unused.append(vacancy)
        self._unused = unused
        return lacking <= 0

    def pairs(self) -> Iterator[tuple[int, int]]:
        """Yield each demand with each place matched to it."""
        for demand, held in enumerate(self._held):
            yield from ((demand, vacancy) for vacancies in held.values() for vacancy in vacancies)

    def crowded(self, limits: Sequence[int]) -> list[int]:
        """Return a set of demands that together need more places than are open to them."""
        crowded = {demand for demand, count in enumerate(self.counts) if count < limits[demand]}
        while rivals := {
            demand
            for demand, held in enumerate(self._held)
            if demand not in crowded and any(crowded.intersection(takers) for takers in held)
        }:
            crowded |= rivals
        return sorted(crowded)

    def _augment(self, vacancy: int, limits: Sequence[int]) -> bool:
        gets_from: dict[int, tuple[int, Takers] | None] = dict.fromkeys(self._vacancies[vacancy])
        queue = deque(gets_from)
        while queue:
            demand = queue.popleft()
            if self.counts[demand] < limits[demand]:
                self.counts[demand] += 1
                while source := gets_from[demand]:
                    self._give(demand, self._take(*source))
                    demand = source[0]
                self._give(demand, vacancy)
                return True
            for takers in self._held[demand]:
                for other in takers:
                    if other not in gets_from:
                        gets_from[other] = (demand, takers)
                        queue.append(other)
        return False

    def _give(self, demand: int, vacancy: int) -> None:
        self._held[demand].setdefault(self._vacancies[vacancy], []).append(vacancy)

    def _take(self, demand: int, takers: Takers) -> int:
        vacancies = self._held[demand][takers]
        if len(vacancies) == 1:
            del self._held[demand][takers]
        return vacancies.pop()
