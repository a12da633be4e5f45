import pytest
from attrs import evolve

from classads.parser import parse
from negotiator.model.plan import Reason
from negotiator.model.snapshot import Abilities
from tests.cycle.gangs.world import SPONSORED, World, gang
from tests.cycle.scenario import NOW, STOCK, accounts, claimed, decide, jobs, pairs, pslot, reasons, slots

HOUR = {"AllowedExecuteDuration": 3600}


def waiting_for_one_slot(policy="", user="ann", **slot_attributes):
    """A gang of 3 on 3 slots, one of which a job that nobody may evict holds for up to an hour."""
    world = World(slots(1, "a") + slots(2, "b", **slot_attributes), policy)
    world.submit(jobs(user, Requirements='TARGET.Machine == "a00"', **HOUR))
    world.cycle()
    world.submit([gang("Replicas = 3", user)])
    world.cycle()
    return world


def test_a_reservation_is_visible_and_charged_for_what_it_holds_idle():
    plan = waiting_for_one_slot().plan

    (reservation,) = plan.reservations
    assert (reservation.gang, len(reservation.slots), reservation.starts_by) == ("train", 3, NOW + 3600)
    assert (reservation.charged, plan.shares[0].usage) == (2, 3)
    assert plan.gangs[0].phase == "reserved"


def test_only_a_job_that_ends_in_time_is_backfilled():
    world = waiting_for_one_slot()
    world.submit(
        jobs("bob", 1, 2) + jobs("bob", 1, 3, **HOUR) + jobs("bob", 1, 4, AllowedExecuteDuration=3000)
    )

    plan = world.cycle(after=600)

    assert list(pairs(plan)) == ["4.0"]
    assert reasons(plan)["2.0"] is reasons(plan)["3.0"] is Reason.RESERVED
    assert world.cycle(after=60).reservations[0].starts_by == NOW + 3600


def test_another_gang_is_kept_out_too():
    world = waiting_for_one_slot()
    world.submit([gang("Replicas = 2", "bob", 8, "late")])

    assert reasons(world.cycle())["8.0"] is Reason.RESERVED


@pytest.mark.parametrize(
    ("policy", "attributes"),
    [("", {"Rank": SPONSORED}), ('PREEMPTION_REQUIREMENTS = RemoteUser == "bob@example.org"', {})],
)
def test_a_job_that_can_be_evicted_at_once_is_backfilled_and_then_evicted(policy, attributes):
    world = waiting_for_one_slot(policy, "sponsor", **attributes)
    world.submit(jobs("bob", 1, 2))
    world.cycle(after=10)
    assert world.stands_still()
    assert (world.count(2), world.plan.reservations[0].starts_by) == (1, NOW + 3600)

    world.finish("1.0")
    world.cycle()

    assert (world.count(7), world.evicted) == (3, ["2.0"])


def test_a_job_with_retirement_time_is_not_evictable_at_once():
    world = waiting_for_one_slot("", "sponsor", Rank=SPONSORED, MaxJobRetirementTime=7200)
    world.submit(jobs("bob", 1, 2) + jobs("bob", 1, 3, MaxJobRetirementTime=0))

    assert list(pairs(world.cycle())) == ["3.0"]


def test_a_reservation_does_not_keep_a_sponsor_from_its_own_slot():
    world = waiting_for_one_slot(Rank=SPONSORED)
    world.submit(jobs("sponsor", 1, 2))

    assert list(pairs(world.cycle())) == ["2.0"]


def test_it_takes_the_slots_that_are_free_soonest():
    pool = [
        claimed(ad, "bob", JobStart=NOW - age, **HOUR)
        for ad, age in zip(slots(4), (0, 3000, 10, 2000), strict=True)
    ]

    (reservation,) = decide(pool, [gang("Replicas = 2")]).reservations

    assert (reservation.slots, reservation.starts_by) == (("slot1@n01", "slot1@n03"), NOW + 1600)


