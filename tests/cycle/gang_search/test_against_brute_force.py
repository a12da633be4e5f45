from collections import Counter

import pytest

from negotiator.cycle.gang_search.member_choices import headcount
from negotiator.cycle.gang_search.partial_placement import PartialPlacement
from negotiator.cycle.gang_search.placement import place
from negotiator.cycle.gang_search.problem import Placement, StepBudget
from negotiator.cycle.gang_search.slot_index import SlotIndex
from negotiator.cycle.gang_search.solver import solve
from tests.cycle.gangs import brute_force

CASES = 600


def check(seed, topology, eviction):
    problem = brute_force.random_problem(seed, topology=topology, eviction=eviction)
    if (
        headcount(problem.gang, {demand: demand.waiting for demand in problem.gang.all_demands()})
        < problem.total
    ):
        return "incomplete"
    answer, arrangements = place(problem), brute_force.arrangements(problem)
    if not isinstance(answer, Placement):
        assert next(arrangements, None) is None, seed
        assert not answer.gave_up, seed
        assert answer.shortage is None or answer.shortage.need > answer.shortage.have, seed
        return "refused"
    assert brute_force.is_allowed(problem, answer.members), seed
    assert brute_force.fits(problem, answer.members, answer.victims), seed
    assert answer.price == brute_force.price(answer.victims), seed
    assert not (answer.price and brute_force.can_cost_less(problem, arrangements, answer.price)), seed
    for spared in answer.victims:
        assert not brute_force.fits(problem, answer.members, set(answer.victims) - {spared}), seed
    return "evicted" if answer.victims else "placed"


@pytest.mark.parametrize("eviction", [False, True])
@pytest.mark.parametrize("topology", [False, True])
def test_a_gang_starts_exactly_when_it_can_and_loses_the_least_work(topology, eviction):
    outcomes = Counter(check(seed, topology, eviction) for seed in range(CASES))

    assert min(outcomes["refused"], outcomes["evicted" if eviction else "placed"]) > CASES / 10


@pytest.mark.parametrize("eviction", [False, True])
def test_the_solver_alone_places_a_gang_exactly_when_it_can(eviction):
    placed = 0
    for seed in range(CASES):
        problem = brute_force.random_problem(seed, topology=True, eviction=eviction)
        rules = {
            each.rule: None for unit in problem.gang.walk() for each in unit.constraints if each.rule.required
        }
        partial = PartialPlacement(
            SlotIndex(problem, rules), problem.claims, [b.hard for b in problem.budgets]
        )

        answer = solve(partial, StepBudget(100_000))

        if answer is None:
            assert next(brute_force.arrangements(problem), None) is None, seed
        else:
            placed += 1
            assert brute_force.is_allowed(problem, answer.members), seed
            assert brute_force.fits(problem, answer.members, answer.victims), seed
    assert CASES / 10 < placed < CASES * 9 / 10
