"""Counting arguments that prove, without a search, that members cannot fit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from attrs import evolve

from negotiator.cycle.gang_search.layout import Region
from negotiator.cycle.gang_search.matching import Matching
from negotiator.cycle.gang_search.partial_placement import (
    PLENTY,
    ROUNDING,
    PartialPlacement,
    copies,
    least_of,
)
from negotiator.cycle.gang_search.problem import BoundRule, Lineup, RoleDemand, Shortage, TopologyRule, Vector

Demands = Mapping[tuple[int, Region], int]
"""Members wanted, by role and by the region that confines them."""

_Fit = tuple[int, int, Vector]  # a demand, its places on a slot, and the least that one of them takes
_Supply = Counter[tuple[Vector, tuple[_Fit, ...]]]  # slots, by their room and what fits it

_MOST_DEMANDS_COMBINED = 4


def demands_of(partial: PartialPlacement, lineup: Iterable[tuple[RoleDemand, int]]) -> Demands:
    demands: Counter[tuple[int, Region]] = Counter()
    for cell, count in lineup:
        demands[cell.role, partial.region_of(cell)] += count
    return demands


def shortage(partial: PartialPlacement, lineup: Lineup) -> Shortage | None:
    """Return something that these members lack, whichever domains the remaining packs choose, or None."""
    demands = demands_of(partial, lineup.items())
    return (
        first_short(_counts(partial, demands))
        or first_short(_budgets(partial, demands))
        or first_short(_spreads(partial, lineup))
        or first_short(_packs(partial, lineup))
    )


def total_shortage(partial: PartialPlacement, lacking: int) -> Shortage | None:
    """Return what is short for this many more members of any roles, or None."""
    cells = partial.problem.gang.all_cells()
    demands = demands_of(partial, ((cell, cell.waiting) for cell in cells if cell.waiting))
    berths = _berths(_supply(partial, demands), lacking)
    matching = Matching(len(demands), berths)
    roles = tuple(sorted({role for role, _ in demands}))
    if not matching.extend(list(demands.values()), lacking):
        return Shortage(roles, lacking, sum(matching.counts))
    for budget, left in enumerate(partial.budgets):
        costs = sorted(cost for demand in demands.items() for cost in _charges(partial, *demand, budget))
        if sum(costs[:lacking]) > max(left, 0) + ROUNDING:
            return Shortage(roles, sum(costs[:lacking]), max(left, 0), budget=budget)
    return None


def first_short(checks: Iterable[Shortage]) -> Shortage | None:
    return next((check for check in checks if check.need > check.have + ROUNDING), None)


def rooms(partial: PartialPlacement, demands: Demands, rule: TopologyRule) -> dict[int, int]:
    """Count the places in each domain that has enough for each demand taken alone."""
    wanted = sum(count > 0 for count in demands.values())
    places: dict[int, dict[int, int]] = defaultdict(dict)
    served: Counter[int] = Counter()
    for (role, region), count in demands.items():
        for domain, slots in partial.layout.split(role, region, rule).items():
            own = partial.places_on(role, slots)
            if sum(own) >= count:
                served[domain] += count > 0
                most = places[domain]
                most.update({slot: n for slot, n in zip(slots, own, strict=True) if n > most.get(slot, 0)})
    return {
        domain: sum(most.values()) for domain, most in places.items() if most and served[domain] == wanted
    }


def _supply(partial: PartialPlacement, demands: Demands) -> _Supply:
    fits: dict[int, list[_Fit]] = defaultdict(list)
    for demand, (role, region) in enumerate(demands):
        offers, slots = partial.problem.offers[role], partial.layout.slots(role, region)
        for slot, places in zip(slots, partial.places_on(role, slots), strict=True):
            if places:
                fits[slot].append((demand, places, least_of(offers[slot].ways)))
    return Counter((partial.room(slot), tuple(own)) for slot, own in fits.items())


def _together(room: Vector, fits: Sequence[_Fit]) -> int:
    """Return an upper bound on the members that fit a slot, in any mix of roles."""
    if len(fits) == 1:
        return fits[0][1]
    return min(sum(fit[1] for fit in fits), copies(room, least_of(tuple([fit[2] for fit in fits]))))


def _berths(supply: _Supply, most: int) -> list[tuple[int, ...]]:
    berths: Counter[tuple[int, ...]] = Counter()
    for (room, fits), slots in supply.items():
        berths[tuple(fit[0] for fit in fits)] += slots * _together(room, fits)
    return [takers for takers, count in berths.items() for _ in range(min(count, most))]


def _counts(partial: PartialPlacement, demands: Demands) -> Iterator[Shortage]:
    """What each set of demands needs and has, whether short or not."""
    roles, needs = [role for role, _ in demands], list(demands.values())
    supply = _supply(partial, demands)
    for chosen in _rivals(supply, needs):
        shared = [
            (room, own, n)
            for (room, fits), n in supply.items()
            if (own := [f for f in fits if f[0] in chosen])
        ]
        names = tuple(sorted({roles[demand] for demand in chosen}))
        places = sum(slots * _together(room, fits) for room, fits, slots in shared)
        yield Shortage(names, sum(needs[demand] for demand in chosen), places)
        if len(chosen) > 1 and shared:
            takes = {(demand, take) for _, fits, _ in shared for demand, _, take in fits}
            least = {d: least_of(tuple(take for demand, take in takes if demand == d)) for d, _ in takes}
            for resource in range(len(partial.problem.resources)):
                if need := sum(needs[demand] * take[resource] for demand, take in least.items()):
                    have = sum(slots * _usable(room, fits, resource) for room, fits, slots in shared)
                    yield Shortage(names, float(need), float(have), resource=resource)


def _usable(room: Vector, fits: Sequence[_Fit], resource: int) -> int:
    return min(room[resource], sum([places * take[resource] for _, places, take in fits]))


def _rivals(supply: _Supply, needs: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Yield the sets of demands to count together: every set if there are few, or else the one that a
    matching finds overfull.
    """
    every = range(len(needs))
    if len(needs) <= _MOST_DEMANDS_COMBINED:
        yield from (chosen for size in every for chosen in combinations(every, size + 1))
        return
    yield from ((demand,) for demand in every)
    matching = Matching(len(needs), _berths(supply, sum(needs)))
    if not matching.extend(needs, sum(needs)):
        yield tuple(matching.crowded(needs))
    yield tuple(every)


