"""The rows of the table. Each function measures one goal, on the shapes and sizes that were asked for."""

from itertools import product
from typing import NamedTuple

from tests.benchmarks.pools import CLIFFS, OSPOOL_SIZE, OSPOOL_SLOTS, SHAPES


class Row(NamedTuple):
    what: str
    pool: str
    ours: str
    beside: str
    ratio: str
    goal: str


def _pool(name, slots):
    return f"{SHAPES[name].title}, {slots:,}"


def _faster(what, pool, ours, theirs, goal=None, word="faster"):
    ratio = theirs / ours
    verdict = "" if goal is None else f"{goal}x {word}" + ("" if ratio >= goal else ": missed")
    return Row(what, pool, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ratio:.1f}x {word}", verdict)


def _at_most(what, pool, ours, other, unit, goal=None):
    ratio = ours / other
    verdict = "" if goal is None else f"at most {goal}x" + ("" if ratio <= goal else ": missed")
    return Row(what, pool, f"{ours:.4g} {unit}", f"{other:.4g} {unit}", f"{ratio:.2f}x", verdict)


def _pools(options, *left_out):
    return [(name, slots) for name, slots in product(options.shapes, options.slots) if name not in left_out]


def _condor_seconds(figures):
    return figures["cpu_s"] - figures["fetch_cpu_s"]


def _beside_condor(what, bench, name, slots, goal):
    theirs, ours = bench.condor(name, slots), bench.stock(name, slots)
    pool = f"{_pool(name, slots)} ({ours['matches']:,} / {theirs['matches']:,} matches)"
    return _faster(what, pool, ours["cycle_s"], _condor_seconds(theirs), goal)


def _whole_pool(bench, name, slots, **options):
    """For each cycle: its name, the pool's, our figures and condor_negotiator's."""
    theirs, ours = (bench.whole_pool(name, slots, ours=each, **options) for each in (False, True))
    for cycle in ours:
        matches = f"({ours[cycle]['matches']:,} / {theirs[cycle]['matches']:,} matches)"
        yield cycle, f"{_pool(name, slots)} {matches}", ours[cycle], theirs[cycle]


def _full_pool(bench, name, slots, *, has_goals):
    def goal(ratio):
        return ratio if has_goals else None

    for cycle, pool, ours, theirs in _whole_pool(bench, name, slots):
        walls, cpus, at_schedd, peaks = (
            (ours[key], theirs[key]) for key in ("wall_s", "cpu_s", "schedd_cpu_s", "peak_rss_mb")
        )
        yield _faster(f"Wall time, {cycle} cycle", pool, *walls, goal(5 if cycle == "first" else 10))
        yield _at_most(f"Schedd's CPU, {cycle} cycle", pool, *at_schedd, "s", goal(1))
        if cycle == "next":
            yield _faster("CPU of all daemons, next cycle", pool, *cpus, goal(6), "less")
            yield _at_most("Peak memory", pool, *peaks, "MB", goal(1))


def ordinary_day(bench, options):
    yield from _full_pool(bench, "full", options.full_slots, has_goals=True)


def filling(bench, options):
    for name in (name for name in options.shapes if name != "campus"):
        ((_, pool, ours, theirs),) = _whole_pool(bench, name, min(options.slots), first_only=True)
        yield _faster("Wall time, first cycle", pool, ours["wall_s"], theirs["wall_s"], 5)
        at_schedd = ours["schedd_cpu_s"], theirs["schedd_cpu_s"]
        yield _at_most("Schedd's CPU, first cycle", pool, *at_schedd, "s", 1)


def deep_queue(bench, options):
    slots = options.full_slots
    usual, deep = (bench.whole_pool(name, slots, ours=True) for name in ("full", "deep"))
    for cycle in usual:
        seconds = (run[cycle]["negotiator_cpu_s"] for run in (deep, usual))
        yield _at_most(f"Our CPU, {cycle} cycle, beside plain full", _pool("deep", slots), *seconds, "s", 1.5)


def large_pool(bench, options):
    slots = round(options.full_slots * 200_000 / OSPOOL_SIZE)
    usual, large = (
        bench.whole_pool(*pool, ours=True) for pool in (("full", options.full_slots), ("large", slots))
    )
    what = f"Wall time, next cycle, beside {options.full_slots:,} slots"
    yield _at_most(what, _pool("large", slots), large["next"]["wall_s"], usual["next"]["wall_s"], "s", 5)


