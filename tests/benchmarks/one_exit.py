"""The daemon's CPU time for one job's exit and the cycles that follow, in a full embedded pool.

python -m tests.benchmarks.one_exit JOBS SLOTS [--ranked] [--program PATH_OF_NEGOTIATOR]
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from random import Random

from classads.ad import ClassAd
from classads.parser import parse
from tests.daemon.running import NEGOTIATOR, Daemon, until

CLUSTER_SIZE, EXITS, SITES = 200, 5, 20
POLICY = """
START = false
NEGOTIATOR_INTERVAL = 100000
PERIODIC_EXPR_INTERVAL = 100000
CLASSAD_LIFETIME = 100000
"""
WHILE_FILLING = "NEGOTIATOR_CYCLE_DELAY = 30"
START = parse(
    "TARGET.RequestMemory <= MY.Memory && stringListMember(Site, TARGET.Sites) && time() < RetiresBy"
)


def slots(count, ranked, rng):
    """Static slots. If `ranked`, a third belong to a VO that has no jobs, so that they could be preempted."""
    for number in range(count):
        ad = {
            "Name": f"slot{number % 8 + 1}@n{number // 8}",
            "Machine": f"n{number // 8}",
            "State": "Unclaimed",
        }
        ad |= {"Cpus": 1, "Memory": rng.choice((2048, 4096, 8192)), "Disk": 10**7, "Requirements": START}
        ad |= {"Site": f"s{number // 8 % SITES}", "RetiresBy": int(time.time()) + rng.randrange(3600, 10**5)}
        yield ClassAd(ad | {"Rank": parse('TARGET.VO =?= "owner"') if ranked and number % 3 == 0 else 0})


def clusters(jobs, rng):
    """Of 40 accounts. One in ten asks for more memory than any slot has."""
    for number in range(jobs // CLUSTER_SIZE):
        sites = ",".join(f"s{site}" for site in rng.sample(range(SITES), rng.randrange(1, 8)))
        ad = {"Cmd": "/bin/true", "AccountingGroup": f"user{number % 40}", "Sites": sites}
        ad["RequestMemory"] = rng.randrange(500, 4000) if number % 10 else 64000
        yield [ClassAd(ad | {"Arguments": f"--part {proc}"}) for proc in range(CLUSTER_SIZE)]


def cpu_seconds(daemon):
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def until_quiet(daemon):
    """Return the daemon's CPU time once it has stood still for a second."""
    before = None
    while (now := cpu_seconds(daemon)) - 0.015 > (before or -1):
        before = now
        time.sleep(1)
    return now


def measure(daemon, options):
    client, rng = daemon.client, Random(1)
    for ads in clusters(options.jobs, rng):
        daemon.submit(*ads)
    client.advertise(slots(options.slots, options.ranked, rng))
    daemon.write_policy(POLICY)
    client.reconfig()
    client.reschedule()
    until(lambda: client.assignments("n0"), 600)
    until_quiet(daemon)
    running = [client.assignments(f"n{number}")[0] for number in range(EXITS + 1)]
    client.report_end("{ClusterId}.{ProcId}".format_map(running.pop()), exit_code=0)  # to warm up
    began = until_quiet(daemon)
    cycles = client.info()["cycles"]
    for job in running:
        client.report_end("{ClusterId}.{ProcId}".format_map(job), exit_code=0)
        ended = until_quiet(daemon)
    cycles = client.info()["cycles"] - cycles
    return {"cpu_s": (ended - began) / EXITS, "cycles": cycles / EXITS}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("jobs", type=int)
    parser.add_argument("slots", type=int)
    parser.add_argument("--ranked", action="store_true")
    parser.add_argument("--program")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        program = [options.program] if options.program else NEGOTIATOR
        daemon = Daemon(Path(folder), POLICY + WHILE_FILLING, program=program).start()
        try:
            print(json.dumps(measure(daemon, options)))
        finally:
            daemon.stop()


if __name__ == "__main__":
    main()
