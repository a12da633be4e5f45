import pytest

from negotiator.model.plan import Cause, Reason
from tests.cycle.gangs.world import MERGING, SPONSORED, World, gang, members, racks, racks_of
from tests.cycle.scenario import NOW, claimed, decide, jobs, pslot, reasons, slots

EARLY = "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true\n"


def busy(pool, ages, cluster=1):
    """The first slots run a guest's jobs, which began so many seconds ago."""
    taken = [
        claimed(ad, "guest", f"{cluster}.{n}", JobStart=NOW - age)
        for n, (ad, age) in enumerate(zip(pool, ages, strict=False))
    ]
    return taken + pool[len(taken) :]


def running(text, cluster=1):
    return [job.updated({"JobStatus": 2}) for job in members(text, "guest", cluster, "old")]


def victims(plan):
    return {eviction.job: eviction.reason for eviction in plan.evictions}


def test_free_room_is_used_first_and_then_the_least_work_is_lost():
    plan = decide(busy(slots(4, Rank=SPONSORED), [900, 10, 50]), [gang("Replicas = 3", "sponsor")])

    assert victims(plan) == {"1.1": Cause.RANK, "1.2": Cause.RANK}
    assert plan.gangs[0].reason is Reason.RETIREMENT


def test_the_domain_and_the_victims_are_chosen_together():
    pool = busy(racks(2, 2, Rank=SPONSORED), [1, 1000, 30, 40])

    plan = decide(pool, [gang("Replicas = 2; Pack = { [ By = TARGET.Rack ] }", "sponsor")])

    assert racks_of(plan) == "bb"


@pytest.mark.parametrize(
    "wish", ["Replicas = 4; MinAvailable = 2", "Replicas = 2; Pack = [ By = Rack; Required = false ]"]
)
def test_nobody_is_evicted_for_a_preference_or_for_members_beyond_the_minimum(wish):
    pool = racks(2, 2, Rank=SPONSORED)

    plan = decide(busy(pool[::2], [5, 5]) + pool[1::2], [gang(wish, "sponsor")])

    assert (racks_of(plan), plan.evictions) == ("ab", ())


def test_each_role_has_only_its_own_right_to_evict():
    pool = busy(slots(2, Rank='TARGET.GangRole == "vip"'), [5, 5])

    assert decide(pool, [gang('Roles = { [ Name = "vip" ], [ Name = "plain" ] }')]).evictions == ()


def test_members_share_the_room_of_one_wide_victim():
    world = World([pslot("slot1@a", 4, Rank=SPONSORED)], MERGING)
    world.submit(jobs("guest", cpus=4))
    world.cycle()
    world.submit([gang("Replicas = 4", "sponsor")])

    world.cycle(after=10)

    assert (world.count(7), world.evicted) == (4, ["1.0"])
    assert world.stands_still()


@pytest.mark.parametrize(("size", "evicted"), [(4, 4), (6, 0)])
def test_priority_takes_no_more_from_a_submitter_than_it_has_beyond_its_share(size, evicted):
    plan = decide(busy(slots(8), [5] * 8), [gang(f"Replicas = {size}")], "PREEMPTION_REQUIREMENTS = true")

    assert list(victims(plan).values()) == [Cause.PRIORITY] * evicted


def test_what_one_submitter_cannot_spare_is_taken_from_another():
    pool = busy(slots(6), [5] * 6) + [claimed(ad, "bob", JobStart=NOW - 900) for ad in slots(6, "z")]

    plan = decide(pool, [gang("Replicas = 4")], "PREEMPTION_REQUIREMENTS = true")

    assert sorted(eviction.submitter[0] for eviction in plan.evictions) == ["b", "b", "g", "g"]


@pytest.mark.parametrize("policy", ["", EARLY])
def test_room_is_held_while_victims_retire_and_all_members_start_together(policy):
    world = World(slots(3, Rank=SPONSORED, MaxJobRetirementTime=600, MachineMaxVacateTime=0), policy)
    world.submit(jobs("guest", 2))
    world.cycle()
    world.submit([gang("Replicas = 3", "sponsor"), *jobs("guest", 5, 2)])

    for _ in range(9):
        plan = world.cycle(after=60)
        assert plan.gangs[0].reason is Reason.RETIREMENT
        assert sorted(world.running) == ["1.0", "1.1"]
    world.cycle(after=60)

    assert sorted(world.running) == ["7.0", "7.1", "7.2"]
    assert world.stands_still()


