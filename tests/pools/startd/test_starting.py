import pytest
from attrs import evolve

from negotiator.pools.startd import events
from tests.pools.startd.scenario import T0, Pool, match

STATIC = "NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1 = 50%\n"


def test_a_job_carves_a_dynamic_slot_and_gives_it_back():
    pool = Pool()
    assert pool.plan(match("1.0", cpus=3)) == ["Start 1.0"]
    pool.at(30)
    assert pool.says("slot1@a", "State", "Cpus", "Memory", "ChildCpus") == ("Unclaimed", 1, 3996, [3])
    assert pool.says("slot1@a", "ChildName", "ChildRemoteUser") == (["slot1_1@a"], ["guest@x"])
    assert pool.says("slot1_1@a", "State", "Activity", "JobId", "SlotWeight") == ("Claimed", "Busy", "1.0", 3)
    assert pool.says("slot1_1@a", "JobStart", "TotalJobRunTime", "LastHeardFrom") == (T0, 30, T0 + 30)
    assert pool.says("slot1_1@a", "DynamicSlot", "PartitionableSlot") == (True, None)
    assert pool.exit("1.0") == ["Finished 1.0"]
    assert list(pool.ads) == ["slot1@a"]
    assert pool.says("slot1@a", "Cpus", "EnteredCurrentState") == (4, T0)


def test_a_static_slot_is_claimed_whole_and_is_idle_from_when_its_job_ends():
    pool = Pool(STATIC)
    assert pool.plan(match("1.0"), match("2.0")) == ["Start 1.0", "Refused 2.0"]
    assert pool.says("slot1@a", "State", "Cpus", "RemoteUser") == ("Claimed", 2, "guest@x")
    pool.at(50)
    pool.exit("1.0")
    assert pool.says("slot1@a", "State", "EnteredCurrentState", "RemoteUser") == ("Unclaimed", T0 + 50, None)


def test_tenths_of_a_cpu_add_up_exactly():
    pool = Pool("NUM_CPUS = 1")
    answers = pool.plan(*(match(f"1.{n}", cpus=0.1) for n in range(11)))
    assert answers == [*(f"Start 1.{n}" for n in range(10)), "Refused 1.10"]
    assert pool.says("slot1@a", "Cpus") == (0,)


def test_a_match_that_names_no_amounts_takes_what_the_job_requests():
    pool = Pool()
    pool.plan(evolve(match("1.0", cpus=2), takes={}))
    assert pool.says("slot1_1@a", "Cpus", "Memory", "Disk") == (2, 100, 1)


def test_each_gpu_goes_to_one_job_at_a_time():
    pool = Pool("MACHINE_RESOURCE_GPUs = GPU-a GPU-b GPU-c")
    pool.plan(match("1.0", gpus=1), match("2.0", gpus=1))
    pool.exit("1.0")
    assert pool.plan(match("3.0", gpus=2), match("4.0", gpus=1)) == ["Start 3.0", "Refused 4.0"]
    assert pool.says("slot1_1@a", "AssignedGPUs", "GPUs") == ("GPU-a,GPU-c", 2)
    assert pool.says("slot1@a", "AvailableGPUs", "GPUs") == ([], 0)


def test_a_claim_shows_its_account_limits_and_chosen_job_attributes():
    pool = Pool("STARTD_JOB_ATTRS = Project, RemoteUser, Rank")
    job = match("1.0", Project='"higgs"', RemoteUser='"somebody else"', Rank=99)
    pool.plan(evolve(job, submitter="cms.guest@x", limits={"db": 2, "matlab": 1}))
    assert pool.says("slot1_1@a", "AccountingGroup", "ConcurrencyLimits") == ("cms.guest@x", "db:2,matlab")
    assert pool.says("slot1_1@a", "Project", "RemoteUser", "Rank") == ("higgs", "guest@x", 0)


@pytest.mark.parametrize(
    ("policy", "stale", "why"),
    [
        ("", match("1.0", "slot9@a"), "slot9@a is gone"),
        ("", match("1.0", "slot1_1@a"), "slot1_1@a is gone"),
        ("", match("1.0", cpus=-1), "negative"),
        ("", match("1.0", cpus=5), "Requirements of slot1@a"),
        ('START = TARGET.Owner != "guest"', match("1.0"), "Requirements of slot1@a"),
        ("", match("1.0", Requirements="TARGET.HasDocker"), "job's Requirements"),
    ],
)
def test_a_match_that_no_longer_holds_is_refused(policy, stale, why):
    pool = Pool(policy)
    assert pool.plan(stale) == ["Refused 1.0"]
    assert why in pool.actions[0].why


def test_a_job_is_not_started_twice():
    pool = Pool()
    assert pool.plan(match("1.0"), match("1.0")) == ["Start 1.0", "Refused 1.0"]


def test_a_start_delay_on_last_heard_from_is_left_to_the_cycle():
    pool = Pool("START = isUndefined(LastHeardFrom) || LastHeardFrom - EnteredCurrentState > 600")
    assert pool.says("slot1@a", "Start") == (False,)
    assert pool.plan(match("1.0")) == ["Start 1.0"]


def test_start_can_read_the_lists_of_children():
    pool = Pool("START = !member(TARGET.User, ChildRemoteUser)")
    answers = pool.plan(match("1.0"), match("2.0"), match("3.0", owner="other"))
    assert answers == ["Start 1.0", "Refused 2.0", "Start 3.0"]


def test_a_gang_with_one_stale_match_takes_nothing():
    pool = Pool(STATIC)
    before = pool.machine.slot_ads()
    gang = match("1.0", "slot1@a", gang="g"), match("1.1", "slot9@a", gang="g")
    assert pool.plan(*gang) == ["Refused 1.0", "Refused 1.1"]
    assert pool.machine.slot_ads() is before


def test_gangs_of_one_name_but_two_submitters_are_apart():
    pool = Pool()
    answers = pool.plan(match("1.0", gang="g"), match("2.0", "slot9@a", gang="g", owner="other"))
    assert answers == ["Start 1.0", "Refused 2.0"]


def test_ads_stay_the_same_objects_until_something_happens_to_them():
    policy = "MAXJOBRETIREMENTTIME = 100\nPREEMPT = TotalJobRunTime > 1000"
    pool = Pool(policy)
    pool.plan(match("1.0"))
    parent, child = pool.machine.slot_ads()
    pool.at(60)
    pool.configure(policy)
    assert pool.machine.slot_ads()[0] is parent
    pool.plan(match("2.0"))
    assert pool.machine.slot_ads()[0] is not parent
    assert pool.machine.slot_ads()[1] is child


def test_a_policy_that_reads_no_clock_sets_no_deadline():
    pool = Pool('MAXJOBRETIREMENTTIME = ifThenElse(TARGET.Owner == "guest", 100, 0)\nPREEMPT = TARGET.Big')
    pool.plan(match("1.0"))
    assert pool.deadline is None


def test_events_about_unknown_jobs_and_slots_change_nothing():
    pool = Pool()
    assert pool.exit("1.0") == pool.cancel("1.0") == pool.send(events.Withdrawn(["slot1@a", "x"])) == []
    assert list(pool.ads) == ["slot1@a"]


def test_a_job_is_given_the_gpu_that_it_requires():
    pool = Pool("""
        MACHINE_RESOURCE_GPUs = small big
        GPUs_big = [ Id = "big"; Capability = 9.0 ]
        STARTD_ATTRS = GPUs_big
    """)
    pool.plan(match("1.0", gpus=1, RequireGPUs="Capability >= 8"))
    assert pool.says("slot1_1@a", "AssignedGPUs") == ("big",)
