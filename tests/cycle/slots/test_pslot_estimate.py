"""Merges that are foreseen for all slots at once are those that are found child by child."""

from random import Random

import numpy as np
import pytest

from negotiator.cycle.negotiation import open_cycle
from negotiator.cycle.preemption.pslot import MergeFinder
from negotiator.cycle.slots.ranking import best_first
from negotiator.cycle.slots.requirements import fit
from negotiator.model.snapshot import Snapshot
from policies.loading import load_text
from tests.cycle.scenario import NOW, claimed, decide, jobs, pslot, slot

POLICY = """
NEGOTIATOR_CORRECTIONS = fill-slots
NEGOTIATOR_CONSIDER_PREEMPTION = true
ALLOW_PSLOT_PREEMPTION = true
PREEMPTION_REQUIREMENTS = RemoteUser != "carol@example.org"
"""


def machine(random, name):
    rank = random.choice(["0", "1", "TARGET.RequestCpus"])
    ads = [pslot(f"slot1@{name}", random.choice([0, 0.5, 1]), Rank=rank, Old=random.random() < 0.2)]
    for number in range(1, random.randint(1, 6)):
        child = slot(f"slot1_{number}@{name}", random.choice([0.1, 0.2, 1, 2]), DynamicSlot=True)
        attributes = {
            "CurrentRank": random.choice([0, 1]),
            "RetirementTimeRemaining": random.choice([0, 0, 9]),
        }
        ads.append(claimed(child, random.choice(["bob", "carol"]), **attributes))
    return ads


@pytest.mark.parametrize("cpus", [0.3, 2, 3])
@pytest.mark.parametrize("requirements", ["true", "!TARGET.Old", "isUndefined(TARGET.GPUs)"])
def test_the_same_parents_come_in_the_same_order(cpus, requirements):
    random = Random(f"{cpus} {requirements}")
    pool = [ad for number in range(40) for ad in machine(random, f"n{number}")]
    (job,) = jobs("alice", cpus=cpus, Requirements=requirements)
    cycle = open_cycle(Snapshot(pool, [job], NOW), load_text(POLICY))
    parents = cycle.slots.partitionable & ~fit(cycle.slots, job, set()).matching
    merges = MergeFinder(cycle, cycle.submitters["alice@example.org"], job, False, set())

    merged, kinds = merges.foreseen(parents)

    found = sorted((rank_key for rank_key, _ in merges.among(parents)), reverse=True)
    assert found
    assert list(best_first(merged, job, np.flatnonzero(kinds), kinds, set())) == found


def test_requirements_may_want_more_than_the_job_takes():
    children = [claimed(slot(f"slot1_{n}@a", DynamicSlot=True), "bob") for n in range(1, 5)]

    plan = decide([pslot("slot1@a", 0), *children], jobs("alice", Requirements="TARGET.Cpus >= 3"), POLICY)

    assert [len(match.victims) for match in plan.matches] == [3]
