"""The figures of docs/reference/limits.md: `python -m tests.benchmarks.large_inputs`."""

import os
import subprocess
import tempfile
from pathlib import Path

from tests.daemon.running import NEGOTIATOR

_POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: p%d}\nspec: {containers: [{image: a}]}\n---\n"

# What is counted: the command, a usual size, and the file of a size.
INPUTS = {
    "Terms of one expression": (
        "eval A --my file",
        1000,
        lambda size: "A = " + " || ".join(f'Site == "s{n}"' for n in range(size)),
    ),
    "Statements of a policy": (
        "config A0 --policy file",
        2000,
        lambda size: "B = 1\n" + "".join(f"A{n} = $(B) + {n}\n" for n in range(size)),
    ),
    "Jobs of a submit file": (
        "convert file",
        1000,
        lambda size: f"executable = a\narguments = $(Process)\noutput = $(Process).out\nqueue {size}",
    ),
    "Pods of a manifest": ("convert file", 100, lambda size: "".join(_POD % n for n in range(size))),
    "Members of a gang": (
        "match --jobs file --slots slots",
        200,
        lambda size: f'[ MyType = "Gang"; Replicas = {size} ]',
    ),
}
_SLOTS = "".join(
    f'[ Name = "slot1@n{n}"; PartitionableSlot = true; Cpus = 32; Requirements = true ]' for n in range(100)
)


def cost(folder, line, text):
    (folder / "file").write_text(text)
    with subprocess.Popen([*NEGOTIATOR, *line.split()], cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss // 1024} MB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        Path(name, "slots").write_text(_SLOTS)
        for what, (line, usual, make) in INPUTS.items():
            small, large = (cost(Path(name), line, make(size)) for size in (usual, 10 * usual))
            print(f"| {what} | `{line.split()[0]}` | {usual:,} | {small} | {large} |", flush=True)
