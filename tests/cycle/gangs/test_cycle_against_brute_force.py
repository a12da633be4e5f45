"""The seeded problems of the search's own test, written out as ads and put through `negotiate`."""

from collections import Counter

import pytest
from attrs import evolve

from classads.parser import parse
from negotiator.cycle.gang_search.problem import PlacedMember
from tests.cycle.gangs import brute_force
from tests.cycle.gangs.world import MERGING, gang
from tests.cycle.scenario import NOW, STOCK, accounts, claimed, decide, slot

CASES = 150


def as_ranks_allow(problem):
    """A slot ranks role n at n + 1, so that a claim that yields to one role yields to all later ones."""
    roles = range(len(problem.offers))
    claims = {
        number: tuple(evolve(claim, roles=frozenset(roles[min(claim.roles) :]), gang=None) for claim in own)
        for number, own in problem.claims.items()
    }
    return evolve(problem, claims=claims)


def slot_ads(problem):
    rules = list(
        dict.fromkeys(constraint.rule for unit in problem.gang.walk() for constraint in unit.constraints)
    )
    for number, (matches, cpus, memory, *_) in problem.sizes.items():
        common = {
            "Number": number,
            "Rank": "TARGET.Role + 1",
            "NumaNodes": parse("{ [ Cpus = 2 ], [ Cpus = 2 ] }"),
        }
        common |= {
            f"Domain{n}": rule.domains[number] for n, rule in enumerate(rules) if rule.domains[number] >= 0
        }
        name, claims, free = f"slot1@{number}", problem.claims.get(number, ()), problem.free[number]
        if matches == 1:
            whole = slot(name, cpus, Memory=memory, **common)
            yield whole if free[0] else held(whole, *claims)
            continue
        children = [
            held(slot(f"slot1_{c.id}@{number}", c.room[1], Memory=c.room[2], DynamicSlot=True, **common), c)
            for c in claims
        ]
        lists = {
            f"Child{key}": [child[key] for child in children]
            for key in ("Name", "Cpus", "Memory", "CurrentRank")
        }
        totals = {"TotalSlotCpus": cpus, "TotalSlotMemory": memory, "PslotRollupInformation": True}
        yield slot(name, free[1], Memory=free[2], PartitionableSlot=True, **common, **lists, **totals)
        yield from (child.updated({"PslotRollupInformation": True}) for child in children)


def held(ad, claim=None):
    if claim is None:
        return claimed(ad, "guest", CurrentRank=99)
    start = NOW - claim.price * 400 // ad["Cpus"]
    return claimed(ad, "guest", f"1.{claim.id}", CurrentRank=min(claim.roles), JobStart=start)


def gang_ad(problem):
    rules = list(
        dict.fromkeys(constraint.rule for unit in problem.gang.walk() for constraint in unit.constraints)
    )

    def listed(items):
        return "{ " + ", ".join(map(str, items)) + " }"

    def role(demand):
        offers = problem.offers[demand.role]
        options = next(iter(offers.values())).options if offers else ((1, 1, 1),)
        policy = "single-numa" if len(options) > 1 else "none"
        return f"""[ Name = "r{demand.role}"; Role = {demand.role}; Replicas = {demand.waiting};
            MinAvailable = {demand.minimum};
            RequestCpus = {options[0][1]}; RequestMemory = {options[0][2]}; NumaPolicy = "{policy}";
            Requirements = member(TARGET.Number, {listed(offers)}) ]"""

    def entry(rule):
        names = listed(f'"r{role}"' for role in rule.roles)
        by = f"By = TARGET.Domain{rules.index(rule)}"
        limit = "MaxPerDomain" if rule.is_cap else "MaxSkew"
        return f"[ {by}; Roles = {names}; Required = {rule.required}; {limit} = {rule.max_skew or 1} ]"

    def body(unit):
        inner = [
            f'[ Name = "inner"; Replicas = {len(g.units)}; MinAvailable = {g.minimum}; {body(g.units[0])} ]'
            for g in unit.groups
        ]
        packs = listed(
            entry(constraint.rule) for constraint in unit.constraints if not constraint.rule.max_skew
        )
        spreads = listed(
            entry(constraint.rule) for constraint in unit.constraints if constraint.rule.max_skew
        )
        return f"Roles = {listed([*map(role, unit.demands), *inner])}; Pack = {packs}; Spread = {spreads}"

    return gang(f"MinAvailable = {problem.total}; {body(problem.gang)}")


def check(seed, topology, eviction):
    problem = as_ranks_allow(brute_force.random_problem(seed, topology=topology, eviction=eviction))
    demands = [demand for demand in problem.gang.all_demands() for _ in range(demand.waiting)]
    if any(demand.running for demand in problem.gang.all_demands()) or brute_force.has_minimum(
        problem, Counter()
    ):
        return "no start to decide"
    ceiling = accounts(ann={"ceiling": problem.budgets[0].hard}) if problem.budgets else accounts()

    plan = decide(slot_ads(problem), [gang_ad(problem)], MERGING + STOCK * (seed % 2), memory=ceiling)

    arrangements = brute_force.arrangements(problem)
    if not plan.matches:
        assert (next(arrangements, None), plan.evictions) == (None, ()), seed
        return "refused"
    members = [PlacedMember(demands[m.ad["ProcId"]], int(m.slot[6:]), m.numa_node or 0) for m in plan.matches]
    evicted = {eviction.job for eviction in plan.evictions}
    victims = [claim for own in problem.claims.values() for claim in own if f"1.{claim.id}" in evicted]
    assert brute_force.is_allowed(problem, members), seed
    assert brute_force.fits(problem, members, victims), seed
    assert not (victims and brute_force.can_cost_less(problem, arrangements, brute_force.price(victims))), (
        seed
    )
    return "evicted" if victims else "placed"


@pytest.mark.parametrize("eviction", [False, True])
@pytest.mark.parametrize("topology", [False, True])
def test_a_gang_starts_exactly_when_it_can_and_loses_the_least_work(topology, eviction):
    outcomes = Counter(check(seed, topology, eviction) for seed in range(CASES))

    assert min(outcomes["refused"], outcomes["evicted" if eviction else "placed"]) > CASES / 20
