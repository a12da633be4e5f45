"""GPUs are devices, for plain jobs and gangs alike."""

import pytest

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.model.plan import Reason
from tests.cycle.gangs.world import MERGING, SPONSORED, World, detail, gang
from tests.cycle.scenario import NOW, decide, jobs, pairs, pslot, reasons, slot

AS_SUBMITTED = "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= RequestGPUs"


def machine(name, *capabilities, **attributes):
    ids = [f"G{n}" for n in range(len(capabilities))]
    devices = {f"GPUs_{id}": ClassAd({"Capability": c}) for id, c in zip(ids, capabilities, strict=True)}
    listed = {"AvailableGPUs": parse("{" + ", ".join(devices) + "}"), "AssignedGPUs": ",".join(ids)}
    return pslot(f"slot1@{name}", 8, GPUs=len(ids), **listed, **devices, **attributes)


def needing(least, user="ann", count=1, cluster=1, **attributes):
    wish = {
        "RequestGPUs": 1,
        "GPUsMinCapability": least,
        "RequireGPUs": parse("Capability >= GPUsMinCapability"),
    }
    return jobs(user, count, cluster, **wish, **attributes)


def role(name, replicas, least):
    return f'[ Name = "{name}"; Replicas = {replicas}; RequestGPUs = 1; RequireGPUs = Capability >= {least} ]'


@pytest.mark.parametrize("requirements", [AS_SUBMITTED, "true"])
def test_a_taken_gpu_is_not_offered_again(requirements):
    plan = decide([machine("a", 6.1, 8.0)], needing(7.5, count=2, Requirements=parse(requirements)))

    assert [match.gpus for match in plan.matches] == [("GPUs_G1",)]
    assert reasons(plan) == {"1.1": Reason.BUSY}


def test_a_job_that_no_gpu_suits_is_told_so():
    (row,) = decide([machine("a", 6.1)], needing(7.5)).unmatched

    assert (row.reason, "RequireGPUs" in row.detail) == (Reason.JOB_REQUIREMENTS, True)


def test_a_match_in_flight_keeps_its_gpu_while_the_slots_ad_is_stale():
    pool, waiting = [machine("a", 6.1, 8.0)], needing(7.5, count=2) + needing(6, cluster=2)
    first = decide(pool, waiting[:1])

    assert list(pairs(decide(pool, waiting, now=NOW + 1, memory=first.memory))) == ["2.0"]


def test_the_startd_gives_the_job_the_gpu_that_the_cycle_chose():
    world = World([machine("a", 6.1, 8.0)])
    world.submit(needing(7.5))
    world.cycle()

    assert world.machine.slot_ads()[1]["AssignedGPUs"] == "G1"


def test_a_gang_that_needs_more_suitable_gpus_than_exist_can_never_run():
    plan = decide([machine("a", 6.1, 8.0), slot("slot1@b")], [gang(f"Roles = {role('w', 2, 7.5)}")])

    assert (plan.unmatched[0].permanent, plan.reservations) == (True, ())
    assert "needs 2 places" in detail(plan)


def test_less_particular_roles_leave_the_best_gpus_to_the_others():
    capabilities = (9, 8, 7, 6, 5, 4)
    world = World([machine(name, *capabilities) for name in "abcdefgh"])
    roles = ", ".join(role(f"r{least}", 8, least) for least in reversed(capabilities))
    world.submit([gang(f"Roles = {{ {roles} }}")])

    world.cycle()

    assert (world.count(7), world.refused) == (48, [])


def test_a_gang_reserves_the_gpu_that_it_waits_for():
    world = World([machine("a", 6.1, 8.0), machine("b", 6.1, 8.0)])
    world.submit(needing(7.5, "bob", AllowedExecuteDuration=600, RunsFor=600))
    world.cycle()
    world.submit([gang(f"Roles = {role('w', 2, 7.5)}")])
    assert world.cycle().reservations[0].starts_by == NOW + 600

    world.submit(needing(7.5, "bob", 2, 2))
    world.cycle(after=300)
    world.cycle(after=300)

    assert (world.count(7), world.count(2)) == (2, 0)


@pytest.mark.parametrize(
    "sponsors", [needing(7.5, "sponsor", cluster=7), [gang(f"Roles = {role('w', 1, 7.5)}", "sponsor")]]
)
def test_an_eviction_frees_the_victims_gpu(sponsors):
    world = World([machine("a", 6.1, 8.0, Rank=SPONSORED)], MERGING)
    world.submit(needing(7.5, "bob"))
    world.cycle()
    world.submit(sponsors)

    world.cycle()

    assert (world.count(7), world.evicted) == (1, ["1.0"])


@pytest.mark.parametrize("state", [{"Offline": True}, {"State": "Matched"}, {"State": "Drained"}])
def test_no_member_is_placed_on_a_slot_that_cannot_start_it_now(state):
    pool, pair = [slot("slot1@a"), slot("slot1@b", **state)], gang("Replicas = 2")

    plan = decide(pool, [pair])

    assert (plan.matches, plan.reservations, plan.unmatched[0].permanent) == ((), (), False)
    assert set(pairs(decide([*pool, slot("slot1@c")], [pair])).values()) == {"slot1@a", "slot1@c"}
