"""The greedy strategy: one pass over the gang that never revisits a finished part. It takes near-linear time
and usually succeeds.
"""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from heapq import heappop, heapreplace

from negotiator.cycle.gang_search.bounds import demands_of, rooms
from negotiator.cycle.gang_search.filling import Filler
from negotiator.cycle.gang_search.member_choices import candidates, headcount, is_whole, lacking, likely
from negotiator.cycle.gang_search.partial_placement import PLENTY
from negotiator.cycle.gang_search.problem import (
    NO_DOMAIN,
    BoundRule,
    GangNode,
    InnerGangSet,
    Lineup,
    RoleDemand,
    Signature,
)

_Part = tuple[RoleDemand | InnerGangSet, Lineup]


class GreedySearch:
    """Places roles one after another. `places` counts each role's possible places, and the role with the
    fewest goes first.
    """

    def __init__(self, filler: Filler, places: Counter[int]) -> None:
        self._filler = filler
        self._partial = filler.partial
        self._places = places
        self._domains: dict[Signature, list[tuple[float, int, int, int]]] = {}

    def seat_minimum(self) -> bool:
        """Place the gang's minimum and return whether that worked. On failure nothing is changed."""
        gang = self._partial.problem.gang
        return self._tried(self._match_total) or self._tried(
            lambda: self._seat_unit(gang) and self._reach_total()
        )

    def seat_extras(self) -> None:
        self._grow(self._partial.problem.gang, PLENTY, for_free=False)

    def _tried(self, action: Callable[[], bool]) -> bool:
        mark = self._partial.mark()
        if action():
            return True
        self._partial.undo(mark)
        return False

    def _match_total(self) -> bool:
        """Use bipartite matching where it is exact and the choice matters: of the roles that make up the
        total, or of victims.
        """
        partial, gang = self._partial, self._partial.problem.gang
        lineup = {cell: cell.need for cell in gang.cells if cell.waiting}
        wanted = partial.problem.total - headcount(gang)
        if gang.groups or self._open_packs(lineup) or any(partial.layout.spreads[cell] for cell in lineup):
            return False
        matters = wanted > sum(lineup.values()) or (bool(partial.claims) and len(lineup) > 1)
        return matters and self._filler.is_matching(list(lineup)) and self._filler.match(lineup, wanted)

    def _reach_total(self) -> bool:
        problem = self._partial.problem
        for for_free in (True, False):
            wanted = problem.total - headcount(problem.gang, self._partial.placed) if problem.total else 0
            if wanted <= 0 or self._grow(problem.gang, wanted, for_free=for_free) >= wanted:
                return True
        return False

    def _seat_unit(self, unit: GangNode) -> bool:
        parts: list[_Part] = [(cell, {cell: cell.need}) for cell in unit.cells if cell.need]
        parts += [(group, lineup) for group in unit.groups if (lineup := likely(group))]
        parts.sort(
            key=lambda part: (min(self._places[cell.role] for cell in part[1]), -sum(part[1].values()))
        )
        inner = {tie for each in unit.walk() if each is not unit for tie in each.ties}
        return self._seat(parts, inner, unit.ties)

    def _open_packs(self, lineup: Lineup) -> Counter[BoundRule]:
        packs: Counter[BoundRule] = Counter()
        for cell, count in lineup.items():
            for pack in self._filler.heeded(self._partial.layout.packs[cell]):
                if pack not in self._partial.bound:
                    packs[pack] += count
        return packs

    def _seat(self, parts: Sequence[_Part], inner: set[BoundRule], spreads: Sequence[BoundRule]) -> bool:
        """Choose a domain for the widest open `Pack` and place its members there, then place the others."""
        lineup = {cell: count for _, own in parts for cell, count in own.items()}
        packs = [pack for pack, _ in self._open_packs(lineup).most_common() if pack not in inner]
        if not packs:
            cells = {part: own[part] for part, own in parts if isinstance(part, RoleDemand)}
            groups = (part for part, _ in parts if isinstance(part, InnerGangSet))
            return (
                all(map(self._seat_group, groups))
                and self._seat_cells(cells)
                and self._partial.is_even(spreads)
            )
        bound = {
            cell: count for cell, count in lineup.items() if packs[0] in self._partial.layout.packs[cell]
        }
        inside = [part for part in parts if not bound.keys().isdisjoint(part[1])]
        rest = [part for part in parts if bound.keys().isdisjoint(part[1])]
        seat_inside = functools.partial(self._seat, inside, inner, () if rest else spreads)
        return self._pack(packs[0], bound, seat_inside) and (not rest or self._seat(rest, inner, spreads))

    def _seat_group(self, group: InnerGangSet) -> bool:
        wanted = lacking(group, self._partial.placed)
        return wanted <= 0 or self._add_units(group, lambda units, _: units >= wanted)[0] >= wanted

    def _add_units(
        self, group: InnerGangSet, enough: Callable[[int, int], bool], *, alone: bool = False
    ) -> tuple[int, int]:
        """Make units whole until there are enough, and say how many units and members that added."""
        units = members = 0
        for unit in candidates(group, self._partial.placed):
            if enough(units, members):
                break
            if self._tried(functools.partial(self._seat_evenly if alone else self._seat_unit, unit)):
                units, members = units + 1, members + headcount(unit, self._partial.placed)
            elif not any(cell.running for cell in unit.all_cells()):
                break
        return units, members

    def _seat_evenly(self, unit: GangNode) -> bool:
        spreads = {tie: None for cell in unit.all_cells() for tie in self._partial.layout.spreads[cell]}
        return self._seat_unit(unit) and self._partial.is_even(spreads)

    def _seat_cells(self, lineup: Lineup) -> bool:
        def fill() -> bool:
            return all(self._filler.fill(cell, count, uneven=True) == count for cell, count in lineup.items())

        return self._tried(fill) or (
            len(lineup) > 1 and self._tried(functools.partial(self._filler.match, lineup))
        )

    def _pack(self, pack: BoundRule, lineup: Lineup, seat: Callable[[], bool]) -> bool:
        def seat_in(domain: int) -> bool:
            self._filler.steps.spend()
            self._partial.bind(pack, domain)
            return seat()

        favourite = self._partial.favourite(pack)
        if (
            self._pack_anew(pack, lineup, seat_in)
            if favourite == NO_DOMAIN
            else self._tried(functools.partial(seat_in, favourite))
        ):
            return True
        return pack.rule not in self._partial.layout.hard and self._tried(
            functools.partial(seat_in, NO_DOMAIN)
        )

    def _pack_anew(self, pack: BoundRule, lineup: Lineup, seat_in: Callable[[int], bool]) -> bool:
        """Try the cheapest domains for a `Pack`, the fullest first. The next identical pack continues from
        the same list.
        """
        partial = self._partial
        demands = demands_of(partial, lineup.items())
        name = (pack.rule, *demands.items())
        partial.on_undo(functools.partial(self._domains.pop, name, None))
        if name not in self._domains:
            self._filler.steps.spend(sum(len(partial.layout.slots(*demand)) for demand in demands))
            self._domains[name] = sorted(
                (self._price(functools.partial(seat_in, domain)), room, position, domain)
                for position, (domain, room) in enumerate(rooms(partial, demands, pack.rule).items())
            )
        heap = self._domains[name]
        while heap:
            known, room, position, domain = heap[0]
            price = self._price(functools.partial(seat_in, domain))
            if known < price < float("inf"):
                heapreplace(heap, (price, room, position, domain))
            elif price < float("inf") and self._tried(functools.partial(seat_in, domain)):
                return True
            else:
                heappop(heap)
        return False

    def _price(self, seat: Callable[[], bool]) -> float:
        if not self._partial.claims:
            return 0
        mark, before = self._partial.mark(), self._filler.price
        self._filler.price = 0
        fits = seat()
        price = self._filler.price if fits else float("inf")
        self._partial.undo(mark)
        self._filler.price = before
        return price

    def _grow(self, unit: GangNode, wanted: int, *, for_free: bool) -> int:
        """Add members to a whole unit, until `wanted` are added or no more fit. Says how many."""
        added = 0
        while added < wanted:
            before = added
            for cell in unit.cells:
                added += self._grow_cell(cell, wanted - added, for_free)
            for group in unit.groups:
                added += self._grow_group(group, wanted - added, for_free)
            if added == before or not any(tie.rule.max_skew for tie in unit.ties):
                break
        return added

    def _grow_group(self, group: InnerGangSet, wanted: int, for_free: bool) -> int:
        added = 0 if for_free else self._add_units(group, lambda _, members: members >= wanted, alone=True)[1]
        for unit in group.units:
            if is_whole(unit, self._partial.placed):
                added += self._grow(unit, wanted - added, for_free=for_free)
        return added

    def _grow_cell(self, cell: RoleDemand, wanted: int, for_free: bool) -> int:
        partial, before = self._partial, self._partial.placed[cell]
        goal = before + min(wanted, cell.waiting - before)
        if goal <= before:
            return 0
        if self._open_packs({cell: 1}):
            seats = (
                functools.partial(self._seat, [(cell, {cell: n})], set(), partial.layout.spreads[cell])
                for n in (goal - before, 1)
            )
            if for_free or not any(map(self._tried, seats)):
                return 0
        self._filler.fill(cell, goal - partial.placed[cell], for_free=for_free)
        for pack in reversed(partial.layout.packs[cell]):
            if partial.placed[cell] < goal and pack.rule not in partial.layout.hard:
                partial.bind(pack, NO_DOMAIN)
                self._filler.fill(cell, goal - partial.placed[cell], for_free=for_free)
        return partial.placed[cell] - before
