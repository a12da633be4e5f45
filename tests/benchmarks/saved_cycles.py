"""What saving a cycle costs, beside deciding it: `python -m tests.benchmarks.saved_cycles`."""

import gc
import time

from negotiator.cycle.negotiation import Negotiator
from negotiator.model.decisions import Decisions
from negotiator.model.snapshot import Snapshot
from negotiator.store.saved_cycles import CycleSummary, SavedCycle, encoded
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
    _, cold = timed(lambda: negotiator.negotiate(snapshot, policy))
    plan, warm = timed(lambda: negotiator.negotiate(snapshot, policy))
    summary = CycleSummary(1, NOW, SLOTS, len(snapshot.jobs), len(plan.matches), 0)
    data, saving = timed(lambda: encoded(SavedCycle(summary, snapshot, policy, Decisions.of(plan))))
    print(
        f"{len(snapshot.jobs):,} jobs of {len(snapshot.jobs[0])} attributes, {len(data) / 2**20:.2f} MB saved"
    )
    print(f"CPU seconds: first cycle {cold:.2f}, next cycle {warm:.2f}, saving {saving:.2f}")
    print(f"saving / first cycle = {saving / cold:.2f}; saving / next cycle = {saving / warm:.2f}")


if __name__ == "__main__":
    main()
