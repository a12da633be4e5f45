"""Utilisation and waits with reservations that pause, that never pause, and with none.

    python -m tests.benchmarks.reservations [WORKLOAD...]

A workload is the name of a made-up mix, or of a log in ../shared/real/traces. A log is run as it is and, as
`NAME-undeclared`, without its jobs' declared durations. Large jobs are gangs and those that need a whole
machine. Utilisation is measured until the last job arrives.
"""

import sys
from random import Random

from attrs import evolve

from classads.ad import ClassAd
from negotiator.simulation.simulator import Simulator
from negotiator.workloads.traces.reading import read_machines, read_trace
from negotiator.workloads.traces.trace import Trace
from policies.loading import load_text
from tests.cycle.scenario import pslot
from tests.shared import SHARED

RULES = {"pausing": "", "never pausing": "RESERVATION_MAX_IDLE_TIME = 0", "none": "RESERVATION_MAX_COUNT = 0"}
HOUR, DAYS, MACHINES, CPUS = 3600, 3, 8, 16
SELDOM = "NEGOTIATOR_INTERVAL = 900\nNEGOTIATOR_CYCLE_DELAY = 300"  # fewer cycles, so that it takes minutes
TRACES = SHARED / "real" / "traces"


def machines(count, cpus):
    return [pslot(f"slot1@n{n:02}", cpus, Memory=2**30) for n in range(count)]


def mix(seconds, declared=0.0):
    """Small jobs that ask for 75% of the pool, and every 12 hours a gang for half of it or all."""
    rng, ads, now = Random(1), [], 0.0
    while now < DAYS * 24 * HOUR:
        cpus, runtime = rng.choice((2, 4, 8)), round(seconds(rng))
        job = {"Owner": f"user{rng.randrange(4)}", "QDate": int(now), "RequestCpus": cpus}
        limit = {"AllowedExecuteDuration": runtime * 2} if rng.random() < declared else {}
        ads.append(ClassAd({**job, **limit, "SimulatedRuntime": runtime}))
        now += cpus * runtime / (0.75 * MACHINES * CPUS)
    for number in range(2 * DAYS - 1):
        gang = {"MyType": "Gang", "Name": f"g{number}", "Owner": f"team{number % 3}", "RequestCpus": CPUS}
        size = {"Replicas": rng.choice((MACHINES // 2, MACHINES)), "SimulatedRuntime": HOUR}
        ads.append(ClassAd({**gang, **size, "QDate": (6 + 12 * number) * HOUR}))
    return Trace(tuple(ads)), machines(MACHINES, CPUS)


def mostly_short(rng):
    return rng.uniform(10, 22) * HOUR if rng.random() < 0.01 else rng.uniform(0.5, 1.5) * HOUR


def log(name, first, count, slots, *, declared):
    trace = read_trace(str(TRACES / name))
    ads = trace.ads[first : first + count]
    return evolve(
        trace, ads=tuple(ad if declared else ad.without("AllowedExecuteDuration") for ad in ads)
    ), slots


def cerit(declared):
    """A quarter of the machines, so that jobs have to wait."""
    return log(
        "cerit-2013.swf.gz",
        0,
        1000,
        read_machines(str(TRACES / "cerit-2013.machines"))[::4],
        declared=declared,
    )


def hpc2n(declared):
    return log("hpc2n-2002.swf.gz", 1000, 400, machines(15, 16), declared=declared)


WORKLOADS = {
    "few-long-jobs": lambda: mix(mostly_short),
    "few-long-jobs-half-declared": lambda: mix(mostly_short, declared=0.5),
    "heavy-tail": lambda: mix(lambda rng: min(rng.lognormvariate(8, 1.3), 72 * HOUR)),
    "all-long-jobs": lambda: mix(lambda rng: rng.uniform(4, 8) * HOUR),
    "cerit": lambda: cerit(True),
    "cerit-undeclared": lambda: cerit(False),
    "hpc2n": lambda: hpc2n(True),
    "hpc2n-undeclared": lambda: hpc2n(False),
}


def row(trace, slots, knobs):
    whole = min(slot["Cpus"] for slot in slots)
    sides = ("large" if "Replicas" in ad or ad["RequestCpus"] >= whole else "small" for ad in trace.ads)
    ads = tuple(ad.updated({"VO": side}) for ad, side in zip(trace.ads, sides, strict=True))
    run = Simulator(evolve(trace, ads=ads), slots, load_text(f"{SELDOM}\n{knobs}")).run("benchmark")
    end = run.began_at + max(ad["QDate"] for ad in ads) - min(ad["QDate"] for ad in ads)
    used = sum(it.claimed.cpus * max(0, min(it.ended_at, end) - it.began_at) for it in run.job_runs)
    small, large = run.vos["small"], run.vos["large"]
    waits = (small.wait_mean, small.wait_max, large.wait_mean, large.wait_max)
    return [
        f"{used / run.capacity.cpus / (end - run.began_at):.0%}",
        *(f"{wait / HOUR:.1f}" for wait in waits),
    ]


def main(names):
    print("| Workload | Rule | Used | Small: mean wait, h | longest | Large: mean wait, h | longest |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for name in names or WORKLOADS:
        workload = WORKLOADS[name]()
        for rule, knobs in RULES.items():
            print("|", " | ".join([name, rule, *row(*workload, knobs)]), "|", flush=True)


if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(WORKLOADS):
        sys.exit(f"{__doc__}\nThe workloads are {', '.join(WORKLOADS)}.")
    main(sys.argv[1:])
