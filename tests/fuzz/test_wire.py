"""HTCondor's wire protocol, from memory and from a peer of our own: an answer, or a PeerError."""

import socket
from contextlib import suppress

import pytest

from classads.ad import ClassAd
from negotiator.pools.htcondor.cedar.access import Level
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.cedar.channel import ChannelLimits
from negotiator.pools.htcondor.cedar.client import Connector
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.cedar.handshake import DC_AUTHENTICATE, Credentials, Method
from negotiator.pools.htcondor.cedar.keys import KeyExchange
from negotiator.pools.htcondor.cedar.messages import MessageReader, MessageWriter
from negotiator.pools.htcondor.cedar.server import CommandHandler
from tests.fuzz.fuzzing import damaged, damaged_bytes, fuzz
from tests.pools.htcondor.cedar.peers import misbehaving, packet, serving, wait_for_hang_up

COMMAND = 5
AD = ClassAd('[ Name = "slot1@a"; Cpus = 4; Start = TARGET.Owner == "ann"; ClaimId = "<a>#1#[]b" ]')
TOKENS_ONLY = Credentials(methods=(Method.TOKEN,))
TERMS = {
    "Command": COMMAND,
    "Enact": "YES",
    "Encryption": "YES",
    "Integrity": "YES",
    "Authentication": "NO",
    "AuthMethods": "TOKEN",
    "AuthMethodsList": "TOKEN",
    "CryptoMethods": "AES",
    "ECDHPublicKey": KeyExchange().public,
}


def handshake(rng, *opening):
    """A first message, with one of its values or some of its bytes damaged."""
    message, name = MessageWriter(sized=False), rng.choice(list(TERMS))
    for number in opening:
        message.integer(number)
    if rng.random() < 0.5:
        return damaged_bytes(packet(bytes(message.ad(TERMS))), rng)
    return packet(bytes(message.ad(TERMS | {name: damaged(str(TERMS[name]), rng)})))


@pytest.mark.parametrize("sized", [True, False])
def test_messages(sized):
    message = bytes(MessageWriter(sized=sized).integer(7).integer(3).string("word").blob(b"abc").ad(AD))

    def use(data):
        reader = MessageReader(data[:20], iter([data[20:50], data[50:]]), sized=sized)
        reader.real(), reader.string(), reader.blob()
        dict(AdDecoder().decode(reader.ad()) if sized else reader.fields())

    fuzz(1000, lambda rng: damaged_bytes(message, rng), use, refusal=PeerError)


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_callers_handshake():
    greeting = CommandHandler(Level.READ, lambda channel: channel.send(channel.message().string("hello")))
    with serving({COMMAND: greeting}, Credentials(methods=(Method.TOKEN, Method.ANONYMOUS))) as address:

        def use(data):
            with socket.create_connection((address.host, address.port), 60) as connection:
                connection.sendall(data)
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_WR)
                with suppress(ConnectionResetError):
                    wait_for_hang_up(connection)

        fuzz(150, lambda rng: handshake(rng, DC_AUTHENTICATE), use, refusal=())
        with Connector(TOKENS_ONLY).open(address, COMMAND, ChannelLimits(), may_be_anonymous=True) as channel:
            assert channel.receive().string() == "hello"


def test_a_daemons_handshake():
    def use(data):
        def answer(connection):
            connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)
            wait_for_hang_up(connection)

        with misbehaving(answer) as address, pytest.raises(PeerError):
            Connector(TOKENS_ONLY).open(address, COMMAND, ChannelLimits(), may_be_anonymous=True)

    fuzz(100, handshake, use, refusal=())
