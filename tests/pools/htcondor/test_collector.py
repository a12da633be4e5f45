"""Choosing among several collectors, and telling them when one is lost."""

import queue
import re
import threading

from negotiator.pools.htcondor.cedar.access import Level
from negotiator.pools.htcondor.cedar.handshake import Credentials, Method
from negotiator.pools.htcondor.cedar.server import CommandHandler
from negotiator.pools.htcondor.peers.collector import Collector
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.service.listening import check_port
from negotiator.pools.htcondor.settings import PoolSettings, own_addresses
from policies.loading import load_text
from tests.pools.htcondor.cedar.peers import misbehaving, serving

UPDATE = Command.UPDATE_NEGOTIATOR_AD


def test_a_collector_that_missed_an_update_is_not_waited_for_and_is_warned_of_once(caplog):
    received, may_hang_up = queue.Queue(), threading.Semaphore()
    handler = CommandHandler(Level.READ, lambda channel: received.put(channel.receive().fields()["name"]))
    site = PoolSettings(load_text("SEC_DEFAULT_AUTHENTICATION_METHODS = CLAIMTOBE\nNEGOTIATOR_TIMEOUT = 100"))
    with (
        serving({UPDATE: handler}, Credentials(methods=(Method.CLAIMTOBE,))) as live,
        misbehaving(lambda connection: connection.recv(65536) and may_hang_up.acquire()) as lost,
    ):
        collector = Collector(f"{lost}, {live}", site)
        for name in ("first", "second", "third"):  # the lost one hangs up at the first, and then hangs
            collector.tell([(UPDATE, {"Name": name})])
            assert received.get(timeout=60) == name
        assert caplog.text.count("missed an update") == 1
        may_hang_up.release()


def test_the_collector_for_the_negotiator_is_asked_first_at_the_configured_port():
    site = PoolSettings(load_text("COLLECTOR_PORT = 9000\nCOLLECTOR_HOST_FOR_NEGOTIATOR = b.example.org"))

    assert list(map(str, Collector("a.example.org:1, b.example.org", site).addresses)) == [
        "b.example.org:9000",
        "a.example.org:1",
    ]


def test_a_forwarding_host_is_advertised_with_a_port_of_the_configured_range():
    settings = (
        "NETWORK_INTERFACE = 127.0.0.1\nTCP_FORWARDING_HOST = 127.0.0.9\nLOWPORT = 21000\nHIGHPORT = 21999"
    )
    site = PoolSettings(load_text(f"{settings}\nUSE_SHARED_PORT = false"))

    assert re.match(r"<127.0.0.9:21\d\d\d\?", check_port(Collector("127.0.0.1", site)))


def test_a_loopback_address_is_advertised_only_for_want_of_another():
    def addresses(ipv4):
        return own_addresses(
            load_text("").config.overridden({"IP_ADDRESS": ipv4, "IPV4_ADDRESS": ipv4, "IPV6_ADDRESS": "::1"})
        )

    assert addresses("192.0.2.1") == ("192.0.2.1",)
    assert addresses("127.0.0.1") == ("127.0.0.1", "::1")
