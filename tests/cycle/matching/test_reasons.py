import pytest

from classads.parser import parse
from tests.cycle.scenario import STOCK, accounts, claimed, decide, jobs, pslot, reasons, slot, slots

HALF_USED = [pslot("slot1@a", 2), claimed(slot("slot1_1@a", 6, DynamicSlot=True), "bob")]
SPONSORED = claimed(slot("slot1@a", Rank='TARGET.Owner == "alice"'), "bob", RetirementTimeRemaining=60)


@pytest.mark.parametrize("stock", ["", STOCK])
@pytest.mark.parametrize(
    ("pool", "job", "reason", "words"),
    [
        (slots(2), {"Requirements": "TARGET.HasFloppy"}, "job-requirements", "none of the 2 slots"),
        (slots(2, Requirements=False), {}, "slot-requirements", "2 slots"),
        (slots(2, Requirements="TARGET.RequestCpus < 2", cpus=8), {"cpus": 4}, "slot-requirements", "refuse"),
        (slots(2), {"cpus": 4}, "too-big", "4 CPUs; the largest slot for it has 1"),
        (slots(2), {"RequestGpus": 1, "Requirements": "TARGET.Gpus >= RequestGpus"}, "too-big", "1 GPU"),
        (HALF_USED, {"cpus": 9}, "too-big", "has 8"),
        (HALF_USED, {"cpus": 8}, "busy", "busy"),
        ([claimed(slot("slot1@a"), "bob")], {}, "busy", "may not preempt"),
        ([SPONSORED], {}, "retirement", "60 s"),
        (slots(1), {"ConcurrencyLimits": "DB:3"}, "concurrency-limit", "0 is in use. The job needs 3"),
        (slots(1), {"ConcurrencyLimits": parse('strcat("db:", 3 * TARGET.Cpus)')}, "concurrency-limit", "db"),
        ([], {}, "busy", "no slots"),
    ],
)
def test_the_reason_that_binds(pool, job, reason, words, stock):
    (row,) = decide(pool, jobs("alice", 2, **job), stock + "DB_LIMIT = 2").unmatched

    assert (row.jobs, row.reason) == (("1.0", "1.1"), reason)
    assert words in row.detail


@pytest.mark.parametrize(
    ("account", "policy"), [({"ceiling": 3}, ""), ({}, "GROUP_NAMES = a\nGROUP_QUOTA_a = 3")]
)
def test_a_limit_with_room_left_says_what_the_job_needs(account, policy):
    plan = decide([pslot("slot1@a", 8)], jobs("a.bob", cpus=4), policy, memory=accounts(**{"a.bob": account}))

    assert plan.unmatched[0].detail.endswith("The job needs 4.")


def test_a_job_that_lost_its_slot_to_a_better_priority_waits_on_fair_share():
    plan = decide(slots(1), jobs("ann") + jobs("bob", cluster=2), memory=accounts(ann={"real_priority": 9}))

    assert reasons(plan) == {"1.0": "fair-share"}


def test_look_alike_jobs_are_told_apart_by_what_the_slots_read():
    pool = [claimed(slot("slot1@a", Requirements="TARGET.ProcId < 1"), "bob")]

    assert reasons(decide(pool, jobs("ann", 2))) == {"1.0": "busy", "1.1": "slot-requirements"}


def test_jobs_outside_the_job_constraint_are_named():
    plan = decide(slots(2), jobs("ann", 2), "NEGOTIATOR_JOB_CONSTRAINT = ProcId == 1")

    assert [match.job for match in plan.matches] == ["1.1"]
    assert "NEGOTIATOR_JOB_CONSTRAINT" in plan.unmatched[0].detail