def test_with_no_known_end_it_promises_no_start_and_waits_for_the_fewest_jobs():
    pool = [claimed(ad, "bob") for ad in slots(2)] + slots(1, "z")

    (reservation,) = decide(pool, [gang("Replicas = 2")]).reservations

    assert ("slot1@z00" in reservation.slots, reservation.starts_by) == (True, None)


def test_room_beyond_what_is_reserved_stays_on_offer():
    pool = [pslot("slot1@a", 8), claimed(*slots(1, cpus=2), "cat")]
    wish = gang("Replicas = 2; RequestCpus = 2; Spread = { [ By = TARGET.Machine ] }")

    plan = decide(pool, [wish, *jobs("bob", 10)])

    assert len(plan.matches) == 6


def after_a_lapse(pool):
    """Two gangs of one user waited for a job that does not end."""
    world = World(pool, "RESERVATION_MAX_TIME = 600\nRESERVATION_RETRY_DELAY = 300")
    world.submit(jobs("bob"))
    world.cycle()
    world.submit([gang("Replicas = 2"), gang("Replicas = 2; RequestMemory = 65", cluster=8, name="next")])
    assert [bool(world.cycle(after=150).reservations) for _ in range(5)] == [True] * 4 + [False]
    return world


@pytest.mark.parametrize("pool", [slots(2), [pslot("slot1@a", 2)]])
def test_no_room_is_kept_idle_again_for_the_job_that_outlasted_a_reservation(pool):
    world = after_a_lapse(pool)

    assert not any(world.cycle(after=150).reservations for _ in range(4))


def test_after_a_lapse_its_submitter_waits_a_while_and_then_reserves_behind_younger_jobs():
    world = after_a_lapse(slots(2))
    world.submit(jobs("bob", 1, 2))
    world.cycle()
    world.finish("1.0")

    assert [bool(world.cycle(after=150).reservations) for _ in range(3)] == [False, True, True]


@pytest.mark.parametrize(
    "policy", ["RESERVATION_MAX_FRACTION = 0.9", "RESERVATION_MAX_COUNT = 0", "RESERVATION_MAX_TIME = 3599"]
)
def test_knobs_bound_what_may_be_reserved(policy):
    assert waiting_for_one_slot(policy).plan.reservations == ()


def test_a_pool_that_cannot_hold_room_gets_no_reservation():
    pool = [claimed(*slots(1, "a"), "bob"), *slots(1)]

    assert decide(pool, [gang("Replicas = 2")], abilities=Abilities(hold_room=False)).reservations == ()


def test_a_reservation_ends_with_its_gang():
    world = waiting_for_one_slot()
    del world.jobs["7.2"]
    world.submit(jobs("bob", 1, 2))

    plan = world.cycle()

    assert (plan.reservations, list(pairs(plan))) == ((), ["2.0"])


def test_a_holder_goes_first_even_once_its_priority_is_the_worst():
    world = waiting_for_one_slot()
    world.memory = evolve(world.memory, accounts=accounts(ann={"real_priority": 1000}).accounts)
    world.submit(jobs("bob", 9, 2, AllowedExecuteDuration=60))
    world.finish("1.0")

    assert sorted(pairs(world.cycle())) == ["7.0", "7.1", "7.2"]


@pytest.mark.parametrize(("policy", "starts"), [("", True), (STOCK, False)])
def test_one_wide_job_is_not_starved_by_narrow_ones(policy, starts):
    world = World([pslot("slot1@a", 8, Requirements=parse("TARGET.RequestCpus <= Cpus"))], policy)
    for step in range(30):
        world.submit(jobs("bob", 2 if step > 7 else 1, 100 + step, RunsFor=800, AllowedExecuteDuration=800))
        if step == 10:
            world.submit(jobs("ann", cpus=8))
        world.cycle(after=100)

    assert ("1.0" in world.running) == starts
    assert world.plan.reservations == ()


def test_room_that_is_free_but_refuses_its_holder_is_given_up():
    world = waiting_for_one_slot()
    world.configure(slots(1, "a") + slots(2, "b", Requirements='TARGET.Owner == "bob"'))
    world.finish("1.0")

    assert world.cycle().reservations
    assert not world.cycle(after=1000).reservations
