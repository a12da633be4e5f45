"""Cycles in which nothing could change are skipped, and no others."""

from random import Random

import pytest

from negotiator.simulation.shortcuts import slot_sampler
from negotiator.simulation.shortcuts.backlog import Backlog
from negotiator.simulation.shortcuts.cycle_skipper import CycleSkipper
from negotiator.simulation.shortcuts.job_sampler import JobSampler
from negotiator.simulation.shortcuts.oversized import OversizedJobs
from negotiator.simulation.small_cycle.negotiator import SmallNegotiator
from tests.cycle.scenario import pslot, slot
from tests.simulation.scenario import ONE_SLOT, SPONSORED, START, gang, job, simulate, static, stays

DAY = 86400
DELAY = "use POLICY : DelayedGuestStart(200)\n"
POLICIES = {
    "retirement": static(3) + SPONSORED + "MAXJOBRETIREMENTTIME = 500",
    "early": static(3)
    + SPONSORED
    + "MAXJOBRETIREMENTTIME = 900\nNEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true",
    "delay": "NUM_CPUS = 3\n" + SPONSORED + DELAY,
    "window": "NUM_CPUS = 3\n" + SPONSORED + "START = time() % 900 < 200",
    "rank-by-age": static(3) + "RANK = time() - TARGET.QDate > 700",
    "priority": static(3)
    + "PRIORITY_HALFLIFE = 600\nPREEMPTION_REQUIREMENTS = RemoteUserPrio > 1.2 * SubmitterUserPrio",
    "guards": static(3) + SPONSORED + "EVICTED_JOB_GUARANTEE = 300\nMAX_EVICTIONS_PER_HOUR = 3",
}


@pytest.fixture
def engine_only(monkeypatch):
    monkeypatch.setattr(SmallNegotiator, "negotiate", lambda *_: None)


def test_a_long_wait_costs_no_cycles():
    run = simulate(ONE_SLOT, job("a", 0, 300 * DAY), job("b", 1, 10))
    assert stays(run, "b") == [(300 * DAY, 300 * DAY + 10)]
    assert run.cycles < 6


def test_the_end_of_a_retirement_is_not_missed():
    policy = ONE_SLOT + SPONSORED + "use POLICY : GuaranteedRunTime"
    run = simulate(policy, job("d0", 0, 3 * DAY), job("cms", 600, 10))
    assert stays(run, "cms") == [(2 * DAY, 2 * DAY + 10)]
    assert run.cycles < 10


@pytest.mark.parametrize("slots", [ONE_SLOT, "NUM_CPUS = 1\n"], ids=["static", "partitionable"])
def test_a_start_delay_counts_from_when_the_room_came_free(slots):
    ads = job("cms", 0, 1000), job("d0", 1100, 50), job("d0", 5000, 50)
    assert stays(simulate(slots + SPONSORED + DELAY, *ads), "d0") == [(1220, 1270), (5000, 5050)]


def test_a_short_window_days_away_is_not_missed():
    opens = START + 6 * DAY
    run = simulate(ONE_SLOT + f"START = time() >= {opens} && time() < {opens + 600}", job("a", 0, 10))
    assert stays(run, "a") == [(6 * DAY, 6 * DAY + 10)]
    assert run.cycles < 5


def test_a_job_may_wait_for_its_own_hour():
    run = simulate(ONE_SLOT, job("a", 0, 10, "Requirements = time() - QDate >= 7200"))
    assert stays(run, "a") == [(7200, 7210)]


@pytest.mark.parametrize("policy", POLICIES)
def test_skipping_changes_nothing(policy, monkeypatch):
    dice = Random(policy)
    ads = [job(vo, dice.randrange(1500), dice.randrange(100, 1200)) for vo in ("d0", "d0", "cms", "bio") * 2]
    ads.append(gang("ml", dice.randrange(1500), 300, "Replicas = 2"))
    skipping = simulate(POLICIES[policy], *ads)
    monkeypatch.setattr(CycleSkipper, "next_useful_cycle", lambda self, plan, *_: plan.now + 60)
    plodding = simulate(POLICIES[policy], *ads)
    assert skipping.pool.completed == 10
    assert skipping.job_runs == plodding.job_runs
    assert skipping.cycles <= plodding.cycles


FULL_POOLS = {
    "static": static(3),
    "partitionable": "NUM_CPUS = 3\n" + SPONSORED,
    "groups": static(3) + "GROUP_NAMES = big\nGROUP_QUOTA_big = 2\nGROUP_ACCEPT_SURPLUS = true",
    "stock": static(3) + SPONSORED + "NEGOTIATOR_CORRECTIONS = none",
    **{name: POLICIES[name] for name in ("retirement", "rank-by-age", "guards")},
}


