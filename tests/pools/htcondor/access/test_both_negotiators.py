"""Puts the matrix to condor_negotiator and to ours, with condor_ping as the caller.

By default only its first row is tried. NEGOTIATOR_LONG=1 tries all, and NEGOTIATOR_RECORD=1 also rewrites
answers.txt.
"""

import os
import re
import signal
from itertools import islice

import pytest

from tests.daemon.running import NEGOTIATOR, Daemon
from tests.daemon.running import until as promptly
from tests.pools.htcondor.access import matrix
from tests.pools.htcondor.private_pool import COLLECTOR, descendants, private_pool

pytestmark = pytest.mark.htcondor

PLACES = """
LOCAL_DIR = {home}
LOCK = $(LOCAL_DIR)/lock
COLLECTOR_HOST = 127.0.0.1
NEGOTIATOR_ALLOW_OTHERS = true
NEGOTIATOR_INTERVAL = 100000
MAX_NEGOTIATOR_LOG = 0
"""
IS_RECORDING = os.environ.get("NEGOTIATOR_RECORD") == "1"
IS_LONG = IS_RECORDING or os.environ.get("NEGOTIATOR_LONG") == "1"


class BothNegotiators:
    def __init__(self, pool, directory):
        self._pool = pool
        self._files = pool.home / "files"
        self._files.mkdir()
        matrix.write_files(self._files)
        self._config = self._files / "condor_config"
        self._write(["SEC_CLIENT_AUTHENTICATION_METHODS = FS"])
        self.stock = pool.start("condor_negotiator", self._config)
        promptly((pool.home / "log" / "NegotiatorLog").exists)
        (directory / "own.conf").write_text(f"NEGOTIATOR_NAME = ours\nSPOOL = {directory}")
        files = ("--policy", self._config, "--policy", directory / "own.conf")
        program = [*pool.beside_its_users, *NEGOTIATOR]
        self.ours = Daemon(directory, None, "--pool", COLLECTOR, *files, program=program).start()
        self._logs = (lambda: pool.log("NegotiatorLog"), lambda: self.ours.log)
        self._addresses = [
            promptly(lambda log=log: re.search("(?:command socket|Listening) at (<.*>)", log()))[1]
            for log in self._logs
        ]
        self._reconfigs = 0

    def use(self, setting):
        self._write(setting)
        self._reconfigs += 1
        for pid in (*descendants(self.stock.pid), self.ours.process.pid):
            os.kill(pid, signal.SIGHUP)
        for log, words in zip(self._logs, ("Got SIGHUP", "Reloaded the policy"), strict=True):
            promptly(lambda log=log, words=words: log().count(words) == self._reconfigs)

    def verdicts(self, name):
        """condor_negotiator's, and ours."""
        caller = matrix.CALLERS[name]
        options = {"user": caller.user, **caller.knobs(self._files)}
        for address in self._addresses:
            commands = matrix.QUESTIONS.values()
            table = self._pool.attempt(
                "condor_ping", "-address", address, "-table", *commands, **options
            ).stdout
            rows = dict(re.findall(r"^ *(\d+) .* ALLOW (\S+)", table, re.M))
            yield matrix.verdict({name: rows.get(str(number)) for name, number in matrix.QUESTIONS.items()})

    def _write(self, setting):
        base = PLACES.format(home=self._pool.home) + matrix.BASE.format(files=self._files)
        self._config.write_text(base + "\n".join(setting) + "\n")


def test_both_negotiators_admit_the_same_callers_as_the_same_users(tmp_path):
    answers, differences = [], []
    with private_pool("sid", "DAEMON_LIST = MASTER COLLECTOR", tmp_path) as pool:
        both = BothNegotiators(pool, tmp_path)
        try:
            for setting, callers in islice(matrix.rows(), None if IS_LONG else 1):
                both.use(setting)
                verdicts = {name: tuple(both.verdicts(name)) for name in callers}
                answers.append(matrix.as_text(setting, {name: verdicts[name][0] for name in callers}))
                differences += [
                    (setting, name, stock, ours)
                    for name, (stock, ours) in verdicts.items()
                    if ours != matrix.expected_of_us(name, stock)
                ]
        finally:
            both.ours.stop()
    both.stock.wait(60)
    if IS_RECORDING:
        matrix.ANSWERS.write_text("\n".join(answers))
    assert "Traceback" not in both.ours.log
    assert not differences, "\n".join(map(str, differences))
    assert matrix.ANSWERS.read_text().startswith("\n".join(answers))
