"""Gangs of ordinary jobs, on startds and schedds that know nothing of gangs."""

import pytest

from tests.pools.htcondor.private_pool import PROMPT, SUITES, private_pool, until
from tests.pools.htcondor.test_negotiating import ONE_STATIC, STATIC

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

    cluster = pool.submit("bob", gang("ring", 4), count=4)

    assert spread(pool.running(cluster, 4)) <= 2
    assert [row["gang"] for row in daemon.client.matches()] == [None, *["ring"] * 4]
    assert not pool.jobs(f"ClusterId == {oversized} && JobCurrentStartDate =!= undefined")
    assert "For gangs: CONSUMPTION_POLICY = true" in daemon.log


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


@pytest.mark.parametrize("suite", SUITES)
def test_with_a_consumption_policy_one_slot_takes_a_whole_gang_at_once(suite, tmp_path):
    one_machine = "DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD\nNUM_CPUS = 6\nMEMORY = 6000\n"
    with private_pool(suite, f"{PROMPT}{one_machine}CONSUMPTION_POLICY = true", tmp_path) as pool:
        until(lambda: pool.slots() and pool.attempt("condor_q").returncode == 0)
        cluster = pool.submit("alice", gang("ring", 5), count=5)
        daemon = pool.daemon(tmp_path).start()
        try:
            assert spread(pool.running(cluster, 5)) <= 2
            assert "CONSUMPTION_POLICY" not in daemon.log
        finally:
            daemon.stop()
            print(daemon.log)
