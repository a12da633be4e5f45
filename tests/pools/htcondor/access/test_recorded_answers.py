"""Our server gives the answers that condor_negotiator gave. Our own client stands in for condor_ping."""

import os
import random
from contextlib import suppress

import pytest
from attrs import evolve

from negotiator.pools.htcondor.cedar.access import Level
from negotiator.pools.htcondor.cedar.channel import ChannelLimits
from negotiator.pools.htcondor.cedar.client import ClientPolicy, Connector
from negotiator.pools.htcondor.cedar.errors import PeerError
from negotiator.pools.htcondor.cedar.handshake import Requirement
from negotiator.pools.htcondor.security import SecuritySettings
from negotiator.pools.htcondor.service.command_port import CommandPort
from negotiator.pools.htcondor.service.daemon_commands import daemon_commands
from policies.loading import load_text
from tests.pools.htcondor.access import matrix
from tests.pools.htcondor.cedar.peers import serving

IS_LONG = os.environ.get("NEGOTIATOR_LONG") == "1"  # otherwise each caller asks only a few of the questions


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    matrix.write_files(directory := tmp_path_factory.mktemp("files"))
    return directory


def connector_of(name, files):
    caller = matrix.CALLERS[name]
    knobs = caller.knobs(files) | {"SEC_CLIENT_AUTHENTICATION": "OPTIONAL"}
    credentials = SecuritySettings(
        load_text("\n".join(f"{knob} = {knobs[knob]}" for knob in knobs))
    ).credentials()
    return Connector(credentials, policy=ClientPolicy(Requirement[caller.authentication]))


def can_be_played(name):
    """The recording had root and alice for FS, and callers that would not encrypt."""
    caller = matrix.CALLERS[name]
    return caller.authentication != "NEVER" and (
        caller.methods != "FS" or (name, os.geteuid()) == ("fs:root", 0)
    )


def test_the_recording_is_of_todays_matrix():
    assert [("".join(setting), list(each)) for setting, each in matrix.recorded()] == [
        ("".join(setting), callers) for setting, callers in matrix.rows()
    ]


def test_every_caller_is_refused_or_admitted_as_it_was_there(files, monkeypatch):
    monkeypatch.setattr("negotiator.pools.htcondor.cedar.client._ALL_METHODS", "")  # as condor_ping offers
    handlers = daemon_commands(None) | CommandPort(*[_Unused()] * 4).services()
    connectors = {name: connector_of(name, files) for name in filter(can_be_played, matrix.CALLERS)}
    rng, differences = random.Random(1), []
    for setting, verdicts in matrix.recorded():
        if "FS_ROOT_TO_CONDOR = false" in setting:
            continue  # root's tools make their proof as the user condor, and our client here does not
        rules = SecuritySettings(
            load_text(matrix.BASE.format(files=files) + "\n".join(setting))
        ).server_policy()
        with serving(handlers, rules.credentials, rules.access, levels=rules.levels) as address:
            for name in filter(can_be_played, verdicts):
                expected = matrix.identities_in(verdicts[name])
                named = [level for level in Level if f"_{level} " in "".join(setting) and level in expected]
                for question in expected if IS_LONG else {*named[:2], rng.choice(list(expected))}:
                    ours, command = None, matrix.QUESTIONS[question]
                    with suppress(PeerError):
                        where = evolve(address, alias="localhost")
                        ours = connectors[name].identity_at(where, command, ChannelLimits())
                    if ours != expected[question]:
                        differences.append((setting, name, question, expected[question], ours))
    assert not differences, "\n".join(map(str, differences))


class _Unused:
    """Stands for the daemon: a question about a command does not run it."""

    def __getattr__(self, name):
        return pytest.fail
