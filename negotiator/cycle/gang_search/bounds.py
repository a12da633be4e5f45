"""Counting arguments that prove, without a search, that members cannot fit."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from attrs import evolve

from negotiator.cycle.gang_search.matching import Matching
from negotiator.cycle.gang_search.partial_placement import (
    PLENTY,
    ROUNDING,
    PartialPlacement,
    copies,
    least_of,
)
from negotiator.cycle.gang_search.problem import (
    BoundRule,
    MemberCounts,
    RoleDemand,
    Shortage,
    TopologyRule,
    Vector,
)
from negotiator.cycle.gang_search.slot_index import Region

Batches = Mapping[tuple[int, Region], int]
"""Members wanted, by role and by the region that confines them."""

_Fit = tuple[int, int, Vector]  # a batch, its places on a slot, and the least that one of them takes
_Supply = Counter[tuple[Vector, tuple[_Fit, ...]]]  # slots, by their room and what fits it

_MOST_BATCHES_COMBINED = 4


def batches_of(partial: PartialPlacement, selection: Iterable[tuple[RoleDemand, int]]) -> Batches:
    batches: Counter[tuple[int, Region]] = Counter()
    for demand, count in selection:
        batches[demand.role, partial.region_of(demand)] += count
    return batches


def shortage(partial: PartialPlacement, selection: MemberCounts) -> Shortage | None:
    """Return something that these members lack, whichever domains the remaining packs choose, or None."""
    batches = batches_of(partial, selection.items())
    return (
        first_short(_counts(partial, batches))
        or first_short(_budgets(partial, batches))
        or first_short(_spreads(partial, selection))
        or first_short(_packs(partial, selection))
    )


def total_shortage(partial: PartialPlacement, lacking: int) -> Shortage | None:
    """Return what is short for this many more members of any roles, or None."""
    demands = partial.problem.gang.all_demands()
    batches = batches_of(partial, ((demand, demand.waiting) for demand in demands if demand.waiting))
    vacancies = _vacancies(_supply(partial, batches), lacking)
    matching = Matching(len(batches), vacancies)
    roles = tuple(sorted({role for role, _ in batches}))
    if not matching.extend(list(batches.values()), lacking):
        return Shortage(roles, lacking, sum(matching.counts))
    for budget, left in enumerate(partial.budgets):
        costs = sorted(cost for batch in batches.items() for cost in _charges(partial, *batch, budget))
        if sum(costs[:lacking]) > max(left, 0) + ROUNDING:
            return Shortage(roles, sum(costs[:lacking]), max(left, 0), budget=budget)
    return None


def first_short(checks: Iterable[Shortage]) -> Shortage | None:
    return next((check for check in checks if check.need > check.have + ROUNDING), None)


def rooms(partial: PartialPlacement, batches: Batches, rule: TopologyRule) -> dict[int, int]:
    """Count the places in each domain that has enough for each batch taken alone."""
    wanted = sum(count > 0 for count in batches.values())
    places: dict[int, dict[int, int]] = defaultdict(dict)
    served: Counter[int] = Counter()
    for (role, region), count in batches.items():
        for domain, slots in partial.index.split(role, region, rule).items():
            own = partial.places_on(role, slots)
            if sum(own) >= count:
                served[domain] += count > 0
                most = places[domain]
                most.update({slot: n for slot, n in zip(slots, own, strict=True) if n > most.get(slot, 0)})
    return {
        domain: sum(most.values()) for domain, most in places.items() if most and served[domain] == wanted
    }


def _supply(partial: PartialPlacement, batches: Batches) -> _Supply:
    fits: dict[int, list[_Fit]] = defaultdict(list)
    for batch, (role, region) in enumerate(batches):
        offers, slots = partial.problem.offers[role], partial.index.slots(role, region)
        for slot, places in zip(slots, partial.places_on(role, slots), strict=True):
            if places:
                fits[slot].append((batch, places, least_of(offers[slot].options)))
    return Counter((partial.room(slot), tuple(own)) for slot, own in fits.items())


def _together(room: Vector, fits: Sequence[_Fit]) -> int:
    """Return an upper bound on the members that fit a slot, in any mix of roles."""
    if len(fits) == 1:
        return fits[0][1]
    return min(sum(fit[1] for fit in fits), copies(room, least_of(tuple([fit[2] for fit in fits]))))


def _vacancies(supply: _Supply, most: int) -> list[tuple[int, ...]]:
    vacancies: Counter[tuple[int, ...]] = Counter()
    for (room, fits), slots in supply.items():
        vacancies[tuple(fit[0] for fit in fits)] += slots * _together(room, fits)
    return [takers for takers, count in vacancies.items() for _ in range(min(count, most))]


def _counts(partial: PartialPlacement, batches: Batches) -> Iterator[Shortage]:
    """What each set of batches needs and has, whether short or not."""
    roles, needs = [role for role, _ in batches], list(batches.values())
    supply = _supply(partial, batches)
    for chosen in _competing_sets(supply, needs):
        shared = [
            (room, own, n)
            for (room, fits), n in supply.items()
            if (own := [f for f in fits if f[0] in chosen])
        ]
        names = tuple(sorted({roles[batch] for batch in chosen}))
        places = sum(slots * _together(room, fits) for room, fits, slots in shared)
        yield Shortage(names, sum(needs[batch] for batch in chosen), places)
        if len(chosen) > 1 and shared:
            takes = {(batch, take) for _, fits, _ in shared for batch, _, take in fits}
            least = {d: least_of(tuple(take for batch, take in takes if batch == d)) for d, _ in takes}
            for resource in range(len(partial.problem.resources)):
                if need := sum(needs[batch] * take[resource] for batch, take in least.items()):
                    have = sum(slots * _usable(room, fits, resource) for room, fits, slots in shared)
                    yield Shortage(names, float(need), float(have), resource=resource)


def _usable(room: Vector, fits: Sequence[_Fit], resource: int) -> int:
    return min(room[resource], sum([places * take[resource] for _, places, take in fits]))


def _competing_sets(supply: _Supply, needs: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Yield the sets of batches to count together: every set if there are few, or else the one that a
    matching finds overfull.
    """
    every = range(len(needs))
    if len(needs) <= _MOST_BATCHES_COMBINED:
        yield from (chosen for size in every for chosen in combinations(every, size + 1))
        return
    yield from ((batch,) for batch in every)
    matching = Matching(len(needs), _vacancies(supply, sum(needs)))
    if not matching.extend(needs, sum(needs)):
        yield tuple(matching.crowded(needs))
    yield tuple(every)


