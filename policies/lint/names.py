"""The names of HTCondor's knobs and usual attributes."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from importlib.resources import files

from rapidfuzz.distance import OSA

_SHORT = 6

# What a negotiator or startd inserts, what our own pools publish, and what sites commonly add.
_MORE_ATTRIBUTES = """
    RemoteUserPrio RemoteUserFloor RemoteUserResourcesInUse RemoteGroup RemoteGroupQuota
    RemoteGroupResourcesInUse RemoteNegotiatingGroup RemoteAutoregroup SubmitterUserPrio SubmittorPrio
    SubmitterUserResourcesInUse SubmitterGroup SubmitterGroupQuota SubmitterGroupResourcesInUse
    SubmitterNegotiatingGroup SubmitterAutoregroup GroupQuota GroupResourcesInUse GroupResourcesAllocated
    CurrentTime LastHeardFrom RoomFreedAt RetiresAt Start Preempt Suspend Continue Kill WANT_SUSPEND
    WANT_VACATE WANT_HOLD IsOwner CpuBusyTime Scheduler DedicatedScheduler NiceUser ProjectName VO GPUs
    RequestGPUs TotalGPUs TotalSlotGPUs ChildGPUs ChildCpus ChildMemory Gang GangName GangRole GangIndex
    GangSize NumaNodes NumaPolicy PriorityClass SlotTemplate IdleJobs RunningJobs HeldJobs ScheddName
"""


@functools.cache
def htcondor_knobs() -> frozenset[str]:
    """Return the names of the knobs of all HTCondor daemons, in upper case."""
    return frozenset(_listed("knobs.txt"))


@functools.cache
def usual_attributes() -> dict[str, str]:
    """Return the attributes that slot and job ads commonly have, by lower-cased name."""
    return {name.lower(): name for name in (*_listed("attributes.txt"), *_MORE_ATTRIBUTES.split())}


def nearest(name: str, candidates: Iterable[str], slips: int | None = None) -> str | None:
    """The candidate that this is a slip of the keys for, if any. Of equally near ones, the first."""
    bare = _bare(name)
    allowed = _slips_allowed(len(bare)) if slips is None else slips
    if slips is None and len(bare) < _SHORT:  # Rack is no slip for Rank, but Rnak is
        candidates = (it for it in candidates if len(_bare(it)) != len(bare) or set(_bare(it)) == set(bare))
    distances = {other: OSA.distance(bare, _bare(other), score_cutoff=allowed) for other in candidates}
    best = min(distances, key=distances.__getitem__, default=None)
    return best if best is not None and distances[best] <= allowed else None


def _slips_allowed(length: int) -> int:
    return sum(length >= least for least in (4, 10, 20))


def _bare(name: str) -> str:
    return name.lower().replace("_", "")


def _listed(file: str) -> list[str]:
    return files(__package__).joinpath(file).read_text().partition("\n")[2].split()
