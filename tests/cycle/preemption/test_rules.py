"""The rule of who may preempt, and the shortcuts that must agree with it."""

from itertools import product

import numpy as np
import pytest

from negotiator.cycle.negotiation import open_cycle
from negotiator.cycle.preemption.pslot import EvictableChildren
from negotiator.cycle.preemption.rules import match_kinds
from negotiator.cycle.slots.ranking import MatchKind
from negotiator.model.snapshot import Snapshot
from policies.loading import load_text
from tests.cycle.scenario import NOW, STOCK, claimed, jobs, pslot, slot

POLICY = "NEGOTIATOR_CONSIDER_PREEMPTION = true\nALLOW_PSLOT_PREEMPTION = true\nPREEMPTION_REQUIREMENTS = "
CASES = list(product([-1, 0, 1, 2], [-1, 0, 1], ["alice", "bob"], ["true", "false"]))


@pytest.mark.parametrize(("rank", "current", "user", "requirements"), CASES)
def test_a_claim_is_judged_alike_by_itself_and_through_its_parent(rank, current, user, requirements):
    child = claimed(slot("slot1_1@a", DynamicSlot=True, Rank=rank, CurrentRank=current), user)
    parent = pslot("slot1@a", 0, Rank=rank, ChildName=["slot1_1@a"], ChildCurrentRank=[current])
    (job,) = jobs("alice")
    cycle = open_cycle(Snapshot([parent, child], [job], NOW), load_text(STOCK + POLICY + requirements))
    alice, row = cycle.submitters["alice@example.org"], cycle.slots.row_of["slot1_1@a"]
    yields = rank == current and user == "bob" and requirements == "true"
    expected = [MatchKind.RANK] if rank > current else [MatchKind.PRIORITY] if yields else []
    children = EvictableChildren(cycle, alice, job, False, set())

    alone = match_kinds(cycle, alice, job, cycle.slots.dynamic, set())
    _, estimated = children.on_all(cycle.slots.partitionable)

    assert alone[np.flatnonzero(alone)].tolist() == estimated[estimated > 0].tolist() == expected
    assert [kind for _, kind in children.on(1 - row)] == expected
    assert not (expected and cycle.slots.locked[row])
    assert not expected or children.hopeful()[1 - row]
