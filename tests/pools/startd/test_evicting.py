import pytest

from negotiator.model.jobs import JobKey
from negotiator.model.plan import Cause
from negotiator.pools.startd import events
from tests.pools.startd.scenario import SPONSORED, T0, Pool, eviction, match


def sponsor(job="2.0", victims=("slot1_1@a",), slot="slot1@a", **details):
    return match(job, slot, **{"owner": "sponsor", "cpus": 4} | details, victims=victims)


def full_pool(policy="", **guest):
    pool = Pool(SPONSORED + policy)
    pool.plan(match("1.0", cpus=4, **guest))
    return pool


def two_guests():
    """1.0 retires at 100, and 1.1 at 150."""
    pool = Pool(SPONSORED)
    pool.plan(match("1.0", cpus=2))
    pool.at(50)
    pool.plan(match("1.1", cpus=2))
    return pool


def test_a_guest_retires_gets_sigterm_then_sigkill_and_the_sponsor_starts():
    pool = full_pool()
    pool.at(20)
    assert pool.plan(sponsor()) == ["Retiring 1.0", "Booked 2.0"]
    assert pool.says("slot1_1@a", "Activity", "RetirementTimeRemaining") == ("Retiring", 80)
    assert pool.says("slot1_1@a", "PreemptingUser", "PreemptingRank") == ("sponsor@x", 1)
    assert pool.says("slot1@a", "ChildRetirementTimeRemaining") == ([80],)
    assert (pool.deadline, pool.at(89), pool.at(90)) == (90, [], ["Terminate 1.0"])
    assert pool.says("slot1_1@a", "State", "Activity", "Requirements") == ("Preempting", "Vacating", False)
    assert (pool.deadline, pool.at(100)) == (100, ["Kill 1.0"])
    assert pool.exit("1.0") == ["EvictionEnded 1.0", "Requeue 1.0", "Start 2.0"]
    record = pool.actions[0].record
    assert (record.submitter, record.by, record.by_submitter) == ("guest@x", "2.0", "sponsor@x")
    assert (record.reason, record.rule) == (Cause.RANK, "RANK 1 beats 0")
    assert (record.retirement, record.lost_cpu_seconds) == (100, 400)
    assert pool.says("slot1_1@a", "JobId", "CurrentRank") == ("2.0", 1)
    assert pool.deadline is None


def test_past_its_retirement_a_guest_gets_sigterm_at_once_and_all_its_time_to_vacate():
    pool = full_pool()
    pool.at(500)
    assert pool.plan(sponsor()) == ["Retiring 1.0", "Booked 2.0", "Terminate 1.0"]
    assert pool.deadline == 510


@pytest.mark.parametrize(
    ("policy", "job", "signals"),
    [
        ("", {"MaxJobRetirementTime": 40}, [(30, "Terminate"), (40, "Kill")]),
        ("", {"MaxJobRetirementTime": 4000}, [(90, "Terminate"), (100, "Kill")]),
        ("", {"MaxJobRetirementTime": '"long"'}, [(90, "Terminate"), (100, "Kill")]),
        ("", {"JobMaxVacateTime": 3}, [(97, "Terminate"), (100, "Kill")]),
        ("", {"JobMaxVacateTime": 60}, [(40, "Terminate"), (100, "Kill")]),
        ("WANT_VACATE = false", {}, [(100, "Kill")]),
        ("MAXJOBRETIREMENTTIME = 25 * Cpus + TARGET.Extra", {"Extra": 7}, [(97, "Terminate"), (107, "Kill")]),
    ],
)
def test_when_the_signals_come(policy, job, signals):
    pool = full_pool(policy, **job)
    pool.plan(sponsor())
    for seconds, signal in signals:
        assert (pool.deadline, pool.at(seconds)) == (seconds, [f"{signal} 1.0"])


def test_a_job_cannot_stay_past_its_retirement_by_asking_for_time_to_vacate():
    pool = full_pool(JobMaxVacateTime=9999)
    assert "Terminate 1.0" in pool.plan(sponsor())
    assert pool.deadline == 100


def test_a_guest_that_ends_while_it_retires_has_finished():
    pool = full_pool()
    pool.plan(sponsor())
    assert pool.exit("1.0") == ["Spared 1.0", "Finished 1.0", "Start 2.0"]


def test_the_first_victim_cannot_take_back_the_room_while_the_second_retires():
    pool = two_guests()
    pool.plan(sponsor(victims=["slot1_1@a", "slot1_2@a"]))
    pool.at(90)
    assert pool.exit("1.0") == ["EvictionEnded 1.0", "Requeue 1.0"]
    assert pool.says("slot1@a", "Cpus") == (0,)
    [waiting] = pool.machine.in_flight()
    assert (waiting.job.id, waiting.cost, waiting.victims, waiting.takes) == ("2.0", 4, ("slot1_2@a",), {})
    assert pool.plan(match("1.0", cpus=2)) == ["Refused 1.0"]
    pool.at(140)
    assert pool.exit("1.1") == ["EvictionEnded 1.1", "Requeue 1.1", "Start 2.0"]
    assert pool.machine.in_flight() == ()


