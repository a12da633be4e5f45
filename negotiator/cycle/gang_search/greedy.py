"""The greedy strategy: one pass over the gang that never revisits a finished part. It takes near-linear time
and usually succeeds.
"""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from heapq import heappop, heapreplace

from negotiator.cycle.gang_search.bounds import batches_of, rooms
from negotiator.cycle.gang_search.filling import Filler
from negotiator.cycle.gang_search.member_choices import (
    candidates,
    headcount,
    is_whole,
    lacking,
    smallest_selection,
)
from negotiator.cycle.gang_search.partial_placement import PLENTY
from negotiator.cycle.gang_search.problem import (
    NO_DOMAIN,
    BoundRule,
    GangNode,
    InnerGangSet,
    MemberCounts,
    RoleDemand,
    Signature,
)

_Part = tuple[RoleDemand | InnerGangSet, MemberCounts]


class GreedySearch:
    """Places roles one after another. `places` counts each role's possible places, and the role with the
    fewest goes first.
    """

    def __init__(self, filler: Filler, places: Counter[int]) -> None:
        self._filler = filler
        self._partial = filler.partial
        self._places = places
        self._domains: dict[Signature, list[tuple[float, int, int, int]]] = {}

    def place_minimum(self) -> bool:
        """Place the gang's minimum and return whether that worked. On failure nothing is changed."""
        gang = self._partial.problem.gang
        return self._tried(self._match_total) or self._tried(
            lambda: self._place_unit(gang) and self._reach_total()
        )

    def place_extras(self) -> None:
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
        selection = {demand: demand.need for demand in gang.demands if demand.waiting}
        wanted = partial.problem.total - headcount(gang)
        if (
            gang.groups
            or self._open_packs(selection)
            or any(partial.index.spreads[demand] for demand in selection)
        ):
            return False
        matters = wanted > sum(selection.values()) or (bool(partial.claims) and len(selection) > 1)
        return matters and self._filler.is_matching(list(selection)) and self._filler.match(selection, wanted)

    def _reach_total(self) -> bool:
        problem = self._partial.problem
        for for_free in (True, False):
            wanted = problem.total - headcount(problem.gang, self._partial.placed) if problem.total else 0
            if wanted <= 0 or self._grow(problem.gang, wanted, for_free=for_free) >= wanted:
                return True
        return False

    def _place_unit(self, unit: GangNode) -> bool:
        parts: list[_Part] = [(demand, {demand: demand.need}) for demand in unit.demands if demand.need]
        parts += [(group, selection) for group in unit.groups if (selection := smallest_selection(group))]
        parts.sort(
            key=lambda part: (min(self._places[demand.role] for demand in part[1]), -sum(part[1].values()))
        )
        inner = {constraint for each in unit.walk() if each is not unit for constraint in each.constraints}
        return self._place(parts, inner, unit.constraints)

    def _open_packs(self, selection: MemberCounts) -> Counter[BoundRule]:
        packs: Counter[BoundRule] = Counter()
        for demand, count in selection.items():
            for pack in self._filler.heeded(self._partial.index.packs[demand]):
                if pack not in self._partial.bound:
                    packs[pack] += count
        return packs

    def _place(self, parts: Sequence[_Part], inner: set[BoundRule], spreads: Sequence[BoundRule]) -> bool:
        """Choose a domain for the widest open `Pack` and place its members there, then place the others."""
        selection = {demand: count for _, own in parts for demand, count in own.items()}
        packs = [pack for pack, _ in self._open_packs(selection).most_common() if pack not in inner]
        if not packs:
            demands = {part: own[part] for part, own in parts if isinstance(part, RoleDemand)}
            groups = (part for part, _ in parts if isinstance(part, InnerGangSet))
            return (
                all(map(self._place_group, groups))
                and self._place_demands(demands)
                and self._partial.is_even(spreads)
            )
        bound = {
            demand: count
            for demand, count in selection.items()
            if packs[0] in self._partial.index.packs[demand]
        }
        inside = [part for part in parts if not bound.keys().isdisjoint(part[1])]
        rest = [part for part in parts if bound.keys().isdisjoint(part[1])]
        place_inside = functools.partial(self._place, inside, inner, () if rest else spreads)
        return self._pack(packs[0], bound, place_inside) and (not rest or self._place(rest, inner, spreads))

    def _place_group(self, group: InnerGangSet) -> bool:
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
            if self._tried(functools.partial(self._place_evenly if alone else self._place_unit, unit)):
                units, members = units + 1, members + headcount(unit, self._partial.placed)
            elif not any(demand.running for demand in unit.all_demands()):
                break
        return units, members

    def _place_evenly(self, unit: GangNode) -> bool:
        spreads = {
            constraint: None
            for demand in unit.all_demands()
            for constraint in self._partial.index.spreads[demand]
        }
        return self._place_unit(unit) and self._partial.is_even(spreads)

    def _place_demands(self, selection: MemberCounts) -> bool:
        def fill() -> bool:
            return all(
                self._filler.fill(demand, count, uneven=True) == count for demand, count in selection.items()
            )

        return self._tried(fill) or (
            len(selection) > 1 and self._tried(functools.partial(self._filler.match, selection))
        )

    def _pack(self, pack: BoundRule, selection: MemberCounts, action: Callable[[], bool]) -> bool:
        def place_in(domain: int) -> bool:
            self._filler.steps.spend()
            self._partial.bind(pack, domain)
            return action()

        main_domain = self._partial.main_domain(pack)
        if (
            self._pack_anew(pack, selection, place_in)
            if main_domain == NO_DOMAIN
            else self._tried(functools.partial(place_in, main_domain))
        ):
            return True
        return pack.rule not in self._partial.index.hard and self._tried(
            functools.partial(place_in, NO_DOMAIN)
        )

    def _pack_anew(self, pack: BoundRule, selection: MemberCounts, place_in: Callable[[int], bool]) -> bool:
        """Try the cheapest domains for a `Pack`, the fullest first. The next identical pack continues from
        the same list.
        """
        partial = self._partial
        batches = batches_of(partial, selection.items())
        name = (pack.rule, *batches.items())
        partial.on_undo(functools.partial(self._domains.pop, name, None))
        if name not in self._domains:
            self._filler.steps.spend(sum(len(partial.index.slots(*batch)) for batch in batches))
            self._domains[name] = sorted(
                (self._price(functools.partial(place_in, domain)), room, position, domain)
                for position, (domain, room) in enumerate(rooms(partial, batches, pack.rule).items())
            )
        heap = self._domains[name]
        while heap:
            known, room, position, domain = heap[0]
            price = self._price(functools.partial(place_in, domain))
            if known < price < float("inf"):
                heapreplace(heap, (price, room, position, domain))
            elif price < float("inf") and self._tried(functools.partial(place_in, domain)):
                return True
            else:
                heappop(heap)
        return False

    def _price(self, action: Callable[[], bool]) -> float:
        if not self._partial.claims:
            return 0
        mark, before = self._partial.mark(), self._filler.price
        self._filler.price = 0
        fits = action()
        price = self._filler.price if fits else float("inf")
        self._partial.undo(mark)
        self._filler.price = before
        return price

    def _grow(self, unit: GangNode, wanted: int, *, for_free: bool) -> int:
        """Add members to a whole unit, until `wanted` are added or no more fit. Says how many."""
        added = 0
        while added < wanted:
            before = added
            for demand in unit.demands:
                added += self._grow_demand(demand, wanted - added, for_free)
            for group in unit.groups:
                added += self._grow_group(group, wanted - added, for_free)
            if added == before or not any(constraint.rule.max_skew for constraint in unit.constraints):
                break
        return added

    def _grow_group(self, group: InnerGangSet, wanted: int, for_free: bool) -> int:
        added = 0 if for_free else self._add_units(group, lambda _, members: members >= wanted, alone=True)[1]
        for unit in group.units:
            if is_whole(unit, self._partial.placed):
                added += self._grow(unit, wanted - added, for_free=for_free)
        return added

    def _grow_demand(self, demand: RoleDemand, wanted: int, for_free: bool) -> int:
        partial, before = self._partial, self._partial.placed[demand]
        goal = before + min(wanted, demand.waiting - before)
        if goal <= before:
            return 0
        if self._open_packs({demand: 1}):
            members = (
                functools.partial(self._place, [(demand, {demand: n})], set(), partial.index.spreads[demand])
                for n in (goal - before, 1)
            )
            if for_free or not any(map(self._tried, members)):
                return 0
        self._filler.fill(demand, goal - partial.placed[demand], for_free=for_free)
        for pack in reversed(partial.index.packs[demand]):
            if partial.placed[demand] < goal and pack.rule not in partial.index.hard:
                partial.bind(pack, NO_DOMAIN)
                self._filler.fill(demand, goal - partial.placed[demand], for_free=for_free)
        return partial.placed[demand] - before