@pytest.mark.parametrize("sponsor", [jobs("sponsor", cluster=7), members("Replicas = 1", "sponsor")])
class TestARunningGangAsVictim:
    def test_it_goes_whole_if_it_falls_below_its_minimum(self, sponsor):
        plan = decide(
            busy(slots(1, Rank=SPONSORED) + slots(2, "safe"), [5] * 3), running("Replicas = 3") + sponsor
        )

        assert victims(plan) == {"1.0": Cause.RANK, "1.1": Cause.GANG, "1.2": Cause.GANG}
        assert {eviction.by for eviction in plan.evictions} == {"7.0"}

    def test_it_stays_if_it_can_spare_the_member(self, sponsor):
        plan = decide(
            busy(slots(3, Rank=SPONSORED), [5] * 3), running("Replicas = 3; MinAvailable = 2") + sponsor
        )

        assert list(victims(plan).values()) == [Cause.RANK]

    def test_only_the_inner_gang_goes_if_the_others_suffice(self, sponsor):
        pairs = """Roles = { [ Name = "pair"; Replicas = 2; MinAvailable = 1;
                               Roles = { [ Name = "w"; Replicas = 2 ] } ] }"""

        plan = decide(busy(slots(1, Rank=SPONSORED) + slots(3, "safe"), [5] * 4), running(pairs) + sponsor)

        assert victims(plan) == {"1.0": Cause.RANK, "1.1": Cause.GANG}

    def test_a_lone_job_is_the_cheaper_victim(self, sponsor):
        pool = busy(slots(3, Rank=SPONSORED), [50] * 3) + busy(
            slots(1, "z", Rank=SPONSORED), [100], cluster=2
        )

        assert list(victims(decide(pool, running("Replicas = 3") + sponsor))) == ["2.0"]

    def test_it_starts_again_only_when_all_of_it_fits(self, sponsor):
        world = World(slots(3, Rank=SPONSORED))
        world.submit([gang("Replicas = 3", "guest", 1, "old")])
        world.cycle()
        world.submit(sponsor)

        world.cycle(after=10)

        assert world.stands_still()
        assert (list(world.running), reasons(world.plan)["1.0"]) == (["7.0"], Reason.GANG_NO_ROOM)
        world.finish("7.0")
        world.cycle()
        assert world.count(1) == 3


def test_one_running_gang_is_evicted_where_that_is_cheaper_than_many_lone_jobs():
    pool = busy(slots(30, Rank=SPONSORED), [10] * 30) + busy(
        slots(30, "z", Rank=SPONSORED), [20] * 30, cluster=2
    )

    plan = decide(pool, [*running("Replicas = 30"), gang("Replicas = 25", "sponsor")])

    assert set(victims(plan)) == {f"1.{proc}" for proc in range(30)}


def test_lone_jobs_take_the_slots_of_a_gang_that_falls_anyway_before_they_break_another():
    ids = ["1.0", "2.0", "1.1", "2.1"]
    pool = [claimed(ad, "guest", job) for ad, job in zip(slots(4, Rank=SPONSORED), ids, strict=True)]
    queue = running("Replicas = 2") + running("Replicas = 2", cluster=2) + jobs("sponsor", 2, cluster=3)
    assert victims(decide(pool, queue)) == {"1.0": Cause.RANK, "1.1": Cause.RANK}


def test_lone_jobs_stop_at_the_last_member_that_a_gang_can_spare():
    ids = ["1.0", "1.1", "1.2", "2.0"]
    pool = [claimed(ad, "guest", job) for ad, job in zip(slots(4, Rank=SPONSORED), ids, strict=True)]
    queue = running("Replicas = 3; MinAvailable = 2") + jobs("sponsor", 2, cluster=3)
    assert victims(decide(pool, queue)) == {"1.0": Cause.RANK, "2.0": Cause.RANK}
