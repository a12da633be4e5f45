"""Cycles recorded from HTCondor 25.14.1, which `--stock` must decide alike."""

from collections import Counter
from random import Random

import pytest

from negotiator import Snapshot, negotiate
from tests.cycle.invariants import check_plan
from tests.cycle.recorded import as_decided, as_recorded, recorded
from tests.shared import DATA

each_cycle = pytest.mark.parametrize(
    "folder", sorted((DATA / "cycles").iterdir()), ids=lambda path: path.name
)


@each_cycle
def test_stock_decides_as_htcondor_did(folder):
    snapshot, policy, expected = recorded(folder)

    plan = negotiate(snapshot, policy.stock())

    check_plan(snapshot, policy.stock(), plan)
    assert Counter(match.submitter for match in plan.matches) == Counter(expected["counts"])
    if expected["compare"] == "pairs":
        assert as_decided(plan) == as_recorded(expected)


@each_cycle
def test_corrected_plan_is_sound_and_the_same_in_any_input_order(folder):
    snapshot, policy, _ = recorded(folder)
    shuffled = [Random(1).sample(ads, len(ads)) for ads in (snapshot.slots, snapshot.jobs)]

    plan = negotiate(snapshot, policy)

    check_plan(snapshot, policy, plan)
    assert negotiate(Snapshot(*shuffled, snapshot.now, memory=snapshot.memory), policy) == plan
