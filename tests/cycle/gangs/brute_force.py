"""Small random placement problems, and what trying everything, with none of the search's code, says."""

import random
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import combinations, combinations_with_replacement, product

from attrs import field, frozen

from negotiator.cycle.gang_search.problem import (
    BoundRule,
    ChargeLimit,
    EvictableClaim,
    GangNode,
    InnerGangSet,
    MemberCost,
    PlacedMember,
    Problem,
    RoleDemand,
    TopologyRule,
    VictimGang,
)

RESOURCES = ("matches", "cpus", "memory", "cpus of node 0", "cpus of node 1")


@frozen(eq=False)
class Case(Problem):
    sizes: dict = field(factory=dict)  # of the empty slots


def random_problem(seed, *, topology, eviction):
    rng = random.Random(seed)
    slots, roles = range(rng.randint(2, 5)), range(rng.randint(1, 3))
    sizes = [(rng.choice((1, 1, 9)), rng.choice((2, 4, 4)), rng.choice((2, 4, 4)), 2, 2) for _ in slots]
    budgets = (ChargeLimit(*[rng.randint(2, 9)] * 2),) if rng.random() < 0.2 else ()
    offers = [_offers(rng, sizes, budgets) for _ in roles]
    free, claims = _claims(rng, sizes, roles) if eviction else (dict(enumerate(sizes)), {})
    gang = _gang(rng, slots, roles, topology)
    members = sum(demand.waiting + demand.running for demand in gang.all_demands())
    total = rng.randint(1, members) if rng.random() < 0.25 else 0
    return Case(gang, RESOURCES, free, offers, claims, budgets, total, dict(enumerate(sizes)))


def _offers(rng, sizes, budgets):
    cpus, memory = rng.choice((1, 1, 2, 3)), rng.choice((1, 1, 2))
    is_numa = cpus < 3 and rng.random() < 0.15
    options = (
        ((1, cpus, memory, cpus, 0), (1, cpus, memory, 0, cpus)) if is_numa else ((1, cpus, memory, 0, 0),)
    )
    fitting = [slot for slot, size in enumerate(sizes) if size[1] >= cpus and rng.random() < 0.85]
    rng.shuffle(fitting)
    return {
        slot: MemberCost(options, tuple(sizes[slot][1] if sizes[slot][0] == 1 else cpus for _ in budgets))
        for slot in fitting
    }


def _claims(rng, sizes, roles):
    prices, members, spare = {}, [], rng.randint(0, 1)
    gang = VictimGang("old", lambda ids: sum(prices[i] for i in (members if len(ids) > spare else ids)))
    free, claims = {}, {}
    for slot, size in enumerate(sizes):
        left, own = size, []
        for _ in range(rng.randint(0, 2)):
            room = size if size[0] == 1 else (0, rng.randint(1, 2), rng.randint(1, 2), 0, 0)
            if all(a >= b for a, b in zip(left, room, strict=True)):
                left = tuple(a - b for a, b in zip(left, room, strict=True))
                number = len(prices)
                prices[number] = rng.choice((1, 1, 2, 5, 9))
                in_gang = rng.random() < 0.3
                members += [number] * in_gang
                if rights := frozenset(
                    roles if rng.random() < 0.7 else (r for r in roles if rng.random() < 0.5)
                ):
                    own.append(
                        EvictableClaim(number, slot, room, rights, prices[number], gang if in_gang else None)
                    )
        free[slot] = left
        if own:
            claims[slot] = tuple(own)
    return free, claims


def _gang(rng, slots, roles, topology):
    def rules(bound):
        for _ in range(rng.randint(0, 2) if topology else 0):
            by_machine = rng.random() < 0.3
            domains = [slot if by_machine else rng.choice((0, 0, 0, 1, 1, 1, 2, -1)) for slot in slots]
            some = frozenset(rng.sample(bound, rng.randint(1, len(bound))) if rng.random() < 0.5 else bound)
            required, skew = rng.random() < 0.8, rng.choice((None, None, None, 1, 1, 2))
            yield TopologyRule(domains, some, required, skew, is_cap=bool(skew) and sum(domains) % 3 == 0)

    def unit(shapes, groups, own_rules):
        demands = []
        for role, minimum, count in shapes:
            running = [rng.choice(slots) for _ in range(count) if is_started and rng.random() < 0.4]
            demands.append(RoleDemand(role, minimum, count - len(running), len(running)))
            running_on[demands[-1]] = running
        every = list(GangNode(tuple(demands), groups).all_demands())
        constraints = []
        for rule in own_rules:
            constrained = tuple(demand for demand in every if demand.role in rule.roles)
            present = [
                rule.domains[slot]
                for demand in constrained
                for slot in running_on[demand]
                if rule.domains[slot] >= 0
            ]
            constraints.append(
                BoundRule(rule, constrained, Counter(present if rule.max_skew else present[:1]))
            )
        return GangNode(tuple(demands), groups, tuple(constraints))

    def shape(role, most):
        count = rng.randint(1, most)
        return role, rng.choice((count, count, rng.randint(0, count))), count

    is_started, running_on = rng.random() < 0.15, {}
    inner = list(roles[-rng.randint(1, 2) :]) if rng.random() < 0.35 else []
    groups = ()
    if inner:
        shapes, inner_rules = [shape(role, 3 - len(inner)) for role in inner], list(rules(inner))
        units = tuple(unit(shapes, (), inner_rules) for _ in range(rng.randint(2, 4 - len(inner))))
        groups = (InnerGangSet(rng.randint(0, len(units)), units),)
    most = 1 if inner else 5 - len(roles)
    return unit([shape(role, most) for role in roles if role not in inner], groups, list(rules(list(roles))))


