from collections import Counter
from random import Random

import pytest

from classads.parser import parse
from negotiator.model.plan import Reason
from negotiator.model.snapshot import Abilities
from negotiator.pools.startd import events
from tests.cycle.gangs.world import World, detail, gang, members, racks, racks_of
from tests.cycle.scenario import (
    STOCK,
    accounts,
    claimed,
    counts,
    decide,
    jobs,
    pairs,
    pslot,
    reasons,
    slot,
    slots,
)

BY_RACK = "Pack = { [ By = TARGET.Rack ] }"
TWO_NODES = parse("{ [ Cpus = 4; Memory = 4096 ], [ Cpus = 4; Memory = 4096 ] }")


def test_a_role_leaves_alone_the_slots_that_only_another_can_use():
    pool = [slot("slot1@a", Gpu=True), slot("slot1@b")]
    roles = 'Roles = { [ Name = "any"; Rank = TARGET.Gpu ], [ Name = "gpu"; Requirements = TARGET.Gpu ] }'

    plan = decide(pool, [gang(roles)])

    assert [(m.job, m.slot, m.gang, m.role) for m in sorted(plan.matches, key=lambda m: m.job)] == [
        ("7.0", "slot1@b", "train", "any"),
        ("7.1", "slot1@a", "train", "gpu"),
    ]


@pytest.mark.parametrize("policy", ["", STOCK])
def test_members_of_different_sizes_fill_machines_exactly(policy):
    roles = """Roles = { [ Name = "a"; Replicas = 20; RequestCpus = 4 ],
                         [ Name = "b"; Replicas = 40; RequestCpus = 3 ] }"""

    plan = decide([pslot(f"slot1@n{n}", 10) for n in range(20)], [gang(roles)], policy)

    assert (len(plan.matches), plan.shares[0].usage) == (60, 200)


def test_fractions_of_a_cpu_add_up_exactly():
    assert len(decide([pslot("slot1@a", 1)], [gang("Replicas = 10; RequestCpus = 0.1")]).matches) == 10


def test_requests_must_fit_whatever_the_requirements_say():
    pool = slots(2, Requirements=True)

    assert reasons(decide(pool, [gang("Replicas = 2; RequestCpus = 2")]))["7.0"] is Reason.TOO_BIG
    assert reasons(decide(pool, [gang("Replicas = 2; RequestFpgas = 1")]))["7.0"] is Reason.TOO_BIG


def test_requirements_are_checked_on_what_earlier_members_leave():
    pool = [pslot(f"slot1@n{n}", 4, Requirements="MY.Cpus > 2") for n in range(3)]

    plan = decide(pool, [gang("Replicas = 6")])

    assert list(Counter(pairs(plan).values()).values()) == [2, 2, 2]
    assert decide(pool, [gang("Replicas = 7")]).matches == ()


def test_a_pool_that_delivers_one_match_a_slot_is_obeyed_and_nothing_is_reserved():
    one_each = Abilities(matches_per_slot={"slot1@a": 1, "slot1@b": 1})

    plan = decide([pslot("slot1@a", 4), pslot("slot1@b", 4)], [gang("Replicas = 3")], abilities=one_each)

    assert (plan.matches, plan.reservations, reasons(plan)["7.0"]) == ((), (), Reason.GANG_NO_ROOM)


def test_members_beyond_the_minimum_start_as_they_fit_and_join_the_domain():
    world = World(racks(3, 2))
    world.submit(jobs("bob", Requirements='TARGET.Name == "slot1@a0"'))
    world.cycle()
    world.submit([gang(f'Replicas = 5; MinAvailable = 2; Rank = TARGET.Rack == "a"; {BY_RACK}')])

    assert racks_of(world.cycle()) == "aa"
    assert reasons(world.plan)["7.4"] is Reason.TOPOLOGY
    world.finish("1.0")
    assert racks_of(world.cycle()) == "a"
    assert world.plan.gangs[0].domains == {"Rack": "a"}
    assert world.stands_still()


def test_an_optional_role_that_fits_nowhere_holds_up_nobody():
    roles = (
        'Roles = { [ Name = "work"; Replicas = 2 ], [ Name = "extra"; MinAvailable = 0; RequestGpus = 1 ] }'
    )

    assert list(pairs(decide(slots(3), [gang(roles)]))) == ["7.0", "7.1"]


