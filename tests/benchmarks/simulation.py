"""CPU time of `negotiator simulate` on small contended pools, beside another installation's.

    python -m tests.benchmarks.simulation PATH/TO/THE/RELEASE/bin/negotiator

Each time is a mean. The two take turns, and ours runs more often, so that both meet as much of a busy host's
slow spells. It stops if the two differ in their results.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random
from statistics import mean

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


def sponsor_and_guests():
    """Three days of a sponsor's short jobs, in hourly bursts, and the long jobs of three guests."""
    dice, ads = Random(2), []
    for number in range(1, 337):
        if number % 7:
            owner, at = "cms", dice.randrange(72) * 3600 + dice.randrange(600)
        else:
            owner, at = f"guest{dice.randrange(3)}", dice.randrange(2 * 86400)
        runtime = dice.randrange(600, 3000) if owner == "cms" else dice.randrange(7200, 30000)
        ads.append(
            f'[ ClusterId = {number}; Owner = "{owner}"; QDate = {1_800_000_000 + at};'
            f" SimulatedRuntime = {runtime} ]\n"
        )
    return "".join(ads)


STATIC = "NUM_CPUS = 8\nNUM_SLOTS_TYPE_1 = 8\n"
SPONSORED = "use POLICY : SponsorFirst(cms)\n"
BY_PRIORITY = "PREEMPTION_REQUIREMENTS = RemoteUserPrio > 1.2 * SubmitterUserPrio && time() - JobStart > 3600"
CASES = {
    "336 jobs of five users, 8 static slots": (five_users(lambda _: ""), STATIC),
    "The same, with preemption by priority": (five_users(lambda _: ""), STATIC + BY_PRIORITY),
    "Five users, one partitionable slot": (five_users(lambda _: ""), "NUM_CPUS = 8"),
    "The same under `--stock`": (five_users(lambda _: ""), "NUM_CPUS = 8", "--stock"),
    "336 jobs, all of different sizes, on 16 CPUs": (
        five_users(lambda number: f"RequestCpus = {1 + number % 3}; RequestMemory = {1000 + number}"),
        "NUM_CPUS = 16",
    ),
    "336 jobs of a sponsor and guests, 8 static slots": (sponsor_and_guests(), STATIC + SPONSORED),
    "The same, with a start delay": (
        sponsor_and_guests(),
        STATIC + SPONSORED + (THRASH / "delayed-start.conf").read_text(),
    ),
    "The same, with a guaranteed run time": (
        sponsor_and_guests(),
        STATIC + SPONSORED + (THRASH / "guaranteed-run.conf").read_text(),
    ),
    "A sponsor and guests, one partitionable slot": (sponsor_and_guests(), "NUM_CPUS = 8\n" + SPONSORED),
    "`examples/thrash`": ((THRASH / "workload.ads").read_text(), (THRASH / "base.conf").read_text()),
    "`examples/thrash/compare`: the same under eight policies": (
        (THRASH / "workload.ads").read_text(),
        (THRASH / "base.conf").read_text(),
        *(f"--compare={path}" for path in sorted(THRASH.glob("*.conf")) if path.stem != "base"),
    ),
    "One job: the cost of starting up": (five_users(lambda _: "").splitlines()[0], STATIC),
}


def simulate(program, folder, options):
    files = [f"--workload={folder}/jobs.ads", f"--policy={folder}/policy.conf", *options]
    with subprocess.Popen([*program, "simulate", *files, "--json"], stdout=subprocess.PIPE) as process:
        runs = json.load(process.stdout)["runs"]
        usage = os.wait4(process.pid, 0)[2]
    figures = [{vo: [own[name] for name in COMPARED] for vo, own in run["vos"].items()} for run in runs]
    return usage.ru_utime + usage.ru_stime, figures


def main(other):
    print("| Workload | Other | This | Times faster |\n|---|--:|--:|--:|")
    for name, (jobs, policy, *options) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "jobs.ads").write_text(jobs)
            Path(folder, "policy.conf").write_text(policy)
            others, own = [], []
            for _ in range(3):
                others.append(simulate([other], folder, options))
                own += (simulate(NEGOTIATOR, folder, options) for _ in range(4))
        theirs, ours = (mean(seconds for seconds, _ in runs) for runs in (others, own))
        expected, figures = others[0][1], own[0][1]
        if figures != expected:
            sys.exit(f"{name}: the results differ\n{expected}\n{figures}")
        print(f"| {name} | {theirs:.2f} s | {ours:.2f} s | {theirs / ours:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 2 else sys.exit(__doc__)
