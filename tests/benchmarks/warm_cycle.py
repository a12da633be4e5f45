"""CPU seconds of a first cycle, and of one after its matches have started and 1% of the ads have changed."""

import gc
import json
import sys
import time
from pathlib import Path
from random import Random

from attrs import evolve

import classads
import policies
from negotiator import Snapshot, negotiate
from negotiator.cycle.negotiation import Negotiator
from negotiator.model.memory import Memory
from negotiator.workloads.priorities import read_priorities
from tests.benchmarks.pools import made_at

INTERVAL = 20
CHANGING = 0.01


def timed(decide, snapshot, policy):
    gc.freeze()
    started = time.process_time()
    plan = decide(snapshot, policy)
    return time.process_time() - started, plan


def carried_out(snapshot, plan):
    """The pool once every match runs."""
    slots = {ad["Name"]: ad for ad in snapshot.slots}
    for match in plan.matches:
        slot, user = slots[match.slot], match.ad["User"]
        claim = {"State": "Claimed", "RemoteUser": user, "RemoteOwner": user, "JobId": match.job}
        claim |= {"AccountingGroup": match.submitter, "EnteredCurrentState": plan.now}
        claim["CurrentRank"] = classads.evaluate("Rank", slot, match.ad)
        if slot.flag("PartitionableSlot"):
            left = {name: slot[name] - amount for name, amount in match.takes.items()}
            slots[match.slot] = slot.updated(left)
            name = match.slot.replace("@", f"_{match.key.id.replace('.', '000')}@")
            claim |= {**match.takes, "Name": name, "PartitionableSlot": False, "DynamicSlot": True}
        slots[claim.get("Name", match.slot)] = slot.updated(claim)
    started = {id(match.ad) for match in plan.matches}
    jobs = [job for job in snapshot.jobs if id(job) not in started]
    return Snapshot(slots.values(), jobs, plan.now + INTERVAL, memory=evolve(plan.memory, in_flight=()))


def stirred(snapshot, rng):
    """Some slots lose their jobs or advertise anew, and some jobs are edited."""

    def some(ads, change):
        return [change(ad) if rng.random() < CHANGING else ad for ad in ads]

    def freed(slot):
        return slot.without("RemoteUser", "RemoteOwner", "AccountingGroup").updated({"State": "Unclaimed"})

    jobs = some(snapshot.jobs, lambda job: job.updated({"ServerTime": snapshot.now}))
    return evolve(snapshot, slots=some(snapshot.slots, freed), jobs=jobs)


def main(pool):
    policy, memory = policies.load(pool / "policy.conf"), Memory(read_priorities(pool / "users.ads"))
    slots, jobs = classads.read(pool / "slots.ads"), classads.read(pool / "jobs.ads")
    snapshot, warm = Snapshot(slots, jobs, made_at(pool), memory=memory), Negotiator()
    first, plan = timed(warm.negotiate, snapshot, policy)
    snapshot = carried_out(snapshot, plan)
    snapshot = stirred(carried_out(snapshot, warm.negotiate(snapshot, policy)), Random(1))
    seconds, plan = timed(warm.negotiate, snapshot, policy)
    afresh, same_plan = timed(negotiate, snapshot, policy)
    assert plan.matches == same_plan.matches
    print(json.dumps({"first_s": first, "warm_s": seconds, "afresh_s": afresh, "matches": len(plan.matches)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
