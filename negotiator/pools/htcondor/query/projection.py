"""Which attributes to ask for: those that the cycle reads by name, and those that expressions mention.

A daemon adds whatever an attribute refers to within its own ad. What it refers to in the other ad of a match
is learnt here, from the ads as they arrive.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import attrs

from classads.ad import ClassAd
from classads.entries import Entry, Layout
from classads.nodes import Expr
from negotiator.model.access import NAMING_KEYS
from negotiator.pools.htcondor.cedar.handshake import words
from negotiator.pools.htcondor.settings import PoolSettings

_MAX_NAMES = 2000
_OVER_GROUPS = "group_sort_expr"


def _names(text: str) -> frozenset[str]:
    return frozenset(text.lower().split())


_OF_SLOTS = _names("""
    Name Machine MyType MyAddress State Activity Requirements NegotiatorRequirements Rank CurrentRank
    SlotWeight SlotID PartitionableSlot DynamicSlot MachineResources Cpus Memory Disk GPUs AvailableGPUs
    TotalSlotCpus TotalSlotMemory TotalSlotDisk TotalSlotGPUs NumaNodes RemoteUser RemoteOwner
    AccountingGroup RemoteGroup RemoteNegotiatingGroup RemoteAutoregroup ConcurrencyLimits PreemptingUser
    PreemptingAccountingGroup PreemptingRank PreemptingConcurrencyLimits GlobalJobId JobId JobStart
    RetirementTimeRemaining MaxJobRetirementTime MachineMaxVacateTime
    AssignedNumaNode TotalJobRunTime EnteredCurrentActivity AllowedExecuteDuration
""")
_OF_MERGING = _names("""
    PslotRollupInformation NumDynamicSlots ChildName ChildCurrentRank ChildRemoteUser ChildRemoteOwner
    ChildAccountingGroup ChildRetirementTimeRemaining
""")
_OF_JOBS = _names("""
    ClusterId ProcId GlobalJobId AutoClusterId JobStatus JobUniverse MinHosts Owner User AccountingGroup
    AcctGroup VO x509UserProxyVOName JobPrio PreJobPrio1 PreJobPrio2 PostJobPrio1 PostJobPrio2 Requirements
    Rank ConcurrencyLimits RequestCpus RequestMemory RequestDisk RequestGPUs RequireGPUs
    AllowedExecuteDuration MaxJobRetirementTime NumaPolicy NumaResources Gang GangName GangSize GangRole
    GangIndex GangCluster RemoteHost JobCurrentStartDate
""")
_PER_JOB = _names("""
    ClusterId ProcId GlobalJobId JobId AutoClusterId QDate EnteredCurrentStatus JobCurrentStartDate
    JobStartDate LastMatchTime LastRejMatchTime ShadowBday DAGNodeName GangIndex Args Arguments Env
    Environment In Out Err Iwd UserLog TransferInput CurrentTime ServerTime
""")
_NEVER_OF_JOBS = re.compile(r"remote(user|owner|group).*|submitt[eo]r.*|lastheardfrom|kflops|slotid|offline")
_KEYWORDS = _names("true false undefined error is isnt my target other parent self")
_TOKEN = re.compile(
    r"""
    "(?:\\"|[^"])*"
    | (?P<computed> \beval\s*\( | \b(?:my|target)\s*\[ )
    | (?<![\w.]) (?: (?P<scope>my|target|other) \s*\.\s* )? (?P<name>[a-z_]\w*+) (?!\s*\()
    """,
    re.VERBOSE | re.ASCII,
)


class _Mentions(NamedTuple):
    theirs: frozenset[str]  # as `TARGET.x`
    others: frozenset[str]
    computes_names: bool


class Projection:
    """It only grows, so that a cycle seldom has to ask twice."""

    def __init__(self, site: PoolSettings) -> None:
        knobs = attrs.astuple(site.policy, recurse=False, filter=attrs.filters.exclude(_OVER_GROUPS))
        mentions = [_mentions(str(knob)) for knob in knobs if isinstance(knob, Expr)]
        in_policy = {name for found in mentions for name in found.theirs | found.others}
        self._slots = in_policy | _OF_SLOTS | (_OF_MERGING if site.policy.allow_pslot_preemption else set())
        self._jobs = in_policy | _OF_JOBS
        self._judged = {name for found in mentions for name in found.theirs | (found.others - _OF_SLOTS)}
        if site.policy.access.lists:
            self._jobs |= set(NAMING_KEYS)
            self._judged |= set(NAMING_KEYS)
        self._insignificant = _PER_JOB.union(map(str.lower, words(site.knobs.remove_significant_attributes)))
        self._whole_slots = any(found.computes_names for found in mentions)

    @property
    def of_slots(self) -> frozenset[str]:
        """Empty if whole ads are needed."""
        return frozenset(() if self._whole_slots or len(self._slots) > _MAX_NAMES else self._slots)

    @property
    def of_jobs(self) -> frozenset[str]:
        """Empty if whole ads are needed."""
        return frozenset(() if len(self._jobs) > _MAX_NAMES else self._jobs)

    @property
    def significant(self) -> list[str]:
        """What schedds should tell jobs apart by. They never forget one, so none that is per job."""
        return sorted(
            name for name in self._judged - self._insignificant if not _NEVER_OF_JOBS.fullmatch(name)
        )

    def learn_from_slots(self, slots: Iterable[ClassAd]) -> None:
        for layout, entries in _distinct_entries(slots).items():
            for entry in entries:
                if entry.value is None:
                    found = _mentions(entry.source or "")
                    self._judged |= found.theirs | found.others.difference(layout.index)
                    self._whole_slots |= found.computes_names
                elif entry.key == "machineresources":
                    self._learn_resources(words(str(entry.value).lower()))
        self._jobs |= self._judged

    def learn_from_jobs(self, jobs: Iterable[ClassAd]) -> None:
        for layout, entries in _distinct_entries(jobs).items():
            for entry in entries:
                if entry.value is None:
                    found = _mentions(entry.source or "")
                    self._slots |= found.theirs | found.others.difference(layout.index)
                    self._whole_slots |= found.computes_names
                    if entry.key == "gang":  # a daemon does not follow references out of a nested ad
                        self._jobs |= found.others

    def _learn_resources(self, resources: list[str]) -> None:
        for resource in set(resources) - {"swap"}:
            self._slots |= {resource, f"totalslot{resource}", f"consumption{resource}"}
            self._judged.add(f"request{resource}")
            if "childname" in self._slots:
                self._slots.add(f"child{resource}")


def _distinct_entries(ads: Iterable[ClassAd]) -> dict[Layout, set[Entry]]:
    entries: dict[Layout, set[Entry]] = defaultdict(set)
    for ad in ads:
        entries[ad.layout].update(ad.entries)
    return entries


@lru_cache(maxsize=2**14)
def _mentions(text: str) -> _Mentions:
    """Read off the text, since most expressions of a pool are never parsed. A name too many does no harm."""
    tokens = _TOKEN.findall(text.lower())
    return _Mentions(
        frozenset(name for _, scope, name in tokens if scope in ("target", "other")),
        frozenset(name for _, scope, name in tokens if name and scope in ("", "my")) - _KEYWORDS,
        any(computed for computed, _, _ in tokens),
    )
