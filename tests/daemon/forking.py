"""A daemon that restarts in an instant: each is forked from a process that has done the imports."""

import importlib
import os
import select
import signal
import subprocess
import sys
from pathlib import Path

from tests.daemon.running import Daemon, until

LONG = os.environ.get("NEGOTIATOR_LONG") == "1"


class ForkedDaemon(Daemon):
    def __init__(self, directory, policy="", **options):
        super().__init__(directory, policy, program=[sys.executable, "-m", "tests.daemon.forking"], **options)
        self.pid = None
        with self.log_file.open("a") as log:
            self._parent = subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                cwd=Path(__file__).parents[2],
                env=self.environment,
            )

    def launch(self):
        self.pid = self._ask()

    def start(self):
        self.launch()
        until(self._answers)
        return self

    def stop(self, how=signal.SIGTERM):
        os.kill(self.pid, how)  # it is reaped only when asked for, so the id is still its own
        self.pid = None
        return self._ask()

    def close(self):
        if self.pid:
            self.stop(signal.SIGKILL)
        self._parent.communicate()

    def _ask(self):
        self._parent.stdin.write(b"\n")
        return int(self._parent.stdout.readline())

    def _answers(self):
        handle = os.pidfd_open(self.pid)
        has_exited = select.select([handle], [], [], 0)[0]
        os.close(handle)
        assert not has_exited, f"the daemon exited:\n{self.log[-3000:]}"
        return self._is_answered_by(self.pid)


def _fork_daemons():
    """A line of input starts a daemon and is answered by its pid. The next is answered by its status."""
    from classads.parser import parse
    from negotiator.cli.main import main

    for module in ("cli.commands.daemon", "daemon.main", "pools.htcondor.pool", "pools.htcondor.shadow"):
        importlib.import_module(f"negotiator.{module}")
    parse("a + b")
    while os.read(0, 1):
        if not (pid := os.fork()):
            main()
        print(pid, flush=True)
        if not os.read(0, 1):
            os.kill(pid, signal.SIGKILL)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


if __name__ == "__main__":
    _fork_daemons()
