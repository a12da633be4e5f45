"""Seeded mixes of gangs and plain jobs, cycle after cycle."""

from collections import Counter
from random import Random

import pytest

from negotiator.model.gang.members import gang_key, gang_of
from tests.cycle.gangs.world import MERGING, SPONSORED, World, gang
from tests.cycle.scenario import STOCK, jobs, pslot, slot

SHAPES = (
    "Replicas = {n}",
    "Replicas = 5; MinAvailable = {n}; Pack = [ By = TARGET.Rack ]",
    "Replicas = {n}; RequestCpus = 2; Spread = [ By = TARGET.Rack ]",
    'Roles = {{ [ Name = "a"; RequestCpus = 3 ], [ Name = "b"; Replicas = {n} ] }}',
    'Roles = [ Name = "g"; Replicas = 2; MinAvailable = 1; Roles = [ Name = "w"; Replicas = {n} ] ]',
)
KNOBS = (MERGING, "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true\n")


def random_world(rng):
    policy = "".join(knob for knob in KNOBS if rng.random() < 0.4)
    policy += rng.choice(("", STOCK, "PREEMPTION_REQUIREMENTS = true"))
    terms = {"Rank": SPONSORED, "MaxJobRetirementTime": rng.choice((0, 0, 120)), "MachineMaxVacateTime": 0}
    pool = [
        rng.choice((slot, pslot))(f"slot1@n{n}", rng.choice((2, 4)), Rack=n % 2, **terms) for n in range(5)
    ]
    return World(pool, policy)


def arrival(rng, cluster):
    user, seconds = rng.choice(("ann", "bob", "sponsor")), rng.choice((120, 300, 600))
    lasts = {"RunsFor": seconds} | ({"AllowedExecuteDuration": seconds} if rng.random() < 0.7 else {})
    if rng.random() < 0.5:
        return jobs(user, rng.randint(1, 3), cluster, rng.choice((1, 1, 4)), **lasts)
    return [gang(rng.choice(SHAPES).format(n=rng.randint(2, 4)), user, cluster, f"g{cluster}").updated(lasts)]


@pytest.mark.parametrize("seed", range(5))
def test_no_gang_starts_in_part_and_all_that_fits_the_pool_gets_its_turn(seed):
    rng = Random(seed)
    world, ever_started = random_world(rng), set()
    for step in range(400):
        if step < 12:
            world.submit(arrival(rng, step + 1))
        plan = world.cycle(after=60)

        started = Counter(gang_key(world.jobs[job]) for job in world.running)
        for job in (world.jobs[job] for job in world.running):
            if (key := gang_key(job)) and key not in ever_started:
                assert started[key] >= gang_of(job).minimum
                ever_started.add(key)
        if step > 12 and not (world.running or plan.matches):
            break

    assert (world.running, world.refused, plan.reservations) == ({}, [], ())
    assert all("even" in row.detail or "has its minimum" in row.detail for row in plan.unmatched)
