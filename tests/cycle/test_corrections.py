"""Each correction, beside what HTCondor decides."""

from classads.ad import ClassAd
from classads.parser import parse
from tests.cycle.scenario import STOCK, accounts, claimed, counts, decide, jobs, pslot, reasons, slots

BY_PRIORITY = "PREEMPTION_REQUIREMENTS = true\n"


def test_fill_slots_packs_a_partitionable_slot_and_charges_what_is_taken():
    pool, queue = [pslot("slot1@a", 8)], jobs("alice", 10, cpus=3)

    assert [match.cost for match in decide(pool, queue).matches] == [3, 3]
    assert [match.cost for match in decide(pool, queue, STOCK).matches] == [8]


def test_fractions_of_a_cpu_add_up_exactly():
    plan = decide([pslot("slot1@a", 1, Memory=9999)], jobs("alice", 11, cpus=0.1))

    assert counts(plan) == {"alice": 10}


def test_a_job_must_fit_whatever_the_requirements_say():
    plan = decide([pslot("slot1@a", 4, Requirements=True)], jobs("alice", 6))

    assert counts(plan) == {"alice": 4}


def test_a_gpu_that_one_job_took_is_not_offered_to_the_next():
    devices = {"A": ClassAd({"Capability": 8.0}), "B": ClassAd({"Capability": 6.0})}
    pool = [pslot("slot1@a", 8, GPUs=2, AvailableGPUs=parse("{A, B}"), **devices)]
    modern = "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs"

    plan = decide(
        pool, jobs("alice", 2, RequestGPUs=1, RequireGPUs=parse("Capability > 7"), Requirements=modern)
    )

    assert counts(plan) == {"alice": 1}


def test_the_cost_of_a_part_is_the_weight_that_its_dynamic_slot_will_have():
    pool = [pslot("slot1@a", 4, SlotWeight="Cpus + Memory / 1024.0")]

    plan = decide(pool, jobs("alice", 2, RequestMemory=512))

    assert [match.cost for match in plan.matches] == [1.5, 1.5]


def test_a_small_quota_can_use_part_of_a_big_slot():
    plan = decide([pslot("slot1@a", 32)], jobs("a.alice", 10), "GROUP_NAMES = a\nGROUP_QUOTA_a = 4")

    assert [match.cost for match in plan.matches] == [1] * 4
    assert set(reasons(plan).values()) == {"quota"}


def test_no_stranding_hands_out_the_fractions_of_shares():
    queue = [job for n, user in enumerate(("ann", "bob", "cat")) for job in jobs(user, 20, cluster=n + 1)]

    assert sorted(counts(decide(slots(11), queue)).values()) == [3, 4, 4]
    assert sorted(counts(decide(slots(11), queue, STOCK)).values()) == [3, 3, 3]


def test_no_stranding_keeps_to_ceilings_quotas_and_limits():
    queue = jobs("ann", 9) + jobs("a.bob", 9, cluster=2) + jobs("cat", 9, cluster=3, ConcurrencyLimits="db")
    policy = "GROUP_NAMES = a\nGROUP_QUOTA_a = 3\nDB_LIMIT = 1"

    plan = decide(slots(20), queue, policy, memory=accounts(ann={"ceiling": 2}))

    assert counts(plan) == {"ann": 2, "a.bob": 3, "cat": 1}
    assert set(reasons(plan).values()) == {"ceiling", "quota", "concurrency-limit"}


def test_true_quotas_let_no_subgroup_starve_its_sibling():
    policy = """
        GROUP_NAMES = p, p.a, p.b
        GROUP_QUOTA_p = 10
        GROUP_QUOTA_p.a = 5
        GROUP_QUOTA_p.b = 5
        GROUP_ACCEPT_SURPLUS_p.a = true
        GROUP_ACCEPT_SURPLUS_p.b = true
    """
    queue = jobs("p.a.ann", 20) + jobs("p.b.bob", 20, cluster=2)

    assert counts(decide(slots(10), queue, policy)) == {"p.a.ann": 5, "p.b.bob": 5}
    assert counts(decide(slots(10), queue, STOCK + policy)) == {"p.a.ann": 10}


def test_surplus_is_counted_once():
    policy = "GROUP_NAMES = a, b\nGROUP_QUOTA_a = 50\nGROUP_QUOTA_b = 50\nGROUP_ACCEPT_SURPLUS = true"

    plan = decide(slots(100), jobs("a.ann", 200) + jobs("b.bob", 200, cluster=2), policy)

    assert counts(plan) == {"a.ann": 50, "b.bob": 50}
    assert sum(group.allocation for group in plan.groups) == 100


def test_a_floor_is_a_guarantee_and_no_more():
    memory = accounts(ann={"real_priority": 500, "floor": 4})

    plan = decide(slots(10), jobs("ann", 10) + jobs("bob", 10, cluster=2), memory=memory)

    assert counts(plan) == {"ann": 4, "bob": 6}


def test_nobody_is_preempted_below_their_floor():
    pool = [claimed(each, "bob") for each in slots(10)]
    memory = accounts(bob={"real_priority": 500, "floor": 4})

    assert counts(decide(pool, jobs("ann", 10), BY_PRIORITY, memory=memory)) == {"ann": 6}


def test_settle_stops_at_the_victims_share():
    pool, queue = [claimed(each, "bob") for each in slots(12)], jobs("ann", 24)

    assert counts(decide(pool, queue, BY_PRIORITY)) == {"ann": 6}
    assert counts(decide(pool, queue, BY_PRIORITY + STOCK)) == {"ann": 12}


def test_equals_at_their_shares_leave_each_other_alone():
    pool = [claimed(each, "ann" if n < 6 else "bob") for n, each in enumerate(slots(12))]

    plan = decide(pool, jobs("ann", 18) + jobs("bob", 18, cluster=2), BY_PRIORITY)

    assert not plan.evictions


def test_one_correction_can_be_had_alone():
    queue = [job for n, user in enumerate(("ann", "bob", "cat")) for job in jobs(user, 20, cluster=n + 1)]

    plan = decide([pslot("slot1@a", 11)], queue, "NEGOTIATOR_CORRECTIONS = fill-slots")

    assert sorted(counts(plan).values()) == [3, 3, 3]


def test_a_negligible_share_does_not_protect_a_last_claim():
    pool = [claimed(ad, "nice") for ad in slots(2)]
    memory = accounts(nice={"factor": 1e10})
    assert counts(decide(pool, jobs("ann", 2), "PREEMPTION_REQUIREMENTS = true", memory=memory)) == {"ann": 2}


def test_many_equals_with_negligible_shares_leave_each_other_alone():
    queue = [job for number in range(1, 9) for job in jobs(f"user{number}", cluster=number)]
    assert not decide([claimed(slots(1)[0], "user0")], queue, "PREEMPTION_REQUIREMENTS = true").evictions
