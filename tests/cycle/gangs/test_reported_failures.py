"""Faults reported against other schedulers. After the right outcome, further cycles must change nothing."""

from collections import Counter

import pytest

from classads.parser import parse
from negotiator.model.plan import Reason
from tests.cycle.gangs.world import MERGING, SPONSORED, World, gang, members
from tests.cycle.scenario import STOCK, decide, jobs, pslot, reasons, slot, slots


def gpu_nodes(count):
    return [pslot(f"slot1@n{number}", 32, GPUs=8) for number in range(count)]


@pytest.mark.parametrize("policy", ["", STOCK])
def test_interleaved_gangs_do_not_deadlock(policy):
    world = World(gpu_nodes(2), policy)
    arrivals = [jobs("ann", 1, n + 1, RequestGpus=1, GangName=f"g{n % 3}", GangSize=8) for n in range(24)]
    for arrival in arrivals[:21]:
        world.submit(arrival)
        assert set(reasons(world.cycle()).values()) == {Reason.GANG_INCOMPLETE}
    world.submit(job for arrival in arrivals[21:] for job in arrival)

    plan = world.cycle()

    assert Counter(world.jobs[job]["GangName"] for job in world.running) == {"g0": 8, "g1": 8}
    assert len(plan.unmatched[0].jobs) == 8
    assert world.stands_still()


def test_a_gang_that_cannot_start_does_not_hoard():
    world = World(slots(9))
    world.submit([gang("Replicas = 10"), *jobs("bob", cluster=8)])

    plan = world.cycle()

    assert list(world.running) == ["8.0"]
    assert reasons(plan)["7.0"] is Reason.GANG_NO_ROOM
    assert world.stands_still()
    assert plan.reservations == world.plan.reservations == ()


def test_half_a_gang_does_not_start():
    world = World(slots(2))
    world.submit([gang("Replicas = 2")])
    assert len(world.negotiate().matches) == 2

    world.configure(slots(1))
    world.deliver()

    assert (world.running, world.refused) == ({}, ["7.0", "7.1"])
    assert world.stands_still()
    world.submit(jobs("bob", cluster=8))
    world.cycle()
    assert list(world.running) == ["8.0"]


@pytest.mark.parametrize("streamer", ["bob", "ann"])
def test_small_jobs_do_not_starve_a_large_gang(streamer):
    world = World(gpu_nodes(4), "NEGOTIATOR_CONSIDER_PREEMPTION = false")
    hour_long = {"RequestGpus": 1, "AllowedExecuteDuration": 3600, "RunsFor": 3600}
    reservation = None
    for step in range(30):
        world.submit(jobs(streamer, 3, 100 + step, **hour_long))
        if step == 12:
            world.submit([gang("Replicas = 4; RequestGpus = 8")])
        if step == 16:
            world.submit(jobs(streamer, 1, 8, RequestGpus=1, AllowedExecuteDuration=600, RunsFor=600))
        plan = world.cycle(after=300)
        reservation = reservation or next(iter(plan.reservations), None)

    started = world.started_at["7.0"]
    assert world.count(7) == 4
    assert started <= reservation.starts_by <= reservation.since + 3600
    assert [job for job, time in world.started_at.items() if reservation.since < time < started] == ["8.0"]
    assert world.stands_still()


@pytest.mark.parametrize(("rate", "shares"), [("", [0, 10]), ("GROUP_QUOTA_ROUND_ROBIN_RATE = 1", [5, 5])])
def test_groups_can_take_turns_at_scarce_machines(rate, shares):
    policy = f"GROUP_NAMES = a, b\nGROUP_QUOTA_a = 50\nGROUP_QUOTA_b = 50\n{rate}"
    world = World(slots(90) + slots(10, "big", Memory=64000), policy)
    world.submit(jobs("a.ann", 50, 1, RequestMemory=32000) + jobs("b.bob", 50, 2, RequestMemory=32000))

    world.cycle()

    assert sorted([world.count(1), world.count(2)]) == shares
    assert world.stands_still()


