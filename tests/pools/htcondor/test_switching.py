"""An administrator's way in and out: look, shadow, switch under condor_master, switch back."""

import json
import re
import shlex

import pytest

from negotiator.api.client import Client
from tests.daemon.running import NEGOTIATOR
from tests.pools.htcondor.private_pool import COLLECTOR, PROMPT, SUITES, private_pool, until

pytestmark = pytest.mark.htcondor

# condor_negotiator runs a cycle only when it is told to.
STOCK = (
    PROMPT
    + """
NUM_CPUS = 2
MEMORY = 2000
NUM_SLOTS = 2
NEGOTIATOR_INTERVAL = 100000
NEGOTIATOR_UPDATE_INTERVAL = 2
SCHEDD_SEND_RESCHEDULE = false

# Before version 24, a stranger can read in cipher only by this method.
if version < 24.0
  SEC_READ_AUTHENTICATION_METHODS = FS, IDTOKENS, ANONYMOUS
endif
"""
)
NOT_ONE_OF_HTCONDORS = """
if version >= 25.0
  DC_DAEMON_LIST = -NEGOTIATOR
else
  DC_DAEMON_LIST = MASTER STARTD SCHEDD COLLECTOR SHARED_PORT
endif
"""
ALICE, BOB = "alice@example.org", "bob@example.org"


@pytest.fixture(params=SUITES)
def stock(request, tmp_path):
    with private_pool(request.param, STOCK, tmp_path) as pool:
        until(lambda: len(pool.slots()) == 2)
        until(lambda: negotiators(pool))
        yield pool


def negotiators(pool):
    return pool.ads("condor_status", "-negotiator", attributes="MyAddress,NegotiatorVersion")


def factor_of(pool, user, *source):
    printed = pool.attempt("condor_userprio", "-allusers", *source, "-af", "Name", "PriorityFactor").stdout
    found = re.search(rf"^{user} (\S+)", printed, re.M)
    return found and float(found[1])


def test_looking_and_shadowing_change_nothing(stock, tmp_path):
    until(lambda: "Finished Negotiation Cycle" in stock.log("NegotiatorLog"))
    stock.run("condor_userprio", "-setfactor", "bob@example.org", 1)
    alices = stock.submit("alice", count=2)
    bobs = stock.submit("bob", "+Colour = 7", count=2)
    stock.await_idle_jobs(4)

    # With no way to prove who we are, READ is all that we have.
    anonymous = {"SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS"}
    status = stock.negotiator("status", "-af", "Name", "State", **anonymous)
    assert status.stdout == "slot1@localhost Unclaimed\nslot2@localhost Unclaimed\n", status.stderr
    assert stock.negotiator("q", "bob", "-af:j", "Colour", **anonymous).stdout == f"{bobs}.0 7\n{bobs}.1 7\n"
    assert "Total for all users: 4 jobs" in stock.negotiator("q", **anonymous).stdout
    plan = json.loads(stock.negotiator("match", "--json", **anonymous).stdout)
    assert [match["job"] for match in plan["matches"]] == [f"{bobs}.0", f"{alices}.0"]  # by priority
    assert {job for group in plan["unmatched"] for job in group["jobs"]} == {f"{alices}.1", f"{bobs}.1"}

    refused = stock.negotiator("daemon", "--state", tmp_path / "refused", "--policy", stock.config)
    assert refused.returncode == 1
    assert "another negotiator is running" in refused.stderr

    tokens = stock.token("reader", "watcher@example.org", "READ")
    policy = f"SEC_TOKEN_DIRECTORY = {tokens}\nSEC_CLIENT_AUTHENTICATION_METHODS = IDTOKENS"
    shadow = stock.daemon(tmp_path, f"{policy}\nNEGOTIATOR_INTERVAL = 1", "--shadow").start()
    try:
        shadow.wait_for_cycle()
        assert "Shadow cycle: 2 matches and 0 evictions for 4 idle jobs" in shadow.log
        assert not stock.jobs("JobStatus != 1")
        assert not shadow.client.matches()
        (theirs,) = negotiators(stock)
        assert "NegotiatorVersion" not in theirs

        stock.run("condor_reschedule", "-addr", theirs["MyAddress"])

        report = until(lambda: re.search("Beside the pool's negotiator: (.*)", shadow.log))[1]
        assert report.startswith(
            "we would make 2 matches, it made 2; of 2 slots, 2 went to the same submitters"
        )
        totals = json.loads(shadow.run("shadow", "--json").stdout)
        assert (totals["verdict"], totals["agreement"], totals["their_matches"]) == ("too-early", 1, 2)
        assert [(row["submitter"], row["both"]) for row in totals["submitters"]] == [(ALICE, 1), (BOB, 1)]
        metrics = shadow.client.metrics()
        assert "negotiator_shadow_agreement_ratio 1.0" in metrics
        assert re.search(r'^negotiator_peer_up{kind="collector",peer="127.0.0.1:9618"} 1.0', metrics, re.M)
    finally:
        shadow.stop()
        print(shadow.log)


