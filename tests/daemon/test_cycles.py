"""What happens while a cycle runs. The real cycle is used, behind a gate that the test holds."""

import sys

import pytest

from tests.daemon.running import shell_job, until

GATED = """
import os, time
from negotiator.cli.main import main
from negotiator.cycle.negotiation import Negotiator

negotiate = Negotiator.negotiate

def gated(self, snapshot, policy):
    if os.path.exists("fail"):
        raise ZeroDivisionError
    plan = negotiate(self, snapshot, policy)
    while plan.matches and os.path.exists("gate"):
        open("planned", "w").close()
        time.sleep(0.02)
    return plan

Negotiator.negotiate = gated
main()
"""


@pytest.fixture
def daemon(start_daemon):
    return start_daemon("NUM_CPUS = 8", program=[sys.executable, "-c", GATED], expect_traceback=True)


def test_what_changes_during_a_cycle_wins_over_its_plan(daemon):
    client, gate = daemon.client, daemon.directory / "gate"
    gate.touch()
    plain, member = shell_job("sleep 600"), shell_job("sleep 600", 'GangName = "g"; GangSize = 2')
    kept, removed, held, _, held_member = daemon.submit(plain, plain, plain, member, member)
    until((daemon.directory / "planned").exists)

    client.remove(removed)
    client.hold(held, held_member)
    user = daemon.job(kept)["User"]
    client.set_user_priority(user, factor=42)
    [late] = daemon.submit(plain)
    assert len(client.jobs()) == 5
    gate.unlink()

    daemon.wait_for(late, "JobStatus == 2")
    daemon.wait_for_cycle()
    assert [row["job"] for row in client.matches()] == [kept, late]
    [account] = client.user_priorities(constraint=f'Name == "{user}"')
    assert (account["PriorityFactor"], account["WeightedResourcesUsed"]) == (42, 2)
    assert "Traceback" not in daemon.log


def test_a_cycle_that_fails_is_logged_and_the_next_one_runs(daemon):
    (daemon.directory / "fail").touch()
    until(lambda: "ZeroDivisionError" in daemon.log)
    [job] = daemon.submit(shell_job("true"))
    (daemon.directory / "fail").unlink()

    daemon.wait_for(job, "JobStatus == 4")
    assert "negotiator_failed_cycles_total 0.0" not in daemon.client.metrics()
