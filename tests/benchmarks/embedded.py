"""What a trivial job and three queries cost on the embedded pool, beside an earlier release.

    python -m tests.benchmarks.embedded PATH/TO/THE/RELEASE/bin/negotiator [--jobs N] [--sizes SMALL LARGE]

A job's cost is the CPU time of the daemon and of every process that it starts. A query's is the daemon's.
"""

import argparse
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from classads.ad import ClassAd
from negotiator.model.packing import pack
from tests.daemon.running import NEGOTIATOR, Daemon, until

# HTCondor's default intervals, as a user has them.
POLICY = "NEGOTIATOR_INTERVAL = 60\nPERIODIC_EXPR_INTERVAL = 60\nPOLLING_INTERVAL = 5\nNUM_CPUS = {cpus}"
TRIVIAL = ClassAd({"Cmd": "/bin/true", "RequestDisk": 1})
FOUND = 20  # jobs that each history query finds


@contextmanager
def running(program, folder, cpus):
    daemon = Daemon(folder, POLICY.format(cpus=cpus), program=program).start()
    try:
        yield daemon
    finally:
        daemon.stop()


def cpu_seconds(daemon):
    """Idle supervisors must end first, or their times would each be rounded down to clock ticks."""
    root = psutil.Process(daemon.process.pid)
    until(lambda: len(root.children(recursive=True)) <= 1)
    return sum(sum(process.cpu_times()[:4]) for process in (root, *root.children()))


def job_cost(program, folder, jobs, cpus):
    """Returns the CPU seconds for each job, and one finished job."""
    with running(program, folder, cpus) as daemon:
        daemon.wait_for(*daemon.submit(TRIVIAL), "JobStatus == 4")
        before = cpu_seconds(daemon)
        daemon.submit(*[TRIVIAL] * jobs)
        while daemon.client.jobs(limit=1, attributes=["ProcId"]):
            time.sleep(1)
        spent = cpu_seconds(daemon) - before
        history = daemon.client.history()
        assert [job["ExitCode"] for job in history] == [0] * (jobs + 1)
        return spent / jobs, history[0]


def write_state(release, folder, finished, size, now):
    """A state of the release's version, with so many jobs held in the queue and so many in the history."""
    with running(release, folder, 1) as daemon:
        daemon.submit(*[TRIVIAL.updated({"JobStatus": 5})] * size)
    rows = []
    for number in range(size):
        ended = now if number >= size - FOUND else now - 86400
        owner = "ann" if number % (size // FOUND) == 0 else "bob"
        own = {"ClusterId": 2, "ProcId": number, "Owner": owner, "EnteredCurrentStatus": ended}
        rows.append((ended, number, pack([finished.updated(own)])))
    with closing(sqlite3.connect(daemon.state / "state.db")) as database, database:
        database.executemany("INSERT INTO history VALUES (NULL, ?, 2, ?, ?)", rows)


def query_costs(program, folder, now):
    """Each program's `history -since` makes its own request: the release sends a constraint."""
    with running(program, folder, 1) as daemon:
        client, few = daemon.client, {"attributes": ["ProcId"]}
        since = {"since": now} if program is NEGOTIATOR else {"constraint": f"EnteredCurrentStatus >= {now}"}
        until(lambda: client.info()["cycles"], 600)
        queries = {
            "history -since": (lambda: client.history(**since, **few), FOUND),
            "history USER": (lambda: client.history("ann", **few), FOUND),
            "jobs?limit=1": (lambda: client.jobs(limit=1, **few), 1),
        }
        return {name: cost_of(daemon, *query) for name, query in queries.items()}


def cost_of(daemon, query, expected):
    process = psutil.Process(daemon.process.pid)
    began, count = sum(process.cpu_times()[:2]), 0
    while (spent := sum(process.cpu_times()[:2]) - began) < 1:
        assert len(query()) == expected
        count += 1
    return spent / count


def compare_queries(programs, work, finished, sizes):
    now, costs = int(time.time()), {}
    for size in sizes:
        write_state(programs["release"], work / f"state-{size}", finished, size, now)
        for name, program in programs.items():
            folder = shutil.copytree(work / f"state-{size}", work / f"{name}-{size}")
            costs[name, size] = query_costs(program, folder, now)
            shutil.rmtree(folder)
    for query in costs["ours", sizes[0]]:
        for name in programs:
            small, large = (costs[name, size][query] * 1000 for size in sizes)
            figures = (
                f"{small:.1f} ms at {sizes[0]:,}, {large:.1f} ms at {sizes[1]:,}: {large / small:.1f} times"
            )
            print(f"{query}, {name}: {figures}")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.embedded", description=__doc__)
    parser.add_argument("release", help="the earlier release's negotiator program")
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--cpus", type=int, default=8, help="jobs that run at once")
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 100_000])
    parser.add_argument("--no-queries", action="store_true")
    options = parser.parse_args()
    programs = {"release": [options.release], "ours": NEGOTIATOR}
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        (theirs, finished), (ours, _) = (
            job_cost(program, work / name, options.jobs, options.cpus) for name, program in programs.items()
        )
        print(
            f"A job: release {theirs * 1000:.1f} ms, ours {ours * 1000:.1f} ms: {ours / theirs:.2f} times",
            flush=True,
        )
        if not options.no_queries:
            compare_queries(programs, work, finished, options.sizes)


if __name__ == "__main__":
    main()