def test_switching_under_condor_master_and_back(stock, tmp_path):
    stock.run("condor_userprio", "-setfactor", ALICE, 77)
    stock.run("condor_off", "-negotiator")
    until(lambda: not negotiators(stock))
    accountant_log = stock.home / "spool" / "Accountantnew.log"
    left_behind, original = accountant_log.read_bytes(), stock.config.read_text()

    # The pool lives in a chroot that has no Python. Its first process is outside of that.
    program, state, log = stock.home / "negotiator", tmp_path / "state", tmp_path / "log"
    program.write_text(f'#!/bin/sh\nexec /usr/sbin/chroot /proc/1/root {shlex.join(NEGOTIATOR)} "$@"\n')
    program.chmod(0o755)
    arguments = f"daemon --pool {COLLECTOR} --policy {stock.config} --state {state} --log {log}"
    switched = f"NEGOTIATOR = {program}\nNEGOTIATOR_ARGS = {arguments}\n{NOT_ONE_OF_HTCONDORS}"
    stock.config.write_text(f"{original}{switched}SCHEDD_SEND_RESCHEDULE = true\n")
    stock.run("condor_restart", "-master", "-fast")
    try:
        until(lambda: any("NegotiatorVersion" in ad for ad in negotiators(stock)))
        client = Client(state)
        assert "localhost" in stock.run("condor_status", "-negotiator")
        use_the_tools(stock, client, log)
        stock.run("condor_off", "-negotiator")
        until(lambda: "Stopped" in log.read_text() and not negotiators(stock))
    finally:
        print(log.exists() and log.read_text(), stock.log("MasterLog")[-3000:])
    assert "Traceback" not in log.read_text()
    assert (state / "accountant-logs" / "original.log").read_bytes() == left_behind
    assert accountant_log.stat().st_uid == accountant_log.parent.stat().st_uid

    stock.config.write_text(original)
    stock.run("condor_restart", "-master", "-fast")
    until(lambda: factor_of(stock, ALICE, "-negotiator") == 12.5)
    assert "NegotiatorVersion" not in negotiators(stock)[0]


def use_the_tools(pool, client, log):
    assert factor_of(pool, ALICE, "-negotiator") == 77

    assert pool.attempt("condor_userprio", "-setfactor", ALICE, 1, user="alice").returncode != 0
    assert pool.attempt("condor_userprio", "-setprio", ALICE, 1, user="alice").returncode != 0
    assert factor_of(pool, ALICE, "-negotiator") == 77
    tokens = pool.token("administrator", "condor@example.org")
    by_token = {"SEC_TOKEN_DIRECTORY": tokens, "SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS"}
    pool.run("condor_userprio", "-setfactor", ALICE, 12.5, **by_token)
    until(lambda: factor_of(pool, ALICE, "-collector") == 12.5)
    pool.run("condor_userprio", "-setceiling", ALICE, 1)
    until(lambda: client.user_priorities()[0]["Ceiling"] == 1)

    # No cycle is due for a day, so only the schedd's RESCHEDULE can start this.
    until(lambda: pool.slots() and pool.attempt("condor_q").returncode == 0)
    cluster = pool.submit("alice", count=2)
    until(lambda: pool.attempt("condor_reschedule") and pool.jobs("JobStatus == 2"))
    assert [row["job"] for row in client.matches()] == [f"{cluster}.0"]
    assert re.search(rf"^{ALICE} .* 12\.50 +1 ", pool.run("condor_userprio", "-negotiator"), re.M)

    until(lambda: client.reschedule() or "@localhost" in pool.run("condor_userprio", "-getreslist", ALICE))

    pool.run("condor_reconfig")
    until(lambda: log.read_text().count("Reloaded the policy") == 1)
    pool.run("condor_reconfig", "-daemon", "negotiator")
    until(lambda: log.read_text().count("Reloaded the policy") == 2)

    pool.run("condor_userprio", "-setfactor", "gone@example.org", 5)
    until(lambda: factor_of(pool, "gone@example.org", "-collector"))
    for setter in ("-setprio", "-setfloor", "-setaccum", "-setbegin", "-setlast"):
        pool.run("condor_userprio", setter, "gone@example.org", 3)
    set_to_three = "Floor == 3 && AccumulatedUsage == 3 && BeginUsageTime == 3 && LastUsageTime == 3"
    until(lambda: client.user_priorities(constraint=f"{set_to_three} && round(Priority) == 15"))
    pool.run("condor_userprio", "-resetall")
    until(lambda: not client.user_priorities(constraint=set_to_three))
    pool.run("condor_userprio", "-delete", "gone@example.org")
    until(lambda: not factor_of(pool, "gone@example.org", "-collector"))
