"""A negotiator that keeps its work between cycles decides as one that starts afresh."""

from random import Random

import pytest

from classads.parser import parse
from negotiator.cycle.negotiation import Negotiator, negotiate
from negotiator.model.memory import Memory
from negotiator.model.snapshot import Snapshot
from policies.loading import load_text
from tests.cycle.scenario import FITS, NOW, STOCK, claimed, jobs, pslot, slot

USERS = ("alice", "bob", "carol")
POLICIES = (
    "",
    STOCK,
    "PREEMPTION_REQUIREMENTS = RemoteUserResourcesInUse > SubmitterUserResourcesInUse\n",
    "NEGOTIATOR_SLOT_CONSTRAINT = time() < Closes\nSLOT_WEIGHT = Cpus + Memory / 1024\n",
    "ALLOW_PSLOT_PREEMPTION = true\nNEGOTIATOR_POST_JOB_RANK = random(5)\n",
)
STARTS = (
    FITS,
    f"{FITS} && time() < Closes",
    f"{FITS} && stringListMember(Site, TARGET.Sites)",
    f"{FITS} && time() - RoomFreedAt >= 20",
    f'{FITS} && TARGET.Owner != "bob"',
    f'{FITS} && TARGET.Owner != "carol"',
)


def machine(rng, number, starts):
    """A static slot, idle or claimed, or a partitionable one with its children."""
    name, user = f"slot1@n{number:02}", rng.choice(USERS)
    own = {"Site": rng.choice("abc"), "Closes": NOW + rng.randrange(400), "Requirements": rng.choice(starts)}
    own["Rank"] = rng.choice((0, 'TARGET.Owner == "alice"'))
    if rng.random() < 0.4:
        return [slot(name, **own) if rng.random() < 0.3 else claimed(slot(name, **own), user)]
    children = [
        claimed(slot(f"slot1_{child + 1}@n{number:02}", DynamicSlot=True, **own), user)
        for child in range(rng.randrange(3))
    ]
    rolled_up = {f"Child{key}": [ad[key] for ad in children] for key in ("Name", "Cpus", "CurrentRank")}
    return [pslot(name, rng.randrange(3), **own, **rolled_up), *children]


def cluster(rng, number):
    wishes = {"Sites": rng.choice(("a", "a,b", "c")), "Rank": parse(rng.choice(("0", "size(TARGET.Site)")))}
    return jobs(rng.choice(USERS), rng.randrange(1, 4), number, rng.choice((1, 1, 2, 4, 64)), **wishes)


@pytest.mark.parametrize("seed", range(20))
def test_warm_plans_equal_cold_ones_as_slots_and_jobs_come_and_go(seed):
    rng, policy = Random(seed), load_text(POLICIES[seed % len(POLICIES)])
    starts = rng.sample(STARTS, rng.choice((1, 1, 2, 6)))
    machines = {number: machine(rng, number, starts) for number in range(24)}
    queue = {number: cluster(rng, number) for number in range(1, 6)}
    warm, memory, now, matches = Negotiator(), Memory(), NOW, 0
    for turn in range(10):
        ads = [ad for group in machines.values() for ad in group]
        waiting = [ad for group in queue.values() for ad in group]
        snapshot = Snapshot(rng.sample(ads, len(ads)), waiting, now, seed=turn, memory=memory)

        plan = warm.negotiate(snapshot, policy)

        assert plan == negotiate(snapshot, policy)
        memory, now, matches = plan.memory, now + rng.choice((0, 15, 130)), matches + len(plan.matches)
        for number in rng.sample(range(30), rng.randrange(3)):
            machines[number] = machine(rng, number, starts) if rng.random() < 0.7 else []
        number = rng.randrange(1, 8)
        queue[number] = cluster(rng, number)
    assert matches


def test_a_new_policy_takes_effect_at_once():
    snapshot, warm = Snapshot([slot("slot1@a")], jobs("alice"), NOW), Negotiator()

    assert warm.negotiate(snapshot, load_text("")).matches
    assert not warm.negotiate(snapshot, load_text("NEGOTIATOR_SLOT_CONSTRAINT = false")).matches
