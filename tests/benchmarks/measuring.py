"""Each measurement in a process of its own. Finished ones are kept, so that an interrupted run can go on."""

import json
import os
import subprocess
import sys

from tests.benchmarks.pools import HERE, SHAPES, made_at, make
from tests.daemon.running import NEGOTIATOR


class Bench:
    def __init__(self, work):
        self._work = work

    def condor(self, name, slots):
        return self._kept(name, slots, "condor", lambda pool: self._in_real_pool(name, pool))

    def ours_in_real_pool(self, name, slots):
        return self._kept(name, slots, "real-pool", lambda pool: self._in_real_pool(name, pool, "--ours"))

    def stock(self, name, slots):
        return self._kept(name, slots, "stock", lambda pool: _match(pool, "--stock"))

    def corrected(self, name, slots):
        return self._kept(name, slots, "corrected", _match)

    def warm(self, name, slots):
        return self._kept(name, slots, "warm", lambda pool: _script("warm_cycle", pool))

    def daemon(self, jobs, cycles):
        return _kept(
            self._work / f"daemon-{jobs}-{cycles}.json", lambda: _script("busy_daemon", jobs, cycles)
        )

    def sizes_compared(self, name):
        """The sizes at which both negotiators have been timed on a shape."""
        pools = (file.parent for file in self._work.glob(f"{name}-*/condor.json"))
        return sorted(int(pool.name.rpartition("-")[2]) for pool in pools if (pool / "stock.json").exists())

    def _kept(self, name, slots, what, measure):
        pool = self._work / f"{name}-{slots}"

        def on_pool():
            if not (pool / "policy.conf").exists():
                make(SHAPES[name], slots, pool)
            return measure(pool)

        return _kept(pool / f"{what}.json", on_pool)

    def _in_real_pool(self, name, pool, *options):
        return _json_of(sys.executable, HERE / "time-condor", pool, *SHAPES[name].peer_arguments, *options)


def _kept(file, measure):
    if not file.exists():
        print(f"measuring {file}", file=sys.stderr)
        file.write_text(json.dumps(measure()))
    return json.loads(file.read_text())


def _json_of(*command):
    return json.loads(subprocess.check_output(list(map(str, command))))


def _script(module, *arguments):
    return _json_of(sys.executable, "-m", f"tests.benchmarks.{module}", *arguments)


def _match(pool, *options):
    files = {"slots": "slots.ads", "jobs": "jobs.ads", "priorities": "users.ads", "policy": "policy.conf"}
    arguments = [f"--{option}={pool / file}" for option, file in files.items()]
    command = [*NEGOTIATOR, "match", *arguments, f"--now={made_at(pool)}", "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        plan = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    return {
        "cycle_s": plan["stats"]["cpu_seconds"]["cycle"],
        "cpu_s": usage.ru_utime + usage.ru_stime,
        "peak_rss_mb": usage.ru_maxrss // 1024,
        "matches": len(plan["matches"]),
    }