def _budgets(partial: PartialPlacement, demands: Demands) -> Iterator[Shortage]:
    roles = tuple(sorted({role for role, _ in demands}))
    for budget, left in enumerate(partial.budgets):
        if left < PLENTY:
            need = sum(cost for demand in demands.items() for cost in _charges(partial, *demand, budget))
            yield Shortage(roles, need, max(left, 0), budget=budget)


def _charges(partial: PartialPlacement, demand: tuple[int, Region], count: int, budget: int) -> list[float]:
    """What the cheapest places for a demand cost."""
    offers = partial.problem.offers[demand[0]]
    places: Counter[float] = Counter()
    for slot in partial.layout.slots(*demand):
        places[offers[slot].charges[budget]] += partial.places(demand[0], slot)
    costs: list[float] = []
    for cost in sorted(places):
        costs += [cost] * min(places[cost], count - len(costs))
    return costs


def _tied(
    partial: PartialPlacement, lineup: Lineup, ties_of: Mapping[RoleDemand, list[BoundRule]]
) -> dict[BoundRule, Demands]:
    members: dict[BoundRule, list[tuple[RoleDemand, int]]] = defaultdict(list)
    for cell, count in lineup.items():
        for tie in ties_of[cell]:
            if tie.rule in partial.layout.hard and tie not in partial.bound:
                members[tie].append((cell, count))
    return {tie: demands_of(partial, cells) for tie, cells in members.items()}


def _spreads(partial: PartialPlacement, lineup: Lineup) -> Iterator[Shortage]:
    """Yield what each `Spread` needs and allows. The domain that can take the fewest members limits all the
    others.
    """
    seen = set()
    for tie, demands in _tied(partial, lineup, partial.layout.spreads).items():
        kind = tie if tie.present or partial.added[tie] else (tie.rule, *demands.items())
        if kind in seen or any(pack not in partial.bound for pack in partial.layout.enclosing(tie)):
            continue
        seen.add(kind)
        every = demands_of(partial, ((cell, cell.waiting) for cell in tie.cells))
        domains = sorted(partial.eligible(tie))
        places = {domain: _places_in(partial, every, tie.rule, domain) for domain in domains}
        fullest = {domain: partial.count(tie, domain) + places[domain] for domain in domains}
        if domains:
            limiting = min(domains, key=fullest.__getitem__)
            ceiling = (0 if tie.rule.is_cap else fullest[limiting]) + (tie.rule.max_skew or 0)
            have = sum(
                min(places[domain], max(0, ceiling - partial.count(tie, domain))) for domain in domains
            )
            yield Shortage(
                tuple(sorted(tie.rule.roles)), sum(demands.values()), have, rule=tie.rule, domain=limiting
            )


def _places_in(partial: PartialPlacement, demands: Demands, rule: TopologyRule, domain: int) -> int:
    supply = _supply(partial, _within(demands, rule, domain))
    return sum(slots * _together(room, fits) for (room, fits), slots in supply.items())


def _packs(partial: PartialPlacement, lineup: Lineup) -> Iterator[Shortage]:
    """Yield what the `Pack`s need and have. Identical packs need that many domain-sized places between
    them.
    """
    tied = _tied(partial, lineup, partial.layout.packs)
    for (rule, wanted), count in Counter((t.rule, tuple(d.items())) for t, d in tied.items()).items():
        demands, have = dict(wanted), 0
        for domain in rooms(partial, demands, rule):
            checks = _counts(partial, _within(demands, rule, domain))
            have += min(int(check.have / check.need + ROUNDING) for check in checks)
            if have >= count:
                break
        if count > 1:
            yield Shortage(tuple(sorted({role for role, _ in demands})), count, have, rule=rule, packs=True)
        elif not have:
            yield nearest_miss(partial, demands, rule)


def nearest_miss(partial: PartialPlacement, demands: Demands, rule: TopologyRule) -> Shortage:
    """What the most promising domain lacks."""
    served: Counter[int] = Counter()
    for (role, region), count in demands.items():
        for domain, slots in partial.layout.split(role, region, rule).items():
            served[domain] += min(count, sum(partial.places_on(role, slots)))
    nothing = Shortage(tuple(sorted({role for role, _ in demands})), sum(demands.values()), 0, rule=rule)
    for domain, _ in served.most_common(1):
        short = first_short(_counts(partial, _within(demands, rule, domain)))
        return evolve(short or nothing, rule=rule, domain=domain)
    return nothing


def _within(demands: Demands, rule: TopologyRule, domain: int) -> Demands:
    return {(role, (*region, (rule, domain))): count for (role, region), count in demands.items()}