def _is_whole(unit, counts):
    return all(demand.running + counts[demand] >= demand.minimum for demand in unit.demands) and all(
        sum(_is_whole(inner, counts) for inner in group.units) >= group.minimum for group in unit.groups
    )


def has_minimum(problem, counts):
    whole = [unit for unit in problem.gang.walk() if _is_whole(unit, counts)]
    broken = [unit for unit in problem.gang.walk() if unit not in whole]
    return (
        problem.gang in whole
        and not any(counts[demand] for unit in broken for demand in unit.demands)
        and sum(demand.running + counts[demand] for unit in whole for demand in unit.demands) >= problem.total
    )


def keeps(problem, members, constraint):
    domains = [
        constraint.rule.domains[member.slot] for member in members if member.demand in constraint.demands
    ]
    if not domains or -1 in domains:
        return not domains
    if not constraint.rule.max_skew:
        return len({*domains, *constraint.present}) == 1
    one = next(member.slot for member in members if member.demand in constraint.demands)
    around = [
        pack.rule.domains
        for unit in problem.gang.walk()
        for pack in unit.constraints
        if pack.rule.required and not pack.rule.max_skew and set(constraint.demands) <= set(pack.demands)
    ]
    offered = [slot for role in constraint.rule.roles for slot in problem.offers[role]]
    eligible = {
        constraint.rule.domains[slot] for slot in offered if all(pack[slot] == pack[one] for pack in around)
    }
    counts = Counter(domains) + Counter(constraint.present)
    least = 0 if constraint.rule.is_cap else min(counts[d] for d in eligible - {-1})
    return max(counts[d] for d in domains) - least <= constraint.rule.max_skew


def is_allowed(problem, members):
    """Minimums, budgets and required rules; all but room."""
    counts = Counter(member.demand for member in members)
    return (
        all(count <= demand.waiting for demand, count in counts.items())
        and has_minimum(problem, counts)
        and all(
            sum(problem.offers[member.demand.role][member.slot].charges[n] for member in members)
            <= budget.hard
            for n, budget in enumerate(problem.budgets)
        )
        and all(
            keeps(problem, members, t)
            for unit in problem.gang.walk()
            for t in unit.constraints
            if t.rule.required
        )
    )


def fits(problem, members, victims):
    return all(
        _fit_on(problem, slot, load, tuple(v for v in victims if v.slot == slot))
        for slot, load in _loads(members)
    )


def _loads(members):
    loads = defaultdict(list)
    for demand, slot, option in members:
        loads[slot].append((demand.role, option))
    return frozenset((slot, tuple(sorted(load))) for slot, load in loads.items())


@lru_cache(maxsize=10_000)
def _fit_on(problem, slot, load, victims):
    """Any set of roles on a slot must fit in what is free and what they may evict."""
    for roles in subsets({role for role, _ in load})[1:]:
        rooms = [problem.free[slot], *(victim.room for victim in victims if victim.roles & set(roles))]
        takes = [problem.offers[role][slot].options[option] for role, option in load if role in roles]
        if any(
            sum(take) > sum(room)
            for take, room in zip(zip(*takes, strict=True), zip(*rooms, strict=True), strict=True)
        ):
            return False
    return True


def subsets(items):
    return [chosen for size in range(len(items) + 1) for chosen in combinations(items, size)]


def price(victims):
    gang = [victim for victim in victims if victim.gang]
    return sum(v.price for v in victims if not v.gang) + (
        gang[0].gang.price([v.id for v in gang]) if gang else 0
    )


def arrangements(problem):
    """Every allowed way to seat members that fits with every claim evicted."""
    everyone = [claim for claims in problem.claims.values() for claim in claims]

    def extended(members, demands):
        if not demands:
            yield from [members] * is_allowed(problem, members)
            return
        demand, offers = demands[0], problem.offers[demands[0].role]
        spots = [
            PlacedMember(demand, slot, option)
            for slot in offers
            for option in range(len(offers[slot].options))
        ]
        for count in range(demand.waiting + 1):
            if count >= demand.minimum - demand.running or (not count and demand not in problem.gang.demands):
                for own in combinations_with_replacement(spots, count):
                    if fits(problem, members + own, everyone) and _packs_hold(problem, members + own):
                        yield from extended(members + own, demands[1:])

    return extended((), list(problem.gang.all_demands()))


def _packs_hold(problem, members):
    packs = (
        constraint
        for unit in problem.gang.walk()
        for constraint in unit.constraints
        if not constraint.rule.max_skew
    )
    return all(keeps(problem, members, constraint) for constraint in packs if constraint.rule.required)


def can_cost_less(problem, arrangements, known):
    for members in arrangements:
        on_each_slot = [
            [
                victims
                for victims in subsets(problem.claims.get(slot, ()))
                if _fit_on(problem, slot, load, victims)
            ]
            for slot, load in _loads(members)
        ]
        if any(price(sum(victims, ())) < known for victims in product(*on_each_slot)):
            return True
    return False
