"""Security settings that we cannot honour, and those that only a client or the files show."""

import os
import subprocess

import pytest
from attrs import evolve

from classads.errors import InputError
from negotiator.pools.htcondor.cedar.access import Level
from negotiator.pools.htcondor.cedar.channel import ChannelLimits
from negotiator.pools.htcondor.cedar.errors import AuthenticationError
from negotiator.pools.htcondor.cedar.handshake import Method
from negotiator.pools.htcondor.cedar.server import CommandHandler
from negotiator.pools.htcondor.settings import PoolSettings
from policies.loading import load_text
from tests.daemon.running import NEGOTIATOR
from tests.pools.htcondor.access import matrix
from tests.pools.htcondor.cedar.peers import misbehaving, serving

ASK = 1


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    matrix.write_files(directory := tmp_path_factory.mktemp("files"))
    (directory / ".config.NEGOTIATOR").touch()
    return directory


@pytest.mark.parametrize(
    "setting",
    [
        "SEC_DEFAULT_CRYPTO_METHODS = 3DES, BLOWFISH",
        "SEC_ADMINISTRATOR_CRYPTO_METHODS = 3DES",
        "SEC_READ_ENCRYPTION = NEVER",
        "SEC_DAEMON_INTEGRITY = false",
        "SEC_CLIENT_NEGOTIATION = no",
        "SEC_WRITE_AUTHENTICATION = NEVER",
        "SEC_CONFIG_AUTHENTICATION = maybe",
        "SEC_ADVERTISE_SCHEDD_AUTHENTICATION_METHODS = KERBEROS, MUNGE",
        "SEC_TOKEN_REVOCATION_EXPR = jti ==",
        "SEC_TOKEN_MAX_AGE = a day",
        "SEC_DEFAULT_SESSION_DURATION = long",
        "SEC_ACCEPT_CAPABILITY_TOKENS = true",
        "SEC_CLAIMTOBE_INCLUDE_DOMAIN = false",
        "AUTH_SSL_ALLOW_CLIENT_PROXY = true",
        "AUTH_SSL_SERVER_CERTFILE = $(ETC)/map",
        "BOOTSTRAP_SSL_SERVER_TRUST = true",
        "CERTIFICATE_MAPFILE = $(ETC)/absent",
        "FS_ALLOW_UNSAFE = true",
        "ENABLE_PERSISTENT_CONFIG = true\nPERSISTENT_CONFIG_DIR = $(ETC)",
        "OUTBOUND_CCB_ADDRESS = proxy",
        "LOWPORT = 9000",
    ],
)
def test_a_setting_that_we_cannot_honour_is_refused_by_name(files, setting):
    with pytest.raises(InputError, match=setting.split()[0]):
        PoolSettings(load_text(matrix.BASE.format(files=files) + setting)).security.server_policy()


def test_the_daemon_stops_before_it_listens(tmp_path):
    (tmp_path / "site.conf").write_text("\nSEC_ADMINISTRATOR_AUTHENTICATION_METHODS = KERBEROS\n")
    with misbehaving(lambda connection: None) as collector:
        options = ["--pool", str(collector), "--policy", "site.conf", "--state", "state"]
        done = subprocess.run(
            [*NEGOTIATOR, "daemon", *options], cwd=tmp_path, capture_output=True, text=True, timeout=60
        )
    assert done.returncode == 2
    assert (
        "site.conf:2" in done.stderr and "SEC_ADMINISTRATOR_AUTHENTICATION_METHODS cannot be" in done.stderr
    )
    assert "Listening" not in done.stderr


def test_what_may_keep_a_caller_out_is_warned_of(files):
    site = PoolSettings(load_text(f"ETC = {files}\nSEC_READ_AUTHENTICATION_METHODS = FS, MUNGE"))
    methods, key = site.security.warnings()
    assert methods.startswith("SEC_READ_AUTHENTICATION_METHODS lists MUNGE")
    assert "LOOSE is not used: it must belong to" in key


