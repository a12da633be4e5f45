"""CPU time of `negotiator simulate` on small contended pools, beside another installation's.

    python -m tests.benchmarks.simulation PATH/TO/THE/RELEASE/bin/negotiator

It stops if the two differ in any job's wait or in the work lost.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from tests.daemon.running import NEGOTIATOR

THRASH = Path(__file__).resolve().parents[2] / "examples" / "thrash"
COMPARED = ("completed", "wait_mean", "wait_max", "evictions", "lost_cpu_seconds", "share_received")


def five_users(sizes):
    dice = Random(1)
    return "".join(
        f'[ ClusterId = {number}; Owner = "user{dice.randrange(5)}"; QDate = {dice.randrange(86400)};'
        f" SimulatedRuntime = {dice.randrange(600, 6000)}; {sizes(number)} ]\n"
        for number in range(1, 337)
    )


CASES = {
    "336 jobs of five users, 8 static slots": (
        five_users(lambda _: ""),
        "NUM_CPUS = 8\nNUM_SLOTS_TYPE_1 = 8",
    ),
    "The same, one partitionable slot": (five_users(lambda _: ""), "NUM_CPUS = 8"),
    "336 jobs, all of different sizes, on 16 CPUs": (
        five_users(lambda number: f"RequestCpus = {1 + number % 3}; RequestMemory = {1000 + number}"),
        "NUM_CPUS = 16",
    ),
    "`examples/thrash`": ((THRASH / "workload.ads").read_text(), (THRASH / "base.conf").read_text()),
}


def simulate(program, folder):
    files = [f"--workload={folder}/jobs.ads", f"--policy={folder}/policy.conf"]
    with subprocess.Popen([*program, "simulate", *files, "--json"], stdout=subprocess.PIPE) as process:
        (run,) = json.load(process.stdout)["runs"]
        usage = os.wait4(process.pid, 0)[2]
    figures = {vo: [own[name] for name in COMPARED] for vo, own in run["vos"].items()}
    return usage.ru_utime + usage.ru_stime, figures


def main(other):
    print("| Workload | Other | This | Times faster |\n|---|--:|--:|--:|")
    for name, (jobs, policy) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "jobs.ads").write_text(jobs)
            Path(folder, "policy.conf").write_text(policy)
            (theirs, expected), (ours, figures) = (simulate(each, folder) for each in ([other], NEGOTIATOR))
        if figures != expected:
            sys.exit(f"{name}: the results differ\n{expected}\n{figures}")
        print(f"| {name} | {theirs:.1f} s | {ours:.1f} s | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 2 else sys.exit(__doc__)