def test_a_minimum_on_the_gang_counts_members_of_any_role():
    roles = 'Roles = { [ Name = "a"; Replicas = 3; RequestGpus = 1 ], [ Name = "b"; Replicas = 3 ] }'

    assert len(decide(slots(4), [gang(f"MinAvailable = 3; {roles}")]).matches) == 3
    assert decide(slots(4), [gang(f"MinAvailable = 4; {roles}")]).matches == ()


def test_the_tightest_domain_is_chosen_and_an_undefined_one_is_none():
    plan = decide(racks(9, 2, 4, 3, 8, 7, 6) + slots(3), [gang(f"Replicas = 3; {BY_RACK}")])

    assert racks_of(plan) == "ddd"


def test_a_gang_that_fits_no_domain_is_told_how_near_it_comes():
    plan = decide(racks(2, 3), [gang(f"Replicas = 4; {BY_RACK}")])

    assert reasons(plan)["7.0"] is Reason.TOPOLOGY
    assert "4 places in one Rack, and the best, b, has 3, 1 short" in detail(plan)


@pytest.mark.parametrize("rule", [BY_RACK, "Spread = { [ By = TARGET.Rack ] }"])
def test_a_domain_that_no_slot_has_is_named(rule):
    assert "no slot has a value for Rack" in detail(decide(slots(2), [gang(f"Replicas = 2; {rule}")]))


def test_a_shortage_names_its_roles_and_resource():
    roles = 'Roles = { [ Name = "a"; Replicas = 2; RequestCpus = 3 ], [ Name = "b"; Replicas = 3 ] }'

    plan = decide([pslot("slot1@a", 8)], [gang(roles)])

    assert "roles a and b need 9 CPUs, and the slots for them have 8, 1 short" in detail(plan)


@pytest.mark.parametrize(("sizes", "expected"), [((2, 5, 4), "cccc"), ((1, 3, 2), "bbbc")])
def test_a_preferred_pack_is_kept_if_it_can_be_and_else_uses_few_domains(sizes, expected):
    plan = decide(racks(*sizes), [gang("Replicas = 4; Pack = { [ By = TARGET.Rack; Required = false ] }")])

    assert racks_of(plan) == expected


def test_a_spread_keeps_within_its_skew_and_counts_full_domains():
    spread = "Spread = { [ By = TARGET.Rack ] }"
    pool = racks(4, 4, 1)
    busy = [*pool[:-1], claimed(pool[-1], "bob")]

    assert racks_of(decide(pool, [gang(f"Replicas = 5; {spread}")])) == "aabbc"
    assert reasons(decide(pool, [gang(f"Replicas = 6; {spread}")]))["7.0"] is Reason.TOPOLOGY
    assert reasons(decide(busy, [gang(f"Replicas = 3; {spread}")]))["7.0"] is Reason.TOPOLOGY


def test_a_preferred_spread_is_as_even_as_it_can_be():
    plan = decide(racks(9, 9, 1), [gang("Replicas = 7; Spread = { [ By = TARGET.Rack; Required = false ] }")])

    assert racks_of(plan) == "aaabbbc"


def test_each_inner_gang_is_whole_and_in_a_domain_of_its_own():
    inner = 'Roles = { [ Name = "leader" ], [ Name = "worker"; Replicas = 2 ] }'
    roles = f'Roles = {{ [ Name = "group"; Replicas = 4; MinAvailable = 2; {inner}; {BY_RACK} ] }}'

    plan = decide(racks(4, 2, 7), [gang(roles)])

    rack_of = {job: name[6] for job, name in pairs(plan).items()}
    assert "".join(rack_of[f"7.{proc}"] for proc in range(9)) == "aaacccccc"
    assert len(rack_of) == 9


def test_plain_jobs_that_carry_a_gang_ad_inherit_from_their_role():
    carried = parse(
        '[ Name = "g"; Roles = { [ Name = "ps"; Requirements = TARGET.Rack == "b" ],'
        ' [ Name = "w"; Replicas = 2 ] } ]'
    )
    workers, ps = (
        jobs("ann", 2, 1, Gang=carried, GangRole="w"),
        jobs("ann", 1, 2, Gang=carried, GangRole="ps"),
    )

    assert set(reasons(decide(racks(2, 1), workers)).values()) == {Reason.GANG_INCOMPLETE}
    assert pairs(decide(racks(2, 1), workers + ps))["2.0"] == "slot1@b0"


