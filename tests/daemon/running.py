"""A real daemon in its own process, for tests."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from classads.ad import ClassAd
from negotiator.api.client import Client
from negotiator.api.errors import DaemonError

NEGOTIATOR = [sys.executable, "-c", "from negotiator.cli.main import main; main()"]

# The same slots on any machine, no long waits, and jobs that nothing matches may be queued.
BASE_POLICY = """
NUM_CPUS = 2
MEMORY = 4096
UID_DOMAIN = example.org
NEGOTIATOR_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 1
POLLING_INTERVAL = 1
NEGOTIATOR_ADMISSION = off
"""


def until(condition, seconds=60):
    """Poll until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.05)
    return result


def shell_job(script, attributes=""):
    """A job that runs a shell script. The attributes are in new syntax: `A = 1; B = "x"`."""
    arguments = "-c '" + script.replace("'", "''") + "'"
    return ClassAd(f"[ {attributes} ]").updated({"Cmd": "/bin/sh", "Arguments": arguments})


def processes_in(directory):
    """The id and start time of each process that works there."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink() == directory:
                found.add((process.name, (process / "stat").read_text().rpartition(")")[2].split()[19]))
    return found


class Daemon:
    """`policy` is read on top of BASE_POLICY; with None the daemon gets no policy file at all."""

    def __init__(self, directory, policy="", *arguments, state=None, program=NEGOTIATOR):
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.state = state or directory / "state"
        self.policy_file = directory / "policy.conf"
        self.log_file = directory / "daemon.log"
        self.client = Client(self.state, timeout=60)
        self.process = None
        self._command = [*program, "daemon", *map(str, arguments)]
        if policy is not None:
            self.write_policy(policy)
            self._command += ["--policy", str(self.policy_file)]

    @property
    def environment(self):
        """For commands that are to reach this daemon."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("_CONDOR_")}
        return {**inherited, "NEGOTIATOR_STATE": str(self.state)}

    @property
    def log(self):
        return self.log_file.read_text()

    def write_policy(self, policy):
        self.policy_file.write_text(f"{BASE_POLICY}{policy}\n")

    def start(self):
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, cwd=self.directory, env=self.environment
            )
        until(self._answers)
        return self

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def run(self, *arguments):
        """Run a `negotiator` command against this daemon."""
        command = [*NEGOTIATOR, *map(str, arguments)]
        return subprocess.run(
            command, capture_output=True, text=True, cwd=self.directory, env=self.environment, timeout=120
        )

    def submit(self, *jobs):
        """Jobs work in the daemon's directory. Returns their ids."""
        return self.client.submit(ClassAd({"Iwd": str(self.directory)}).updated(job) for job in jobs)

    def job(self, job_id):
        """From the queue, or else from the history."""
        return (self.client.jobs(job_id) or self.client.history(job_id))[0]

    def wait_for(self, job_id, constraint):
        """The job, once it meets the constraint in the queue or the history."""
        queries = (self.client.jobs, self.client.history)
        return until(lambda: [job for query in queries for job in query(job_id, constraint=constraint)])[0]

    def wait_for_cycle(self):
        """Returns once a cycle that began after this call has ended."""
        wanted = self.client.info()["cycles"] + 2
        until(lambda: self.client.reschedule() or self.client.info()["cycles"] >= wanted)

    def _answers(self):
        assert self.process.poll() is None, f"the daemon exited:\n{self.log}"
        return self._is_answered_by(self.process.pid)

    def _is_answered_by(self, pid):
        try:
            return self.client.info()["pid"] == pid
        except DaemonError:
            return False


@pytest.fixture
def start_daemon(tmp_path):
    """`start_daemon(policy_text, *arguments)` gives a running Daemon, and stops it after the test."""
    daemons = []

    def start(policy="", *arguments, expect_traceback=False, **options):
        daemon = Daemon(tmp_path / f"daemon{len(daemons)}", policy, *arguments, **options)
        daemons.append((daemon, expect_traceback))
        return daemon.start()

    yield start
    for daemon, _ in daemons:
        daemon.stop()
        print(daemon.log)
    assert all(expected or "Traceback" not in daemon.log for daemon, expected in daemons)
