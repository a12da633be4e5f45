"""Which address we dial, and which one we advertise."""

import socket
from contextlib import closing

import pytest
from attrs import evolve

from negotiator.pools.htcondor.cedar.address import Address
from negotiator.pools.htcondor.cedar.channel import ChannelLimits
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.cedar.listeners import SharedPortListener, TcpListener, address_of
from negotiator.pools.htcondor.cedar.network import Network, SharedPort

BEHIND_CCB = "<127.0.0.2:9618?CCBID=127.0.0.9:9618#1&PrivNet=lab&alias=ap&sock=schedd{}>"


def test_a_daemon_on_our_private_network_is_called_directly():
    plain = Address.parse(BEHIND_CCB.format(""))
    private = Address.parse(BEHIND_CCB.format("&PrivAddr=%3c127.0.0.3:9618%3fsock%3dschedd%3e"))

    assert Network(private_network="lab").route(plain) == evolve(plain, brokers=())
    assert Network(private_network="lab").route(private) == Address("127.0.0.3", 9618, "schedd", "ap")
    assert Network(private_network="home").route(private) == private


def test_only_an_enabled_ip_version_is_dialled_and_from_our_own_address():
    with closing(TcpListener.open("127.0.0.1")) as listener:
        address = Address.parse(
            f"<[::1]:{listener.port}?addrs=[--1]-{listener.port}+127.0.0.1-{listener.port}>"
        )
        with Network((4,), sources=("127.0.0.7",)).connect(address, ChannelLimits()) as channel:
            assert (channel.local.host, channel.peer.host) == ("127.0.0.7", "127.0.0.1")
        with pytest.raises(PeerError, match="no address in an IP version"):
            Network((6,)).connect(Address("127.0.0.1", listener.port), ChannelLimits())


def test_a_forwarding_host_is_advertised_with_our_own_address_as_the_private_one():
    with closing(TcpListener.open("127.0.0.1")) as listener:
        text = address_of([listener], Network(private_network="lab", forwarding_host="127.0.0.8", alias="cm"))
    address = Address.parse(text)
    assert (address.ports, address.alias) == ((("127.0.0.8", listener.port),), "cm")
    assert Network(private_network="lab").route(address).ports == (("127.0.0.1", listener.port),)


def test_behind_the_shared_port_both_of_its_addresses_get_our_endpoint(tmp_path):
    (tmp_path / "ad").write_text('MyAddress = "<127.0.0.2:9618?PrivAddr=%3c127.0.0.3:9618%3e&PrivNet=lab>"\n')
    with closing(SharedPortListener.open(SharedPort(tmp_path / "ad", "\0test"))) as listener:
        address = Address.parse(listener.address())
        assert address.endpoint.startswith("negotiator_")
        assert Network(private_network="lab").route(address) == Address("127.0.0.3", 9618, address.endpoint)

        ours, theirs = socket.socketpair()
        theirs.close()
        with pytest.raises(PeerError, match="passed us no connection"):
            listener.caller_on(ours)