def identity(files, caller, settings="", alias="localhost", server="ALLOW_READ = *"):
    """Who our server takes our client for."""
    rules = PoolSettings(load_text(matrix.BASE.format(files=files) + server)).security.server_policy()
    knobs = matrix.CALLERS[caller].knobs(files)
    site = PoolSettings(load_text("".join(f"{name} = {knobs[name]}\n" for name in knobs) + settings))
    handlers = {ASK: CommandHandler(Level.READ, print)}
    with serving(handlers, rules.credentials, rules.access, levels=rules.levels) as address:
        return site.connector.identity_at(evolve(address, alias=alias), ASK, ChannelLimits())


def test_a_server_must_bear_its_name_and_be_vouched_for(files):
    assert identity(files, "ssl:ann") == "ssl@unmapped"
    with pytest.raises(AuthenticationError, match="mismatch"):
        identity(files, "ssl:ann", alias="other.example.org")
    assert identity(files, "ssl:ann", "SSL_SKIP_HOST_CHECK = true", alias="other.example.org")

    unknown = f"AUTH_SSL_CLIENT_CAFILE = {files}/x.crt\nSEC_SYSTEM_KNOWN_HOSTS = {files}/known"
    certificate = "".join((files / "server.crt").read_text().splitlines()[1:-1])
    (files / "known").write_text(f"!localhost SSL {certificate}\nlocalhost SSL {certificate}\n")
    with pytest.raises(AuthenticationError, match="SSL failed"):
        identity(files, "ssl:ann", unknown)
    (files / "known").write_text(f"# seen\nlocalhost SSL {certificate}\n")
    assert identity(files, "ssl:ann", unknown)


def test_allow_client_chooses_among_servers(files):
    assert identity(files, "password", "ALLOW_CLIENT = condor@password/127.*") == "condor@password"
    for settings in ("ALLOW_CLIENT = ann@*", "DENY_CLIENT = 127.0.0.1"):
        with pytest.raises(AuthenticationError, match="ALLOW_CLIENT or DENY_CLIENT refuses"):
            identity(files, "password", settings)


def test_without_dns_a_host_is_named_after_its_address(files):
    no_dns = "NO_DNS = true\nDEFAULT_DOMAIN_NAME = example.org\nALLOW_READ = "
    assert identity(files, "password", server=f"{no_dns}127-0-0-1.example.org")
    with pytest.raises(AuthenticationError, match="denies"):
        identity(files, "password", server=f"{no_dns}localhost")


def test_a_token_that_others_can_read_is_named_and_not_used(files):
    (files / "token-ANN" / "token").chmod(0o644)
    with pytest.raises(
        AuthenticationError, match=r"token cannot be used: it must belong to user \d+ and have"
    ):
        identity(files, "token:ANN")


@pytest.mark.skipif(os.geteuid() != 0, reason="it mounts files over those in /etc, in a namespace of its own")
def test_a_netgroup_names_its_members(tmp_path):
    for folder in ("upper", "work"):
        (tmp_path / folder).mkdir()
    (tmp_path / "upper" / "nsswitch.conf").write_text("hosts: files\nnetgroup: files\n")
    (tmp_path / "upper" / "netgroup").write_text("staff (127.0.0.1,ann,example.org)\n")
    check = """
from negotiator.pools.htcondor.cedar.access_entries import AccessEntry, PeerHost
print([AccessEntry("+staff").names(f"{user}@example.org", PeerHost("127.0.0.1")) for user in ("ann", "bob")])
"""
    script = (
        'mount -t overlay -o lowerdir=/etc,upperdir=upper,workdir=work overlay /etc || exit 77; exec "$@"'
    )
    command = ["unshare", "--mount", "sh", "-c", script, "sh", NEGOTIATOR[0], "-c", check]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("this system cannot mount an overlay")
    assert done.stdout == "[True, False]\n", done.stderr


def test_htcondors_templates_set_what_they_set_there(files):
    def security(text):
        return PoolSettings(
            load_text(f"ETC = {files}/none\nSPOOL = {files}\nCONDOR_HOST = cm\n{text}")
        ).security

    packaged = security("use ROLE : get_htcondor_central_manager")
    assert Method.ANONYMOUS in packaged.server_policy().levels[Level.READ].methods
    assert list(packaged.warnings()) == []
    assert security("use SECURITY : Host_Based").knobs.legacy_allow_semantics
    with pytest.raises(InputError, match="ENABLE_PERSISTENT_CONFIG"):
        security("use FEATURE : Remote_Config").server_policy()
