"""The guests' share, the guarantee that grows, and the budget of evictions."""

import pytest

from classads.parser import parse
from negotiator.model.jobs import JobKey
from negotiator.model.memory import EvictionCount, Memory
from negotiator.store.documents import from_json, to_json
from tests.cycle.gangs.world import MERGING, SPONSORED, World, gang
from tests.cycle.scenario import NOW, accounts, claimed, counts, decide, jobs, pslot, slots

on_both_kinds_of_slot = pytest.mark.parametrize("divided", [False, True], ids=["static", "partitionable"])


def full_of_guests(policy, count=4, divided=False):
    room = [pslot("slot1@a", count, Rank=SPONSORED)] if divided else slots(count, Rank=SPONSORED)
    world = World(room, MERGING + policy)
    world.submit(jobs("guest", count))
    world.cycle()
    return world


def guest_since(started):
    return [claimed(slots(1, Rank=SPONSORED)[0], "guest", "1.0", JobStart=started)]


def why_sponsor_waits(plan):
    (row,) = (row for row in plan.unmatched if not row.jobs[0].startswith("1."))
    return row.reason, row.detail


@on_both_kinds_of_slot
def test_a_sponsor_leaves_the_guests_their_share(divided):
    world = full_of_guests("GUEST_MIN_SHARE = 0.5", divided=divided)
    world.submit(jobs("sponsor", 4, cluster=2))
    for _ in range(5):
        world.cycle()
    assert len(world.evicted) == 2
    assert why_sponsor_waits(world.plan) == (
        "reserved",
        "It could preempt a guest, but GUEST_MIN_SHARE keeps 2 for guests, and they hold 2.",
    )


def test_guests_get_their_share_of_idle_slots_whatever_their_priority():
    queue = jobs("sponsor", 8) + jobs("guest", 8, cluster=2) + jobs("other", 8, cluster=3)
    memory = accounts(guest={"factor": 1e9}, other={"factor": 1e9})
    pool = slots(8, Rank=SPONSORED)
    assert counts(decide(pool, queue, memory=memory))["sponsor"] >= 7
    plan = decide(pool, queue, "GUEST_MIN_SHARE = 0.5", memory=memory)
    assert counts(plan) == {"sponsor": 4, "guest": 2, "other": 2}


@pytest.mark.parametrize("sponsored_cluster", [1, 2])
def test_a_user_with_a_sponsored_job_anywhere_in_its_queue_is_no_guest(sponsored_cluster):
    queue = jobs("mixed", cluster=sponsored_cluster, Class=1) + jobs("mixed", cluster=3 - sponsored_cluster)
    memory, pool = accounts(guest={"factor": 1e9}), slots(1, Rank=parse("TARGET.Class ?: 0"))
    plan = decide(pool, queue + jobs("guest", cluster=3), "GUEST_MIN_SHARE = 1", memory=memory)
    assert counts(plan) == {"guest": 1}


def test_a_share_that_no_guest_wants_is_the_sponsors():
    assert len(decide(slots(4, Rank=SPONSORED), jobs("sponsor", 4), "GUEST_MIN_SHARE = 0.5").matches) == 4


@pytest.mark.parametrize(("evictions", "promised"), [(1, 100), (2, 300), (4, 2700)])
def test_the_guarantee_grows_with_each_eviction(evictions, promised):
    policy = "EVICTED_JOB_GUARANTEE = 100\nEVICTED_JOB_GUARANTEE_GROWTH = 3"
    memory = Memory(setbacks=(EvictionCount(JobKey("1.0"), evictions, 0, NOW),))
    early = decide(guest_since(NOW - promised + 1), jobs("sponsor", cluster=2), policy, memory=memory)
    assert f"EVICTED_JOB_GUARANTEE gives it {promised} s, which end in 1 s" in why_sponsor_waits(early)[1]
    due = decide(guest_since(NOW - promised), jobs("sponsor", cluster=2), policy, memory=memory)
    assert [setback.evictions for setback in due.memory.setbacks] == [evictions + 1]
    assert from_json(to_json(due.memory), Memory).setbacks == due.memory.setbacks


def test_an_order_that_is_repeated_counts_once():
    memory = Memory()
    for _ in range(2):
        plan = decide(
            guest_since(NOW - 5), jobs("sponsor", cluster=2), "EVICTED_JOB_GUARANTEE = 100", memory=memory
        )
        memory = plan.memory.settled([JobKey("2.0")])
    assert (len(plan.evictions), memory.setbacks[0].evictions) == (1, 1)


def test_jobs_that_have_left_are_forgotten():
    memory = Memory(setbacks=tuple(EvictionCount(JobKey(job), 1, 0, 0) for job in ("1.0", "2.0", "3.0")))
    plan = decide(
        guest_since(NOW - 5), jobs("guest", cluster=2), "EVICTED_JOB_GUARANTEE = 100", memory=memory
    )
    assert {setback.job.id for setback in plan.memory.setbacks} == {"1.0", "2.0"}


@on_both_kinds_of_slot
def test_the_budget_comes_back_an_hour_after_it_is_spent(divided):
    world = full_of_guests("MAX_EVICTIONS_PER_HOUR = 3", divided=divided)
    world.submit(jobs("sponsor", 4, cluster=2))
    for _ in range(4):
        world.cycle()
    assert len(world.evicted) == 3
    assert "MAX_EVICTIONS_PER_HOUR is 3, with 3 spent" in why_sponsor_waits(world.plan)[1]
    world.now += 3600
    world.cycle()
    assert len(world.evicted) == 4


@pytest.mark.parametrize("guard", ["MAX_EVICTIONS_PER_HOUR = 2", "GUEST_MIN_SHARE = 0.5"])
@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("asks", ["gang", "wide job"])
def test_victims_that_must_go_together_go_only_if_all_may(guard, size, asks):
    world = full_of_guests(guard, divided=True)
    world.submit([gang(f"Replicas = {size}", "sponsor")] if asks == "gang" else jobs("sponsor", 1, 7, size))
    plan = world.negotiate()
    assert len(plan.evictions) == (2 if size == 2 else 0)
    assert size == 2 or guard.split()[0] in why_sponsor_waits(plan)[1]


@pytest.mark.parametrize(("budget", "evictions"), [(2, 0), (3, 3)])
def test_a_gang_that_would_fall_counts_whole(budget, evictions):
    world = World(slots(3, Rank=SPONSORED), f"MAX_EVICTIONS_PER_HOUR = {budget}")
    world.submit([gang("Replicas = 3", "guest")])
    world.cycle()
    world.submit(jobs("sponsor"))
    assert len(world.negotiate().evictions) == evictions
