"""Gangs of ordinary jobs, on startds and schedds that know nothing of gangs."""

import os
import signal
from contextlib import contextmanager

import pytest

from tests.pools.htcondor.conftest import startds_are_up
from tests.pools.htcondor.private_pool import PROMPT, SUITES, private_pool, until
from tests.pools.htcondor.test_negotiating import ONE_STATIC, STATIC, claims

pytestmark = pytest.mark.htcondor

PARTITIONABLE = 'NEGOTIATOR_SLOT_CONSTRAINT = SlotType != "Static"\n'


def gang(name, size):
    return f'+GangName = "{name}"\n+GangSize = {size}\n'


def spread(jobs):
    starts = [job["JobCurrentStartDate"] for job in jobs]
    return max(starts) - min(starts)


def test_members_start_together_and_an_oversized_gang_starts_none(pool, negotiate):
    oversized = pool.submit("alice", gang("huge", 9), count=9)
    plain = pool.submit("alice")  # unfenced, what is left of its slot would go to members
    pool.await_idle_jobs(10)
    daemon = negotiate(PARTITIONABLE)
    pool.running(plain, 1)

    cluster = pool.submit("bob", gang("ring", 7), count=7)

    assert spread(pool.running(cluster, 7)) <= 2  # although four share a slot that has one claim id
    assert [row["gang"] for row in daemon.client.matches()] == [None, *["ring"] * 7]
    assert not pool.jobs(f"ClusterId == {oversized} && JobCurrentStartDate =!= undefined")
    assert "For gangs: NEGOTIATOR_FENCE_ALL = true" in daemon.log
    assert "WARNING" not in daemon.log.replace("WARNING Staying root", "")  # only root can reach tmp_path


def test_a_lost_claim_is_replaced_and_a_gap_that_stays_undoes_the_gang(pool, negotiate):
    roles = '{ [ Name = "ps" ], [ Name = "worker"; Replicas = 2 ] }'
    lines = (
        f'+Gang = [ Name = "train"; Roles = {roles} ]\n+GangRole = ifThenElse(ProcId == 0, "ps", "worker")'
    )
    cluster = pool.submit("alice", lines, count=3)
    daemon = negotiate(f"{STATIC}GANG_REPAIR_TIME = 3")
    members = pool.running(cluster, 3)
    assert spread(members) <= 2

    pool.run("condor_vacate_job", "-fast", f"{cluster}.2")

    until(lambda: len(daemon.client.matches()) == 4)
    assert pool.running(cluster, 3)[:2] == members[:2]

    pool.run("condor_hold", f"{cluster}.1")

    pool.running(cluster, 0)
    undone = until(lambda: rows if len(rows := daemon.client.evictions()) == 2 else None)
    assert {(row["job"], row["reason"]) for row in undone} == {(f"{cluster}.{n}", "gang") for n in (0, 2)}


def test_a_gang_that_evicts_starts_when_its_last_victim_has_gone(pool, negotiate):
    two_slots = "NEGOTIATOR_SLOT_CONSTRAINT = SlotID == 1\nNEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true"
    guest = pool.submit("bob", "+Guarantee = 8")
    daemon = negotiate(two_slots)
    (victim,) = pool.running(guest, 1)
    claims(pool, 1)  # until the collector knows too

    cluster = pool.submit("alice", gang("pair", 2) + '+VO = "sponsor"', count=2)

    members = pool.running(cluster, 2)
    assert spread(members) <= 2
    assert members[0]["JobCurrentStartDate"] - victim["JobCurrentStartDate"] >= 7
    assert [row["job"] for row in daemon.client.evictions()] == [f"{guest}.0"]


def test_a_member_that_a_schedd_starts_on_an_older_claim_is_vacated(pool, negotiate):
    plain = pool.submit("carol")
    daemon = negotiate(ONE_STATIC)
    pool.running(plain, 1)
    cluster = pool.submit("carol", gang("late", 2), count=2)

    pool.run("condor_rm", plain)

    (row,) = until(daemon.client.evictions)
    assert (row["job"], row["reason"]) == (f"{cluster}.0", "gang")
    pool.running(cluster, 0)


def test_a_gang_that_finds_a_startd_down_starts_whole_elsewhere(pool, negotiate):
    west_first = """
        NEGOTIATOR_SLOT_CONSTRAINT = SlotType != "Static" || regexp("east", Name)
        NEGOTIATOR_PRE_JOB_RANK = regexp("west", Name) + (SlotType != "Static")
    """
    cluster = pool.submit("alice", gang("ring", 7), count=7)  # it fits east only if we free what we carved
    pool.await_idle_jobs(7)
    with pool.paused("condor_master"):  # it would start the startd again
        os.kill(*pool.processes("-local-name startd2"), signal.SIGKILL)
        daemon = negotiate(west_first)

        assert spread(pool.running(cluster, 7)) <= 2

    assert "Could not divide slot4@west@localhost: it hung up" in daemon.log
    assert ["east" in row["slot"] for row in daemon.client.matches()] == [True] * 7
    until(lambda: startds_are_up(pool))


@contextmanager
def one_machine(suite, config, directory):
    """A pool of one partitionable slot, and our daemon."""
    machine = "DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD\nNUM_CPUS = 6\nMEMORY = 6000\n"
    with private_pool(suite, PROMPT + machine + config, directory) as pool:
        daemon = pool.daemon(directory).start()
        try:
            until(lambda: pool.slots() and pool.attempt("condor_q").returncode == 0)
            yield pool, daemon
        finally:
            daemon.stop()
            print(daemon.log)


@pytest.mark.parametrize("suite", SUITES)
def test_with_a_consumption_policy_one_slot_takes_a_whole_gang_at_once(suite, tmp_path):
    with one_machine(suite, "CONSUMPTION_POLICY = true", tmp_path) as (pool, _):
        cluster = pool.submit("alice", gang("ring", 5), count=5)

        assert spread(pool.running(cluster, 5)) <= 2


@pytest.mark.parametrize("suite", SUITES)
def test_slots_carved_for_matches_that_the_schedd_drops_are_freed(suite, tmp_path):
    choosy = "START_VANILLA_UNIVERSE = SLOT.DynamicSlot =!= true\nMAX_CLAIM_ALIVES_MISSED = 1"
    with one_machine(suite, choosy, tmp_path) as (pool, daemon):
        pool.submit("alice", gang("pair", 2), count=2)
        until(lambda: len(pool.slots()) == 3)
        daemon.stop()

        until(lambda: len(pool.slots()) == 1)
        assert not pool.jobs("JobCurrentStartDate =!= undefined")


@pytest.mark.parametrize("suite", SUITES)
def test_a_gang_still_starts_on_a_startd_that_refuses_our_claims_alone(suite, tmp_path):
    with one_machine(suite, "START = TARGET.StartdSendsAlives =!= false", tmp_path) as (pool, daemon):
        cluster = pool.submit("alice", gang("pair", 2), count=2)

        pool.running(cluster, 2)
        assert daemon.log.count("it refused the claim") >= 2
