import subprocess
import sys

import pytest

from negotiator.api.address import state_directory
from negotiator.api.client import Client
from negotiator.api.errors import NotRunning


def test_the_client_loads_nothing_heavy():
    program = "import sys, negotiator.api.client; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert {"numpy", "lark", "attrs", "cattrs", "http", "policies"}.isdisjoint(loaded.split())


def test_the_state_directory_is_the_option_then_the_variable_then_the_users(monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", "/home/ann/state")
    monkeypatch.setenv("NEGOTIATOR_STATE", "/from/variable")
    assert (state_directory("/given"), state_directory()) == ("/given", "/from/variable")
    monkeypatch.delenv("NEGOTIATOR_STATE")
    assert state_directory() == "/home/ann/state/negotiator"


def test_with_no_daemon_the_error_says_how_to_start_one(tmp_path):
    with pytest.raises(NotRunning, match="negotiator daemon"):
        Client(tmp_path).jobs()
