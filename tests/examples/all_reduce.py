"""The walk-through of docs/users/all-reduce.md, for either pool."""

import os
import re
import shutil
import signal
from pathlib import Path

from tests.daemon.running import until

EXAMPLE = Path(__file__).parents[2] / "examples" / "all-reduce"
# The folder of a python3 that has torch, to try gloo in place of plain sockets. A real pool sees only /tmp.
TORCH = os.environ.get("NEGOTIATOR_TORCH_BIN")
PATH = f"{TORCH}:/usr/bin:/bin" if TORCH else "/usr/bin:/bin"


def walk_through(directory, submit, processes):
    """`submit` takes a file's name and options. `processes` gives the ids of the ranks' processes."""
    shutil.copytree(EXAMPLE, directory, dirs_exist_ok=True)
    directory.chmod(0o777)
    log, checkpoint = directory / "all-reduce.log", directory / "checkpoint"

    def joined():
        return re.findall(r"joins at step (\d+) by (\w+)", log.read_text()) if log.exists() else []

    def await_steps_of_run(number):
        joins = until(lambda: all_ if len(all_ := joined()) >= 4 * number else None, 120)
        ((step, backend),) = set(joins[-4:])
        assert backend == "gloo" or not TORCH
        until(lambda: checkpoint.exists() and int(checkpoint.read_text()) > int(step))
        return int(step)

    submit("all-reduce.yaml", "--run-on-host")
    assert await_steps_of_run(1) == 0

    os.kill(max(processes()), signal.SIGKILL)
    after_the_kill = await_steps_of_run(2)
    assert after_the_kill > 0

    submit("sponsor.sub")
    assert await_steps_of_run(3) > after_the_kill

    (directory / "converged").touch()
    until(lambda: not processes())
    steps = int(checkpoint.read_text())
    outputs = [path.read_text() for path in sorted(directory.glob("all-reduce.*.out"))]
    assert outputs == [f"rank {n} is done after {steps} steps, with the sum {10 * steps}\n" for n in range(4)]
