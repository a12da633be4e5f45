"""Each example does what its comments say, on a real daemon."""

import subprocess
import sys
from pathlib import Path

import pytest

import classads
import policies
from tests.daemon.running import until

EXAMPLES = Path(__file__).parents[2] / "examples"
SITE = EXAMPLES / "sponsor-and-guests"
QUICK = "NEGOTIATOR_INTERVAL = 1\nNEGOTIATOR_CYCLE_DELAY = 0\nNEGOTIATOR_MIN_INTERVAL = 0\n"


@pytest.fixture
def site(cli, start_daemon):
    def start(*options, more=""):
        files = [word for name in ("base.conf", *options) for word in ("--policy", SITE / name)]
        return cli.use(start_daemon(QUICK + more, *files))

    return start


def fill_with_guests_then_submit_the_sponsor(cli, daemon):
    assert cli(f"submit {SITE}/guest.sub").status == 0
    until(lambda: len(daemon.client.jobs(constraint="JobStatus == 2")) == 2)
    assert cli(f"submit {SITE}/sponsor.sub").status == 0


@pytest.mark.parametrize("option", sorted(path.name for path in SITE.glob("*.conf")))
def test_each_policy_loads_without_a_warning(option):
    assert not policies.load(SITE / "base.conf", SITE / option, environment={}).warnings


def test_the_base_policy_evicts_a_guest_at_once_and_restarts_it_at_once(cli, site):
    daemon = site()
    fill_with_guests_then_submit_the_sponsor(cli, daemon)
    daemon.wait_for("2.0", "JobStatus == 2")
    (eviction,) = daemon.client.evictions()
    assert eviction["retirement"] == 0
    daemon.client.remove("2.0")
    daemon.wait_for(eviction["job"], "NumJobStarts == 2")


def test_a_guaranteed_run_makes_the_sponsor_wait_two_days(cli, site):
    daemon = site("guaranteed-run.conf")
    fill_with_guests_then_submit_the_sponsor(cli, daemon)
    daemon.wait_for("2.0", 'IdleReason == "retirement"')
    assert {classads.evaluate("MaxJobRetirementTime", slot) for slot in daemon.client.slots()} == {48 * 3600}
    assert daemon.client.evictions() == []


def test_with_all_vos_equal_nobody_is_evicted(cli, site):
    daemon = site("all-vos-equal.conf")
    fill_with_guests_then_submit_the_sponsor(cli, daemon)
    daemon.wait_for("2.0", 'IdleReason == "busy"')
    assert daemon.client.evictions() == []


def test_a_delayed_start_keeps_the_slot_for_the_sponsor_but_not_for_ever(cli, site):
    daemon = site("delayed-start.conf")
    cli(f"submit {SITE}/guest.sub")
    daemon.wait_for("1.0", 'IdleReason == "slot-requirements"')
    cli(f"submit {SITE}/sponsor.sub")
    daemon.wait_for("2.0", "JobStatus == 2")
    assert daemon.client.jobs("1", constraint="NumJobStarts > 0") == []

    daemon.write_policy(QUICK + "GUEST_DELAY = 1")
    daemon.client.reconfig()
    daemon.wait_for("1.0", "JobStatus == 2")


def test_the_runner_takes_the_jobs_and_the_daemon_starts_none(cli, start_daemon):
    daemon = cli.use(start_daemon(QUICK))
    command = [sys.executable, EXAMPLES / "own-runner/runner.py"]
    with subprocess.Popen(command, env=daemon.environment, stdout=subprocess.PIPE, text=True) as runner:
        status, _, err = cli(f"submit {EXAMPLES}/own-runner/job.sub --wait --timeout 60")
        runner.terminate()
        assert (status, err) == (0, "")
        assert runner.stdout.read().count("pretend.example.org: '/bin/false'") == 3
