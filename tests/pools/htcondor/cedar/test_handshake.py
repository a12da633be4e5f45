"""Our client against our server. The real-pool tests hold each against HTCondor."""

import base64
import json
import socket
import time
from contextlib import suppress
from threading import Thread

import pytest
from attrs import evolve

from classads.parser import parse
from negotiator.pools.htcondor.cedar.access import Authorization, Level
from negotiator.pools.htcondor.cedar.channel import ChannelLimits
from negotiator.pools.htcondor.cedar.client import Connector
from negotiator.pools.htcondor.cedar.errors import AuthenticationError, MethodFailed, PeerError
from negotiator.pools.htcondor.cedar.handshake import Credentials, Method
from negotiator.pools.htcondor.cedar.keys import KeyExchange
from negotiator.pools.htcondor.cedar.messages import MessageWriter
from negotiator.pools.htcondor.cedar.server import CommandHandler
from negotiator.pools.htcondor.cedar.tokens import Keyring
from tests.pools.htcondor.cedar.peers import misbehaving, packet, serving, wait_for_hang_up

ASK, ORDER = 1, 2
ANN = {"iss": "example.org", "sub": "ann@example.org", "jti": "1"}
LIMITS = ChannelLimits()
ADMINISTRATORS = Authorization({Level.READ: ("*",), Level.ADMINISTRATOR: ("condor@password", "ann@*")})


def echo(channel):
    channel.send(channel.message().string(channel.receive().string().upper()))


SERVICES = {ASK: CommandHandler(Level.READ, echo), ORDER: CommandHandler(Level.ADMINISTRATOR, echo)}


def call(connector, address, command=ORDER, text="hello", **options):
    with connector.open(address, command, LIMITS, **options) as channel:
        channel.send(channel.message().string(text))
        return channel.receive().string()


@pytest.fixture
def keyring(tmp_path):
    (tmp_path / "keys").mkdir()
    (tmp_path / "keys" / "POOL").touch(0o600)
    (tmp_path / "keys" / "POOL").write_bytes(b"a signing key")
    return Keyring("example.org", key_directory=tmp_path / "keys")


def by_token(keyring):
    return Credentials((Method.TOKEN,), keyring)


