"""Cycles recorded from HTCondor 25.14.1, which `--stock` must decide alike."""

import json
from collections import Counter
from random import Random

import pytest

import classads
import policies
from negotiator import Snapshot, negotiate
from negotiator.model.memory import Memory
from negotiator.workloads.priorities import read_priorities
from tests.cycle.invariants import check_plan
from tests.shared import DATA

each_cycle = pytest.mark.parametrize(
    "folder", sorted((DATA / "cycles").iterdir()), ids=lambda path: path.name
)


def recorded(folder):
    expected = json.loads((folder / "expected.json").read_text())
    priorities = folder / "priorities.json"
    memory = Memory(read_priorities(priorities) if priorities.exists() else {})
    slots, jobs = classads.read(folder / "slots.ads"), classads.read(folder / "jobs.ads")
    return (
        Snapshot(slots, jobs, expected["now"], memory=memory),
        policies.load(folder / "policy.conf"),
        expected,
    )


@each_cycle
def test_stock_decides_as_htcondor_did(folder):
    snapshot, policy, expected = recorded(folder)

    plan = negotiate(snapshot, policy.stock())

    check_plan(snapshot, policy.stock(), plan)
    assert Counter(match.submitter for match in plan.matches) == Counter(expected["counts"])
    if expected["compare"] == "pairs":
        ours = {(m.job, m.slot, m.preempts, len(set(m.victims) - {m.slot})) for m in plan.matches}
        assert ours == {(m["job"], m["slot"], m["preempts"], m.get("dslots", 0)) for m in expected["matches"]}


@each_cycle
def test_corrected_plan_is_sound_and_the_same_in_any_input_order(folder):
    snapshot, policy, _ = recorded(folder)
    shuffled = [Random(1).sample(ads, len(ads)) for ads in (snapshot.slots, snapshot.jobs)]

    plan = negotiate(snapshot, policy)

    check_plan(snapshot, policy, plan)
    assert negotiate(Snapshot(*shuffled, snapshot.now, memory=snapshot.memory), policy) == plan
