"""Events in any order keep the invariants, and tell each job's story in order."""

import random

import pytest
from attrs import evolve

from negotiator.model.plan import Cause
from negotiator.pools.startd import events
from negotiator.pools.startd.invariants import check
from tests.pools.startd.scenario import SPONSORED, T0, Pool, eviction, match
from tests.pools.startd.test_advertised import parent, running, slot

POLICIES = [
    SPONSORED + extra
    for extra in (
        "",
        "NUM_CPUS = 2",
        "NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1 = 50%",
        "NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1 = 50%\nSLOT_TYPE_1_PARTITIONABLE = true",
        "PREEMPT = TotalJobRunTime > 200\nWANT_VACATE = false",
    )
]
JOBS = [f"{cluster}.0" for cluster in range(1, 15)]
FOLLOWS = {
    ("idle", "Booked"): "booked",
    ("idle", "Start"): "running",
    ("booked", "Start"): "running",
    ("booked", "Refused"): "idle",
    ("idle", "Refused"): "idle",
    ("running", "Retiring"): "retiring",
    ("retiring", "Retiring"): "retiring",
    ("retiring", "Spared"): "running",
    ("retiring", "Terminate"): "evicting",
    ("retiring", "Kill"): "evicting",
    ("evicting", "Kill"): "evicting",
    ("evicting", "EvictionEnded"): "evicted",
    ("evicted", "Requeue"): "idle",
    ("evicted", "Stopped"): "idle",
    ("running", "Terminate"): "stopping",
    ("running", "Kill"): "stopping",
    ("stopping", "Kill"): "stopping",
    ("stopping", "Stopped"): "idle",
    ("running", "Finished"): "idle",
    ("running", "Requeue"): "idle",
}


def any_plan(pool, rng, idle):
    names = list(pool.ads)
    claimed = [name for name in names if "JobId" in pool.ads[name]]
    matches = [
        match(
            job,
            rng.choice(names),
            owner=rng.choice(["guest", "sponsor"]),
            cpus=rng.choice([0.5, 1, 2]),
            victims=rng.sample(claimed, min(len(claimed), rng.randrange(4))),
            gang=rng.choice([None, "g"]),
        )
        for job in rng.sample(idle, min(len(idle), rng.randrange(5)))
    ]
    by = rng.choice([None, *(each.job for each in matches)])
    rest = [eviction(None, name, by, Cause.GANG) for name in claimed if rng.random() < 0.05]
    return pool.plan(*matches, evictions=rest)


def any_ads(rng):
    children = [
        slot(f"p_{n}@n", 1, running(rng.choice([*JOBS, "99.0"]))) for n in (1, 2) if rng.random() < 0.3
    ]
    return rng.choice([[slot()], [slot(more=running(rng.choice(JOBS)))], [parent(3), *children], children])


def any_step(pool, rng, idle):
    return rng.choice(
        [
            *[lambda: any_plan(pool, rng, idle)] * 8,
            *[lambda: pool.exit(rng.choice(JOBS))] * 3,
            *[lambda: pool.at(pool.now - T0 + rng.choice([-5, 1, 10, 60, 200]))] * 3,
            *[lambda: pool.advertise(*any_ads(rng))] * 2,
            lambda: pool.cancel(rng.choice(JOBS)),
            lambda: pool.configure(rng.choice(POLICIES)),
            lambda: pool.send(events.Withdrawn([rng.choice(["n", "p@n", "p_1@n"])])),
            lambda: pool.reload() or pool.send(rng.choice([events.Restarted(), events.TimePassed()])),
        ]
    )()


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_events(seed):
    rng, pool = random.Random(seed), Pool(SPONSORED)
    stages = dict.fromkeys(JOBS, "idle")
    for _ in range(150):
        answers = any_step(pool, rng, [job for job in JOBS if stages[job] == "idle"])
        for answer, action in zip(answers, pool.actions, strict=True):
            kind, job = answer.split()
            foreign = not hasattr(action, "match") and getattr(action, "record", action).job.schedd
            if not foreign:
                stages[job] = FOLLOWS[stages[job], kind]
        assert {key.id for key in pool.machine.registry.booked} == {j for j in JOBS if stages[j] == "booked"}
    before = pool.ads
    pool.reload()
    assert pool.ads == before


def test_the_invariant_check_notices_an_overfilled_slot():
    pool = Pool()
    pool.plan(match("1.0", cpus=4))
    registry = pool.machine.registry
    registry.put(evolve(registry.slots["slot1@a"], total={"cpus": 3, "memory": 4096}))
    with pytest.raises(AssertionError, match="slot1@a: overfilled"):
        check(pool.machine)
