"""What a cycle costs a whole real pool: its waiting time, and the CPU of negotiator, schedds and collector.

It times condor_negotiator, or ours, and prints a JSON line for each cycle. The first cycle follows one that
is offered no job, and a reconfig. Before the next, a fifth of the slots send their ads again with new claim
ids, as they would in a minute.
"""

import argparse
import json
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from negotiator.pools.htcondor.peers.claim_ids import GRACE_SECONDS
from tests.benchmarks.private_daemons import (
    advertise,
    cpu,
    in_private_pool,
    load,
    peak_rss_mb,
    read_ads,
    settled_cpu,
    tool,
    wait,
)

QUIET_SECONDS = 1.5
CONFIG = ["SCHEDD_DEBUG = D_TIMESTAMP D_SUB_SECOND"]


class TimedPool:
    def __init__(self, args, pool):
        self.args, self.pool = args, pool
        schedds = load(args.dir, pool, args.schedds, args.copies)
        command = ["condor_negotiator", "-f"]
        if args.ours:
            command = [sys.executable, "-m", "negotiator", "daemon", "--pool=127.0.0.1"]
            command += [f"--policy={pool}/condor_config", f"--state={pool}/state", f"--log={pool}/log/ours"]
        started = time.time()
        self.negotiator = subprocess.Popen(command)
        self.pids = {
            "negotiator": [self.negotiator.pid],
            "schedd": [schedd.pid for schedd in schedds],
            "collector": [int(subprocess.check_output(["pgrep", "-o", "-x", "condor_collecto"]))],
        }
        self.await_cycle(started)
        (self.address,) = tool("condor_status -negotiator -af MyAddress")

    def cpu(self):
        return {name: sum(map(cpu, pids)) for name, pids in self.pids.items()}

    def await_cycle(self, since):
        """Until the pool is quiet, and the negotiator's ad tells of a cycle that began after `since`."""

        def is_done():
            before = sum(self.cpu().values())
            time.sleep(QUIET_SECONDS)
            if sum(self.cpu().values()) - before > 0.035:
                return False
            began = tool("condor_status -negotiator -af LastNegotiationCycleTime0")
            return any(each.isdigit() and int(each) >= int(since) for each in began)

        wait("a cycle", self.negotiator, is_done)

    def reschedule(self):
        tool(f"condor_reschedule -addr {self.address}")

    def first_cycle(self):
        with (self.pool / "condor_config").open("a") as config:
            config.write("NEGOTIATOR_JOB_CONSTRAINT =\n")
        reconfigure = partial(self.negotiator.send_signal, signal.SIGHUP)
        if self.args.ours:  # it begins a cycle on a reconfig, and condor_negotiator waits to be asked
            return self.timed("first", reconfigure)
        reconfigure()
        settled_cpu(self.negotiator.pid)
        return self.timed("first", self.reschedule)

    def next_cycle(self):
        rested = time.monotonic() + GRACE_SECONDS  # until then ours would skip the slots that it has matched
        with (self.args.dir / "slots.ads").open() as slots:
            advertise(islice(read_ads(slots), 4, None, 5))
        settled_cpu(self.pids["collector"][0])
        time.sleep(max(0, rested - time.monotonic()) if self.args.ours else 0)
        return self.timed("next", self.reschedule)

    def timed(self, cycle, begin):
        with self.profiled(cycle):
            before, sent, began = self.cpu(), loopback_mb(), time.time()
            begin()
            self.await_cycle(began)
        used = {f"{name}_cpu_s": seconds - before[name] for name, seconds in self.cpu().items()}
        logs = "".join(path.read_text() for path in (self.pool / "log").glob("SchedLog*"))
        rounds = re.findall(r"^([\d.]+) .*in local pool: (\d+) matched", logs, re.M)
        rounds = [(float(at) - began, int(matched)) for at, matched in rounds if float(at) >= began]
        figures = {
            "cycle": cycle,
            "matches": sum(matched for _, matched in rounds),
            "wall_s": max(at for at, _ in rounds),
            "cpu_s": sum(used.values()),
            **used,
            "traffic_mb": loopback_mb() - sent,
            "peak_rss_mb": peak_rss_mb(self.negotiator.pid),
        }
        return {name: round(it, 2) if isinstance(it, float) else it for name, it in figures.items()}

    @contextmanager
    def profiled(self, cycle):
        if not self.args.profile:
            yield
            return
        options = ["--format=raw", "--gil", "--nonblocking", f"--output={self.args.profile}.{cycle}"]
        command = ["py-spy", "record", *options, f"--pid={self.negotiator.pid}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as spy:
            spy.stdout.readline()
            yield
            spy.send_signal(signal.SIGINT)
            spy.stdout.read()


def loopback_mb():
    return int(re.findall(r"lo:\s*(\d+)", Path("/proc/net/dev").read_text())[0]) / 1e6


def measure(args, pool):
    timed = TimedPool(args, pool)
    print(json.dumps(timed.first_cycle()), flush=True)
    if not args.first_only:
        print(json.dumps(timed.next_cycle()), flush=True)
    if args.ours and (trouble := re.search(r"ERROR.*|.*Could not.*", (pool / "log/ours").read_text())):
        sys.exit(f"a cycle did not go cleanly: {trouble[0]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("dir", type=Path, help="a pool from make-pool, under /tmp")
    add("--ours", action="store_true", help="time our daemon in the place of condor_negotiator")
    add("--first-only", action="store_true", help="leave out the next cycle")
    add("--schedds", type=int, default=1, help="deal the clusters out to so many")
    add("--copies", type=int, default=1, help="queue each job so many times")
    add("--set", action="append", default=[], metavar="KNOB=VALUE", help="more configuration")
    add("--profile", metavar="PREFIX", help="write py-spy's stacks of each cycle to PREFIX.first and so on")
    add("--keep", action="store_true", help="keep the daemons' logs")
    args = parser.parse_args()
    in_private_pool(__spec__.name, args.dir, [*CONFIG, *args.set], args.keep, partial(measure, args))


if __name__ == "__main__":
    main()
