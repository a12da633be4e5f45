"""The real cycle plans on the machine's ads, and the machine takes its plans, on a virtual clock."""

import pytest
from attrs import evolve

from negotiator.cycle.negotiation import negotiate
from negotiator.model.memory import Memory
from negotiator.model.snapshot import Snapshot
from negotiator.pools.startd import events
from policies.loading import load_text
from tests.pools.startd.scenario import SPONSORED, T0, Pool, match

STATIC = "NUM_SLOTS_TYPE_1 = 4\nSLOT_TYPE_1 = 25%\n"
EARLY = "NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true\n"
MERGING = "ALLOW_PSLOT_PREEMPTION = true\n"


def story(policy, arrivals):
    """What happens in 300 seconds to jobs that never end, and die on SIGTERM."""
    pool, memory, jobs, told = Pool(policy), Memory(), {}, []
    for seconds in range(0, 300, 10):
        jobs |= {job.job: job.ad for job in arrivals.get(seconds, ())}
        answers = pool.at(seconds)
        running = {key.id for key in pool.machine.registry.running}
        idle = [ad for job, ad in jobs.items() if job not in running]
        memory = evolve(memory, in_flight=pool.machine.in_flight())
        plan = negotiate(Snapshot(pool.machine.slot_ads(), idle, pool.now, memory=memory), load_text(policy))
        memory = plan.memory
        answers += pool.send(events.Planned(plan.matches, plan.evictions))
        for answer in answers:
            if answer.startswith("Terminate"):
                answers += pool.exit(answer.split()[1])
        told += [(pool.now - T0, answer.split()[0], answer.split()[1]) for answer in answers]
    return told


def when(told, kind):
    return [seconds for seconds, happened, _ in told if happened == kind]


def some(cluster, count, **details):
    return [match(f"{cluster}.{n}", Requirements="true", **details) for n in range(count)]


@pytest.mark.parametrize(
    ("policy", "cpus", "evictions"),
    [
        ("", 1, [100]),
        (EARLY, 1, [90]),
        (STATIC, 1, [100]),
        (STATIC + EARLY, 1, [90]),
        (MERGING, 3, [100] * 3),
    ],
)
def test_a_sponsor_evicts_once_and_only_when_the_retirement_ends(policy, cpus, evictions):
    told = story(SPONSORED + policy, {0: some(1, 4), 20: some(2, 1, owner="sponsor", cpus=cpus)})
    assert when(told, "EvictionEnded") == evictions
    assert when(told, "Start") == [0, 0, 0, 0, evictions[-1]]
    assert when(told, "Refused") == []


@pytest.mark.parametrize(
    "policy",
    [
        STATIC + "START = isUndefined(LastHeardFrom) || LastHeardFrom - EnteredCurrentState >= 60",
        "START = time() - RoomFreedAt >= 60",
    ],
)
def test_a_guest_waits_out_a_start_delay(policy):
    assert story(policy, {0: some(1, 1)}) == [(60, "Start", "1.0")]
