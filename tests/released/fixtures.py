"""The files that release 1d5c7a9 wrote, and how they are compared. Never edit one to make a test pass."""

import gzip
import json
from pathlib import Path

DATA = Path(__file__).parent / "data"
SURFACE = Path(__file__).parent / "surface.json"

# The daemon of `daemon.db.gz`. Nothing in it expires, so it goes on from the same state on any day.
POLICY = """
NEGOTIATOR_CONSIDER_EARLY_PREEMPTION = true
HISTORY_LIFETIME = 2000000000
EVENT_LIFETIME = 2000000000
RESERVATION_MAX_TIME = 2000000000
EVICTED_JOB_GUARANTEE = 600
MAX_EVICTIONS_PER_HOUR = 50
GROUP_NAMES = physics
GROUP_QUOTA_physics = 1
"""
_SLOT = """
[ Name = "slot1@{}"; Cpus = 1; Memory = 1024; Disk = 10000000; Requirements = true; Rack = "r1";
  Rank = TARGET.Name =?= "urgent" && MY.Name == "slot1@a"; MaxJobRetirementTime = 2000000000 ]
"""


def write_slots(directory):
    path = directory / "slots.ads"
    path.write_text("".join(map(_SLOT.format, "abcd")))
    return path


def unzipped(name, destination):
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.write_bytes(gzip.decompress((DATA / name).read_bytes()))
    return destination


def recorded(name):
    return json.loads(gzip.decompress((DATA / name).read_bytes()))


def texts(ads):
    """Each ad as its attributes' expressions, in an order that does not depend on how they were stored."""
    each = [{name: ad.text(name) for name in ad} for ad in ads]
    return sorted(each, key=lambda ad: [ad.get(name, "") for name in ("ClusterId", "ProcId", "Name")])


def losses(released, today, where=""):
    """What `today` lacks or has changed. An object may gain fields; a list keeps its length and order."""
    if isinstance(released, dict) and isinstance(today, dict):
        missing = [f"{where}/{key} is gone" for key in released if key not in today]
        kept = [key for key in released if key in today]
        return missing + [
            loss for key in kept for loss in losses(released[key], today[key], f"{where}/{key}")
        ]
    if isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        pairs = enumerate(zip(released, today, strict=True))
        return [loss for index, (old, new) in pairs for loss in losses(old, new, f"{where}/{index}")]
    return [] if released == today else [f"{where} was {released!r}, and is {today!r}"]


def listings(client):
    """What a daemon says of its stored state, without the parts that move with the clock."""
    stable = ("ClusterId", "ProcId", "JobStatus", "Owner", "QDate", "Arguments", "Environment", "RemoteHost")
    settings = ("PriorityFactor", "Ceiling", "Floor")
    gang_fields = ("gang", "placement", "replicas", "scheduled_replicas", "requeues")
    return {
        "jobs": [{name: job[name] for name in stable if name in job} for job in texts(client.jobs())],
        "history": texts(client.history()),
        "matches": client.matches(),
        "evictions": client.evictions(),
        "gangs": [{name: row[name] for name in gang_fields} for row in client.gangs()],
        "priorities": {
            ad["Name"]: {name: ad.text(name) for name in settings if name in ad}
            for ad in client.user_priorities(constraint='regexp("^(ann|guest)@", Name)')
        },
    }