def test_members_of_one_role_may_differ():
    queue = [
        job
        for n, cpus in enumerate((4, 1, 2))
        for job in jobs("ann", 1, n + 1, cpus, GangName="g", GangSize=2)
    ]

    assert pairs(decide([slot("slot1@a", 2), slot("slot1@b", 1)], queue)) == {
        "2.0": "slot1@b",
        "3.0": "slot1@a",
    }


def test_gangs_of_one_name_but_different_owners_stay_apart():
    queue = jobs("ann", 1, 1, GangName="g", GangSize=2) + jobs("bob", 1, 2, GangName="g", GangSize=2)

    assert decide(slots(2), queue).matches == ()


def test_the_last_member_of_an_elastic_gang_starts_after_the_others_have_finished():
    world = World(slots(2))
    world.submit([gang("Replicas = 3; MinAvailable = 2")])
    world.cycle()
    world.finish("7.0", "7.1")

    assert list(pairs(world.cycle())) == ["7.2"]


def test_a_member_that_has_finished_is_not_waited_for():
    world = World(slots(3))
    world.submit([gang("Replicas = 3")])
    world.cycle()
    world.finish("7.0")
    world.cycle()

    world.configure(slots(2))
    world.send(events.Restarted())
    world.cycle()

    assert sorted(world.running) == ["7.1", "7.2"]


@pytest.mark.parametrize(
    "malformed",
    [
        [gang('Roles = { [ Name = "a"; StartsAfter = { "a" } ] }')],
        jobs("ann", 1, 7, GangName="g"),
        jobs("ann", 1, 7, GangName="g", GangSize=2) + jobs("ann", 1, 8, GangName="g", GangSize=1),
    ],
)
def test_a_malformed_gang_is_refused_and_the_cycle_goes_on(malformed):
    plan = decide(slots(3), malformed + jobs("bob"))

    assert list(pairs(plan)) == ["1.0"]
    assert detail(plan).startswith("Malformed gang")
    assert plan.gangs[0].detail == detail(plan)


def test_a_gang_may_overrun_its_slice_but_only_with_its_minimum():
    plan = decide(slots(10), [gang("Replicas = 9; MinAvailable = 7"), *jobs("bob", 10)])

    assert counts(plan) == {"ann": 7, "bob": 3}


def test_a_gang_waits_while_its_submitter_is_past_its_share():
    pool = [claimed(ad, "ann") for ad in slots(6, "busy")] + slots(4)

    plan = decide(pool, [gang("Replicas = 2"), *jobs("bob", 10)])

    assert (counts(plan), plan.reservations) == ({"bob": 4}, ())


@pytest.mark.parametrize("stock", ["", STOCK])
@pytest.mark.parametrize(
    ("policy", "attribute", "memory", "reason"),
    [
        ("", "", accounts(ann={"ceiling": 3}), Reason.CEILING),
        ("GROUP_NAMES = a\nGROUP_QUOTA_a = 3", 'AccountingGroup = "a.ann"', accounts(), Reason.QUOTA),
        ("SEAT_LIMIT = 3", 'ConcurrencyLimits = "seat"', accounts(), Reason.CONCURRENCY_LIMIT),
    ],
)
def test_a_gang_never_overruns_a_hard_limit(stock, policy, attribute, memory, reason):
    pool = [pslot("slot1@a", 8)]
    rigid = decide(pool, [gang(f"Replicas = 4; {attribute}")], stock + policy, memory=memory)
    elastic = decide(
        pool, [gang(f"Replicas = 6; MinAvailable = 2; {attribute}")], stock + policy, memory=memory
    )

    assert (rigid.matches, rigid.reservations, reasons(rigid)["7.0"]) == ((), (), reason)
    assert (len(elastic.matches), reasons(elastic)["7.5"]) == (3, reason)


def test_each_member_fits_one_numa_node():
    pool = [pslot("slot1@a", 8, NumaNodes=TWO_NODES)]
    numa = 'NumaPolicy = "single-numa"'

    assert {m.numa_node for m in decide(pool, [gang(f"Replicas = 2; RequestCpus = 3; {numa}")]).matches} == {
        0,
        1,
    }
    assert decide(pool, [gang(f"RequestCpus = 5; {numa}")]).matches == ()
    assert decide(pool, [gang(f'RequestCpus = 5; {numa}; NumaResources = "memory"')]).matches


