import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.daemon.running import until


def heed_ctrl_c():
    """A test run in the background of a shell would pass on that it ignores SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def demo(tmp_path):
    """The demo with its temporary files in `tmp_path`, and a setting of the user's that would spoil it."""
    environment = {**os.environ, "TMPDIR": str(tmp_path), "_CONDOR_START": "false"}
    command = [sys.executable, "-m", "negotiator", "demo"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment, text=True, preexec_fn=heed_ctrl_c, **pipes) as process:
        yield process
        process.terminate()


def processes_in(directory):
    def works_there(link):
        try:
            return os.readlink(link).startswith(str(directory))
        except OSError:
            return False

    return [process.name for process in Path("/proc").glob("[0-9]*") if works_there(process / "cwd")]


def test_the_demo_shows_an_eviction_and_a_gang(demo, tmp_path):
    out, _ = demo.communicate()
    assert demo.returncode == 0, out
    eviction = out.partition("$ negotiator evictions\n")[2].splitlines()[1].split()
    assert {"biology.bob@example.org", "physics.alice@example.org", "evicted"} <= set(eviction)
    assert "3.0 gang-no-room" in out
    first, second = (line.split() for line in out.partition("matches -by 3\n")[2].splitlines()[1:3])
    assert (first[2], second[2]) == ("3.0", "3.1")
    assert first[:2] == second[:2]
    assert list(tmp_path.iterdir()) == processes_in(tmp_path) == []


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_demo_leaves_nothing(demo, tmp_path, interruption):
    assert "$ negotiator status\n" in iter(demo.stdout)
    assert processes_in(tmp_path)
    demo.send_signal(interruption)
    assert "Traceback" not in demo.stdout.read()
    assert demo.wait() == 130
    assert list(tmp_path.iterdir()) == []
    until(lambda: not processes_in(tmp_path), 20)  # a query that was just starting ends by itself
