"""Telling several collectors, of which one is lost."""

import queue
import threading

from negotiator.pools.htcondor.cedar.access import Level
from negotiator.pools.htcondor.cedar.handshake import Credentials, Method
from negotiator.pools.htcondor.cedar.server import CommandHandler
from negotiator.pools.htcondor.peers.collector import Collector
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.settings import PoolSettings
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
