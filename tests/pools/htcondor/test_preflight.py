"""`negotiator preflight` beside a real pool."""

import json

import pytest

from negotiator.pools.htcondor.preflight.accounts import check_accountant_log, check_had
from policies.loading import load_text

HAD = "SPOOL = /spool\nHAD_LIST = a:51450, b:51450\nHAD_USE_REPLICATION = true\n"


def preflight(pool, tmp_path, more="", **knobs):
    (tmp_path / "more.conf").write_text(more)
    policies = ("--policy", pool.config, "--policy", tmp_path / "more.conf")
    own = {"SEC_PASSWORD_DIRECTORY": pool.home / "passwords.d"}
    done = pool.negotiator("preflight", *policies, "--json", **own | knobs)
    report = json.loads(done.stdout)
    assert done.returncode == (not report["safe"])
    assert all(finding["fix"] for finding in report["findings"] if finding["level"] != "ok")
    return report["findings"]


def unsafe(findings):
    return [finding["subject"] for finding in findings if finding["level"] == "unsafe"]


@pytest.mark.htcondor
def test_a_sound_pool_is_safe_and_each_fault_is_found(pool, tmp_path):
    pool.submit("alice", schedd="second@localhost")
    pool.await_idle_jobs(1)
    sound = preflight(pool, tmp_path)
    assert unsafe(sound) == []
    passed = {finding["subject"] for finding in sound if finding["level"] == "ok"}
    assert passed >= {"collector 127.0.0.1:9618", "schedd first@localhost", "schedd second@localhost", "port"}
    assert not pool.ads("condor_status", "-negotiator", attributes="Name")
    assert "it accepts us as condor@example.org" in [finding["message"] for finding in sound]  # not as root

    tokens = pool.token("reader", "watcher@example.org", "READ")
    reader = {"SEC_TOKEN_DIRECTORY": tokens, "SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS"}
    refused = preflight(pool, tmp_path, SEC_PASSWORD_DIRECTORY=tmp_path / "none", **reader)
    assert "collector 127.0.0.1:9618" in unsafe(refused)

    (tmp_path / "Accountantnew.log").write_text("nonsense\n")
    faults = f"CLASSAD_USER_LIBS = a.so\nNEGOTIATOR_COMMAND_PORT = 9618\nSPOOL = {tmp_path}"
    assert unsafe(preflight(pool, tmp_path, faults)) == ["knobs", "port", "accounts"]
    assert unsafe(preflight(pool, tmp_path, "SEC_DEFAULT_ENCRYPTION = NEVER")) == ["settings"]


@pytest.mark.parametrize(
    ("text", "levels"),
    [
        ("", []),
        (HAD, ["ok"]),
        ("use EXPERIMENTAL : HAD\nuse EXPERIMENTAL : HADSharedPort(NEGOTIATOR, a)", ["ok"]),
        (HAD + "HAD_USE_REPLICATION = false", ["warning"]),
        (HAD + "NEGOTIATOR_WRITE_ACCOUNTANT_LOG = false", ["unsafe"]),
        (HAD + "ACCOUNTANT_DATABASE_FILE = /elsewhere", ["unsafe"]),
        (HAD + "ACCOUNTANT_DATABASE_FILE = /elsewhere\nSTATE_FILE = /elsewhere", ["ok"]),
    ],
)
def test_a_standby_must_get_our_accounts(text, levels):
    assert [finding.level for finding in check_had(load_text(text))] == levels


def test_a_spool_that_is_not_there_is_unsafe(tmp_path):
    assert check_accountant_log(load_text(f"SPOOL = {tmp_path}")).level == "warning"
    assert check_accountant_log(load_text(f"SPOOL = {tmp_path}/none")).level == "unsafe"
