"""The invariant check finds a wrong plan, even one whose own figures look right."""

import pytest

from negotiator.model.plan import Cause, Eviction, Match, Plan
from negotiator.model.snapshot import Snapshot
from policies.loading import load_text
from tests.cycle.invariants import check_plan
from tests.cycle.scenario import NOW, accounts, claimed, jobs, pslot, slot

ALICE = "alice@example.org"


def check(pool, queue, policy="", evictions=(), **snapshot_fields):
    """Match every job to the first slot. The matches say that they take nothing and cost nothing."""
    victims = tuple(eviction.slot for eviction in evictions)
    matches = [Match(f"1.{n}", pool[0]["Name"], ALICE, job, victims=victims) for n, job in enumerate(queue)]
    snapshot = Snapshot(pool, queue, NOW, **snapshot_fields)
    check_plan(snapshot, load_text(policy), Plan(NOW, tuple(matches), evictions))


def too_many_cpus(excess):
    check([pslot("slot1@a", 4 - excess)], jobs("alice", 2, cpus=2))


def too_many_licences(excess):
    check([pslot("slot1@a", 4)], jobs("alice", 2, ConcurrencyLimits="x"), f"X_LIMIT = {2 - excess}")


def above_the_ceiling(excess):
    pool = [pslot("slot1@a", 4), claimed(slot("slot1@b"), "alice")]
    check(pool, jobs("alice", 2), memory=accounts(alice={"ceiling": 3 - excess}))


def a_preferred_job_evicted(excess):
    eviction = Eviction("2.0", "slot1@a", "bob@example.org", "1.0", Cause.RANK, NOW)
    check([claimed(slot("slot1@a", Rank=1, CurrentRank=excess), "bob")], jobs("alice"), evictions=(eviction,))


@pytest.mark.parametrize(
    "fault", [too_many_cpus, too_many_licences, above_the_ceiling, a_preferred_job_evicted]
)
def test_a_plan_passes_at_the_limit_and_fails_past_it(fault):
    fault(0)
    with pytest.raises(AssertionError):
        fault(1)
