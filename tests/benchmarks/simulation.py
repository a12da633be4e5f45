"""CPU time of simulating a whole log, beside that of its first tenth.

python -m tests.benchmarks.simulation WORKLOAD [SLOTS]
"""

import gc
import sys
import time

from attrs import evolve

from negotiator.simulation.simulator import Simulator
from negotiator.workloads.traces.reading import read_machines, read_trace
from policies.loading import load_text


def timed(trace, slots):
    started = time.process_time()
    simulator = Simulator(trace, slots, load_text(""))
    gc.freeze()
    run = simulator.run("benchmark")
    seconds = time.process_time() - started
    print(f"{run.pool.completed:>7,} of {run.pool.jobs:>7,} jobs, {run.cycles:>7,} cycles: {seconds:6.1f} s")
    return seconds


def main(workload, slots=None):
    trace, machines = read_trace(workload), slots and read_machines(slots)
    tenth = timed(evolve(trace, ads=trace.ads[: len(trace.ads) // 10]), machines)
    print(f"Ten times the jobs take {timed(trace, machines) / tenth:.1f} times as long.")


if __name__ == "__main__":
    main(*sys.argv[1:])