def test_removing_the_sponsor_spares_the_victims_that_have_had_no_signal():
    pool = two_guests()
    pool.plan(sponsor(victims=["slot1_1@a", "slot1_2@a"]))
    pool.at(90)
    assert pool.cancel("2.0") == ["Refused 2.0", "Spared 1.1"]
    assert pool.says("slot1_2@a", "Activity", "PreemptingUser") == ("Busy", None)
    assert pool.at(1000) == ["Kill 1.0"]


@pytest.mark.parametrize(
    ("policy", "slot"), [("SLOT_TYPE_0_PARTITIONABLE = false\nNUM_SLOTS = 1", "slot1@a"), ("", "slot1_1@a")]
)
def test_a_claimed_slot_can_itself_be_matched(policy, slot):
    pool = full_pool(policy)
    pool.plan(sponsor(slot=slot, victims=[slot]))
    pool.at(90)
    assert pool.exit("1.0") == ["EvictionEnded 1.0", "Requeue 1.0", "Start 2.0"]
    assert pool.says(slot, "JobId", "Cpus") == ("2.0", 4)


def test_a_job_that_replaced_the_victim_since_the_snapshot_is_left_alone():
    pool = full_pool()
    stale = events.Planned([sponsor()], [eviction("1.0", "slot1_1@a", "2.0")])
    pool.exit("1.0")
    pool.plan(match("3.0", cpus=4))
    assert pool.send(stale) == ["Refused 2.0"]
    pool.exit("3.0")
    assert pool.send(stale) == ["Start 2.0"]


@pytest.mark.parametrize("victims_of_second", [["slot1_1@a"], []])
def test_one_wide_victim_makes_room_for_several_matches(victims_of_second):
    pool = full_pool()
    answers = pool.plan(sponsor(cpus=2), sponsor("3.0", victims_of_second, cpus=2), sponsor("4.0", cpus=1))
    assert answers == ["Retiring 1.0", "Booked 2.0", "Booked 3.0", "Refused 4.0"]
    assert pool.exit("1.0")[-2:] == ["Start 2.0", "Start 3.0"]


def test_a_match_that_only_shared_the_room_cannot_keep_the_victim_retiring():
    pool = full_pool()
    pool.plan(sponsor(cpus=2), match("3.0", cpus=2))
    assert pool.cancel("2.0") == ["Refused 2.0", "Spared 1.0", "Refused 3.0"]


def test_a_job_of_higher_rank_takes_the_place_of_the_one_that_waits():
    pool = full_pool("RANK = TARGET.Class ?: 0")
    pool.plan(sponsor(Class=1))
    assert pool.plan(sponsor("3.0", Class=1)) == ["Refused 3.0"]
    assert pool.plan(sponsor("4.0", Class=2)) == ["Refused 2.0", "Spared 1.0", "Retiring 1.0", "Booked 4.0"]
    assert pool.exit("1.0")[-1] == "Start 4.0"


def test_a_gang_starts_together_when_its_last_victim_is_gone():
    pool = Pool(SPONSORED + "NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1 = 50%")
    pool.plan(match("1.0"))
    gang = sponsor("2.0", ["slot1@a"], cpus=1, gang="g"), sponsor("2.1", [], "slot2@a", cpus=1, gang="g")
    assert pool.plan(*gang) == ["Retiring 1.0", "Booked 2.0", "Booked 2.1"]
    assert pool.says("slot2@a", "State", "Requirements") == ("Matched", False)
    assert pool.plan(match("3.0", "slot2@a")) == ["Refused 3.0"]
    assert pool.exit("1.0")[-2:] == ["Start 2.0", "Start 2.1"]


def test_removing_one_member_frees_all_that_its_gang_held():
    pool = Pool(SPONSORED)
    pool.plan(match("1.0", cpus=2))
    pool.plan(sponsor("2.0", cpus=2, gang="g"), sponsor("2.1", [], cpus=2, gang="g"))
    assert pool.says("slot1@a", "Cpus") == (0,)
    assert pool.cancel("2.1") == ["Refused 2.0", "Refused 2.1", "Spared 1.0"]
    assert pool.says("slot1@a", "Cpus") == (2,)


def test_held_room_is_given_up_when_a_victim_will_not_die():
    pool = full_pool()
    pool.plan(sponsor())
    assert pool.actions[-1].expires_at == T0 + 250
    pool.at(90), pool.at(100)
    assert (pool.deadline, pool.at(250)) == (250, ["Refused 2.0"])


