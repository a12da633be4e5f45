"""Whatever a peer sends, or fails to, ends in a `PeerError` within the limits."""

import time
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.cedar.channel import ChannelLimits
from negotiator.pools.htcondor.cedar.client import Connector
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.cedar.handshake import Credentials
from negotiator.pools.htcondor.cedar.messages import MAX_AD_BYTES, MessageReader, MessageWriter
from tests.pools.htcondor.cedar.peers import misbehaving, packet, wait_for_hang_up


def trickle(connection):
    connection.sendall(b"\0\0\0\xff\xff")
    while True:
        connection.sendall(b"x")
        time.sleep(0.02)


def flood(connection):
    while True:
        connection.sendall(packet(b"\0" * 6 + b"\xff\xff" + b"x" * 9000, last=False))


def saying(data):
    return lambda connection: (connection.sendall(data), wait_for_hang_up(connection))


@pytest.mark.parametrize(
    ("behaviour", "limits", "message"),
    [
        (wait_for_hang_up, ChannelLimits(silence=0.2), "did not answer in time"),
        (trickle, ChannelLimits(seconds=0.3), "did not answer in time"),
        (flood, ChannelLimits(), "handshake is too long"),
        (lambda connection: None, ChannelLimits(), "it hung up"),
        (saying(b"HTTP/1.1 400 Bad Request\r\n\r\n"), ChannelLimits(), "does not speak HTCondor's protocol"),
        (saying(b"\1\x7f\xff\xff\xff"), ChannelLimits(), "does not speak HTCondor's protocol"),
        (saying(packet(b"\xff" * 8)), ChannelLimits(), "garbled"),
        (saying(packet(b"\0" * 7 + b"\5A = 1\0")), ChannelLimits(), "ends too early"),
    ],
)
def test_a_bad_peer(behaviour, limits, message):
    with misbehaving(behaviour) as address, pytest.raises(PeerError, match=message):
        Connector(Credentials()).open(address, 5, limits)


def test_a_peer_may_send_only_so_much():
    with misbehaving(flood) as address, pytest.raises(PeerError, match="more than 100 bytes"):
        Connector(Credentials()).open(address, 5, ChannelLimits(received_bytes=100))


def reader(data, size=7):
    """In packets so small that every value straddles some."""
    return MessageReader(b"", (data[start : start + size] for start in range(0, len(data), size)), sized=True)


def test_an_ad_that_never_ends_is_refused_at_the_limit():
    endless = iter(lambda: b"x" * 2**20, None)
    start = bytes(MessageWriter(sized=True).integer(1).integer(9))
    with pytest.raises(PeerError, match=f"more than {MAX_AD_BYTES // 2**20} MiB"):
        MessageReader(start, endless, sized=True).ad()


SOUND = bytes(
    MessageWriter(sized=True).ad({"Name": 'a "b"', "Cpus": 4, "List": [1, "x"], "ClaimId": "secret"})
)


@given(st.lists(st.tuples(st.integers(0, len(SOUND) - 1), st.integers(0, 255)), max_size=4), st.binary())
def test_a_damaged_ad_is_read_or_refused(damage, noise):
    data = bytearray(SOUND)
    for place, byte in damage:
        data[place] = byte
    for message in (bytes(data), noise):
        with suppress(PeerError):
            wire = reader(message).ad()
            assert wire.field("Name") == wire.fields().get("name")
            assert "ClaimId" not in AdDecoder().decode(wire)


@pytest.mark.parametrize("text", ["", "host:0", "host:99999", "<a b>", "http://host", "host\n:1\x1b"])
def test_what_is_no_address(text):
    with pytest.raises(PeerError, match="is not an address"):
        Address.parse(text)
