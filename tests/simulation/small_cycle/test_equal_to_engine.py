"""Each plan of the small cycle is the one that the engine makes of the same pool and all its idle jobs."""

from collections import Counter

import pytest
from attrs import evolve

from negotiator.cycle.negotiation import Negotiator
from negotiator.model.snapshot import Snapshot
from negotiator.simulation.simulator import Simulator
from tests.cycle.scenario import slot
from tests.simulation.scenario import SPONSORED, job, simulate, static, stays
from tests.simulation.small_cycle.random_pools import contended, machines


def decided(plan, with_freed_room):
    memory = plan.memory
    return {
        "matches": plan.matches,
        "evictions": plan.evictions,
        "reservations": plan.reservations,
        "shares": [evolve(share, idle_jobs=0, due=round(share.due, 9)) for share in plan.shares],
        "accounts": memory.accounts,
        "guards": (memory.evicted_at, [evolve(count, seen_at=0) for count in memory.setbacks]),
        "freed room": memory.free_room if with_freed_room else None,
    }


@pytest.fixture
def counts(monkeypatch):
    """Holds every small cycle to the engine, and counts what the small cycles decided."""
    counts, small_cycle, engine = Counter(), Simulator._small_cycle, Negotiator()

    def checked(simulator, memory):
        if (plan := small_cycle(simulator, memory)) is None:
            counts["left to the engine"] += 1
            return None
        jobs = [each.ad for kind in simulator._queue.idle.kinds() for each in kind.jobs()]
        snapshot = Snapshot(simulator._machine.slot_ads(), jobs, plan.now, memory=memory)
        expected, _ = engine.decide(snapshot, simulator._policy)
        tracked = simulator._cycle_skipper.reads_room_freed_at
        assert decided(plan, tracked) == decided(expected, tracked)
        counts.update(cycles=1, matches=len(plan.matches), evictions=len(plan.evictions))
        return plan

    monkeypatch.setattr(Simulator, "_small_cycle", checked)
    return counts


@pytest.mark.parametrize("first_seed", range(0, 60, 10))
def test_random_pools(first_seed, counts):
    for seed in range(first_seed, first_seed + 10):
        policy, ads = contended(seed)
        simulate(policy, *ads)
    assert counts["matches"] > 50 and counts["evictions"]


@pytest.mark.parametrize("slots", [static(4), "NUM_CPUS = 4\n"], ids=["static", "partitionable"])
@pytest.mark.parametrize(
    "policy",
    [
        "",
        "use POLICY : DelayedGuestStart(300)\nGUEST_MIN_SHARE = 0.25\nPREEMPTION_RANK = -TotalJobRunTime",
        "use POLICY : GuaranteedRunTime(400)\nEVICTED_JOB_GUARANTEE = 600\nMAX_EVICTIONS_PER_HOUR = 2",
    ],
    ids=["plain", "delay", "guarantees"],
)
def test_the_policies_that_tune_tries_need_the_engine_only_at_the_end(slots, policy, counts):
    ads = [job("d0", 0, 3000)] * 6 + [job("cms", 500 * burst, 200) for burst in range(1, 6) for _ in range(2)]
    run = simulate(f"{slots}use POLICY : SponsorFirst(cms)\n{policy}", *ads)
    assert run.pool.completed == 16
    assert counts["evictions"] and counts["left to the engine"] <= 2


def test_random_pools_of_given_slots(counts):
    for seed in range(12):
        policy, ads = contended(seed)
        simulate(policy, *ads, slots=machines(seed))
    assert counts["matches"] > 50


def test_depth_first_under_stock_is_left_to_the_engine(counts):
    policy = "NEGOTIATOR_CORRECTIONS = none\nNEGOTIATOR_DEPTH_FIRST = true"
    slots = [slot(f"slot1@n{number}", 2) for number in range(3)]
    simulate(policy, *[job("d0", 0, 100)] * 8, job("d0", 500, 10), slots=slots)
    assert counts.keys() == {"left to the engine"}


def test_a_rule_that_computes_the_name_of_an_attribute_tells_jobs_apart():
    policy = static(1) + SPONSORED + 'START = TARGET[strcat("Wel", "come")] =?= true'
    ads = [job("d0", 0, 10)] * 9 + [job("d0", 0, 10, "Welcome = true"), job("d0", 500, 10)]
    assert stays(simulate(policy, *ads), "d0") == [(0, 10)]
