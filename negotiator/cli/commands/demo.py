"""`negotiator demo`."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from negotiator.api.client import Client
from negotiator.api.errors import NotRunning
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import say

_FILES = Path(__file__).with_name("demo_files")
_PROGRAM = (sys.executable, "-m", "negotiator")
_PATIENCE_SECONDS = 40


@command("negotiator demo")
def demo() -> None:
    """Watch a real daemon evict a guest and start a gang.

    It takes about 15 seconds, runs in a temporary directory, and leaves nothing behind.
    """
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)  # so that these clean up as Ctrl-C does
    with tempfile.TemporaryDirectory(prefix="negotiator-demo-") as directory:
        shutil.copytree(_FILES, directory, dirs_exist_ok=True, copy_function=shutil.copyfile)
        os.chmod(directory, 0o700)  # copytree gave it the package's mode, which may be read-only
        workspace = _Workspace(Path(directory))
        workspace.narrate("The policy is an ordinary HTCondor configuration file.")
        workspace.show_file("policy.conf")
        with workspace.daemon("daemon --policy policy.conf"):
            _sponsor_evicts_guest(workspace)
            _gang_starts_together(workspace)
    say("", "The daemon is stopped and its files are gone. Start your own with `negotiator daemon`.")


def _sponsor_evicts_guest(workspace: "_Workspace") -> None:
    workspace.narrate("The machine is idle, so a guest from biology gets both slots.")
    workspace.run("submit guest.sub")
    workspace.await_jobs(2, "ClusterId == 1 && JobStatus == 2")
    workspace.run("status")
    workspace.narrate("The sponsor wants one back. It must wait until the guest's retirement is over.")
    workspace.run("submit sponsor.sub")
    workspace.await_that("the eviction", lambda: bool(workspace.client.evictions()))
    workspace.run("q -nobatch")
    workspace.await_jobs(1, "ClusterId == 2 && JobStatus == 2")
    workspace.narrate("Now the sponsor runs, the guest's job is back in the queue, and the log says why.")
    workspace.run("q -af:jh AcctGroup JobStatus RemoteHost")
    workspace.run("evictions")


def _gang_starts_together(workspace: "_Workspace") -> None:
    workspace.narrate("The guest leaves. A gang needs two slots, and only one is free: no member starts.")
    workspace.run("rm 1")
    workspace.await_jobs(0, "ClusterId == 1")
    workspace.show_file("gang.sub")
    workspace.run("submit gang.sub")
    workspace.await_jobs(2, "ClusterId == 3 && IdleReason isnt undefined")
    workspace.run("q 3 -af:j IdleReason IdleReasonDetail")
    workspace.narrate("When the second slot is free too, the members start together.")
    workspace.run("rm 2")
    workspace.await_jobs(2, "ClusterId == 3 && JobStatus == 2")
    workspace.run("matches -by 3")


class _Workspace:
    """A directory in which the demo's commands are shown and run, isolated from the user's settings."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        state = directory / "state"
        own = {name: text for name, text in os.environ.items() if not name.upper().startswith("_CONDOR_")}
        self._environment = {**own, "NEGOTIATOR_STATE": str(state)}
        self._log = directory / "daemon.log"
        self.client = Client(state)

    def narrate(self, sentence: str) -> None:
        click.secho(f"\n# {sentence}", bold=not os.environ.get("NO_COLOR"))

    def show_file(self, name: str) -> None:
        say(f"$ cat {name}", *(self._directory / name).read_text().splitlines(), "")

    def run(self, line: str) -> None:
        say(f"$ negotiator {line}")
        done = subprocess.run(
            [*_PROGRAM, *shlex.split(line)],
            cwd=self._directory,
            env=self._environment,
            capture_output=True,
            text=True,
        )
        say(done.stdout.strip("\n"))
        if done.returncode:
            raise self._failure(f"`{line}` failed: {done.stderr}")

    @contextmanager
    def daemon(self, line: str) -> Iterator[None]:
        say(f"$ negotiator {line} &")
        with self._log.open("w") as log:
            process = subprocess.Popen(
                [*_PROGRAM, *shlex.split(line)],
                cwd=self._directory,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,  # Ctrl-C reaches only us, and we stop it in good order
            )
        try:
            self.await_that("the daemon", lambda: process.poll() is not None or self._answers())
            if process.returncode is not None:
                raise self._failure("the daemon did not start")
            yield
        finally:
            process.terminate()  # it stops its jobs
            process.wait()

    def await_jobs(self, count: int, constraint: str) -> None:
        self.await_that(constraint, lambda: len(self.client.jobs(constraint=constraint)) == count)

    def await_that(self, what: str, happened: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not happened():
            if time.monotonic() > deadline:
                raise self._failure(f"gave up waiting for {what}")
            time.sleep(0.1)

    def _answers(self) -> bool:
        try:
            return bool(self.client.slots())
        except NotRunning:
            return False

    def _failure(self, cause: str) -> click.ClickException:
        return click.ClickException(f"{cause}\nThe daemon's log:\n{self._log.read_text()}")