def test_nobody_is_evicted_for_a_gang_that_still_would_not_fit():
    world = World(slots(2, Rank=SPONSORED) + slots(2, "protected"))
    world.submit(jobs("guest", 4))
    world.cycle()
    world.submit([gang("Replicas = 3", "sponsor")])

    assert world.stands_still()
    assert (world.count(1), world.evicted) == (4, [])


@pytest.mark.parametrize("sponsor", [jobs("sponsor", cluster=7), members("Replicas = 1", "sponsor")])
def test_the_victim_does_not_get_its_room_back(sponsor):
    guest = jobs("guest")
    world = World([slot("slot1@a", Rank=SPONSORED)])
    world.submit(guest)
    world.cycle()
    world.submit(sponsor)
    plan = world.negotiate()

    vacated = decide([slot("slot1@a", Rank=SPONSORED)], guest + sponsor, memory=plan.memory)
    world.deliver()

    assert vacated.matches == ()
    assert world.stands_still()
    assert (list(world.running), world.evicted) == (["7.0"], ["1.0"])


def test_equals_do_not_keep_evicting_each_other():
    world = World(slots(12), "PREEMPTION_REQUIREMENTS = true")
    world.submit(jobs("ann", 24, 1))
    world.cycle()
    world.submit(jobs("bob", 24, 2))

    world.cycle(after=1)

    assert (world.count(1), world.count(2)) == (6, 6)
    assert world.stands_still()


@pytest.mark.parametrize("wide", [jobs("sponsor", 1, 7, 2), members("RequestCpus = 2", "sponsor")])
def test_a_rejected_candidate_is_not_evicted(wide):
    retirement = parse("TARGET.ProcId < 2 ? 86400 : 0")
    world = World([pslot("slot1@a", 4, Rank=SPONSORED, MaxJobRetirementTime=retirement)], MERGING)
    world.submit(jobs("guest", 4))
    world.cycle()
    world.submit(jobs("sponsor", 1, 6, cpus=3, Requirements="TARGET.Cpus == 99") + wide)

    world.cycle(after=10)

    assert sorted(world.evicted) == ["1.2", "1.3"]
    assert sorted(world.running) == ["1.0", "1.1", "7.0"]
    assert world.stands_still()


def test_a_small_quota_can_use_a_big_slot():
    world = World([pslot("slot1@a", 32)], "GROUP_NAMES = a\nGROUP_QUOTA_a = 4")
    world.submit(jobs("a.ann", 10))

    plan = world.cycle()

    assert (world.count(1), plan.shares[0].usage) == (4, 4)
    assert world.stands_still()


def test_surplus_is_not_counted_twice():
    policy = "GROUP_NAMES = a, b\nGROUP_QUOTA_a = 50\nGROUP_QUOTA_b = 50\nGROUP_ACCEPT_SURPLUS = true"
    world = World(slots(100), policy)
    world.submit(jobs("a.ann", 200, 1) + jobs("b.bob", 200, 2))

    plan = world.cycle()

    assert (world.count(1), world.count(2)) == (50, 50)
    assert sum(group.allocation for group in plan.groups) <= 100
    assert world.stands_still()


def test_limits_are_not_forgotten_while_slot_ads_are_stale():
    policy = "LICENCE_LIMIT = 2\nNEGOTIATOR_CONSIDER_PREEMPTION = false"
    world = World(slots(10), policy)
    world.submit(jobs("ann", 10, ConcurrencyLimits="licence"))
    stale, memory = world.machine.slot_ads(), world.memory
    for _ in range(6):
        idle = [ad for job, ad in world.jobs.items() if job not in world.running]
        world.plan = decide(stale, idle, policy, world.now, memory=memory)
        stale, memory = world.machine.slot_ads(), world.plan.memory
        world.deliver()
        world.now += 60

        assert (len(world.running), world.refused) == (2, [])
