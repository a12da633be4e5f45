"""Real jobs, in a real pool whose only negotiator is ours."""

import json
import re
from collections import Counter

import pytest

from tests.pools.htcondor.private_pool import until

pytestmark = pytest.mark.htcondor

STATIC = 'NEGOTIATOR_SLOT_CONSTRAINT = SlotType == "Static"\n'
ONE_STATIC = 'NEGOTIATOR_SLOT_CONSTRAINT = Name == "slot1@east@localhost"\n'
ONE_PARTITIONABLE = 'NEGOTIATOR_SLOT_CONSTRAINT = regexp("^slot4.*east", Name)\n'


def claims(pool, count):
    """Who runs jobs, once so many run."""
    busy = 'State == "Claimed" && Activity == "Busy"'
    attributes = "Name,RemoteUser,AccountingGroup,RemoteGroup,GlobalJobId"
    return until(lambda: slots if len(slots := pool.slots(busy, attributes)) == count else None)


def test_three_users_on_two_schedds_get_their_shares_of_two_startds(pool, negotiate, tmp_path):
    factors = {"alice": 1000, "bob": 1500, "carol": 3000}
    log = tmp_path / "Accountantnew.log"
    log.write_text("".join(f"103 Customer.{u}@example.org PriorityFactor {f}\n" for u, f in factors.items()))
    pool.submit("alice", count=2)
    pool.submit("alice", count=4, schedd="second@localhost")
    pool.submit("bob", count=6, schedd="second@localhost")
    waiting = pool.submit("carol", count=6)
    pool.await_idle_jobs(18)

    daemon = negotiate(f"{STATIC}ACCOUNTANT_DATABASE_FILE = {log}")

    slots = claims(pool, 6)
    users = Counter(slot["RemoteUser"].partition("@")[0] for slot in slots)
    assert users == {"alice": 3, "bob": 2, "carol": 1}
    matched = {(row["schedd"], row["job"], row["slot"]) for row in daemon.client.matches()}
    assert matched == {(*slot["GlobalJobId"].split("#")[:2], slot["Name"]) for slot in slots}
    analysis = ("condor_q", "-better-analyze", f"{waiting}.1")
    until(lambda: re.search("Reason for last match failure: (busy|fair-share)", pool.run(*analysis)))

    (job,) = pool.jobs(f"ClusterId == {waiting} && ProcId == 5", "AutoClusterAttrs")
    significant = job["AutoClusterAttrs"].lower().split(",")
    assert "banned" in significant
    assert "procid" not in significant  # although START reads it


def test_a_job_that_names_a_vo_or_class_of_others_stays_idle_with_the_reason(pool, negotiate):
    claims_made = ('+VO = "cms"', '+VO = TARGET.Cpus > 0 ? "cms" : "mine"', '+PriorityClassName = "urgent"')
    pretenders = [pool.submit("bob", claim) for claim in claims_made]
    listed, plain = pool.submit("alice", claims_made[0]), pool.submit("bob")
    pool.await_idle_jobs(5)

    lists = "VO_USERS_cms = alice\nPRIORITY_CLASS_USERS_urgent = alice\n"
    daemon = negotiate(STATIC + lists)

    pool.running(listed, 1)
    pool.running(plain, 1)
    reasons = ("may not use the VO cms", "must be a plain string", "may not use the priority class urgent")
    for cluster, reason in zip(pretenders, reasons, strict=True):
        daemon.wait_for(f"{cluster}.0", f'JobStatus == 1 && regexp("{reason}", IdleReasonDetail)')
    assert {row["job"] for row in daemon.client.matches()} == {f"{listed}.0", f"{plain}.0"}


def test_a_sponsor_evicts_a_guest_after_its_retirement(pool, negotiate):
    guest = pool.submit("bob", "+Guarantee = 8")
    daemon = negotiate(ONE_STATIC)
    (victim,) = pool.running(guest, 1)
    claims(pool, 1)  # until the collector knows too

    sponsor = pool.submit("alice", '+VO = "sponsor"')

    (started,) = pool.running(sponsor, 1)
    assert started["JobCurrentStartDate"] - victim["JobCurrentStartDate"] >= 7  # 8, less the vacate time
    (row,) = json.loads(daemon.run("evictions", "--json").stdout)
    assert (row["job"], row["by"], row["reason"]) == (f"{guest}.0", f"{sponsor}.0", "rank")
    assert (row["slot"], row["submitter"]) == ("slot1@east@localhost", "bob@example.org")


