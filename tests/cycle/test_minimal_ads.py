"""Ads as a person writes them to try something out: with only the attributes that matter."""

import pytest

from classads.ad import ClassAd
from negotiator.model.plan import Reason
from negotiator.workloads.defaults import with_submit_defaults
from tests.cycle.gangs.world import MERGING, SPONSORED, members
from tests.cycle.scenario import STOCK, counts, decide, jobs, pairs, reasons


def ad(text):
    return ClassAd(f"[ {text} ]")


def machine(name, text=""):
    return ad(f'Name = "{name}"; Cpus = 1; Requirements = true; Rank = {SPONSORED}; {text}')


def guest_on(name, text=""):
    return machine(name, f'RemoteUser = "guest@example.org"; CurrentRank = 0; {text}')


def four_claims(*retirements):
    """Their parent has no `Child...` lists."""
    return [machine("slot1@a", "PartitionableSlot = true; Cpus = 0")] + [
        guest_on(f"slot1_{number}@a", f"DynamicSlot = true; RetirementTimeRemaining = {left}")
        for number, left in enumerate(retirements, 1)
    ]


def test_a_slot_with_a_user_and_no_state_is_charged_to_that_user():
    pool = [guest_on("a"), guest_on("b"), machine("c"), machine("d")]
    assert counts(decide(pool, jobs("guest", 4) + jobs("zed", 4, cluster=2))) == {"zed": 2}


def test_dynamic_slots_are_merged_although_their_parent_does_not_list_them():
    plan = decide(four_claims(900, 900, 0, 0), jobs("sponsor", cpus=2), MERGING)
    assert pairs(plan) == {"1.0": "slot1@a"}
    assert [eviction.slot for eviction in plan.evictions] == ["slot1_3@a", "slot1_4@a"]


def test_a_gang_merges_them_too():
    plan = decide(four_claims(900, 900, 0, 0), members("RequestCpus = 2", "sponsor"), MERGING)
    assert [eviction.slot for eviction in plan.evictions] == ["slot1_3@a", "slot1_4@a"]


def test_nobody_is_evicted_from_a_dynamic_slot_that_the_job_does_not_fit():
    plan = decide(four_claims(0, 0, 0, 0), jobs("sponsor", cpus=2))
    assert not plan.matches and not plan.evictions


def test_a_job_that_could_merge_claims_once_they_retire_is_told_so():
    plan = decide(four_claims(900, 900, 900, 0), jobs("sponsor", cpus=2), MERGING)
    assert reasons(plan) == {"1.0": Reason.RETIREMENT}


def test_a_victim_is_named_by_the_running_job_that_names_its_slot():
    running = jobs("guest", cluster=3, JobStatus=2, RemoteHost="a")
    (eviction,) = decide([guest_on("a")], running + jobs("sponsor")).evictions
    assert eviction.job == "3.0"


def test_a_gang_reserves_a_slot_whose_claims_have_no_ads():
    pool = [machine("slot1@a", "PartitionableSlot = true; Cpus = 3; TotalSlotCpus = 4")]
    plan = decide(pool, members("Replicas = 4") + jobs("zed"))
    assert [reservation.slots for reservation in plan.reservations] == [("slot1@a",)]
    assert reasons(plan)["1.0"] is Reason.RESERVED


def test_an_ad_with_roles_and_no_type_is_a_gang():
    pair = ad('Name = "pair"; ClusterId = 1; Owner = "ann"; Roles = { [ Name = "w"; Replicas = 2 ] }')
    assert pairs(decide([machine("a"), machine("b")], [pair])) == {"1.0": "a", "1.1": "b"}
    assert not decide([machine("a")], [pair]).matches


@pytest.mark.parametrize("policy", ["", STOCK])
@pytest.mark.parametrize("filled_in", [lambda job: job, with_submit_defaults])
@pytest.mark.parametrize("asks", ["RequestCpus = 8", "RequestMemory = 4096", "RequestGpus = 1"])
def test_a_job_with_no_requirements_goes_only_where_it_fits(asks, filled_in, policy):
    job = filled_in(ad(f'ClusterId = 1; ProcId = 0; Owner = "ann"; {asks}'))
    small, large = machine("small", "Memory = 1024"), machine("large", "Cpus = 8; Memory = 4096; Gpus = 1")
    assert reasons(decide([small], [job], policy)) == {"1.0": Reason.TOO_BIG}
    assert pairs(decide([small, large], [job], policy)) == {"1.0": "large"}
