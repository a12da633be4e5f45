"""Checks which members a partitionable slot accepts together when requirements read what is left of the
slot.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import islice, permutations

from classads.ad import ClassAd
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.requirements import room_for
from negotiator.cycle.slots.table import Slots

_MOST_ORDERS = 24
_MOST_JUDGED = 20_000


def orders(roles: Iterable[int]) -> Iterator[tuple[int, ...]]:
    """Yield the orders in which to try the roles that share a slot: all of them, for up to four roles."""
    return islice(permutations(roles), _MOST_ORDERS)


class Leftovers:
    """Answers the search's questions about sharing a slot by evaluating the ads, and remembers the answers.

    It says yes where it cannot tell: on a slot whose victims are not chosen yet, and after too many
    evaluations.
    """

    def __init__(self, slots: Slots, jobs: Mapping[int, ClassAd], with_victims: Container[int]) -> None:
        self.most: dict[tuple[int, int], int] = {}
        self._slots, self._jobs, self._with_victims = slots, jobs, with_victims
        self._left: dict[tuple[int, ...], ClassAd | None] = {}  # by a row, and the roles taken in turn

    def admits(self, slot: int, roles: Sequence[int]) -> bool:
        if slot in self._with_victims or not self._slots.partitionable[slot]:
            return True
        counts = Counter(roles)
        return any(
            self._takes(slot, [role for role in order for _ in range(counts[role])])
            for order in orders(sorted(counts))
        )

    def _takes(self, row: int, roles: Sequence[int]) -> bool:
        turns = (row, *roles)
        known = next((n for n in range(len(roles), 0, -1) if turns[: n + 1] in self._left), 0)
        left = self._left[turns[: known + 1]] if known else self._slots.table.ad(row)
        while left is not None and known < len(roles) and len(self._left) < _MOST_JUDGED:
            left = self._left[turns[: known + 2]] = self._after(row, left, self._jobs[roles[known]])
            if left is None and roles[known] == roles[0]:
                self.most[roles[0], row] = known
            known += 1
        return left is not None

    def _after(self, row: int, slot: ClassAd, job: ClassAd) -> ClassAd | None:
        takes = room_for(self._slots, row, slot, job, set())
        return None if takes is None else carving.after_taking(self._slots, slot, takes, job)
