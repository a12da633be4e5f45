"""A peer that fails costs only its own part."""

from functools import partial
from threading import Event

import pytest

from classads.errors import InputError
from negotiator.cli.main import run
from negotiator.pools.htcondor.cedar.access import Level
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.cedar.handshake import Method
from negotiator.pools.htcondor.cedar.server import CommandHandler
from negotiator.pools.htcondor.peers.calls import PeerCalls
from negotiator.pools.htcondor.peers.collector import Collector
from negotiator.pools.htcondor.peers.commands import Command
from negotiator.pools.htcondor.query.reader import PoolReader
from negotiator.pools.htcondor.settings import PoolSettings
from policies.loading import load_text
from tests.cycle.scenario import jobs, slot
from tests.pools.htcondor.cedar.peers import misbehaving, serving

ONLY_FS = "SEC_CLIENT_AUTHENTICATION_METHODS = FS"


def answering(*ads):
    def answer(channel):
        channel.receive()
        message = channel.message()
        for ad in ads:
            message.integer(1).ad(ad)
        channel.send(message.integer(0))

    return CommandHandler(Level.READ, answer)


def schedd_with(*messages):
    def answer(channel):
        channel.receive()
        channel.send(*(write(channel.message()) for write in messages))

    return serving({Command.QUERY_JOB_ADS: CommandHandler(Level.READ, answer)})


def test_a_garbled_schedd_and_a_dead_collector_cost_only_their_own(caplog):
    (job,) = jobs("alice", JobStatus=2)
    with (
        schedd_with(lambda m: m.ad(job), lambda m: m.ad({"Owner": 0})) as sound,
        schedd_with(
            lambda m: m.ad(job), lambda m: m.integer(1).string("???").string("").string("")
        ) as garbled,
        misbehaving(lambda connection: None) as dead,
    ):
        places = {"sound": sound, "garbled": garbled, "nowhere": "<>"}
        submitters = [
            {"Name": "alice", "ScheddName": name, "ScheddIpAddr": str(at)} for name, at in places.items()
        ]
        services = {
            Command.QUERY_STARTD_ADS: answering(slot("slot1@a")),
            Command.QUERY_SUBMITTOR_ADS: answering(*submitters),
            Command.QUERY_NEGOTIATOR_ADS: answering(),
            Command.QUERY_ACCOUNTING_ADS: answering(),
        }
        with serving(services) as collector:
            reader = PoolReader(Collector(f"{dead}, {collector}", PoolSettings(load_text(ONLY_FS))))
            snapshot = reader.snapshot()

    assert (snapshot.slots, snapshot.jobs) == ((slot("slot1@a"),), (job,))
    states = {state.name: state for state in reader.health().peers}
    assert {name for name, state in states.items() if state.is_up} == {"sound", str(collector)}
    assert states["garbled"].last_error == "it sent a garbled ad"
    assert f"the schedd garbled at {garbled}: it sent a garbled ad" in caplog.text
    assert "the schedd nowhere" in caplog.text


def test_a_late_peer_is_not_called_again_until_it_has_answered(caplog):
    calls, released, made = PeerCalls("ask"), Event(), []

    def late():
        made.append(released.wait(60))

    assert calls.run({"late": late}, patience=0.01) == {}
    assert calls.run({"late": late, "prompt": lambda: 1}, patience=60) == {"prompt": 1}
    released.set()
    assert "Could not ask late: it has yet to answer the last call" in caplog.text
    assert len(made) <= 1


def test_a_failure_is_told_once(caplog):
    def failing(cause):
        raise PeerError(cause)

    calls = PeerCalls("ask")
    for cause in ("it hung up", "it hung up", "no route", "it hung up"):
        calls.run({"peer": partial(failing, cause)}, patience=60)

    assert caplog.text.count("it hung up") == 1


@pytest.mark.parametrize("command", ["status", "q", "match"])
def test_a_collector_that_is_not_there_is_one_line(command, capsys, monkeypatch):
    monkeypatch.setenv("_CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS", "FS")
    with misbehaving(lambda connection: None) as dead:
        assert run([command, "--pool", str(dead)]) == 1
    assert capsys.readouterr().err.startswith(f"error: the collector at {dead} failed")
    assert run([command, "--pool", "not/a/host"]) == 2


def test_methods_may_be_added_to_the_default_ones():
    site = PoolSettings(
        load_text("SEC_DEFAULT_AUTHENTICATION_METHODS = SSL, $(SEC_DEFAULT_AUTHENTICATION_METHODS)")
    )

    assert site.security.credentials().methods == (Method.SSL, Method.FS, Method.TOKEN)


def test_a_configuration_with_only_methods_that_we_lack_names_them():
    with pytest.raises(InputError, match="only the authentication methods KERBEROS, MUNGE"):
        PoolSettings(load_text("SEC_DEFAULT_AUTHENTICATION_METHODS = KERBEROS, MUNGE"))
