"""What saving a cycle costs, beside deciding it: `python -m tests.benchmarks.saved_cycles`."""

import gc
import time
from functools import partial

from negotiator.cycle.negotiation import Negotiator
from negotiator.model.decisions import Decisions
from negotiator.model.snapshot import Snapshot
from negotiator.store.saved_cycles import CycleEncoder, CycleSummary, SavedCycle
from negotiator.workloads.defaults import with_submit_defaults
from policies.loading import load_text
from tests.cycle.scenario import NOW, jobs, slots

CLUSTERS, JOBS_IN_EACH, SLOTS = 200, 500, 1000
MORE_ATTRIBUTES = 60  # as many as condor_submit adds


def queue():
    for cluster in range(1, CLUSTERS + 1):
        [first] = jobs(f"user{cluster % 40}", cluster=cluster, Cmd="/bin/work", RequestMemory=64 + cluster)
        first = with_submit_defaults(first).updated({f"Detail{n}": cluster for n in range(MORE_ATTRIBUTES)})
        for proc in range(JOBS_IN_EACH):
            own = {"ProcId": proc, "GlobalJobId": f"ap#{cluster}.{proc}#{NOW}", "Arguments": f"--part {proc}"}
            yield first.updated(own)


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def main():
    snapshot, policy, negotiator = Snapshot(slots(SLOTS), queue(), NOW), load_text(""), Negotiator()
    gc.freeze()
    encoder, times = CycleEncoder(), []
    for _ in range(2):
        plan, deciding = timed(partial(negotiator.negotiate, snapshot, policy))
        summary = CycleSummary(1, NOW, SLOTS, len(snapshot.jobs), len(plan.matches), 0)
        data, saving = timed(
            partial(encoder.encode, SavedCycle(summary, snapshot, policy, Decisions.of(plan)))
        )
        times.append(f"deciding {deciding:.2f}, saving {saving:.2f}, ratio {saving / deciding:.2f}")
        edited = [job if n % 100 else job.updated({"JobPrio": 0}) for n, job in enumerate(snapshot.jobs)]
        snapshot = Snapshot(snapshot.slots, edited, NOW)
    print(f"{len(edited):,} jobs of {len(edited[0])} attributes, {len(data) / 2**20:.2f} MB saved")
    print(f"CPU seconds of the first cycle: {times[0]}; of the next, with 1% of the jobs new: {times[1]}")


if __name__ == "__main__":
    main()