def holder_of(keyring, directory, signature=None, **claims):
    """A client with one token on file, saved as an editor on another system would."""
    parts = ({"alg": "HS256", "kid": "POOL"}, {**ANN, **claims})
    text = ".".join(base64.urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") for p in parts)
    signed = base64.urlsafe_b64encode(signature or keyring.checked(text).signature).decode().rstrip("=")
    (directory / "token").touch(0o600)
    (directory / "token").write_text(f"\ufeff# mine\r\n\r\n{text}.{signed}\r\n")
    return Connector(by_token(Keyring(token_directories=(directory,))))


def test_fs_proves_who_calls_and_leaves_nothing_behind(tmp_path):
    credentials = Credentials((Method.FS,), fs_directory=tmp_path)
    with serving(SERVICES, credentials) as address:
        long_text = "x" * 300_000
        assert call(Connector(credentials), address, text=long_text) == long_text.upper()
    assert not list(tmp_path.iterdir())


def test_fs_makes_no_directory_outside_its_own(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    ours, theirs = (
        Credentials((Method.FS,), fs_directory=path) for path in (tmp_path, tmp_path / "elsewhere")
    )
    with serving(SERVICES, theirs) as address, pytest.raises(AuthenticationError, match="refused our FS"):
        call(Connector(ours), address)


def test_fs_fails_if_the_challenge_is_passed_on_from_another_server(tmp_path):
    def relay(connection):
        with socket.create_connection((address.host, address.port)) as server:
            Thread(target=forward, args=(connection, server), daemon=True).start()
            forward(server, connection)

    def forward(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    credentials = Credentials((Method.FS,), fs_directory=tmp_path)
    refused = pytest.raises(AuthenticationError, match="refused our FS")
    with serving(SERVICES, credentials) as address, misbehaving(relay) as between, refused:
        call(Connector(credentials), between)


def test_whoever_has_the_signing_key_needs_no_token(keyring):
    with serving(SERVICES, by_token(keyring), ADMINISTRATORS) as address:
        assert call(Connector(by_token(keyring)), address) == "HELLO"


def test_a_session_is_resumed_and_made_anew_when_the_server_has_forgotten_it(keyring, tmp_path):
    client = holder_of(keyring, tmp_path)
    with serving(SERVICES, by_token(keyring), ADMINISTRATORS) as address:
        call(client, address)
        (tmp_path / "token").rename(tmp_path / ".hidden")
        assert call(client, address) == "HELLO"
    with serving(SERVICES, by_token(keyring), ADMINISTRATORS, address.port):
        with pytest.raises(AuthenticationError, match=r"we hold no IDTOKEN issued by example\.org"):
            call(client, address)
        (tmp_path / ".hidden").rename(tmp_path / "token")
        assert call(client, address) == "HELLO"


@pytest.mark.parametrize(
    ("token", "message"),
    [
        ({"signature": b"a guess"}, "refused our TOKEN proof"),
        ({"jti": "leaked"}, "refused our TOKEN proof"),
        ({"scope": "condor:/READ"}, "denies this command to ann@example.org"),
        ({"sub": "eve@example.org"}, "denies this command to eve@example.org"),
    ],
    ids=["forged", "revoked", "limited", "no administrator"],
)
def test_a_token_that_is_not_good_enough(keyring, tmp_path, token, message):
    strict = by_token(evolve(keyring, revoked_if=parse('jti == "leaked"')))
    with (
        serving(SERVICES, strict, ADMINISTRATORS) as address,
        pytest.raises(AuthenticationError, match=message),
    ):
        call(holder_of(keyring, tmp_path, **token), address)


def test_a_token_ends_with_its_time_and_counts_only_at_home(keyring):
    def text(**claims):
        parts = ({"alg": "HS256", "kid": "POOL"}, {**ANN, **claims})
        return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)

    assert keyring.checked(text(exp=time.time() + 600))
    bad = [text(exp=time.time() - 2), text(iss="elsewhere.org"), text(exp="never"), text(exp=10**400)]
    for each in [*bad, "", "a.b", "e30.W10", "\udcff.\udcff"]:
        with pytest.raises(MethodFailed, match="its token"):
            keyring.checked(each)


def test_a_stranger_may_read_but_not_order(keyring):
    stranger = Connector(by_token(Keyring()))
    with serving(SERVICES, by_token(keyring), ADMINISTRATORS) as address:
        assert call(stranger, address, ASK, may_be_anonymous=True) == "HELLO"
        with pytest.raises(AuthenticationError):
            call(stranger, address, ORDER, may_be_anonymous=True)


def answering(terms):
    def behaviour(connection):
        connection.sendall(packet(bytes(MessageWriter(sized=False).ad(terms))))
        connection.sendall(packet(bytes(8)))  # the choice of no method
        wait_for_hang_up(connection)

    return misbehaving(behaviour)


@pytest.mark.parametrize(
    "terms",
    [{"Encryption": "NO", "CryptoMethods": "AES"}, {"Encryption": "YES", "CryptoMethods": "BLOWFISH"}],
)
def test_we_never_fall_back_to_clear_text_or_a_weaker_cipher(terms):
    with answering(terms) as address, pytest.raises(PeerError, match="never talk in clear text"):
        call(Connector(Credentials()), address)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"Authentication": "NO"}, "it will not authenticate"),
        ({"Authentication": "YES", "AuthMethodsList": "ANONYMOUS"}, "we are set to use none of them"),
        (
            {"Authentication": "YES", "AuthMethodsList": "KERBEROS,SSL"},
            "methods KERBEROS,SSL, but we are set",
        ),
    ],
)
def test_a_server_cannot_talk_us_out_of_authentication(terms, message):
    encrypting = {"Encryption": "YES", "CryptoMethods": "AES", "ECDHPublicKey": KeyExchange().public}
    with answering(encrypting | terms) as address, pytest.raises(AuthenticationError, match=message):
        call(Connector(Credentials()), address)


def test_a_command_without_a_handshake_is_not_served():
    served = []
    with serving({ASK: CommandHandler(Level.READ, served.append)}) as address:
        with socket.create_connection((address.host, address.port)) as connection:
            connection.sendall(packet(bytes(MessageWriter(sized=False).integer(ASK))))
            assert connection.recv(1) == b""
        assert not served


def test_nothing_is_readable_on_the_wire_and_a_changed_bit_is_noticed(keyring):
    seen, flips = bytearray(), []

    def relay(connection):
        with socket.create_connection((address.host, address.port)) as server:
            Thread(target=copy, args=(connection, server, False), daemon=True).start()
            copy(server, connection, bool(flips))

    def copy(source, sink, flipping):
        with suppress(OSError):  # the other direction may close the socket first
            while data := source.recv(65536):
                seen.extend(data)
                is_sealed = b"ReturnCode" not in data
                sink.sendall(data[:-1] + bytes([data[-1] ^ (flipping and is_sealed)]))

    client = Connector(by_token(keyring))
    with serving(SERVICES, by_token(keyring)) as address, misbehaving(relay) as tapped:
        assert call(client, tapped, text="a claim id") == "A CLAIM ID"
        assert b"a claim id" not in seen.lower()
        flips.append(True)
        with pytest.raises(PeerError, match="integrity"):
            call(client, tapped)
