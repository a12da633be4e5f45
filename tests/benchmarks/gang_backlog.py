"""CPU time of the cycles of a simulation with many waiting gangs, beside another installation's.

    python -m tests.benchmarks.gang_backlog OTHER_PYTHON GANGS SLOTS [CYCLES]

Both run `negotiator simulate` on the same files, and stop after CYCLES cycles (30 by default).
This one is run over and over while the other runs once, so that both meet the same load on the machine.
"""

import subprocess
import sys
from statistics import mean, median

# It uses only what every release has, so that the other interpreter can run it too.
TIMED_SIMULATION = """
import os, sys, time
from negotiator.cycle.negotiation import Negotiator
from negotiator.cli.main import main

cycles, untimed = int(sys.argv.pop()), Negotiator.negotiate

def timed(self, snapshot, policy):
    global cycles
    started = time.process_time()
    plan = untimed(self, snapshot, policy)
    print(time.process_time() - started, flush=True)
    if not (cycles := cycles - 1):
        os._exit(0)
    return plan

Negotiator.negotiate = timed
main()
"""


def seconds_in(output):
    return list(map(float, output.split()))


def main(other, gangs, slots, cycles="30"):
    arguments = ["-P", "-c", TIMED_SIMULATION, "simulate", "--workload", gangs, "--slots", slots, cycles]
    runs = []
    with subprocess.Popen([other, *arguments], stdout=subprocess.PIPE, text=True, env={}) as running:
        while not runs or running.poll() is None:
            runs.append(seconds_in(subprocess.check_output([sys.executable, *arguments], text=True)))
        theirs = seconds_in(running.stdout.read())
    ours = list(map(mean, zip(*runs, strict=True)))
    print("| CPU seconds | Other | This | Times faster |\n|---|--:|--:|--:|")
    for name, pick in (
        ("Mean of all cycles", mean),
        ("Mean of all but the first", lambda each: mean(each[1:])),
        ("Median", median),
        ("First cycle", lambda each: each[0]),
    ):
        print(f"| {name} | {pick(theirs):.3f} | {pick(ours):.3f} | {pick(theirs) / pick(ours):.1f} |")


if __name__ == "__main__":
    if len(sys.argv) not in (4, 5):
        sys.exit(__doc__)
    main(*sys.argv[1:])
