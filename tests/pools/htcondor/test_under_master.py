"""Our daemon as a child of condor_master, in the place that condor_negotiator had."""

import os
import re
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from negotiator.api.client import Client
from tests.pools.htcondor.private_pool import PROMPT, SUITES, private_pool, until

pytestmark = pytest.mark.htcondor

CENTRAL_MANAGER = f"""{PROMPT}
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR
MASTER_DEBUG = D_DAEMONCORE
MASTER_NEGOTIATOR_BACKOFF_CONSTANT = 1
NEGOTIATOR_NOT_RESPONDING_TIMEOUT = 20
GROUP_NAMES = physics
"""
ANN = "ann@example.org"


@contextmanager
def switched(suite, directory, settings="", prepare=lambda pool: None):
    """A pool that was switched as the manual says. Its daemon's state is in `state` of its home."""
    with private_pool(suite, CENTRAL_MANAGER + settings, directory) as pool:
        until(pool.negotiators)
        prepare(pool)
        others = other_daemons(pool)
        pool.run("condor_off", "-negotiator")
        until(lambda: not pool.processes("condor_negotiator"))
        pool.configure(pool.switch_settings(pool.home / "state"))
        pool.run("condor_reconfig")
        until(lambda: "Reconfiguring all" in pool.log("MasterLog"))
        pool.run("condor_on", "-negotiator")
        try:
            until(lambda: our_address(pool))
            assert other_daemons(pool) == others
            yield pool
        finally:
            print(pool.log("MasterLog")[-2000:], pool.log("negotiator.log"))
        assert "Traceback" not in pool.log("negotiator.log")


@pytest.fixture(scope="module", params=SUITES)
def pool(request, tmp_path_factory):
    with switched(request.param, tmp_path_factory.mktemp("master")) as pool:
        yield pool


def other_daemons(pool):
    return [pool.processes(name)[:1] for name in ("condor_master", "condor_collector", "condor_shared_port")]


def our_address(pool):
    return next((ad["MyAddress"] for ad in pool.negotiators() if "NegotiatorVersion" in ad), None)


def our_process(pool):
    (pid,) = pool.processes("daemon --pool")
    return pid


def test_it_listens_behind_the_shared_port_and_tells_the_master_that_it_lives(pool):
    assert re.fullmatch(r"<127.0.0.1:9618\?.*sock=negotiator_\w+>", our_address(pool))
    until(lambda: re.search(r"received childalive, pid=\d+, secs=20\b", pool.log("MasterLog")))


def test_the_tools_of_every_daemon(pool):
    assert "ALLOW condor@example.org" in pool.run("condor_ping", "-type", "NEGOTIATOR", "-table", "DAEMON")
    assert pool.run("condor_config_val", "-negotiator", "GROUP_NAMES") == "physics\n"
    assert f"at: {pool.config}, line" in pool.run("condor_config_val", "-negotiator", "-v", "GROUP_NAMES")
    assert "Not defined" in pool.run("condor_config_val", "-negotiator", "NO_SUCH")
    assert "GROUP_NAMES = physics" in pool.run("condor_config_val", "-negotiator", "-dump", "group_n")
    assert "GROUP_NAMES = physics" in pool.run("condor_config_val", "-negotiator", "-summary")
    assert "Listening at" in pool.run("condor_fetchlog", our_address(pool), "NEGOTIATOR")
    assert pool.attempt("condor_fetchlog", our_address(pool), "NEGOTIATOR", user="alice").returncode
    assert re.search(rf"Negotiator +yes .*{re.escape(our_address(pool))}", pool.run("condor_who", "-daemons"))


def test_only_the_collectors_administrators_get_our_session(pool):
    pool.configure("NEGOTIATOR.ALLOW_ADMINISTRATOR = nobody@*")
    reloads = pool.log("negotiator.log").count("Reloaded")
    pool.run("condor_reconfig")
    until(lambda: pool.log("negotiator.log").count("Reloaded") > reloads)

    assert "Capability" not in pool.run("condor_status", "-negotiator", "-long", user="alice")
    assert "Capability" not in pool.run("condor_status", "-negotiator", "-long", "-direct", our_address(pool))
    assert (
        "FAIL" in pool.attempt("condor_ping", "-address", our_address(pool), "-table", "ADMINISTRATOR").stdout
    )
    if "25." in pool.run("condor_version"):
        pool.run("condor_userprio", "-setfactor", ANN, 7)
        assert pool.factor_of(ANN) == 7
    pool.configure("NEGOTIATOR.ALLOW_ADMINISTRATOR = condor@*")


def test_it_is_turned_off_and_on_and_waits_for_a_collector(pool):
    pool.run("condor_off", "-negotiator")
    until(lambda: "Stopped" in pool.log("negotiator.log") and not pool.negotiators())
    pool.run("condor_off", "-collector")
    until(lambda: not pool.processes("condor_collector"))

    pool.run("condor_on", "-negotiator")
    until(lambda: "skipped until a collector answers" in pool.log("negotiator.log"))
    pid = our_process(pool)
    pool.run("condor_on", "-collector")

    until(lambda: our_address(pool))
    assert our_process(pool) == pid


def test_it_takes_over_the_state_of_root_and_keeps_a_set_port(tmp_path):
    def run_as_root(pool):
        pool.configure("NEGOTIATOR_COMMAND_PORT = 9614")
        daemon = pool.daemon(tmp_path, "CONDOR_IDS = 0.0\nNEGOTIATOR_INTERVAL = 1", "--shadow")
        daemon.state = pool.home / "state"
        daemon.client = Client(daemon.state)
        daemon.start().wait_for_cycle()
        daemon.stop()
        assert (daemon.state / "state.db").stat().st_uid == 0

    with switched("sid", tmp_path, prepare=run_as_root) as pool:
        assert our_address(pool).startswith("<127.0.0.1:9614?")
        by_key = {"SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS"}  # only root can read the signing key
        assert "ALLOW" in pool.run("condor_ping", "-address", our_address(pool), "-table", "DAEMON", **by_key)
        pool.run("condor_userprio", "-setfactor", ANN, 7)
        assert pool.factor_of(ANN) == 7
        if "cannot read" in pool.log("negotiator.log"):
            pytest.skip("only root can read this installation, so the daemon stays root")
        condor = (pool.home / "spool").stat().st_uid
        assert f"Uid:\t{condor}\t{condor}\t" in Path(f"/proc/{our_process(pool)}/status").read_text()
        assert {path.lstat().st_uid for path in (pool.home / "state").rglob("*")} == {condor}


def test_without_a_shared_port_it_takes_the_masters_socket_and_ends_with_the_master(tmp_path):
    with switched("sid", tmp_path, "USE_SHARED_PORT = false") as pool:
        assert "sock=" not in our_address(pool)
        pool.run("condor_reconfig")
        until(lambda: "Reloaded" in pool.log("negotiator.log"))

        os.kill(pool.processes("condor_master")[0], signal.SIGKILL)

        until(lambda: "Stopped" in pool.log("negotiator.log"))


@pytest.mark.skipif(
    os.environ.get("NEGOTIATOR_LONG") != "1", reason="the master looks for hangs once a minute"
)
def test_the_master_restarts_it_when_it_hangs(tmp_path):
    with switched("sid", tmp_path) as pool:
        until(lambda: re.search(r"received childalive, pid=\d+, secs=20\b", pool.log("MasterLog")))
        os.kill(our_process(pool), signal.SIGSTOP)

        until(lambda: "appears hung" in pool.log("MasterLog"), 200)
        until(lambda: pool.log("negotiator.log").count("Listening at") == 2)
