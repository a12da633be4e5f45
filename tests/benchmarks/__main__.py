"""Time our cycle beside condor_negotiator's, and print a table of ratios: `python -m tests.benchmarks`.

It needs root and `tests/pools/htcondor/install`. All of it takes over an hour; the options choose a part.
"""

import argparse
import tempfile
from itertools import product
from pathlib import Path

from tests.benchmarks.goals import MEASURES, Row
from tests.benchmarks.measuring import Bench
from tests.benchmarks.pools import CLIFFS, FULL_VARIANTS, GOALS, OSPOOL_SIZE


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=MEASURES, default=list(MEASURES), help="what to measure")
    add("--shapes", nargs="+", choices=GOALS, default=list(GOALS))
    add("--slots", nargs="+", type=int, default=[10_000, 50_000], help="pool sizes; filling takes the least")
    add("--full-slots", type=int, default=OSPOOL_SIZE, help="the size of the ordinary day's pool")
    add("--variants", nargs="+", choices=FULL_VARIANTS, default=list(FULL_VARIANTS))
    add("--cliffs", nargs="+", choices=CLIFFS, default=list(CLIFFS))
    add("--cliff-slots", type=int, default=10_000, help="the size of the cliffs' and the variants' pools")
    add("--queue", type=int, default=100_000, help="jobs in the daemon's queue")
    add("--cycles", type=int, default=1000, help="cycles over which the daemon's memory is watched")
    add("--release", metavar="PROGRAM", help="the last release's `negotiator`, for the rows beside it")
    add("--work", type=Path, metavar="DIR", help="keep pools and figures here, under /tmp, and reuse them")
    return parser.parse_args()


def print_row(cells):
    print("|", " | ".join(cells), "|", flush=True)


def measure_pool_by_pool(bench, options):
    """A shared machine's speed drifts, so the two halves of a ratio are timed one right after the other."""
    for shape, slots in product(options.shapes, options.slots):
        one_pool = argparse.Namespace(shapes=[shape], slots=[slots])
        for name in ("cold", "corrections"):
            if name in options.only:
                list(MEASURES[name](bench, one_pool))


def main():
    options = parse_options()
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:  # all that a private pool's daemons can see
        work = options.work or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        bench = Bench(work)
        measure_pool_by_pool(bench, options)
        print_row(name.capitalize() for name in Row._fields)
        print_row("---" for _ in Row._fields)
        for name in options.only:
            for row in MEASURES[name](bench, options):
                print_row(row)


main()