@pytest.mark.parametrize("policy", FULL_POOLS)
def test_sparing_the_engine_changes_nothing(policy, monkeypatch):
    dice = Random(policy)
    more = ("", "", 'AccountingGroup = "big.ann"', "RequestMemory = 1000000")
    owners = ("d0", "d0", "cms", "bio") * 5
    ads = [job(vo, dice.randrange(1500), dice.randrange(100, 1200), dice.choice(more)) for vo in owners]
    plans, negotiate = [], SmallNegotiator.negotiate
    monkeypatch.setattr(
        SmallNegotiator, "negotiate", lambda *args: plans.append(negotiate(*args)) or plans[-1]
    )
    spared = simulate(FULL_POOLS[policy], *ads)
    monkeypatch.setattr(SmallNegotiator, "negotiate", lambda *_: None)
    monkeypatch.setattr(OversizedJobs, "may_be_waiting", lambda *_: True)
    assert spared == simulate(FULL_POOLS[policy], *ads)
    assert any(plans)


@pytest.mark.parametrize("slots", [static(2), "NUM_CPUS = 2\n"], ids=["static", "partitionable"])
def test_a_cycle_need_not_see_all_of_a_backlog(slots, monkeypatch):
    dice = Random(1)
    ads = [job(vo, dice.randrange(200), dice.randrange(50, 300)) for vo in ("d0", "d0", "cms", "bio") * 10]
    ads += [job("big", 0, 10, "RequestCpus = 3")] * 9 + [job("picky", 0, 10, "Requirements = false")] * 9
    abridged = simulate(slots + SPONSORED, *ads)
    monkeypatch.setattr(Backlog, "enough", lambda self, job: None)
    whole = simulate(slots + SPONSORED, *ads)
    assert (abridged.job_runs, abridged.vos) == (whole.job_runs, whole.vos)
    assert [len(group.jobs) for group in abridged.unfinished] == [9, 9]


def all_different(seed, count):
    dice = Random(seed)
    sizes = "RequestMemory = 2 * MemoryUsage; MemoryUsage = {}; RequestDisk = {}; AllowedExecuteDuration = {}"
    return [
        job(dice.choice(("d0", "d0", "d0", "cms")), number, dice.randrange(30, 60), more)
        for number in range(count)
        for more in [sizes.format(*(dice.randrange(100, 2200) for _ in range(3)))]
    ]


@pytest.mark.parametrize("policy", ["", SPONSORED, "START = TARGET.RequestMemory > 1000"])
@pytest.mark.usefixtures("engine_only")
def test_stand_ins_for_jobs_of_different_sizes_change_nothing(policy, monkeypatch):
    policy = "NUM_CPUS = 3\nMEMORY = 4000\nNEGOTIATOR_CYCLE_DELAY = 30\n" + policy
    abridged = simulate(policy, *all_different(1, 12))
    monkeypatch.setattr(JobSampler, "jobs", lambda self: list(self._backlog.shown()))
    whole = simulate(policy, *all_different(1, 12))
    assert (abridged.job_runs, abridged.vos, abridged.unfinished) == (
        whole.job_runs,
        whole.vos,
        whole.unfinished,
    )


@pytest.mark.usefixtures("engine_only")
def test_a_cycle_judges_few_of_the_jobs_that_differ_only_in_size(monkeypatch):
    judged, refine = [], JobSampler.refine
    monkeypatch.setattr(
        JobSampler, "refine", lambda self, plan: judged.append(plan.counts["requests"]) or refine(self, plan)
    )
    simulate(ONE_SLOT + "MEMORY = 9000", *all_different(1, 20))
    assert max(judged) <= 5  # of two users the first job and the copies, and a newcomer


@pytest.mark.parametrize("kind", [slot, pslot])
@pytest.mark.parametrize("policy", ["", "use POLICY : Spread", "NEGOTIATOR_CORRECTIONS = none"])
def test_a_cycle_need_not_see_all_unused_slots(kind, policy, monkeypatch):
    dice = Random(1)
    slots = [kind(f"slot1@n{number:02}", dice.choice((2, 4))) for number in range(30)]
    ads = [
        job(vo, 100 * dice.randrange(6), dice.randrange(50, 900), f"RequestCpus = {dice.randint(1, 4)}")
        for vo in ("d0", "d0", "cms", "bio") * 7
    ]
    abridged = simulate(policy + "\n" + SPONSORED, *ads, slots=slots)
    monkeypatch.setattr(slot_sampler, "_DISTINGUISHING", {"requirements"})
    whole = simulate(policy + "\n" + SPONSORED, *ads, slots=slots)
    assert (abridged.job_runs, abridged.vos) == (whole.job_runs, whole.vos)


@pytest.mark.parametrize("limit", [3, 1000, DAY + 7])
def test_preempt_is_noticed_at_the_first_poll_that_could(limit):
    policy = ONE_SLOT + f"PREEMPT = time() - JobStart > {limit} && TARGET.NumJobStarts == 0"
    run = simulate(policy, job("a", 0, 2 * DAY))
    assert stays(run, "a")[0] == (0, limit + 5 - limit % 5)


def test_a_retirement_that_shrinks_with_time_is_not_missed():
    policy = ONE_SLOT + SPONSORED + f"MAXJOBRETIREMENTTIME = time() < {START + 6000} ? 1000000 : 0"
    assert stays(simulate(policy, job("d0", 0, DAY), job("cms", 60, 10)), "cms") == [(6000, 6010)]
