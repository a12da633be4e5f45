"""A pool of several machines switches to us, loses its primary central manager, and switches back."""

import json
import os
import re

import pytest

from tests.pools.htcondor.private_pool import until
from tests.pools.htcondor.several_hosts.network import private_network
from tests.pools.htcondor.several_hosts.site import SWITCH, Site
from tests.pools.htcondor.several_hosts.steps import (
    PATIENCE,
    await_negotiator,
    reconfigure,
    restart_negotiator,
    run_jobs,
)

pytestmark = [
    pytest.mark.htcondor,
    pytest.mark.skipif(os.environ.get("NEGOTIATOR_LONG") != "1", reason="it waits for four elections"),
]

CYCLE_SECONDS = 3
PROMPT = f"""
NEGOTIATOR_INTERVAL = {CYCLE_SECONDS}
NEGOTIATOR_CYCLE_DELAY = 1
SCHEDD_INTERVAL = 3
SCHEDD_MIN_INTERVAL = 1
UPDATE_INTERVAL = 5
HAD_CONNECTION_TIMEOUT = 2
REPLICATION_INTERVAL = 5
"""
ALICE, BOB, CAROL = "alice@example.org", "bob@example.org", "carol@far.example.org"
FACTORS = {ALICE: 42.5, BOB: 77.25, CAROL: 3000.125}


@pytest.fixture
def site():
    with private_network("sid") as network:
        site = Site(network, PROMPT)
        yield site
        print(site.cm2.log("NegotiatorLog"), site.cm2.log("MasterLog")[-2000:])


def test_switch_lose_the_primary_and_switch_back(site):
    cm1, cm2 = site.managers
    await_negotiator(cm1, ours=False)
    cm1.run("condor_userprio", "-setfactor", ALICE, FACTORS[ALICE])
    long_job = run_jobs(site.ap1, "alice", 2)
    before = until(lambda: usage_of_alice(cm1))

    preflight = cm1.negotiator(
        "preflight", "--pool", "cm1,cm2", "--policy", "/etc/condor/condor_config", "--json"
    )
    assert json.loads(preflight.stdout)["safe"], preflight.stdout
    for manager in (cm2, cm1):
        manager.configure("90-negotiator", SWITCH)
        reconfigure(manager)
    restart_negotiator(cm1)
    await_negotiator(cm1, ours=True)

    site.ap1.run("condor_userprio", "-setfactor", BOB, FACTORS[BOB])  # through the firewall
    run_jobs_of_the_others(site)
    cm1.run("condor_userprio", "-setfactor", CAROL, FACTORS[CAROL])
    replica = cm2.file("/var/spool/condor/Accountantnew.log")
    until(lambda: str(FACTORS[CAROL]) in replica.read_text(), PATIENCE)
    assert "Traceback" not in cm1.log("NegotiatorLog")

    cm1.pull_the_plug()
    await_negotiator(cm2, ours=True)
    assert factors(cm2) == FACTORS
    run_jobs_of_the_others(site)

    cm2.file("/etc/condor/config.d/90-negotiator").unlink()
    reconfigure(cm2)
    restart_negotiator(cm2)
    await_negotiator(cm2, ours=False)
    until(lambda: "Finished Negotiation Cycle" in cm2.log("NegotiatorLog"), PATIENCE)

    assert factors(cm2) == FACTORS
    after = until(lambda: usage_of_alice(cm2))
    assert after["usage"] - before["usage"] == pytest.approx(
        2 * (after["time"] - before["time"]), abs=2 * CYCLE_SECONDS
    )
    assert len(site.ap1.running(long_job)) == 2
    assert "Traceback" not in cm2.log("NegotiatorLog")


def run_jobs_of_the_others(site):
    """One access point is behind CCB, and can reach only ep1. The other flocks in."""
    assert site.ap2.running(run_jobs(site.ap2, "bob", 1)) == ["ep1"]
    run_jobs(site.far, "carol", 1)


def accounts(manager, *attributes):
    command = ("condor_userprio", "-pool", manager.name, "-negotiator")
    printed = manager.attempt(*command, "-allusers", "-af", "Name", *attributes).stdout
    rows = map(str.split, re.findall(r"^\S+@\S+(?: [\d.]+)+$", printed, re.M))
    return {name: list(map(float, values)) for name, *values in rows}


def factors(manager):
    return {name: factor for name, (factor,) in until(lambda: accounts(manager, "PriorityFactor")).items()}


def usage_of_alice(manager):
    """Her core-seconds and their time, once both her jobs are charged."""
    attributes = ("WeightedResourcesUsed", "WeightedAccumulatedUsage", "LastUsageTime")
    held, usage, time = accounts(manager, *attributes).get(ALICE, (0, 0, 0))
    return {"usage": usage, "time": time} if held == 2 and usage else None
