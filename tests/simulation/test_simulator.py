"""What a simulation measures, on scenarios small enough to work out by hand."""

import pytest

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.simulation import queue
from tests.cycle.scenario import claimed, pslot, slot
from tests.simulation.scenario import ONE_SLOT, SPONSORED, START, gang, job, simulate, static, stays


@pytest.mark.parametrize("slots", [static(1) + "NUM_CPUS = 2\n", "NUM_CPUS = 2\n"], ids=["static", "divided"])
def test_an_evicted_job_starts_afresh_and_its_work_is_lost(slots):
    wide = "RequestCpus = 2"
    run = simulate(slots + SPONSORED, job("d0", 0, 1000, wide), job("cms", 300, 200, wide))
    assert stays(run, "d0") == [(0, 300), (500, 1500)]
    pool, guest = run.pool, run.vos["d0"]
    assert (pool.completed, pool.evictions, pool.most_evictions_of_one_job) == (2, 1, 1)
    assert (pool.lost_cpu_seconds, pool.useful_cpu_seconds, pool.utilization) == (600, 2400, 1)
    assert (guest.wait_median, run.vos["cms"].wait_median) == (200, 0)


def test_shares_are_received_and_due():
    run = simulate(ONE_SLOT + SPONSORED, job("cms", 0, 3000), job("d0", 0, 1000))
    assert run.vos["cms"].share_received == 0.75
    assert run.vos["cms"].share_due == pytest.approx(3000 / 2 / 4000)


def test_a_slow_job_holds_its_slot_until_it_is_killed():
    guest = job("d0", 0, 1000, "SimulatedVacateTime = 500")
    run = simulate(ONE_SLOT + SPONSORED + "MachineMaxVacateTime = 30", guest, job("cms", 100, 10))
    assert stays(run, "cms") == [(130, 140)]


def test_a_policy_can_count_a_jobs_starts():
    policy = ONE_SLOT + SPONSORED + "MAXJOBRETIREMENTTIME = 5000 * TARGET.NumJobStarts"
    run = simulate(policy, job("d0", 0, 1000), job("cms", 100, 100), job("cms", 400, 100))
    assert stays(run, "d0") == [(0, 100), (200, 1200)]


def test_cycles_keep_the_distance_that_the_policy_asks_for():
    run = simulate(static(2) + "NEGOTIATOR_CYCLE_DELAY = 20", job("a", 0, 100), job("b", 5, 100))
    assert stays(run, "b") == [(20, 120)]


def test_a_gang_waits_for_room_for_all_and_falls_whole():
    ads = job("a", 0, 100), gang("ml", 10, 1000, "Replicas = 3"), job("cms", 500, 50)
    run = simulate(static(3) + SPONSORED, *ads)
    assert stays(run, "ml") == [(100, 500)] * 3 + [(550, 1550)] * 3
    assert run.pool.completed == 5


def test_a_parallel_job_of_a_log_is_spread_over_slots_and_counts_once():
    run = simulate(static(4), job("a", 0, 100, "RequestCpus = 3; SimulatedParallel = true"))
    assert (run.pool.jobs, run.pool.completed, run.pool.useful_cpu_seconds) == (1, 1, 300)


def test_jobs_that_can_never_run_are_reported_with_their_reasons():
    policy = static(2) + 'START = TARGET.Owner != "banned" && time() > 0'
    run = simulate(
        policy,
        job("a", 0, 100),
        job("a", 0, 100, "RequestCpus = 64"),
        job("a", 0, 100, "Requirements = false"),
        job("banned", 0, 100),
        gang("ml", 0, 100, "Replicas = 3"),
    )
    reasons = {each: group.reason for group in run.unfinished for each in group.jobs}
    assert reasons == {"1.1": "too-big", "1.2": "job-requirements", "1.3": "slot-requirements"} | {
        f"2.{member}": "gang-no-room" for member in range(3)
    }
    assert (run.pool.completed, run.pool.never_ran, run.ended_at - START) == (1, 6, 100)
    assert run.cycles < 10


def test_a_match_that_the_slot_always_refuses_ends_the_run():
    run = simulate(ONE_SLOT + "START = LastHeardFrom - EnteredCurrentState > 100", job("a", 0, 100))
    assert "refused when it claims" in run.unfinished[0].detail


def test_a_job_that_is_evicted_without_end_is_given_up(monkeypatch):
    monkeypatch.setattr(queue, "MOST_EVICTIONS_IN_A_STALL", 12)
    run = simulate(ONE_SLOT + "PREEMPT = time() - JobStart >= 10", job("a", 0, 100))
    assert (run.pool.evictions, run.unfinished[0].reason) == (12, "thrash")


def test_a_job_that_overruns_its_limit_is_held():
    run = simulate(ONE_SLOT, job("a", 0, 100, "AllowedExecuteDuration = 40"))
    assert (stays(run, "a"), run.pool.completed, run.unfinished[0].reason) == ([(0, 40)], 0, "held")


def test_jobs_that_repeat_an_id_all_run():
    same = job("a", 0, 10, "ClusterId = 5; ProcId = 0")
    assert simulate(ONE_SLOT, same, same).pool.completed == 2


@pytest.mark.parametrize("runtime", ["-5", '"long"', "1e300"])
def test_a_run_time_must_be_seconds(runtime):
    with pytest.raises(InputError, match=r"job 1\.0 has SimulatedRuntime = "):
        simulate(ONE_SLOT, job("a", 0, runtime))


def test_given_slots_keep_the_rules_that_the_policy_does_not_set():
    slots = [slot("slot1@a", Rank='TARGET.Owner == "cms"', MaxJobRetirementTime=0)]
    ads = job("d0", 0, 1000), job("cms", 300, 200)
    assert simulate("", *ads, slots=slots).pool.evictions == 1
    assert simulate("RANK = 0", *ads, slots=slots).pool.evictions == 0
    assert simulate("MAXJOBRETIREMENTTIME = 2000", *ads, slots=slots).pool.evictions == 0
    assert simulate('START = TARGET.Owner == "cms"', *ads, slots=slots).pool.never_ran == 1


def test_given_slots_start_empty():
    child = claimed(slot("slot1_1@a", 3, DynamicSlot=True), "bob")
    slots = [pslot("slot1@a", 1), child, claimed(slot("slot1@b"), "bob")]
    run = simulate("", job("a", 0, 10, "RequestCpus = 4"), job("a", 0, 10), slots=slots)
    assert (run.capacity.cpus, stays(run, "a")) == (5, [(0, 10)] * 2)


def test_slots_of_one_name_are_refused():
    with pytest.raises(InputError, match="2 slots are named x"):
        simulate("", job("a", 0, 10), slots=[ClassAd({"Name": "x"})] * 2)
