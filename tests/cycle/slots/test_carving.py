"""What a job takes is worked out for one slot, for all at once and for a changed one. The three agree."""

from math import isnan
from random import Random

import pytest

from classads.parser import parse
from negotiator.cycle.negotiation import open_cycle
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.evaluator import SlotEvaluator
from negotiator.cycle.slots.requirements import fit, room_for
from negotiator.model.snapshot import Snapshot
from policies.loading import load_text
from tests.cycle.scenario import NOW, jobs, pslot

RESOURCES = ("Cpus", "Memory", "Disk", "GPUs")
REQUESTS = ["0", "0", "1", "2", "0.5", "-1", "true", '"2"', "undefined", "TARGET.Cpus", "TARGET.Cpus - 2"]
CONSUMPTION = ["TARGET.Request{}", "quantize(TARGET.Request{}, {{2}})", "1", "0", "TARGET.Request{} ?: 0"]


def any_slot(random, number):
    amounts = {name: random.choice([0, 1, 2, 4]) for name in RESOURCES[1:]}
    rules = {f"Consumption{name}": parse(random.choice(CONSUMPTION).format(name)) for name in RESOURCES}
    policy = {**rules, "MachineResources": " ".join(RESOURCES)} if random.random() < 0.5 else {}
    return pslot(f"slot1@n{number}", random.choice([0, 1, 2, 4]), Requirements=True, **amounts, **policy)


def any_job(random):
    requests = {f"Request{name}": parse(random.choice(REQUESTS)) for name in RESOURCES}
    (job,) = jobs("alice", **requests, **random.choice([{}, {"RequestPods": 1}, {"GangName": "g"}]))
    return job.without(*random.sample(sorted(requests), random.randrange(3)))


def positive(takes):
    return takes and {name: amount for name, amount in takes.items() if amount}


@pytest.mark.parametrize("seed", range(8))
def test_the_three_forms_agree(seed):
    random = Random(seed)
    slots = open_cycle(Snapshot([any_slot(random, n) for n in range(12)], [], NOW), load_text("")).slots
    fitting = set()
    for job in (any_job(random) for _ in range(25)):
        columns, matching = carving.requested(slots, job, set()), fit(slots, job, set()).matching
        evaluator = SlotEvaluator(slots, job, set())
        for row, slot in enumerate(slots.ads):
            takes = positive(carving.takes_of(slots, row, slot, job, set()))
            of_all = {name: float(amounts[row]) for name, amounts in columns.items()}
            fits = room_for(slots, row, slot, job, set()) is not None

            assert positive(evaluator.takes(row)) == takes
            assert (None if any(isnan(it) or it < 0 for it in of_all.values()) else positive(of_all)) == takes
            assert matching[row] == fits == (evaluator.rank_key_after_match(row) is not None)
            fitting.add(fits)
    assert fitting == {True, False}
