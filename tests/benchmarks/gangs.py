"""CPU time of a cycle that places one large gang, beside that of an ordinary cycle on a pool as large.

    python -m tests.benchmarks.gangs GRID

GRID holds the `slots.ads`, `jobs.ads`, `users.ads` and `policy.conf` of a `grid` pool of 10,000 slots.
"""

import gc
import sys
import time
from pathlib import Path
from random import Random

import classads
import policies
from classads.ad import ClassAd
from negotiator import Snapshot, negotiate
from negotiator.model.memory import Memory
from negotiator.workloads.priorities import read_priorities
from policies.loading import load_text
from tests.cycle.gangs.world import MERGING, SPONSORED, gang
from tests.cycle.scenario import NOW, claimed, pslot, slot

SLOTS = 10_000
REPEATS = 3


def timed(snapshot, policy):
    """The least of a few runs, reading excluded."""
    gc.collect()
    gc.freeze()
    seconds = []
    for _ in range(REPEATS):
        started = time.process_time()
        plan = negotiate(snapshot, policy)
        seconds.append(time.process_time() - started)
    return min(seconds), plan


def grid_seconds(folder):
    slots, jobs = classads.read(folder / "slots.ads"), classads.read(folder / "jobs.ads")
    now = max(ad.integer("LastHeardFrom", 0) for ad in slots) or int(time.time())
    snapshot = Snapshot(slots, jobs, now, memory=Memory(read_priorities(folder / "users.ads")))
    return timed(snapshot, policies.load(folder / "policy.conf").stock())[0]


def placed_in(number, per_block):
    return {"Block": f"b{number // per_block}", "Rack": f"r{number // 40}", "Rank": SPONSORED}


def static_pool(per_block=2000, busy=0.0):
    """A quarter of the slots have a GPU. Busy ones run guests of any age up to a day."""
    rng = Random(1)
    for number in range(SLOTS):
        ad = slot(f"slot1@n{number:05}", 8, GPUs=int(number % 4 == 0), **placed_in(number, per_block))
        yield guest_on(ad, number, rng) if rng.random() < busy else ad


def divided_pool(busy):
    """2,000 machines of 16 cores; if busy, each runs four guests."""
    rng = Random(1)
    for number in range(SLOTS // 5 if busy else SLOTS):
        name, where = (
            f"n{number:05}",
            placed_in(number, 400 if busy else 2000) | {"PslotRollupInformation": True},
        )
        children = [
            guest_on(slot(f"slot1_{n}@{name}", 4, GPUs=1, DynamicSlot=True, **where), number * 4 + n, rng)
            for n in range(4 * busy)
        ]
        keys = ("Name", "Cpus", "Memory", "GPUs", "CurrentRank")
        lists = {f"Child{key}": [child[key] for child in children] for key in keys}
        yield pslot(f"slot1@{name}", 16 * (not busy), GPUs=4 * (not busy), **where, **lists)
        yield from children


def guest_on(ad, number, rng):
    return claimed(ad, "guest", f"1.{number}", JobStart=NOW - rng.randrange(86400))


def three_roles(members) -> ClassAd:
    tenth = members // 10
    roles = f"""[ Name = "ps"; Replicas = {tenth}; RequestCpus = 4 ],
                [ Name = "trainer"; Replicas = {2 * tenth}; RequestCpus = 2; RequestGpus = 1 ],
                [ Name = "loader"; Replicas = {7 * tenth} ]"""
    return gang(f"Roles = {{ {roles} }}; Pack = {{ [ By = TARGET.Block ] }}", "sponsor")


def cases():
    yield "static slots, idle", static_pool(), 1000
    yield "partitionable slots, idle", divided_pool(busy=False), 1000
    yield "static slots, 90% busy", static_pool(busy=0.9), 1000
    yield "partitionable slots, all busy", divided_pool(busy=True), 1000
    protected = (ad.updated({"Rank": 0, "AllowedExecuteDuration": 86400}) for ad in static_pool(busy=0.9))
    yield "static slots, 90% busy, no right to evict", protected, 1000
    yield "blocks too small, idle", static_pool(per_block=990), 1000
    yield "blocks too small, 90% busy", static_pool(per_block=990, busy=0.9), 1000
    for members in (10, 100, 1000, 10_000):
        yield "static slots, idle, one block", static_pool(per_block=SLOTS), members


def main(folder):
    grid = grid_seconds(Path(folder))
    print(f"An ordinary grid cycle takes {grid:.2f} s.\n")
    print(
        "| Pool | Members | Matched | Evicted | Reserved | CPU seconds | Of a grid cycle |\n"
        "|---|--:|--:|--:|--:|--:|--:|"
    )
    for name, pool, members in cases():
        seconds, plan = timed(Snapshot(pool, [three_roles(members)], NOW), load_text(MERGING))
        reserved = sum(len(reservation.slots) for reservation in plan.reservations)
        counts = f"{members} | {len(plan.matches)} | {len(plan.evictions)} | {reserved}"
        print(f"| {name} | {counts} | {seconds:.2f} | {seconds / grid:.2f} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
