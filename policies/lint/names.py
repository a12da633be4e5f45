"""The names of HTCondor's knobs and usual attributes."""

from __future__ import annotations

import functools
from importlib.resources import files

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


def _listed(file: str) -> list[str]:
    return files(__package__).joinpath(file).read_text().partition("\n")[2].split()
