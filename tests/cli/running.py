"""Commands run inside the test's own process, which is much faster than starting one."""

import json
import shlex
from typing import NamedTuple

import pytest

from negotiator.cli.main import run


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def rows(self):
        """The words of each line that has any."""
        assert self.status == 0, self.err
        return [line.split() for line in self.out.splitlines() if line.strip()]


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """`cli("q -af Owner")` runs in a directory of its own. `cli.use(daemon)` names whom it talks to."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEGOTIATOR_STATE", str(tmp_path / "no-daemon"))

    def call(line):
        status = run(shlex.split(line))
        return Result(status, *capsys.readouterr())

    def use(daemon):
        monkeypatch.setenv("NEGOTIATOR_STATE", str(daemon.state))
        return daemon

    call.use = use
    return call
