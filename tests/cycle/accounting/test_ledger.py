"""A failed attempt leaves no trace in the ledger or the slots."""

from functools import partial

import numpy as np
import pytest

from classads.parser import parse
from classads.values import UNDEFINED
from negotiator.cycle.gangs.problem import ProblemBuilder
from negotiator.cycle.gangs.reservations import reserve
from negotiator.cycle.negotiation import open_cycle
from negotiator.cycle.slots.offers import Offer, Victim, claim_on
from negotiator.model.plan import Cause
from negotiator.model.snapshot import Abilities, Snapshot
from policies.loading import load_text
from tests.cycle.gangs.world import gang
from tests.cycle.scenario import NOW, claimed, pslot, slot

BUSY, IDLE, DIVIDED = range(3)


@pytest.fixture
def cycle():
    gpus = {"GPUs": 2, "AvailableGPUs": parse("{GPUs_a, GPUs_b}")}
    pool = [claimed(slot("slot1@a"), "bob"), slot("slot1@b"), pslot("slot1@c", 2, **gpus)]
    abilities = Abilities(matches_per_slot={"slot1@c": 2})
    opened = open_cycle(Snapshot(pool, [gang("Replicas = 4")], NOW, abilities=abilities), load_text(""))
    opened.gangs.all[0].submitter.due = 4
    return opened


def contents(cycle):
    """Every field of the ledger, so that one that is added later is compared too, and the slots' ads."""
    found = {}
    for name, value in vars(cycle.ledger).items():
        if isinstance(value, dict):
            found[name] = {key: each for key, each in value.items() if each}
        elif isinstance(value, list | np.ndarray) and name != "changed_rows":
            found[name] = list(value)
    for row in range(len(cycle.slots)):
        entries = cycle.slots.table.ad(row).entries
        found[row] = {entry.key: str(entry.expr) for entry in entries if entry.value is not UNDEFINED}
    return found


def change_everything(cycle, succeed):
    (waiting,), ledger = cycle.gangs.all, cycle.ledger
    grant = partial(ledger.grant, waiting.members[0].job, waiting.submitter, negotiating_group=cycle.root)
    before = contents(cycle)

    reserve(ProblemBuilder(cycle, waiting, cycle.root))
    grant(Offer(BUSY, 1, victims=(Victim(claim_on(cycle.slots, BUSY), Cause.RANK, ""),)))
    grant(Offer(DIVIDED, 1, {"cpus": 1, "gpus": 1}, limits={"licence": 1}))
    grant(Offer(IDLE, 1))
    ledger.reopen(IDLE)

    assert [name for name, value in contents(cycle).items() if value == before[name]] == ["carved", BUSY]
    return succeed


def test_a_failed_attempt_is_undone(cycle):
    before = contents(cycle)

    assert not cycle.ledger.attempt(partial(change_everything, cycle, False))

    assert contents(cycle) == before


def test_an_attempt_that_succeeded_is_undone_with_the_one_around_it(cycle):
    before = contents(cycle)

    cycle.ledger.attempt(lambda: not cycle.ledger.attempt(partial(change_everything, cycle, True)))

    assert contents(cycle) == before


def test_a_released_reservation_comes_back(cycle):
    (waiting,), ledger = cycle.gangs.all, cycle.ledger
    ledger.attempt(partial(change_everything, cycle, True))
    before = contents(cycle)

    ledger.attempt(lambda: ledger.release(waiting.key) or bool(ledger.reservations))

    assert contents(cycle) == before
    assert waiting.key in ledger.reservations
