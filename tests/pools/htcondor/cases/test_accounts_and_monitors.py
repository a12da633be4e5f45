"""What monitors and `condor_userprio` read from us, and the accounts that condor_negotiator goes on from."""

import re
import time

import pytest

from tests.pools.htcondor.private_pool import PROMPT, SUITES, private_pool, until

pytestmark = pytest.mark.htcondor

CONFIG = (
    PROMPT
    + """
DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD
NUM_CPUS = 4
MEMORY = 4000
SLOT_TYPE_1 = cpus=2
NUM_SLOTS_TYPE_1 = 2
GROUP_NAMES = physics, physics.cms
GROUP_QUOTA_physics = 4
GROUP_QUOTA_physics.cms = 4
NEGOTIATOR_ATTRS = SiteName
SiteName = "T2"
"""
)
ALICE, BOB = "physics.cms.alice@example.org", "bob@example.org"
OF_GANGLIAD = """
    CandidateSlots Duration MatchRate MatchRateSustained Matches NumIdleJobs NumJobsConsidered NumSchedulers
    Period Phase1Duration Phase2Duration Phase3Duration Phase4Duration Rejections SlotShareIter TotalSlots
    TrimmedSlots SubmittersFailed
"""


def account(pool, name, *attributes):
    printed = pool.attempt("condor_userprio", "-negotiator", "-allusers", "-af", "Name", *attributes).stdout
    found = re.search(rf"^{re.escape(name)} (.*)", printed, re.M)
    return found and [None if word == "undefined" else float(word) for word in found[1].split()]


@pytest.mark.parametrize("suite", SUITES)
def test_monitors_and_a_switch_back(suite, tmp_path):
    has_leases = suite == "sid"
    with private_pool(suite, CONFIG, tmp_path) as pool:
        daemon = pool.daemon(tmp_path).start()
        try:
            pool.running(
                pool.submit("alice", "accounting_group = physics.cms\nconcurrency_limits = db", 2), 2
            )
            began = time.time()
            check_monitors(pool)
            pool.run("condor_userprio", "-setfactor", ALICE, 42.5)
            pool.run("condor_userprio", "-setceiling", BOB, 9)
            if has_leases:
                use_leases(pool)
            until(lambda: account(pool, ALICE, "WeightedAccumulatedUsage")[0] >= 20)
        finally:
            daemon.stop()
            print(daemon.log)
        time_of_stop = time.time()
        until(lambda: not pool.ads("condor_status", "-negotiator", attributes="Name"))

        pool.start_stock_negotiator()

        until(lambda: "Finished Negotiation Cycle" in log(pool))
        factor, usage, held = until(
            lambda: account(
                pool, ALICE, "PriorityFactor", "WeightedAccumulatedUsage", "WeightedResourcesUsed"
            )
        )
        assert (factor, held) == (42.5, 4)
        assert 4 * (time_of_stop - began - 2) <= usage <= 4 * (time.time() - began + 15)
        assert account(pool, BOB, "Ceiling") == [1 if has_leases else 9]
        if has_leases:
            pool.run("condor_userprio", "-cancelceilinglease", BOB)
            assert account(pool, BOB, "Ceiling") == [9]


def log(pool):
    return pool.log("NegotiatorLog") if (pool.home / "log" / "NegotiatorLog").exists() else ""


def check_monitors(pool):
    wanted = ["SiteName", "MonitorSelfResidentSetSize", "RecentDaemonCoreDutyCycle"]
    wanted += [f"LastNegotiationCycle{name}0" for name in OF_GANGLIAD.split()]
    after_a_cycle = ("-constraint", "LastNegotiationCycleEnd0 =!= undefined")  # our first ad precedes any
    (ad,) = until(
        lambda: pool.ads("condor_status", "-negotiator", *after_a_cycle, attributes=",".join(wanted))
    )
    assert set(ad) >= set(wanted)
    until(
        lambda: account(pool, ALICE, "ResourcesUsed", "WeightedResourcesUsed", "SubmitterShare") == [2, 4, 1]
    )
    assert account(pool, "physics", "WeightedResourcesUsed", "HierWeightedResourcesUsed") == [0, 4]
    assert account(pool, "physics.cms", "GroupSortKey") == [1]
    assert re.search(r"^physics +.* 4 ", pool.run("condor_userprio", "-negotiator", "-grouprollup"), re.M)
    until(
        lambda: (
            "ConcurrencyLimit_db = 2" in pool.run("condor_userprio", "-negotiator", "-grouprollup", "-long")
        )
    )


def use_leases(pool):
    pool.run("condor_userprio", "-setfactor", ALICE, 7, "-duration", 3)
    assert account(pool, ALICE, "PriorityFactor")[0] in (7, 42.5)
    until(lambda: account(pool, ALICE, "PriorityFactor", "PriorityFactorLeaseExpiration") == [42.5, None])
    pool.run("condor_userprio", "-setceiling", BOB, 1, "-duration", 3600)
    second = pool.attempt("condor_userprio", "-setceiling", BOB, 2, "-duration", 3600)
    assert "already in effect" in second.stderr