def test_a_plain_job_fits_one_numa_node_beside_those_of_earlier_cycles():
    world = World([pslot("slot1@a", 8, NumaNodes=TWO_NODES)])
    for cluster, cpus in enumerate((3, 3, 2, 1, 5), 1):
        world.submit(jobs("ann", 1, cluster, cpus, NumaPolicy="single-numa"))
        plan = world.cycle()

    assert sorted(world.running) == ["1.0", "2.0", "4.0"]
    assert reasons(plan) == {"3.0": Reason.BUSY, "5.0": Reason.TOO_BIG}
    assert plan.gangs == ()


def test_a_search_that_reaches_its_bound_says_so(monkeypatch):
    rng = Random(1)
    sizes = [rng.randrange(52, 98, 2) for _ in range(36)]
    roles = ", ".join(f'[ Name = "r{n}"; RequestCpus = {size} ]' for n, size in enumerate(sizes))
    odd_sized = [pslot(f"slot1@n{n}", sum(sizes) // 12 // 2 * 2 + 1) for n in range(11)]
    pool = [*odd_sized, pslot("slot1@z", sum(sizes) - sum(ad["Cpus"] for ad in odd_sized))]

    ad = gang(f"Roles = {{ {roles} }}")
    assert decide(pool, [ad]).unmatched[0].permanent

    monkeypatch.setattr("negotiator.cycle.gang_search.solver.MAX_VARIABLES", 100)
    plan = decide(pool, [ad], "RESERVATION_MAX_COUNT = 0")

    assert (plan.unmatched[0].gave_up, plan.unmatched[0].permanent) == (True, False)
    assert "reached its step bound" in detail(plan)


def test_the_plan_is_the_same_in_any_input_order():
    inner = f'[ Name = "group"; Replicas = 3; Roles = {{ [ Name = "w"; Replicas = 2 ] }}; {BY_RACK} ]'
    pool, queue = racks(3, 3, 4, 2), members(f'Roles = {{ [ Name = "ps" ], {inner} }}') + jobs("bob", 4)

    plans = [decide(Random(n).sample(pool, len(pool)), Random(n).sample(queue, len(queue))) for n in range(4)]

    assert len(plans[0].matches) == 11
    assert all(plan == plans[0] for plan in plans)


def test_later_members_keep_a_spread_even_over_the_domains_of_roles_that_are_placed():
    roles = """Roles = { [ Name = "a"; Requirements = TARGET.Rack == "a" ],
                         [ Name = "b"; Replicas = 4; MinAvailable = 1; Requirements = Rack == "b" ] }"""
    world = World(racks(1, 4))
    world.submit([gang(f"{roles}; Spread = {{ [ By = TARGET.Rack ] }}")])

    assert racks_of(world.cycle()) == "abb"
    assert world.stands_still()


def test_a_member_that_wants_an_untouched_slot_goes_first_wherever_it_is_written():
    roles = '[ Name = "small" ], [ Name = "big"; RequestCpus = 3; Requirements = TARGET.Cpus >= 4 ]'
    assert len(decide([pslot("slot1@a", 4)], members(f"Roles = {{ {roles} }}")).matches) == 2


def test_members_that_each_want_an_untouched_slot_still_share_it_with_others():
    roles = (
        '[ Name = "any"; Replicas = 2 ], [ Name = "first"; Replicas = 2; Requirements = TARGET.Cpus >= 4 ]'
    )
    plan = decide([pslot("slot1@a", 4), pslot("slot1@b", 4)], members(f"Roles = {{ {roles} }}"))
    assert sorted(match.slot for match in plan.matches if match.role == "first") == ["slot1@a", "slot1@b"]


@pytest.mark.parametrize(("machines", "matched"), [(40, 40), (39, 0)])
def test_many_members_that_each_want_an_untouched_slot(machines, matched):
    pool = [pslot(f"slot1@n{number}", 64) for number in range(machines)]
    plan = decide(pool, members("Replicas = 40; Requirements = TARGET.Cpus == 64"))
    assert len({match.slot for match in plan.matches}) == matched
    assert matched or "it needs 40 places, and the slots for it have 39" in detail(plan)
