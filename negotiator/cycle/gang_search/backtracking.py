"""The backtracking strategy: tries every arrangement that its steps allow, skipping those that only swap
interchangeable slots.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeAlias

from negotiator.cycle.gang_search.bounds import demands_of, rooms, shortage
from negotiator.cycle.gang_search.member_choices import MemberChoices
from negotiator.cycle.gang_search.partial_placement import PartialPlacement, SlotRemainder
from negotiator.cycle.gang_search.problem import (
    BoundRule,
    Lineup,
    PlacedMember,
    Placement,
    RoleDemand,
    Signature,
    StepBudget,
)
from negotiator.cycle.gang_search.victims import choose_victims, least_price, marginal_price, own_price

_Branches: TypeAlias = "Iterator[_Branches]"
"""Each branch changes the board and yields what follows from it. A stack of these stands in for recursion."""


class _Stop(NamedTuple):
    """A slot, and a NUMA node on it, to try for a member."""

    slot: int
    way: int
    mirrors_previous: bool
    places_onward: int


class BacktrackingSearch:
    """Finds a placement that costs less than `dearest`. With `cheapest`, it goes on to find the best one."""

    def __init__(
        self, partial: PartialPlacement, steps: StepBudget, dearest: float, *, cheapest: bool
    ) -> None:
        self.best: Placement | None = None
        self._partial = partial
        self._steps = steps
        self._dearest = dearest
        self._cheapest = cheapest
        self._lineup: Lineup = {}
        self._cells: list[RoleDemand] = []
        self._seen: set[Signature] = set()
        self._least_prices: dict[tuple[SlotRemainder, ...], int] = {}

    def run(self) -> None:
        """Search, leaving the result in `best` and the partial placement unchanged. Raises `OutOfSteps` at
        the bound.
        """
        partial = self._partial
        stack = [(self._lineups(), partial.mark())]
        start = partial.mark()
        try:
            while stack and not (self.best and not (self._cheapest and self.best.price)):
                branches, mark = stack[-1]
                partial.undo(mark)
                self._steps.spend()
                branch = next(branches, None)
                if branch is None:
                    stack.pop()
                else:
                    stack.append((branch, partial.mark()))
        finally:
            partial.undo(start)

    def _lineups(self) -> _Branches:
        partial = self._partial
        for lineup in MemberChoices(partial.layout, self._steps):
            self._lineup = lineup
            places: dict[int, int] = {}
            for cell in self._lineup:
                if cell.role not in places:
                    places[cell.role] = sum(partial.places_on(cell.role, partial.slots(cell)))
            is_flat = len(places) == len(self._lineup)
            self._cells = sorted(self._lineup, key=lambda cell: places[cell.role] if is_flat else 0)
            self._seen = set()
            yield self._from_cell(0, 0)

    def _from_cell(self, index: int, price: int) -> _Branches:
        partial = self._partial
        if index and not self._can_even_out(self._cells[index - 1]):
            return
        if index == len(self._cells):
            self._record()
            return
        rest = {cell: self._lineup[cell] for cell in self._cells[index:]}
        self._steps.spend(
            len(rest) + sum(len(partial.layout.slots(*d)) for d in demands_of(partial, rest.items()))
        )
        state = self._state(rest)
        if state not in self._seen:
            self._seen.add(state)
            if not shortage(partial, rest):
                yield self._packs(index, rest, price)

    def _record(self) -> None:
        self._steps.spend(len(self._partial.seats))
        placement = choose_victims(self._partial)
        if placement.price < self._dearest:
            self.best, self._dearest = placement, placement.price

    def _hard(self, ties: Sequence[BoundRule]) -> list[BoundRule]:
        return [tie for tie in ties if tie.rule in self._partial.layout.hard]

    def _state(self, rest: Lineup) -> Signature:
        """Return a key for all that the remaining roles depend on, so that the same state is not searched
        twice.
        """
        partial, layout = self._partial, self._partial.layout
        ties = {tie for cell in rest for tie in self._hard([*layout.packs[cell], *layout.spreads[cell]])}
        taken = Counter((cell.role, slot, way) for cell, slot, way in partial.all_seats())
        self._steps.spend(len(taken))
        counts = frozenset((tie, *pair) for tie in ties for pair in partial.added[tie].items())
        return len(rest), frozenset(taken.items()), counts

    def _can_even_out(self, cell: RoleDemand) -> bool:
        """Whether the members still to come could bring each of a cell's spreads within its skew."""
        partial = self._partial
        for spread in self._hard(partial.layout.spreads[cell]):
            domains = partial.eligible(spread)
            self._steps.spend(len(domains))
            floor = max(partial.count(spread, d) for d in partial.added[spread]) - (spread.rule.max_skew or 0)
            to_come = sum(self._lineup.get(each, 0) - partial.placed[each] for each in spread.cells)
            if sum(max(0, floor - partial.count(spread, domain)) for domain in domains) > to_come:
                return False
        return True

    def _packs(self, index: int, rest: Lineup, price: int) -> _Branches:
        partial, layout, cell = self._partial, self._partial.layout, self._cells[index]
        pack = next((pack for pack in self._hard(layout.packs[cell]) if pack not in partial.bound), None)
        if pack is None:
            yield self._members(index, self._stops(cell), self._ceilings(cell), price)
            return
        demands = demands_of(partial, ((each, rest[each]) for each in pack.cells if each in rest))
        room = rooms(partial, demands, pack.rule)
        tried = set()
        for domain in sorted(room, key=room.__getitem__):
            slots = layout.members[pack.rule][domain]
            self._steps.spend(len(slots))
            kind = layout.signature(slots) if partial.seats.keys().isdisjoint(slots) else domain
            if kind not in tried:
                tried.add(kind)
                partial.bind(pack, domain)
                yield self._packs(index, rest, price)

    def _ceilings(self, cell: RoleDemand) -> dict[BoundRule, int]:
        """Return the most members that each `Spread` can allow in a domain. Its emptiest domain will have at
        most the mean.
        """
        ceilings = {}
        for spread in self._hard(self._partial.layout.spreads[cell]):
            total = sum(spread.present.values()) + sum(self._lineup.get(each, 0) for each in spread.cells)
            mean = total // max(1, len(self._partial.eligible(spread)))
            ceilings[spread] = (0 if spread.rule.is_cap else mean) + (spread.rule.max_skew or 0)
        return ceilings

    def _stops(self, cell: RoleDemand) -> list[_Stop]:
        """List a role's slots, cheapest first, with interchangeable slots side by side."""
        partial = self._partial
        alike: dict[Signature, list[int]] = defaultdict(list)
        self._steps.spend(len(partial.slots(cell)))
        prices = {
            slot: min(marginal_price(partial, cell.role, slot, way, own_price).price for way in ways)
            for slot in partial.slots(cell)
            if (ways := partial.ways(cell.role, slot))
        }
        for slot in sorted(prices, key=prices.__getitem__):
            alike[
                partial.layout.signature((slot,)),
                frozenset(Counter((s.cell, s.way) for s in partial.seats.get(slot, ())).items()),
            ].append(slot)
        ordered = [(slot, nth > 0) for slots in alike.values() for nth, slot in enumerate(slots)]
        onward = list(accumulate(partial.places(cell.role, slot) for slot, _ in reversed(ordered)))
        return [
            _Stop(slot, way, mirrors and len(ways) == 1, places)
            for (slot, mirrors), places in zip(ordered, reversed(onward), strict=True)
            for ways in [partial.problem.offers[cell.role][slot].ways]
            for way in range(len(ways))
        ]

    def _members(
        self, index: int, stops: list[_Stop], ceilings: dict[BoundRule, int], price: int, start: int = 0
    ) -> _Branches:
        """Place one more member, at `start` or later. A slot never gets more members than an interchangeable
        one before it.
        """
        partial, cell = self._partial, self._cells[index]
        wanted = self._lineup[cell] - partial.placed[cell]
        if not wanted:
            yield self._from_cell(index + 1, price)
            return
        for position in range(start, len(stops)):
            slot, way, mirrors_previous, places_onward = stops[position]
            self._steps.spend()
            if places_onward < wanted:
                return
            if mirrors_previous and len(partial.seats.get(slot, ())) >= len(
                partial.seats.get(stops[position - 1].slot, ())
            ):
                continue
            is_full = any(
                partial.count(tie, tie.rule.domains[slot]) >= most for tie, most in ceilings.items()
            )
            if not is_full and way in partial.ways(cell.role, slot):
                before = self._least_price(slot)
                mark = partial.mark()
                partial.put(PlacedMember(cell, slot, way))
                after = price + self._least_price(slot) - before
                if after < self._dearest:
                    yield self._members(index, stops, ceilings, after, position)
                partial.undo(mark)

    def _least_price(self, slot: int) -> int:
        tiers = self._partial.tiers(slot)
        if not tiers[-1].claims:
            return 0
        if tiers not in self._least_prices:
            self._steps.spend(len(tiers[-1].claims) ** 2)
            self._least_prices[tiers] = least_price(tiers)
        return self._least_prices[tiers]