def test_the_rest_of_a_victims_gang_goes_only_if_the_victim_is_evicted():
    def doomed():
        pool = two_guests()
        pool.plan(sponsor(cpus=2), evictions=[eviction("1.1", "slot1_2@a", "2.0", Cause.GANG)])
        return pool

    assert doomed().cancel("2.0") == ["Refused 2.0", "Spared 1.0", "Spared 1.1"]
    assert doomed().exit("1.0") == ["Spared 1.0", "Finished 1.0", "Start 2.0", "Spared 1.1"]
    pool = doomed()
    pool.at(90)
    assert pool.exit("1.0") == ["EvictionEnded 1.0", "Requeue 1.0", "Start 2.0"]
    assert pool.at(140) == ["Terminate 1.1"]


def test_nobody_is_evicted_for_a_match_that_is_refused():
    pool = two_guests()
    rest = [eviction("1.1", "slot1_2@a", "2.0", Cause.GANG)]
    assert pool.plan(sponsor(cpus=3), evictions=rest) == ["Refused 2.0"]


def test_a_plan_can_evict_for_nobody():
    pool = full_pool()
    assert pool.plan(evictions=[eviction("1.0", "slot1_1@a", reason=Cause.GANG)]) == ["Retiring 1.0"]
    assert pool.at(90) == ["Terminate 1.0"]


def test_preempt_evicts_by_policy_after_the_retirement():
    pool = full_pool("PREEMPT = time() - JobStart > 30")
    assert (pool.at(30), pool.deadline, pool.at(35)) == ([], 35, ["Retiring 1.0"])
    assert pool.at(90) == ["Terminate 1.0"]
    assert pool.exit("1.0") == ["EvictionEnded 1.0", "Requeue 1.0"]
    record = pool.actions[0].record
    assert (record.reason, record.by) == (Cause.POLICY, None)
    assert "time() - JobStart > 30" in record.rule


def test_preempt_by_the_time_of_day_is_looked_at_again(utc):
    pool = full_pool(f"PREEMPT = dayTime() > relTime({T0 % 86400 + 30})")
    assert (pool.at(30), pool.at(35)) == ([], ["Retiring 1.0"])


def test_a_retirement_that_reads_the_clock_is_kept_up_to_date():
    pool = full_pool("MAXJOBRETIREMENTTIME = ifThenElse(TotalJobRunTime < 20, 1000, 0)")
    pool.plan(sponsor())
    assert (pool.at(15), pool.at(20)) == ([], ["Terminate 1.0"])


def test_a_removed_job_has_no_retirement_and_is_not_requeued():
    pool = full_pool()
    assert (pool.cancel("1.0"), pool.cancel("1.0")) == (["Terminate 1.0"], [])
    assert (pool.deadline, pool.at(10)) == (10, ["Kill 1.0"])
    assert pool.exit("1.0") == ["Stopped 1.0"]
    assert JobKey("1.0") not in pool.machine.registry.running


def test_kill_cuts_the_time_to_vacate_short():
    pool = full_pool('KILL = Activity == "Vacating" && time() - EnteredCurrentActivity >= 5')
    pool.plan(sponsor())
    assert (pool.at(90), pool.deadline, pool.at(95)) == (["Terminate 1.0"], 95, ["Kill 1.0"])


@pytest.mark.parametrize(("preempt", "reason"), [("true", "too big"), ("false", None)])
def test_want_hold_holds_only_what_preempt_evicts(preempt, reason):
    pool = full_pool(f'PREEMPT = {preempt}\nWANT_HOLD = true\nWANT_HOLD_REASON = "too big"')
    pool.plan(sponsor())
    pool.at(90)
    assert pool.exit("1.0")[:2] == ["EvictionEnded 1.0", "Requeue 1.0"]
    assert pool.actions[1].hold_reason == reason


@pytest.mark.parametrize(
    ("gang", "rest"),
    [
        ({"GangSize": 2}, ["Retiring 1.1"]),
        ({"GangSize": 1}, []),
        ({"GangSize": 2, "TerminationDelay": 600}, []),
    ],
)
def test_preempt_evicts_the_rest_of_a_gang_that_it_takes_below_its_minimum(gang, rest):
    pool = Pool(SPONSORED + "PREEMPT = TARGET.ProcId == 0")
    pool.plan(*(match(job, gang="g", GangName='"g"', **gang) for job in ("1.0", "1.1")))
    assert pool.at(90) == ["Terminate 1.0"]
    assert pool.exit("1.0")[: 2 + len(rest)] == ["EvictionEnded 1.0", "Requeue 1.0", *rest]
    reasons = [action.record.reason for action in pool.actions if hasattr(action, "record")]
    assert reasons == [Cause.POLICY] + [Cause.GANG] * len(rest)
