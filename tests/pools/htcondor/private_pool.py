"""A real HTCondor pool in namespaces of its own, and our daemon beside it."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.daemon.running import NEGOTIATOR, Daemon

SUITES = ("sid", "trixie")
COLLECTOR = "127.0.0.1"  # the pool has a loopback of its own, and no other network

_WITH_POOL = Path(__file__).with_name("with-pool")
_ROOTS = Path(os.environ.get("HTCONDOR_ROOTS", "~/.cache/htcondor-roots")).expanduser()
_JOB = """
executable = /bin/sleep
arguments = 3600
transfer_executable = false
request_memory = 32
request_disk = 1024
"""

# A pool that takes seconds where HTCondor's defaults take minutes.
PROMPT = """
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_CYCLE_DELAY = 1
NEGOTIATOR_MIN_INTERVAL = 1
SCHEDD_INTERVAL = 2
SCHEDD_MIN_INTERVAL = 1
UPDATE_INTERVAL = 3
SEC_TOKEN_DIRECTORY = $(LOCAL_DIR)/no-tokens
STARTD_DETECT_GPUS =
"""


def until(condition, seconds=90):
    """Poll, gently, until the condition gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.4)
    return result


@contextmanager
def private_pool(suite, config, directory):
    if os.geteuid() != 0 or not (_ROOTS / suite / ".complete").exists():
        lack = f"needs root, and `tests/pools/htcondor/install {suite}`"
        (pytest.fail if os.environ.get("NEGOTIATOR_REQUIRE_HTCONDOR") == "1" else pytest.skip)(lack)
    (directory / "extra.conf").write_text(config)
    command = [_WITH_POOL, "-s", suite, "-c", directory / "extra.conf", "sh", "-c", 'echo "$POOL"; read _']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        home = holder.stdout.readline().strip()
        assert home, "the pool did not start"
        try:
            yield PrivatePool(holder.pid, Path(home))
        finally:
            holder.stdin.close()
            holder.wait(60)
            shutil.rmtree(home, ignore_errors=True)


def _descendants(pid):
    for child in map(int, _process_file(pid, f"task/{pid}/children").split()):
        yield child
        yield from _descendants(child)


def _command_line(pid):
    return _process_file(pid, "cmdline").replace("\0", " ")


def _process_file(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:  # it has just ended
        return ""


class PrivatePool:
    def __init__(self, pid, home):
        self._pid = pid
        self.home = home
        self.config = home / "condor_config"
        self.beside = ["nsenter", f"--target={pid}", "--net", "--uts"]
        self._inside = [*self.beside, "--mount", f"--pid=/proc/{pid}/ns/pid_for_children"]

    def attempt(self, tool, *arguments, user="root", stdin=None, **knobs):
        """Run one of HTCondor's tools."""
        environment = {"PATH": os.environ["PATH"], "CONDOR_CONFIG": str(self.config), "AS": user}
        environment |= {f"_CONDOR_{name}": str(value) for name, value in knobs.items()}
        command = [*self._inside, self.home / "bin" / tool, *map(str, arguments)]
        return subprocess.run(
            command, input=stdin, capture_output=True, text=True, env=environment, timeout=120
        )

    def run(self, *command, **options):
        done = self.attempt(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def start_stock_negotiator(self):
        """Start condor_negotiator outside the master. It ends with the pool."""
        environment = {"PATH": os.environ["PATH"], "CONDOR_CONFIG": str(self.config)}
        environment["_CONDOR_SEC_USE_FAMILY_SESSION"] = "false"  # 23.9 insists on it, even outside a master
        command = [*self._inside, self.home / "bin" / "condor_negotiator", "-f"]
        threading.Thread(
            target=subprocess.run, args=[command], kwargs={"env": environment}, daemon=True
        ).start()

    def ads(self, *command, attributes):
        return json.loads(self.attempt(*command, "-json", "-attributes", attributes).stdout or "[]")

    def slots(self, constraint="true", attributes="Name,State"):
        return self.ads("condor_status", "-constraint", constraint, attributes=attributes)

    def jobs(self, constraint="true", attributes="ClusterId,ProcId,Owner,RemoteHost,JobCurrentStartDate"):
        """Of the first schedd."""
        return self.ads("condor_q", "-allusers", "-constraint", constraint, attributes=attributes)

    def running(self, cluster, count):
        """Wait until just so many jobs of the cluster run."""
        constraint = f"ClusterId == {cluster} && JobStatus == 2"
        return until(lambda: [jobs] if len(jobs := self.jobs(constraint)) == count else None)[0]

    def submit(self, user, lines="", count=1, schedd=None):
        """Jobs that sleep. Returns their cluster."""
        where = ["-name", schedd] if schedd else []
        printed = self.run(
            "condor_submit", *where, "-terse", "-", user=user, stdin=f"{_JOB}{lines}\nqueue {count}\n"
        )
        return int(re.match(r"\d+", printed)[0])

    def await_idle_jobs(self, count):
        """Until the collector knows of them all, so that one cycle sees them together."""
        submitters = ("condor_status", "-submitters")
        until(lambda: sum(ad["IdleJobs"] for ad in self.ads(*submitters, attributes="IdleJobs")) == count)

    @contextmanager
    def paused(self, arguments):
        """Stop the pool's one daemon that was started with these arguments, for a while."""
        (pid,) = (pid for pid in _descendants(self._pid) if arguments in _command_line(pid))
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def log(self, name):
        return (self.home / "log" / name).read_text(errors="replace")

    def token(self, directory, identity, *levels):
        """Puts a token in a new directory, and returns that."""
        limits = [word for level in levels for word in ("-authz", level)]
        tokens = self.home / directory
        tokens.mkdir(exist_ok=True)
        (tokens / "token").write_text(self.run("condor_token_create", "-identity", identity, *limits))
        (tokens / "token").chmod(0o600)
        return tokens

    def negotiator(self, *arguments, **knobs):
        """Run one of our commands, with no credentials but those of the pool."""
        none = {
            "SEC_TOKEN_DIRECTORY": self.home / "no-tokens",
            "SEC_TOKEN_SYSTEM_DIRECTORY": self.home / "no-tokens",
        }
        knobs = none | {"SEC_PASSWORD_DIRECTORY": self.home / "no-keys"} | knobs
        environment = os.environ | {f"_CONDOR_{name}": str(value) for name, value in knobs.items()}
        command = [*self.beside, *NEGOTIATOR, *map(str, arguments), "--pool", COLLECTOR]
        return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)

    def daemon(self, directory, policy="", *arguments):
        """Not yet started. It reads the pool's own configuration, then `policy`."""
        (directory / "more.conf").write_text(policy)
        files = ["--policy", self.config, "--policy", directory / "more.conf"]
        return Daemon(
            directory, None, "--pool", COLLECTOR, *files, *arguments, program=[*self.beside, *NEGOTIATOR]
        )
