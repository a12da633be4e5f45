"""Each measurement in a process of its own. Finished ones are kept, so that an interrupted run can go on."""

import json
import os
import subprocess
import sys

from tests.benchmarks.pools import SHAPES, made_at, make
from tests.daemon.running import NEGOTIATOR


class Bench:
    def __init__(self, work):
        self._work = work

    def condor(self, name, slots):
        arguments = SHAPES[name].peer_arguments
        return self._kept(name, slots, "condor", lambda pool: _script("time_condor", pool, *arguments))

    def whole_pool(self, name, slots, *, ours, first_only=False):
        """The figures of `time_pool`, by cycle."""
        options = [*SHAPES[name].loading, *["--ours"] * ours, *["--first-only"] * first_only]

        def measure(pool):
            cycles = map(json.loads, _output_of("time_pool", pool, *options).splitlines())
            return {figures["cycle"]: figures for figures in cycles}

        return self._kept(name, slots, "pool-ours" if ours else "pool-condor", measure)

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

    def one_exit(self, jobs, slots, program=None):
        file = self._work / f"one-exit-{jobs}-{slots}-{'other' if program else 'ours'}.json"
        return _kept(
            file, lambda: _script("one_exit", jobs, slots, *[f"--program={program}"] * bool(program))
        )

    def _kept(self, name, slots, what, measure):
        pool = self._work / f"{name}-{slots}"

        def on_pool():
            if not (pool / "policy.conf").exists():
                make(SHAPES[name], slots, pool)
            return measure(pool)

        return _kept(pool / f"{what}.json", on_pool)


def _kept(file, measure):
    if not file.exists():
        print(f"measuring {file}", file=sys.stderr)
        file.write_text(json.dumps(measure()))
    return json.loads(file.read_text())


def _output_of(module, *arguments):
    return subprocess.check_output([sys.executable, "-m", f"tests.benchmarks.{module}", *map(str, arguments)])


def _script(module, *arguments):
    return json.loads(_output_of(module, *arguments))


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