def variants(bench, options):
    for name in options.variants:
        if name != "wide" or OSPOOL_SLOTS.exists():
            yield from _full_pool(bench, name, options.cliff_slots, has_goals=False)


def one_exit(bench, options):
    if options.release:
        size = options.queue, options.queue // 10
        ours, theirs = (bench.one_exit(*size, program)["cpu_s"] for program in (None, options.release))
        pool = "embedded, {:,} jobs and {:,} slots".format(*size)
        yield _faster("CPU of one exit, beside the release", pool, ours, theirs, 20, "less")


def cold(bench, options):
    for name, slots in _pools(options):
        yield _beside_condor("Cold cycle", bench, name, slots, 1 if name == "campus" else 10)


def warm(bench, options):
    for name, slots in _pools(options, "campus"):
        times, pool = bench.warm(name, slots), _pool(name, slots)
        yield _faster("Warm cycle, beside the first", pool, times["warm_s"], times["first_s"], 3)
        yield _faster("Warm cycle, beside the same one cold", pool, times["warm_s"], times["afresh_s"])


def memory(bench, options):
    slots = max(options.slots)
    for name in options.shapes:
        peaks = (figures(name, slots)["peak_rss_mb"] for figures in (bench.stock, bench.condor))
        yield _at_most("Peak memory", _pool(name, slots), *peaks, "MB", 1)


def scaling(bench, options):
    slots = min(options.slots)
    for name in options.shapes:
        large, small, pool = bench.stock(name, 10 * slots), bench.stock(name, slots), _pool(name, 10 * slots)
        yield _at_most("Time, beside a tenth the size", pool, large["cycle_s"], small["cycle_s"], "s", 12)
        peaks = large["peak_rss_mb"], small["peak_rss_mb"]
        yield _at_most("Memory, beside a tenth the size", pool, *peaks, "MB", 12)


def corrections(bench, options):
    for name, slots in _pools(options):
        runs = bench.corrected(name, slots), bench.stock(name, slots)
        each = (1e6 * run["cycle_s"] / run["matches"] for run in runs)
        yield _at_most("A match with corrections, beside stock", _pool(name, slots), *each, "µs", 1.5)


def cliffs(bench, options):
    slots = options.cliff_slots
    for name in options.cliffs:
        if name == "ospool" and not OSPOOL_SLOTS.exists():
            continue
        if CLIFFS[name].peer_can_run_it:
            yield _beside_condor("Cliff", bench, name, slots, None)
        else:
            ours, plain = (bench.stock(each, slots)["cycle_s"] for each in (name, "grid"))
            yield _at_most("Cliff, beside plain grid", _pool(name, slots), ours, plain, "s")


def huge(bench, options):
    slots = 20 * min(options.slots)
    run, pool = bench.stock("huge", slots), f"{_pool('huge', slots)} with {5 * slots:,} jobs"
    yield Row("Cold cycle", pool, f"{run['cycle_s']:.1f} s, {run['peak_rss_mb']:,} MB", "", "", "")


def daemon(bench, options):
    run = bench.daemon(options.queue, options.cycles)
    times = 1000 * run["q_s"], 1000 * run["python_s"]
    yield _at_most("`q`, beside `python -c pass`", "1 job", *times, "ms", 10)
    queue = f"{options.queue:,} jobs"
    answers = " / ".join(f"{1000 * run[key]:.0f}" for key in ("query_s", "submit_s", "slowest_s"))
    yield Row("During cycles: query / submit / slowest", queue, f"{answers} ms", "", "", "")
    what = f"Daemon's memory after {options.cycles:,} cycles, beside early on"
    yield _at_most(what, queue, run["late_mb"], run["early_mb"], "MB", 1.1)


MEASURES = {
    measure.__name__.replace("_", "-"): measure
    for measure in (
        *(ordinary_day, filling, deep_queue, large_pool, variants),  # in a real pool
        *(one_exit, cold, warm, memory, scaling, corrections, cliffs, huge, daemon),
    )
}
