"""A reservation neither idles the pool for long nor lets its gang starve."""

import pytest

from tests.cycle.gangs.world import World, gang
from tests.cycle.scenario import NOW, jobs, pslot

HOUR = 3600


def behind_one_long_job(gangs=1, policy="", **long_job):
    """Gangs that need the whole pool, of which one CPU is held for ten hours."""
    world = World([pslot(f"slot1@n{n}", 4) for n in range(2)], policy)
    world.submit(jobs("svc", RunsFor=10 * HOUR, **long_job))
    world.cycle()
    for n in range(gangs):
        world.submit([gang("Replicas = 2; RequestCpus = 4; RunsFor = 900", f"team{n}", 7 + n, f"g{n}")])
    world.cycle()
    return world


def first_start(world, cluster):
    return min(time for job, time in world.started_at.items() if job.startswith(f"{cluster}.")) - NOW


@pytest.mark.parametrize(
    ("gangs", "long_job"), [(1, {}), (4, {}), (1, {"AllowedExecuteDuration": 11 * HOUR})]
)
def test_small_jobs_soon_run_beside_a_long_job_and_the_gang_starts_soon_after_it(gangs, long_job):
    world = behind_one_long_job(gangs, **long_job)
    world.submit(jobs("bob", 80, 2, 2, RunsFor=1800))

    for _ in range(22):
        world.cycle(after=1800)

    assert first_start(world, 2) == HOUR
    assert (
        10 * HOUR
        <= min(first_start(world, job[:-2]) for job in world.started_at if job[0] not in "12")
        <= 11 * HOUR
    )


def test_a_paused_gang_says_so():
    world = behind_one_long_job()
    world.submit(jobs("bob", 1, 2))

    plan = world.cycle(after=HOUR)

    assert (plan.reservations, "paused until long-running jobs end" in plan.gangs[0].detail) == ((), True)


def test_a_reservation_that_keeps_nobody_out_stands_until_somebody_comes():
    world = behind_one_long_job()
    assert world.cycle(after=5 * HOUR).reservations

    world.submit(jobs("bob", 1, 2))
    world.cycle(after=60)

    assert world.count(2) == 1


def test_a_promised_start_is_kept_while_the_waiting_jobs_declare_their_durations():
    world = behind_one_long_job(AllowedExecuteDuration=10 * HOUR)
    world.submit(jobs("bob", 1, 2, AllowedExecuteDuration=20 * HOUR))

    assert world.cycle(after=5 * HOUR).reservations[0].starts_by == NOW + 10 * HOUR


def test_zero_never_pauses():
    world = behind_one_long_job(policy="RESERVATION_MAX_IDLE_TIME = 0")
    world.submit(jobs("bob", 1, 2))

    assert not world.cycle(after=9 * HOUR).matches


@pytest.mark.parametrize("hours", [3, 6, 12])
def test_a_gang_outwaits_an_endless_stream_of_long_jobs_that_end_far_apart(hours):
    world = World([pslot(f"slot1@n{n}", 1) for n in range(2)])
    for cluster in (1, 2):
        world.submit(jobs("bob", 1, cluster, RunsFor=hours * HOUR))
        world.cycle(after=hours * HOUR // 2)
    world.submit([gang("Replicas = 2"), *jobs("bob", 20, 3, RunsFor=hours * HOUR)])

    for _ in range(8 * hours):
        world.cycle(after=1800)

    assert world.count(7) == 2