def _budgets(partial: PartialPlacement, batches: Batches) -> Iterator[Shortage]:
    roles = tuple(sorted({role for role, _ in batches}))
    for budget, left in enumerate(partial.budgets):
        if left < PLENTY:
            need = sum(cost for batch in batches.items() for cost in _charges(partial, *batch, budget))
            yield Shortage(roles, need, max(left, 0), budget=budget)


def _charges(partial: PartialPlacement, batch: tuple[int, Region], count: int, budget: int) -> list[float]:
    """What the cheapest places for a batch cost."""
    offers = partial.problem.offers[batch[0]]
    places: Counter[float] = Counter()
    for slot in partial.index.slots(*batch):
        places[offers[slot].charges[budget]] += partial.places(batch[0], slot)
    costs: list[float] = []
    for cost in sorted(places):
        costs += [cost] * min(places[cost], count - len(costs))
    return costs


def _constrained(
    partial: PartialPlacement, selection: MemberCounts, constraints_of: Mapping[RoleDemand, list[BoundRule]]
) -> dict[BoundRule, Batches]:
    members: dict[BoundRule, list[tuple[RoleDemand, int]]] = defaultdict(list)
    for demand, count in selection.items():
        for constraint in constraints_of[demand]:
            if constraint.rule in partial.index.hard and constraint not in partial.bound:
                members[constraint].append((demand, count))
    return {constraint: batches_of(partial, demands) for constraint, demands in members.items()}


def _spreads(partial: PartialPlacement, selection: MemberCounts) -> Iterator[Shortage]:
    """Yield what each `Spread` needs and allows. The domain that can take the fewest members limits all the
    others.
    """
    seen = set()
    for constraint, batches in _constrained(partial, selection, partial.index.spreads).items():
        kind = (
            constraint
            if constraint.present or partial.added[constraint]
            else (constraint.rule, *batches.items())
        )
        if kind in seen or any(pack not in partial.bound for pack in partial.index.enclosing(constraint)):
            continue
        seen.add(kind)
        every = batches_of(partial, ((demand, demand.waiting) for demand in constraint.demands))
        domains = sorted(partial.eligible(constraint))
        places = {domain: _places_in(partial, every, constraint.rule, domain) for domain in domains}
        fullest = {domain: partial.count(constraint, domain) + places[domain] for domain in domains}
        if domains:
            limiting = min(domains, key=fullest.__getitem__)
            ceiling = (0 if constraint.rule.is_cap else fullest[limiting]) + (constraint.rule.max_skew or 0)
            have = sum(
                min(places[domain], max(0, ceiling - partial.count(constraint, domain))) for domain in domains
            )
            yield Shortage(
                tuple(sorted(constraint.rule.roles)),
                sum(batches.values()),
                have,
                rule=constraint.rule,
                domain=limiting,
            )


def _places_in(partial: PartialPlacement, batches: Batches, rule: TopologyRule, domain: int) -> int:
    supply = _supply(partial, _within(batches, rule, domain))
    return sum(slots * _together(room, fits) for (room, fits), slots in supply.items())


def _packs(partial: PartialPlacement, selection: MemberCounts) -> Iterator[Shortage]:
    """Yield what the `Pack`s need and have. Identical packs need that many domain-sized places between
    them.
    """
    constrained = _constrained(partial, selection, partial.index.packs)
    for (rule, wanted), count in Counter((t.rule, tuple(d.items())) for t, d in constrained.items()).items():
        batches, have = dict(wanted), 0
        for domain in rooms(partial, batches, rule):
            checks = _counts(partial, _within(batches, rule, domain))
            have += min(int(check.have / check.need + ROUNDING) for check in checks)
            if have >= count:
                break
        if count > 1:
            yield Shortage(tuple(sorted({role for role, _ in batches})), count, have, rule=rule, packs=True)
        elif not have:
            yield nearest_miss(partial, batches, rule)


def nearest_miss(partial: PartialPlacement, batches: Batches, rule: TopologyRule) -> Shortage:
    """What the most promising domain lacks."""
    served: Counter[int] = Counter()
    for (role, region), count in batches.items():
        for domain, slots in partial.index.split(role, region, rule).items():
            served[domain] += min(count, sum(partial.places_on(role, slots)))
    nothing = Shortage(tuple(sorted({role for role, _ in batches})), sum(batches.values()), 0, rule=rule)
    for domain, _ in served.most_common(1):
        short = first_short(_counts(partial, _within(batches, rule, domain)))
        return evolve(short or nothing, rule=rule, domain=domain)
    return nothing


def _within(batches: Batches, rule: TopologyRule, domain: int) -> Batches:
    return {(role, (*region, (rule, domain))): count for (role, region), count in batches.items()}
