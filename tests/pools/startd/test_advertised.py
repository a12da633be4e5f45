import pytest

from classads.errors import InputError
from negotiator.pools.startd import events
from tests.pools.startd.scenario import T0, Pool, match

RULES = 'Requirements = true; Rank = TARGET.Owner == "sponsor"; MachineMaxVacateTime = 10'


def slot(name="n", cpus=2, more=""):
    return f'[ Name = "{name}"; Cpus = {cpus}; Memory = 1000; {RULES}; {more} ]'


def parent(cpus):
    return slot("p@n", cpus, "PartitionableSlot = true")


def running(job, user="guest@x"):
    return f'State = "Claimed"; JobId = "{job}"; RemoteUser = "{user}"'


def test_a_match_survives_ads_that_do_not_show_it_yet():
    pool = Pool()
    pool.advertise(slot())
    assert pool.plan(match("1.0", "n")) == ["Start 1.0"]
    assert pool.actions[0].advertised
    pool.at(60)
    assert pool.advertise(slot()) == []
    assert pool.says("n", "State", "LastHeardFrom") == ("Claimed", T0 + 60)
    assert pool.exit("1.0", slot="n") == ["Finished 1.0"]


def test_a_job_that_the_ads_stop_showing_goes_back_to_the_queue():
    pool = Pool()
    pool.advertise(slot())
    pool.plan(match("1.0", "n"))
    assert pool.advertise(slot(more=running("1.0"))) == []
    assert pool.advertise(slot()) == ["Requeue 1.0"]


def test_a_slot_is_free_after_a_report_though_its_last_ad_was_claimed():
    pool = Pool()
    pool.advertise(slot())
    pool.plan(match("1.0", "n"))
    pool.advertise(slot(more=running("1.0")))
    pool.exit("1.0", slot="n")
    assert pool.says("n", "State", "RemoteUser") == ("Unclaimed", None)


def test_a_silent_slot_expires_and_its_job_is_requeued():
    pool = Pool("CLASSAD_LIFETIME = 60")
    pool.advertise(slot())
    pool.plan(match("1.0", "n"))
    pool.at(50)
    pool.advertise(slot())
    assert (pool.deadline, pool.at(110)) == (110, ["Requeue 1.0"])
    assert "n" not in pool.ads
    pool.plan(match("1.0"))
    assert pool.exit("1.0", slot="n") == pool.exit("1.0", slot="slot1_1@a") == []


def test_a_heartbeat_does_not_restart_a_start_delay():
    pool = Pool()
    pool.advertise(slot())
    pool.at(100)
    pool.advertise(slot())
    assert pool.says("n", "EnteredCurrentState") == (T0,)


def test_a_gang_holds_nothing_once_one_of_its_slots_is_withdrawn():
    pool = Pool()
    pool.advertise(slot("m"), slot(more=running("9.0") + "; RetirementTimeRemaining = 500"))
    pool.plan(match("1.0", "m", gang="g"), match("1.1", "n", gang="g", victims=["n"]))
    assert pool.send(events.Withdrawn(["m"])) == ["Refused 1.0", "Refused 1.1", "Spared 9.0"]


def test_a_job_that_only_the_advertiser_knows_is_evicted_but_never_queued():
    pool = Pool()
    pool.advertise(
        slot(more=running("9.0", "bob@y") + "; RetirementTimeRemaining = 50; TotalJobRunTime = 70")
    )
    assert pool.plan(match("1.0", "n", owner="sponsor", victims=["n"])) == ["Retiring 9.0", "Booked 1.0"]
    assert pool.at(40) == ["Terminate 9.0"]
    assert pool.actions[0].advertised
    assert pool.advertise(slot()) == ["EvictionEnded 9.0", "Start 1.0"]
    record = pool.actions[0].record
    assert (record.submitter, record.retirement, record.lost_cpu_seconds) == ("bob@y", 120, 220)


def test_a_kill_that_is_never_confirmed_is_taken_as_done():
    pool = Pool()
    pool.advertise(slot())
    pool.plan(match("1.0", "n"))
    pool.plan(match("2.0", "n", owner="sponsor", victims=["n"]))
    assert (pool.at(10), pool.deadline) == (["Kill 1.0"], 40)
    assert pool.at(40) == ["EvictionEnded 1.0", "Requeue 1.0", "Start 2.0"]


def test_a_job_is_counted_once_before_and_after_its_dynamic_slot_is_advertised():
    pool = Pool()
    pool.advertise(parent(8))
    pool.plan(match("1.0", "p@n", cpus=3))
    assert pool.says("p@n", "Cpus", "ChildName") == (5, ["p_1@n"])
    assert pool.advertise(parent(5), slot("p_7@n", 3, running("1.0"))) == []
    assert pool.says("p@n", "Cpus", "ChildName") == (5, ["p_7@n"])
    assert pool.exit("1.0", slot="p_7@n") == ["Finished 1.0"]
    assert pool.says("p@n", "Cpus") == (8,)


def test_a_foreign_dynamic_slot_may_take_the_name_that_the_pool_had_chosen():
    pool = Pool()
    pool.advertise(parent(8))
    pool.plan(match("1.0", "p@n", cpus=3))
    assert pool.advertise(slot("p_1@n", 2, running("9.0", "bob@y"))) == []
    assert pool.says("p@n", "Cpus", "ChildRemoteUser") == (3, ["bob@y", "guest@x"])
    assert pool.says("p_2@n", "JobId") == ("1.0",)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("[ Cpus = 1 ]", "no Name"),
        (slot("slot1@a"), "own"),
        (slot("slot1_3@a"), "own"),
        (slot(cpus=-1), "-1"),
    ],
)
def test_one_bad_ad_refuses_the_whole_batch(bad, cause):
    pool = Pool()
    with pytest.raises(InputError, match=cause):
        pool.advertise(slot("good"), bad)
    assert list(pool.ads) == ["slot1@a"]


def test_a_slot_that_states_no_disk_does_not_ration_it():
    pool = Pool()
    pool.advertise(parent(2))
    assert pool.plan(match("1.0", "p@n"), match("2.0", "p@n")) == ["Start 1.0", "Start 2.0"]
    assert pool.says("p@n", "Cpus", "Disk") == (0, None)


def test_a_dynamic_slot_uses_the_custom_resources_that_only_its_parent_lists():
    pool = Pool()
    listing = 'PartitionableSlot = true; MachineResources = "Cpus Fpgas"; Fpgas = 1'
    pool.advertise(slot("p@n", 2, listing), slot("p_1@n", 1, running("9.0") + "; Fpgas = 3"))
    assert pool.says("p@n", "Fpgas", "ChildFpgas") == (1, [3])
