"""Each plan of the small cycle is the one that the engine makes of the same pool and all its idle jobs."""

from collections import Counter

import pytest
from attrs import evolve

from negotiator.cycle.negotiation import Negotiator
from negotiator.model.snapshot import Snapshot
from negotiator.simulation.simulator import Simulator
from tests.cycle.scenario import pslot, slot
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
    # Some random policies evict or wait without end.
    monkeypatch.setattr("negotiator.simulation.queue.MOST_EVICTIONS_IN_A_STALL", 4)
    monkeypatch.setattr("negotiator.simulation.shortcuts.cycle_skipper.LONGEST_IDLE_WAIT", 3600)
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


def test_claims_of_different_ages_are_judged_apart(counts):
    policy = static(2) + 'RANK = TARGET.Owner == "cms" && (TotalJobRunTime ?: 1000) > 600'
    run = simulate(policy, job("d0", 0, 5000), job("d0", 500, 5000), *[job("cms", 700, 3000)] * 2)
    assert [began for began, _ in stays(run, "cms")] == [700, 1120]
    assert counts["evictions"] == 2


def test_a_claim_that_is_being_vacated_counts_as_lost_to_its_user(counts):
    policy = """
        PREEMPTION_REQUIREMENTS = true
        PREEMPT = TARGET.Unwelcome =?= true && TARGET.NumJobStarts == 0 && time() - JobStart > 2500
    """
    leaving = job("d0", 0, 5000, "Unwelcome = true; SimulatedVacateTime = 590")
    run = simulate(static(4) + policy, leaving, *[job("d0", 0, 5000)] * 3, *[job("cms", 3000, 500)] * 4)
    assert [began for began, _ in stays(run, "cms")].count(3000) == 1
    assert counts["evictions"] == 1


def test_jobs_that_differ_in_what_a_custom_request_reads_are_judged_apart(counts):
    machine = pslot("slot1@a", 8, MachineResources="Cpus Memory Foo", Foo=3)
    ads = [job("d0", 0, 100, f"RequestFoo = Need; Need = {need}") for need in (1, 3, 1)]
    run = simulate("", *ads, job("late", 1000, 1), slots=[machine])
    assert stays(run, "d0") == [(0, 100), (0, 100), (100, 200)]
    assert counts["matches"]


@pytest.mark.parametrize(
    ("policy", "more"),
    [("PREEMPTION_REQUIREMENTS = true", ""), (SPONSORED, "Requirements = TARGET.Cpus >= 2")],
    ids=["by priority", "of more than is requested"],
)
def test_an_unusual_merge_is_left_to_the_engine(policy, more, counts):
    policy = f"NUM_CPUS = 2\nALLOW_PSLOT_PREEMPTION = true\n{policy}"
    run = simulate(policy, *[job("d0", 0, 5000)] * 2, job("cms", 3000, 10, more))
    assert stays(run, "cms") == [(3000, 3010)]
    assert counts["matches"] and not counts["evictions"]


def test_a_literal_subscript_reads_like_a_plain_reference():
    ads = job("a", 0, 100), job("a", 0, 100, "Class = 1"), job("b", 0, 100, "RequestCpus = 9")
    runs = [simulate(static(2) + f"START = TARGET{name} =!= 1", *ads) for name in (".Class", '["Class"]')]
    assert (runs[0].vos, runs[0].cycles) == (runs[1].vos, runs[1].cycles)


def test_a_rule_that_computes_the_name_of_an_attribute_tells_jobs_apart():
    policy = static(1) + SPONSORED + 'START = TARGET[strcat("Wel", "come")] =?= true'
    ads = [job("d0", 0, 10)] * 9 + [job("d0", 0, 10, "Welcome = true"), job("d0", 500, 10)]
    assert stays(simulate(policy, *ads), "d0") == [(0, 10)]
