"""A real HTCondor pool in namespaces of its own, and our daemon beside it."""

import json
import os
import re
import shlex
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
JOB = """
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


def installed_root(suite):
    """The folder with this version of HTCondor. The test is skipped if it cannot be run."""
    if os.geteuid() != 0 or not (_ROOTS / suite / ".complete").exists():
        lack = f"needs root, and `tests/pools/htcondor/install {suite}`"
        (pytest.fail if os.environ.get("NEGOTIATOR_REQUIRE_HTCONDOR") == "1" else pytest.skip)(lack)
    return (_ROOTS / suite).resolve()


@contextmanager
def private_pool(suite, config, directory, *, started=True):
    installed_root(suite)
    (directory / "extra.conf").write_text(config)
    options = ["-s", suite, "-c", directory / "extra.conf", *([] if started else ["-n"])]
    command = [_WITH_POOL, *options, "sh", "-c", 'echo "$POOL"; read _']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        home = holder.stdout.readline().strip()
        assert home, "the pool did not start"
        try:
            yield PrivatePool(holder.pid, Path(home))
        finally:
            holder.stdin.close()
            holder.wait(60)
            shutil.rmtree(home, ignore_errors=True)


def descendants(pid):
    for child in map(int, _process_file(pid, f"task/{pid}/children").split()):
        yield child
        yield from descendants(child)


def _command_line(pid):
    return _process_file(pid, "cmdline").replace("\0", " ")


def _process_file(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:  # it has just ended
        return ""


class PrivatePool:
    def __init__(self, pid, home):
        self.pid = pid
        self.home = home
        self.config = home / "condor_config"
        self.beside = ["nsenter", f"--target={pid}", "--net", "--uts"]
        knowing_users = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/passwd && exec "$@"']
        self.beside_its_users = [*self.beside, *knowing_users, str(home / "passwd")]
        self._inside = [*self.beside, "--mount", f"--pid=/proc/{pid}/ns/pid_for_children"]

    def attempt(self, tool, *arguments, user="root", stdin=None, **knobs):
        """Run one of HTCondor's tools."""
        environment = {"PATH": os.environ["PATH"], "CONDOR_CONFIG": str(self.config), "AS": user}
        environment |= {f"_CONDOR_{name}": str(value) for name, value in knobs.items()}
        command = [*self._inside, self.home / "bin" / tool, *map(str, arguments)]
        return subprocess.run(
            command, input=stdin, capture_output=True, text=True, env=environment, timeout=120
        )

    def start(self, daemon, config):
        """Start one of HTCondor's daemons by hand. It ends with the pool."""
        environment = {"PATH": os.environ["PATH"], "CONDOR_CONFIG": str(config)}
        return subprocess.Popen([*self._inside, self.home / "bin" / daemon, "-f"], env=environment)

    def shell(self, script):
        """Run a script in the pool's namespaces, with this machine's programs."""
        subprocess.run([*self._inside, "sh", "-ec", script], check=True, timeout=60)

    def configure(self, settings):
        """Add to the configuration. No daemon is told."""
        self.config.write_text(f"{self.config.read_text()}\n{settings}\n")

    def switch_settings(self, state, log="$(LOG)/negotiator.log"):
        """The settings that make condor_master start our daemon."""
        # The pool lives in a chroot that has no Python. Its first process is outside of that.
        program = self.home / "condor_negotiator"  # condor_who knows a daemon by this name
        program.write_text(f'#!/bin/sh\nexec /usr/sbin/chroot /proc/1/root {shlex.join(NEGOTIATOR)} "$@"\n')
        program.chmod(0o755)
        arguments = f"daemon --pool '$(COLLECTOR_HOST)' --policy {self.config} --state {state} --log {log}"
        return f'NEGOTIATOR = {program}\nNEGOTIATOR_ARGS = "{arguments}"\n'

    def negotiators(self):
        return self.ads("condor_status", "-negotiator", attributes="Machine,MyAddress,NegotiatorVersion")

    def factor_of(self, user, source="-negotiator"):
        printed = self.attempt("condor_userprio", "-allusers", source, "-af", "Name", "PriorityFactor").stdout
        found = re.search(rf"^{user} (\S+)", printed, re.M)
        return found and float(found[1])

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
        constraint = f"ClusterId == {cluster} && JobStatus == 2 && JobCurrentStartDate =!= undefined"
        return until(lambda: [jobs] if len(jobs := self.jobs(constraint)) == count else None)[0]

    def submit(self, user, lines="", count=1, schedd=None):
        """Jobs that sleep. Returns their cluster."""
        where = ["-name", schedd] if schedd else []
        printed = self.run(
            "condor_submit", *where, "-terse", "-", user=user, stdin=f"{JOB}{lines}\nqueue {count}\n"
        )
        return int(re.match(r"\d+", printed)[0])

    def await_idle_jobs(self, count):
        """Until the collector knows of them all, so that one cycle sees them together."""
        submitters = ("condor_status", "-submitters")
        until(lambda: sum(ad["IdleJobs"] for ad in self.ads(*submitters, attributes="IdleJobs")) == count)

    def processes(self, arguments):
        """The pool's processes that were started with these arguments, by their ids outside of it."""
        return [pid for pid in descendants(self.pid) if arguments in _command_line(pid)]

    @contextmanager
    def paused(self, arguments):
        """Stop the pool's one daemon that was started with these arguments, for a while."""
        (pid,) = self.processes(arguments)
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

    def submit_with_negotiator(self, user, directory, *arguments, path="/usr/bin:/bin"):
        """Run `negotiator submit --pool` in a directory, with the pool's condor_submit on PATH."""
        environment = {
            "PATH": f"{self.home}/bin:{path}:/usr/sbin",
            "CONDOR_CONFIG": str(self.config),
            "AS": user,
        }
        submit = [*NEGOTIATOR, "submit", *arguments, "--pool", COLLECTOR]
        command = [*self._inside, "env", f"--chdir={directory}", *submit]
        return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)

    def daemon(self, directory, policy="", *arguments, collector=COLLECTOR):
        """Not yet started. It reads the pool's own configuration, then `policy`."""
        (directory / "more.conf").write_text(policy)
        files = ["--policy", self.config, "--policy", directory / "more.conf"]
        return Daemon(
            directory, None, "--pool", collector, *files, *arguments, program=[*self.beside, *NEGOTIATOR]
        )