def test_a_better_priority_merges_dynamic_slots(pool, negotiate):
    rule = "PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 2\nALLOW_PSLOT_PREEMPTION = true"
    small = pool.submit("bob", "request_cpus = 2", count=2)
    daemon = negotiate(ONE_PARTITIONABLE + rule)
    claims(pool, 2)
    pool.run("condor_userprio", "-setfactor", "bob@example.org", 100000)

    wide = pool.submit("alice", "request_cpus = 4")

    pool.running(wide, 1)
    evicted = {(row["job"], row["reason"]) for row in daemon.client.evictions()}
    assert evicted == {(f"{small}.0", "priority"), (f"{small}.1", "priority")}


def test_gpus_and_attributes_that_only_the_job_uses(pool, negotiate):
    cluster = pool.submit("alice", 'request_gpus = 2\nenvironment = "ROOM=$$(Room)"', count=3)

    daemon = negotiate('Tier = "gold"\nNEGOTIATOR_MATCH_EXPRS = Tier')

    slots = claims(pool, 2)
    assert sorted(slot["Name"] for slot in slots) == ["slot4_1@east@localhost", "slot4_1@west@localhost"]
    jobs = pool.jobs("JobStatus == 2", "MATCH_Room,MATCH_EXP_NegotiatorMatchExprTier")
    assert jobs == [{"MATCH_Room": "cellar", "MATCH_EXP_NegotiatorMatchExprTier": "gold"}] * 2
    daemon.wait_for(f"{cluster}.2", "IdleReason =!= undefined")


def test_group_quotas_and_concurrency_limits_hold(pool, negotiate):
    pool.submit("alice", "accounting_group = physics", count=4)
    pool.submit("bob", "accounting_group = biology\nconcurrency_limits = Licence", count=4)
    pool.await_idle_jobs(8)
    groups = "GROUP_NAMES = physics, biology\nGROUP_QUOTA_physics = 2\nGROUP_QUOTA_biology = 4\n"

    daemon = negotiate(f"{STATIC}{groups}LICENCE_LIMIT = 1")

    claims(pool, 3)
    daemon.wait_for_cycle()
    assert Counter(slot["RemoteGroup"] for slot in claims(pool, 3)) == {"physics": 2, "biology": 1}
    assert len(daemon.client.matches()) == 3
    table = pool.run("condor_userprio", "-grouprollup", "-quotas", "-usage")
    assert re.search(r"^physics +2\.00 .* 2 ", table, re.M), table


def test_a_parallel_job_runs(pool, negotiate):
    cluster = pool.submit("carol", "universe = parallel\nmachine_count = 3")

    daemon = negotiate(STATIC)

    pool.running(cluster, 1)
    assert all(f"#{cluster}.0#" in slot["GlobalJobId"] for slot in claims(pool, 3))
    assert [row["submitter"] for row in daemon.client.matches()] == ["DedicatedScheduler@first@localhost"] * 3


def test_a_stopped_schedd_costs_only_its_own_jobs(pool, negotiate):
    stalled = pool.submit("bob", schedd="second@localhost")
    cluster = pool.submit("alice")
    pool.await_idle_jobs(2)

    with pool.paused("-local-name schedd2"):
        daemon = negotiate(f"{STATIC}NEGOTIATOR_TIMEOUT = 3")
        pool.running(cluster, 1)
        assert "Could not read the jobs of the schedd second@localhost" in daemon.log

    assert f"second@localhost#{stalled}.0" in {
        slot["GlobalJobId"].rpartition("#")[0] for slot in claims(pool, 2)
    }


def test_a_token_suffices_and_no_secret_is_kept_or_shown(pool, negotiate):
    tokens = pool.token("negotiator-tokens", "condor@example.org", "READ", "NEGOTIATOR")
    cluster = pool.submit("alice")
    only_token = f"SEC_TOKEN_DIRECTORY = {tokens}\nSEC_PASSWORD_DIRECTORY = {tokens}/none\n"

    daemon = negotiate(f"{ONE_STATIC}{only_token}SEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS")

    pool.running(cluster, 1)
    shown = [
        daemon.run(*command).stdout for command in (("status", "-long"), ("q", "-long"), ("matches", "-json"))
    ]
    assert all(shown)
    kept = [path.read_bytes().decode("latin-1") for path in daemon.state.rglob("*") if path.is_file()]
    everything = "".join([*shown, *kept, daemon.log])
    assert (tokens / "token").read_text().strip().rpartition(".")[2] not in everything
    assert "CryptoMethods" not in everything  # every claim id and capability spells out its session's terms
