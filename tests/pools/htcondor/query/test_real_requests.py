"""Requests with counts, and slots kept between cycles, in a real pool whose rules read nothing per job."""

import re

import pytest

from tests.pools.htcondor.private_pool import PROMPT, private_pool, until

pytestmark = pytest.mark.htcondor

SLOTS = 6
POOL = f"""{PROMPT}
DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD
NUM_CPUS = 60
MEMORY = 6000
SLOT_TYPE_1 = cpus=10
NUM_SLOTS_TYPE_1 = {SLOTS}
SLOT_TYPE_1_PARTITIONABLE = true
CLAIM_PARTITIONABLE_LEFTOVERS = false
CLAIM_WORKLIFE = 0
MASTER_BACKOFF_CONSTANT = 1
START_VANILLA_UNIVERSE = regexp("^condor", SLOT.AuthenticatedIdentity)
"""
ONE_CYCLE = "NEGOTIATOR_INTERVAL = 3000\nNEGOTIATOR_CYCLE_DELAY = 3000\n"


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    with private_pool("sid", POOL, tmp_path_factory.mktemp("grid")) as pool:
        until(lambda: len(pool.slots()) == SLOTS)
        yield pool


@pytest.fixture
def pool(grid):
    yield grid
    grid.attempt("condor_rm", "-all")
    until(lambda: len(grid.slots()) == SLOTS and not grid.jobs())
    grid.await_idle_jobs(0)


def test_the_jobs_that_start_are_the_first_in_the_schedds_order_and_are_named_rightly(pool, negotiate):
    cluster = pool.submit("alice", count=20)
    pool.run("condor_qedit", "-constraint", "ProcId % 5 == 4", "JobPrio", 10)
    pool.await_idle_jobs(20)

    daemon = negotiate(ONE_CYCLE)

    started = sorted(job["ProcId"] for job in pool.running(cluster, SLOTS))
    assert started == [0, 1, 4, 9, 14, 19]
    assert {row["job"] for row in daemon.client.matches()} == {f"{cluster}.{proc}" for proc in started}
    daemon.wait_for(f"{cluster}.17", "IdleReason =!= undefined")
    (job,) = pool.jobs(f"ClusterId == {cluster} && ProcId == 17", "AutoClusterAttrs")
    assert not {"jobprio", "procid"} & set(job["AutoClusterAttrs"].lower().split(","))


def test_a_groups_demand_is_all_its_idle_jobs_although_the_schedd_offers_twenty(pool, negotiate):
    cluster = pool.submit("bob", "accounting_group = small", 100)
    pool.await_idle_jobs(100)
    groups = "GROUP_NAMES = big, small\nGROUP_QUOTA_big = 50\nGROUP_QUOTA_small = 10\n"

    negotiate(f"{ONE_CYCLE}{groups}GROUP_ACCEPT_SURPLUS = true")

    pool.running(cluster, SLOTS)


def test_a_ceiling_binds_an_account_with_an_at_sign_in_its_user(pool, negotiate):
    daemon = negotiate()
    pool.run("condor_userprio", "-setceiling", "phys.alice@lab.example@example.org", 2)

    group = "accounting_group = phys\naccounting_group_user = alice@lab.example\nrequest_cpus = 1"
    cluster = pool.submit("alice", group, 6)

    daemon.wait_for(f"{cluster}.5", 'IdleReason == "ceiling"')
    assert {row["submitter"] for row in daemon.client.matches()} <= {"phys.alice@lab.example@example.org"}
    assert len(daemon.client.matches()) <= 2


def test_a_fenced_job_starts_under_a_rule_that_reads_the_slots_identity(pool, negotiate):
    cluster = pool.submit("alice", count=2)

    negotiate("NEGOTIATOR_FENCE_ALL = true")

    pool.running(cluster, 2)


def test_jobs_that_are_not_yet_materialized_are_not_done(pool):
    pool.submit("alice", "max_materialize = 2", 50)
    until(lambda: len(pool.jobs()) == 2)

    assert re.search(r" _ +_ +2 +50 ", pool.negotiator("q", "-allusers").stdout)


def test_the_kept_slots_outlive_a_restart_of_the_collector(pool, negotiate):
    daemon = negotiate("NEGOTIATOR_FULL_READ_INTERVAL = 0\nNEGOTIATOR_CONSIDER_PREEMPTION = false")
    pool.running(before := pool.submit("alice", count=2), 2)

    pool.run("condor_restart", "-fast", "-collector")
    until(lambda: pool.log("CollectorLog").count("STARTING UP") == 2)

    pool.running(pool.submit("bob", count=2), 2)
    pool.running(before, 2)
    metrics = daemon.client.metrics()
    assert re.search(r"^negotiator_full_reads_total [1-9]", metrics, re.M)
    assert re.search(r"^negotiator_stale_slots_total 0", metrics, re.M)


def test_a_schedd_flocks_onwards_only_for_a_submitter_whose_jobs_are_left_over(tmp_path):
    flocking = "FLOCK_TO = 127.0.0.1:1\nMIN_FLOCK_LEVEL = 0\nSCHEDD_INTERVAL = 300\nNUM_SLOTS_TYPE_1 = 10\n"
    with private_pool("sid", f"{POOL}{flocking}SLOT_TYPE_1 = cpus=1", tmp_path) as pool:
        pool.submit("alice", count=5)
        pool.submit("bob", count=9)
        pool.run("condor_restart", "-fast", "-schedd")  # else it would advertise bob minutes later
        pool.await_idle_jobs(14)
        until(lambda: len(pool.slots()) == 10)
        daemon = pool.daemon(tmp_path, ONE_CYCLE).start()
        try:
            until(lambda: pool.log("SchedLog").count("in local pool: 5 matched") == 2)
            until(lambda: "Increasing flock level for bob" in pool.log("SchedLog"))
        finally:
            daemon.stop()
        assert "Increasing flock level for alice" not in pool.log("SchedLog")
