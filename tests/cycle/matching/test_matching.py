"""Decisions that the recorded cycles do not reach."""

from hypothesis import given, settings
from hypothesis import strategies as st

from classads.parser import parse
from negotiator.model.snapshot import Abilities
from tests.cycle.scenario import (
    NOW,
    STOCK,
    accounts,
    claimed,
    counts,
    decide,
    jobs,
    pairs,
    pslot,
    slot,
    slots,
)


def family(claims, free=0, **attributes):
    """A partitionable slot with one-core children: (user, seconds of retirement left) each."""
    children = [
        claimed(
            slot(f"slot1_{n}@a", DynamicSlot=True, **attributes), user, f"9.{n}", RetirementTimeRemaining=left
        )
        for n, (user, left) in enumerate(claims, 1)
    ]
    listed = ("Name", "Cpus", "Memory", "RemoteUser", "CurrentRank", "RetirementTimeRemaining")
    rollup = {f"Child{name}": [child[name] for child in children] for name in listed}
    return [pslot("slot1@a", free, **rollup, **attributes), *children]


def test_the_clock_stands_still_under_either_spelling():
    pool = slots(2, Requirements=f"time() == {NOW} && CurrentTime == {NOW}")

    assert counts(decide(pool, jobs("ann") + jobs("bob", cluster=2))) == {"ann": 1, "bob": 1}


def test_an_attribute_behind_a_false_guard_does_not_split_a_request():
    pool = slots(3, Requirements="MY.Picky =?= true && TARGET.ProcId == 7 || TARGET.RequestCpus == 1")

    assert decide(pool, jobs("ann", 50)).counts["requests"] == 1


def test_an_attribute_with_a_computed_name_does_split_it():
    pool = slots(3, Requirements='eval(strcat("TARGET.Proc", "Id")) == 7')

    assert list(pairs(decide(pool, jobs("ann", 9)))) == ["1.7"]


def test_a_long_list_of_candidates_comes_in_order():
    pool = [slot(f"slot1@n{n:03}", Speed=n * 37 % 50) for n in range(200)]

    plan = decide(pool, jobs("ann", 200, Rank="TARGET.Speed"))

    assert [match.slot for match in plan.matches] == [
        ad["Name"] for ad in sorted(pool, key=lambda ad: -ad["Speed"])
    ]


def test_only_unprotected_children_are_merged():
    pool = family([("bob", 60), ("bob", 60), ("bob", 0), ("bob", 0)], Rank='TARGET.Owner == "ann"')

    plan = decide(pool, jobs("ann", 2, cpus=2), "ALLOW_PSLOT_PREEMPTION = true")

    assert [eviction.job for eviction in plan.evictions] == ["9.3", "9.4"]
    assert pairs(plan) == {"1.0": "slot1@a"}


def test_a_merge_that_would_not_fit_evicts_nobody():
    pool = family([("bob", 60), ("bob", 0)], Rank='TARGET.Owner == "ann"')

    assert not decide(pool, jobs("ann", cpus=2), "ALLOW_PSLOT_PREEMPTION = true").evictions


def test_early_preemption_says_when_the_victim_retires():
    pool = [claimed(slot("slot1@a", Rank=1), "bob", RetirementTimeRemaining=90)]

    plan = decide(pool, jobs("ann"), "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true")

    assert [eviction.retires_at for eviction in plan.evictions] == [NOW + 90]


def test_a_plan_asks_only_what_the_pool_can_do():
    busy = claimed(slot("slot1@b", Rank=1), "bob")
    abilities = Abilities(evict=False, matches_per_slot={"slot1@a": 2, "slot1@c": 0})

    plan = decide([pslot("slot1@a", 8), busy, slot("slot1@c")], jobs("ann", 9), abilities=abilities)

    assert list(pairs(plan).values()) == ["slot1@a"] * 2


def test_round_robin_shares_scarce_machines_between_groups():
    pool = slots(10, "big", Big=True) + slots(90)
    queue = jobs("a.ann", 50, Requirements="TARGET.Big") + jobs("b.bob", 50, 2, Requirements="TARGET.Big")
    policy = "GROUP_NAMES = a, b\nGROUP_QUOTA_a = 50\nGROUP_QUOTA_b = 50\n"

    assert counts(decide(pool, queue, policy)) == {"a.ann": 10}
    assert counts(decide(pool, queue, policy + "GROUP_QUOTA_ROUND_ROBIN_RATE = 1")) == {
        "a.ann": 5,
        "b.bob": 5,
    }


def test_jobs_of_two_schedds_may_share_an_id():
    queue = [job for schedd in "xy" for job in jobs("ann", GlobalJobId=f"{schedd}#1.0#5")]

    assert [match.key for match in decide(slots(2), queue).matches] == [("1.0", "x"), ("1.0", "y")]


def test_nonsense_in_one_ad_stops_nothing_else():
    nonsense = dict.fromkeys(("Cpus", "SlotWeight", "RetirementTimeRemaining", "RemoteUser"), parse("{1}/0"))
    pool = [slot("slot1@a"), pslot("slot1@b", 1).updated(nonsense)]
    odd = jobs("bob", cluster=2, JobPrio="high", RequestCpus="many", Rank='real("nan")', ConcurrencyLimits=7)

    assert pairs(decide(pool, jobs("ann") + odd)) == {"1.0": "slot1@a"}


@settings(max_examples=120)
@given(
    machines=st.lists(st.tuples(st.sampled_from([slot, pslot]), st.integers(1, 8)), min_size=1, max_size=6),
    asks=st.lists(
        st.tuples(
            st.sampled_from(["ann", "bob", "a.cat", "b.dan"]), st.integers(1, 5), st.sampled_from([0.5, 1, 3])
        ),
        min_size=1,
        max_size=5,
    ),
    priority=st.floats(0.5, 99),
)
def test_no_slot_stays_idle_while_a_job_could_use_it(machines, asks, priority):
    pool = [make(f"slot1@n{n}", cpus) for n, (make, cpus) in enumerate(machines)]
    queue = [job for n, (user, count, cpus) in enumerate(asks) for job in jobs(user, count, n + 1, cpus)]
    policy = "GROUP_NAMES = a, b\nGROUP_QUOTA_DYNAMIC_a = 0.3\nGROUP_ACCEPT_SURPLUS = true\n"
    memory = accounts(ann={"real_priority": priority})

    decide(pool, queue, STOCK + policy, memory=memory)
    plan = decide(pool, queue, policy, memory=memory)

    free = {ad["Name"]: ad["Cpus"] for ad in pool}
    for match in plan.matches:
        free[match.slot] -= match.cost
    waiting = [job for job in queue if f"{job['ClusterId']}.{job['ProcId']}" not in pairs(plan)]
    assert all(job["RequestCpus"] > max(free.values()) for job in waiting)


def test_an_eviction_quotes_the_rank_unless_that_would_bury_the_rest():
    def rule(rank):
        held = claimed(slot("slot1@a", Rank=rank), "bob")
        return decide([held], jobs("alice"), "NEGOTIATOR_CONSIDER_PREEMPTION = true").evictions[0].rule

    assert rule("1 + 1").startswith("the slot's RANK (1 + 1) gives the new job 2,")
    assert rule(" + ".join(["1"] * 50)).startswith("the slot's RANK gives the new job 50,")
