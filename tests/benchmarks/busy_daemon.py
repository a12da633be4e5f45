"""How soon a daemon answers with an empty queue and with a long one, and how its memory grows over cycles."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from classads.ad import ClassAd
from tests.daemon.running import Daemon, until

CLUSTER_SIZE = 1000
POLICY = "NEGOTIATOR_ADMISSION = off\nNEGOTIATOR_INTERVAL = 1000"
WAITING_JOB = ClassAd('[ Cmd = "/bin/true"; Requirements = TARGET.Memory < 0 ]')


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def resident_mb(daemon):
    return (
        int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{daemon.process.pid}/status").read_text())[1]) // 1024
    )


def start_up_times(daemon):
    """The least of several tries each."""
    python, q = [], []
    for _ in range(15):
        python.append(seconds(lambda: subprocess.run([sys.executable, "-c", "pass"], check=True)))
        q.append(seconds(lambda: daemon.run("q").check_returncode()))
    return {"python_s": min(python), "q_s": min(q)}


def under_load(daemon, jobs, cycles):
    client = daemon.client
    for number in range(jobs // CLUSTER_SIZE):
        daemon.submit(*[WAITING_JOB.updated({"RequestMemory": 100 + number})] * CLUSTER_SIZE)
    queries, submits, resident = [], [], []
    for _ in range(cycles):
        done = client.info()["cycles"]
        client.reschedule()
        time.sleep(0.1)  # for the cycle to be under way
        queries.append(seconds(lambda: client.jobs("1.0")))
        submits.append(seconds(lambda: daemon.submit(WAITING_JOB)))
        until(lambda done=done: client.info()["cycles"] > done, 600)
        resident.append(resident_mb(daemon))
    tenth = max(1, cycles // 10)
    return {
        "query_s": median(queries),
        "submit_s": median(submits),
        "slowest_s": max(queries + submits),
        "early_mb": median(resident[tenth : 2 * tenth]),
        "late_mb": median(resident[-tenth:]),
    }


def main(jobs, cycles):
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder), POLICY).start()
        try:
            daemon.submit(WAITING_JOB)
            print(json.dumps(start_up_times(daemon) | under_load(daemon, jobs, cycles)))
        finally:
            daemon.stop()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
