"""Reading a cycle that tests/recording/record-cycles recorded."""

import json

import classads
import policies
from negotiator import Snapshot
from negotiator.model.memory import Memory
from negotiator.workloads.priorities import read_priorities


def recorded(folder):
    expected = json.loads((folder / "expected.json").read_text())
    priorities = folder / "priorities.json"
    memory = Memory(read_priorities(priorities) if priorities.exists() else {})
    slots, jobs = classads.read(folder / "slots.ads"), classads.read(folder / "jobs.ads")
    snapshot = Snapshot(slots, jobs, expected["now"], memory=memory)
    return snapshot, policies.load(folder / "policy.conf"), expected


def as_decided(plan):
    return {(m.job, m.slot, m.submitter, m.preempts, len(set(m.victims) - {m.slot})) for m in plan.matches}


def as_recorded(expected):
    return {
        (m["job"], m["slot"], m["submitter"], m["preempts"], m.get("dslots", 0)) for m in expected["matches"]
    }
