"""The backtracking strategy: tries every arrangement that its steps allow, skipping those that only swap
interchangeable slots.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple, TypeAlias

from negotiator.cycle.gang_search.bounds import batches_of, rooms, shortage
from negotiator.cycle.gang_search.member_choices import MemberChoices
from negotiator.cycle.gang_search.partial_placement import PartialPlacement, SlotRemainder
from negotiator.cycle.gang_search.problem import (
    BoundRule,
    MemberCounts,
    PlacedMember,
    Placement,
    RoleDemand,
    Signature,
    StepBudget,
)
from negotiator.cycle.gang_search.victims import choose_victims, least_price, marginal_price, own_price

_Branches: TypeAlias = "Iterator[_Branches]"
"""Each branch changes the partial placement and yields its own branches. A stack of them avoids recursion."""


class _SlotChoice(NamedTuple):
    """A slot, and a NUMA node on it, to try for a member."""

    slot: int
    option: int
    mirrors_previous: bool
    places_onward: int


class BacktrackingSearch:
    """Finds a placement that costs less than `price_limit`, or with `cheapest` the best such one."""

    def __init__(
        self, partial: PartialPlacement, steps: StepBudget, price_limit: float, *, cheapest: bool
    ) -> None:
        self.best: Placement | None = None
        self._partial = partial
        self._steps = steps
        self._price_limit = price_limit
        self._cheapest = cheapest
        self._selection: MemberCounts = {}
        self._demands: list[RoleDemand] = []
        self._least_prices: dict[tuple[SlotRemainder, ...], int] = {}

    def run(self) -> None:
        """Search, leaving the result in `best` and the partial placement unchanged. Raises `OutOfSteps` at
        the bound.
        """
        partial = self._partial
        stack = [(self._selections(), partial.mark())]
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

    def _selections(self) -> _Branches:
        partial = self._partial
        for selection in MemberChoices(partial.index, self._steps):
            self._selection = selection
            places: dict[int, int] = {}
            for demand in self._selection:
                if demand.role not in places:
                    places[demand.role] = sum(partial.places_on(demand.role, partial.slots(demand)))
            is_flat = len(places) == len(self._selection)
            self._demands = sorted(self._selection, key=lambda demand: places[demand.role] if is_flat else 0)
            yield self._from_demand(0, 0)

    def _from_demand(self, depth: int, price: int) -> _Branches:
        partial = self._partial
        if depth and not self._can_even_out(self._demands[depth - 1]):
            return
        if depth == len(self._demands):
            self._record()
            return
        rest = {demand: self._selection[demand] for demand in self._demands[depth:]}
        self._steps.spend(
            len(rest) + sum(len(partial.index.slots(*d)) for d in batches_of(partial, rest.items()))
        )
        if not shortage(partial, rest):
            yield self._packs(depth, rest, price)

    def _record(self) -> None:
        self._steps.spend(len(self._partial.on_slot))
        placement = choose_victims(self._partial)
        if placement.price < self._price_limit:
            self.best, self._price_limit = placement, placement.price

    def _hard(self, constraints: Sequence[BoundRule]) -> list[BoundRule]:
        return [constraint for constraint in constraints if constraint.rule in self._partial.index.hard]

    def _can_even_out(self, demand: RoleDemand) -> bool:
        """Whether the members still to come could bring each of a role's spreads within its skew."""
        partial = self._partial
        for spread in self._hard(partial.index.spreads[demand]):
            if spread.rule.is_cap:
                continue
            domains = partial.eligible(spread)
            self._steps.spend(len(domains))
            floor = max(partial.count(spread, d) for d in partial.added[spread]) - (spread.rule.max_skew or 0)
            to_come = sum(self._selection.get(each, 0) - partial.placed[each] for each in spread.demands)
            if sum(max(0, floor - partial.count(spread, domain)) for domain in domains) > to_come:
                return False
        return True

    def _packs(self, depth: int, rest: MemberCounts, price: int) -> _Branches:
        partial, index, demand = self._partial, self._partial.index, self._demands[depth]
        pack = next((pack for pack in self._hard(index.packs[demand]) if pack not in partial.bound), None)
        if pack is None:
            yield self._add_member(depth, self._candidates(demand), self._ceilings(demand), price)
            return
        batches = batches_of(partial, ((each, rest[each]) for each in pack.demands if each in rest))
        room = rooms(partial, batches, pack.rule)
        tried = set()
        for domain in sorted(room, key=room.__getitem__):
            slots = index.domain_slots[pack.rule][domain]
            self._steps.spend(len(slots))
            kind = index.signature(slots) if partial.on_slot.keys().isdisjoint(slots) else domain
            if kind not in tried:
                tried.add(kind)
                partial.bind(pack, domain)
                yield self._packs(depth, rest, price)

    def _ceilings(self, demand: RoleDemand) -> dict[BoundRule, int]:
        """Return the most members that each `Spread` can allow in a domain. Its emptiest domain will have at
        most the mean.
        """
        ceilings = {}
        for spread in self._hard(self._partial.index.spreads[demand]):
            total = sum(spread.present.values()) + sum(
                self._selection.get(each, 0) for each in spread.demands
            )
            mean = total // max(1, len(self._partial.eligible(spread)))
            ceilings[spread] = (0 if spread.rule.is_cap else mean) + (spread.rule.max_skew or 0)
        return ceilings

    def _candidates(self, demand: RoleDemand) -> list[_SlotChoice]:
        """List a role's slots, cheapest first, with interchangeable slots side by side."""
        partial = self._partial
        alike: dict[Signature, list[int]] = defaultdict(list)
        self._steps.spend(len(partial.slots(demand)))
        prices = {
            slot: min(
                marginal_price(partial, demand.role, slot, option, own_price).price for option in options
            )
            for slot in partial.slots(demand)
            if (options := partial.options(demand.role, slot))
        }
        for slot in sorted(prices, key=prices.__getitem__):
            alike[
                partial.index.signature((slot,)),
                frozenset(Counter((s.demand, s.option) for s in partial.on_slot.get(slot, ())).items()),
            ].append(slot)
        ordered = [(slot, nth > 0) for slots in alike.values() for nth, slot in enumerate(slots)]
        onward = list(accumulate(partial.places(demand.role, slot) for slot, _ in reversed(ordered)))
        return [
            _SlotChoice(slot, option, mirrors and len(options) == 1, places)
            for (slot, mirrors), places in zip(ordered, reversed(onward), strict=True)
            for options in [partial.problem.offers[demand.role][slot].options]
            for option in range(len(options))
        ]

    def _add_member(
        self,
        depth: int,
        candidates: list[_SlotChoice],
        ceilings: dict[BoundRule, int],
        price: int,
        start: int = 0,
    ) -> _Branches:
        """Place one more member, at `start` or later. A slot never gets more members than an interchangeable
        one before it.
        """
        partial, demand = self._partial, self._demands[depth]
        wanted = self._selection[demand] - partial.placed[demand]
        if not wanted:
            yield self._from_demand(depth + 1, price)
            return
        for position in range(start, len(candidates)):
            slot, option, mirrors_previous, places_onward = candidates[position]
            self._steps.spend()
            if places_onward < wanted:
                return
            if mirrors_previous and len(partial.on_slot.get(slot, ())) >= len(
                partial.on_slot.get(candidates[position - 1].slot, ())
            ):
                continue
            is_full = any(
                partial.count(constraint, constraint.rule.domains[slot]) >= most
                for constraint, most in ceilings.items()
            )
            if not is_full and option in partial.options(demand.role, slot):
                before = self._least_price(slot)
                mark = partial.mark()
                partial.put(PlacedMember(demand, slot, option))
                after = price + self._least_price(slot) - before
                if after < self._price_limit:
                    yield self._add_member(depth, candidates, ceilings, after, position)
                partial.undo(mark)

    def _least_price(self, slot: int) -> int:
        tiers = self._partial.tiers(slot)
        if not tiers[-1].claims:
            return 0
        if tiers not in self._least_prices:
            self._steps.spend(len(tiers[-1].claims) ** 2)
            self._least_prices[tiers] = least_price(tiers)
        return self._least_prices[tiers]
