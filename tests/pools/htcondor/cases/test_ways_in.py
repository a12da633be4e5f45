"""Real pools whose daemons know each other by something other than tokens, or trust each other little."""

from contextlib import contextmanager

import pytest

from tests.pools.htcondor.access.credentials import masked, write_certificate, write_secret
from tests.pools.htcondor.private_pool import PROMPT, private_pool, until

pytestmark = pytest.mark.htcondor

POOL = f"""{PROMPT}
DAEMON_LIST = MASTER COLLECTOR SCHEDD STARTD
NUM_CPUS = 2
MEMORY = 2000
NUM_SLOTS = 2
"""
PASSWORD = """
SEC_PASSWORD_FILE = $(LOCAL_DIR)/password
ALLOW_DAEMON = condor_pool@* condor@*
ALLOW_NEGOTIATOR = $(ALLOW_DAEMON)
"""
SSL = "CONDOR_HOST = localhost\nCERTIFICATE_MAPFILE = $(LOCAL_DIR)/map\n" + "".join(
    f"AUTH_SSL_{side}_{kind} = $(LOCAL_DIR)/{name}\n"
    for side in ("CLIENT", "SERVER")
    for kind, name in {"CAFILE": "authority.crt", "CERTFILE": "host.crt", "KEYFILE": "host.key"}.items()
)


def only(method):
    """Daemons must use this method. Users and administrators may use FS."""
    for_people = (f"SEC_{level}_AUTHENTICATION_METHODS = FS, {method}\n" for level in ("WRITE", "CLIENT"))
    return f"SEC_DEFAULT_AUTHENTICATION_METHODS = {method}\n{''.join(for_people)}"


@contextmanager
def negotiating(directory, settings, collector="127.0.0.1"):
    with private_pool("sid", POOL + settings, directory, started=False) as pool:
        write_secret(pool.home / "password", masked(b"the pool password"))
        write_certificate(pool.home / "host", "localhost", write_certificate(pool.home / "authority", "CA"))
        (pool.home / "map").write_text('SSL "/CN=localhost" condor@example.org\n')
        (pool.home / "factors").write_text("* alice@example.org physics.\n")
        pool.run("condor_master")
        until(lambda: len(pool.slots()) == 2 and pool.ads("condor_status", "-schedd", attributes="Name"))
        daemon = pool.daemon(directory, collector=collector).start()
        try:
            daemon.wait_for_cycle()
            yield pool
        finally:
            daemon.stop()
            print(daemon.log)


@pytest.mark.parametrize(
    ("method", "settings"), [("PASSWORD", PASSWORD), ("SSL", SSL)], ids=["PASSWORD", "SSL"]
)
def test_jobs_run_and_tools_are_served_by_this_method_alone(tmp_path, method, settings):
    without_sessions = "SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION = false\n"
    with negotiating(tmp_path, only(method) + settings + without_sessions, "localhost") as pool:
        pool.running(pool.submit("alice", count=2), 2)
        assert f" {method} " in pool.run("condor_ping", "-type", "NEGOTIATOR", "-table", "DAEMON")


def test_a_schedd_that_may_only_advertise_can_ask_for_a_cycle_and_need_not_be_readable(tmp_path):
    settings = """
        NEGOTIATOR_INTERVAL = 100000
        NEGOTIATOR.ALLOW_DAEMON = nobody@nowhere
        NEGOTIATOR.ALLOW_ADMINISTRATOR = nobody@nowhere
        NEGOTIATOR.ALLOW_ADVERTISE_SCHEDD = condor@*
        SCHEDD.DENY_READ = condor@example.org
    """
    with negotiating(tmp_path, settings) as pool:
        pool.submit("alice", count=2)
        until(lambda: len(pool.slots('State == "Claimed"')) == 2)


def test_a_map_lets_a_user_set_the_factors_of_her_group(tmp_path):
    settings = """
        NEGOTIATOR_CLASSAD_USER_MAP_NAMES = PRIORITY_FACTOR_AUTHORIZATION
        CLASSAD_USER_MAPFILE_PRIORITY_FACTOR_AUTHORIZATION = $(LOCAL_DIR)/factors
    """
    with negotiating(tmp_path, settings) as pool:
        for user, account, factor in [
            ("alice", "physics.x", 5),
            ("alice", "art.x", None),
            ("bob", "physics.y", None),
        ]:
            by_token = {
                "SEC_TOKEN_DIRECTORY": pool.token(user, f"{user}@example.org"),
                "SEC_CLIENT_AUTHENTICATION_METHODS": "IDTOKENS",
            }
            pool.attempt("condor_userprio", "-setfactor", f"{account}@example.org", 5, **by_token)
            assert pool.factor_of(f"{account}@example.org") == factor


def test_a_personal_pools_collector_is_found_at_any_port_and_the_name_gets_the_host(tmp_path):
    with negotiating(tmp_path, "COLLECTOR_HOST = 127.0.0.1:0\nNEGOTIATOR_NAME = west", "127.0.0.1:0") as pool:
        pool.running(pool.submit("alice", count=2), 2)
        assert pool.run("condor_status", "-negotiator", "-af", "Name") == "west@localhost\n"
