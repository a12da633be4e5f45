"""Describe what a guest can expect of a site, by evaluating the slots' rules on a sample guest job."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classads.ad import ClassAd
from classads.names import attributes_in
from classads.nodes import Call, Expr, Literal, Logical, Reference, RootReference, unwrapped, walk
from classads.parser import parse
from classads.scalar import evaluate
from classads.values import is_true
from negotiator.advice.admission import Verdict
from negotiator.cycle.arrays import Mask
from negotiator.cycle.negotiation import open_cycle
from negotiator.cycle.slots.table import Slots
from negotiator.model.events import Evicted, EvictionOutcome
from negotiator.model.jobs import JobStatus, Universe, vo_of
from negotiator.model.snapshot import Snapshot
from policies.language.values import items
from policies.policy import Policy

RECENT_SECONDS = 86400
_LONGEST_DELAY = 30 * 86400
_MOST_CANDIDATES = 200
_UNKNOWN_VO = "a-guest"
_ACCEPTS = parse("Start ?: Requirements")
_USED = frozenset({"cpususage", "memoryusage", "residentsetsize", "diskusage"})
_GIVEN = frozenset({"cpus", "memory", "disk", "requestcpus", "requestmemory", "requestdisk"})
_FREE_SINCE = ("RoomFreedAt", "EnteredCurrentState", "EnteredCurrentActivity")


class Recent(NamedTuple):
    """The number of matches, and the evictions, of the last `seconds`."""

    seconds: int
    matches: int
    evictions: Sequence[Evicted]


def describe_site(name: str, snapshot: Snapshot, policy: Policy, recent: Recent | None = None) -> ClassAd:
    """Return the site's ad. Where slots differ it gives the worst value. Unknown values are undefined."""
    cycle = open_cycle(Snapshot(snapshot.slots, (), snapshot.now), policy)
    slots, empty, guest = cycle.slots, cycle.empty_pool, _job_of(_UNKNOWN_VO, policy)
    open_to_guests = _accepting(empty, guest, _LONGEST_DELAY)
    retirements = empty.table.attribute("MaxJobRetirementTime", guest).numbers(0.0)[open_to_guests]
    sponsors = _sponsors(empty, snapshot.jobs, policy)
    open_names = {empty.names[row] for row in np.flatnonzero(open_to_guests).tolist()}
    free = np.array([name in open_names for name in slots.names], dtype=bool) & ~slots.claimed
    can_evict = _can_evict(empty, open_to_guests, policy)
    run_time = int(np.clip(retirements.min(), 0, 2**31 - 1)) if open_names and can_evict else None
    return ClassAd(
        {
            "MyType": "SitePolicy",
            "Name": name,
            "MyCurrentTime": snapshot.now,
            "Sponsors": sponsors,
            "GuestsCanBeEvicted": can_evict,
            "GuestRunTime": run_time,
            "GuestStartDelay": _start_delay(empty, guest, open_to_guests) if open_names else None,
            "GuestMinShare": policy.guest_min_share,
            "EvictedJobGuarantee": policy.evicted_job_guarantee,
            "MaxEvictionsPerHour": policy.max_evictions_per_hour,
            **_capacity("Total", empty, np.ones(len(empty), dtype=bool)),
            **_capacity("Guest", empty, open_to_guests),
            **_capacity("GuestFree", slots, free),
            **_eviction_rate(recent),
        }
    )


def rank_of_site(verdict: Verdict, site: ClassAd) -> tuple[float, ...]:
    """Return a sort key that puts the best site first: by verdict, then by what a guest can expect."""
    return (
        verdict.severity,
        site.flag("GuestsCanBeEvicted") or not site.number("GuestCpus"),
        site.number("GuestStartDelay", 0),
        -site.number("GuestRunTime", 0),
        site.number("EvictionsPerHour", 0),
        -site.number("GuestFreeCpus", 0),
    )


def _job_of(vo: str, policy: Policy) -> ClassAd:
    """Return a minimal job of the VO, with the VO's name in every attribute where a policy may look."""
    names = ("VO", "x509UserProxyVOName", "AcctGroup", "Owner", "ProjectName")
    return ClassAd(
        {
            **dict.fromkeys(names, vo),
            "User": f"{vo}@{policy.uid_domain}",
            "AccountingGroup": f"{vo}.user",
            **dict.fromkeys(("RequestCpus", "RequestMemory", "RequestDisk", "ImageSize"), 1),
            **dict.fromkeys(("ProcId", "JobPrio", "NumJobStarts", "RequestGPUs"), 0),
            "ClusterId": 1,
            "JobStatus": JobStatus.IDLE.value,
            "JobUniverse": Universe.VANILLA,
            "NiceUser": False,
        }
    )


def _accepting(slots: Slots, job: ClassAd, free_for: int) -> Mask:
    everywhere = np.zeros(len(slots), dtype=np.intp)
    slots.table.overlay("LastHeardFrom", everywhere, [slots.now])
    for name in _FREE_SINCE:
        slots.table.overlay(name, everywhere, [slots.now - free_for])
    return slots.table.evaluate(_ACCEPTS, job).is_true()


def _start_delay(slots: Slots, guest: ClassAd, open_to_guests: Mask) -> int:
    def all_open(seconds: int) -> bool:
        return bool(_accepting(slots, guest, seconds)[open_to_guests].all())

    return 0 if all_open(0) else bisect_left(range(_LONGEST_DELAY), True, key=all_open)


def _sponsors(slots: Slots, jobs: Sequence[ClassAd], policy: Policy) -> list[str]:
    """Return the VOs that some slot ranks above an unknown VO. Candidates come from RANK and the queue."""
    ranks = {(ad.layout, ad.entry("rank")): ad for ad in slots.ads}.values()
    words = {word for ad in ranks for text in _strings_in(ad.expr("Rank"), ad) for word in items(text)}
    named = [_job_of(word, policy) for word in sorted(words)]
    keys = ("vo", "x509userproxyvoname", "acctgroup", "accountinggroup", "owner")
    queued = {job.signature(keys): job for job in jobs}.values()
    guest_rank = slots.ranks_for(_job_of(_UNKNOWN_VO, policy), set())
    return sorted(
        {
            vo_of(job)
            for job in [*named, *queued][:_MOST_CANDIDATES]
            if (slots.ranks_for(job, set()) > np.maximum(guest_rank, 0)).any()
        }
    )


def _strings_in(expr: Expr | None, slot: ClassAd) -> list[str]:
    """Return the string literals in the expression, and the values of string attributes that it names."""
    nodes = list(walk(expr)) if expr else []
    values = [node.value for node in nodes if isinstance(node, Literal)]
    values += [slot.string(node.name, "") for node in nodes if isinstance(node, Reference)]
    return [value.strip("^$") for value in values if isinstance(value, str)]


def _can_evict(slots: Slots, among: Mask, policy: Policy) -> bool:
    ads = [slots.ads[row] for row in np.flatnonzero(among).tolist()]
    by_rank = any(_varies(rank) for ad in ads if (rank := ad.expr("Rank")))
    by_priority = policy.preemption_requirements is None or _may_hold(policy.preemption_requirements)
    by_slot = any(_may_hold(rule) for ad in ads if (rule := ad.expr("PREEMPT")))
    return by_slot or (policy.negotiator_consider_preemption and (by_rank or by_priority))


def _may_hold(condition: Expr) -> bool:
    """Whether a condition could be true for some job. `False && x` cannot, for example."""
    condition = unwrapped(condition)
    if isinstance(condition, Logical):
        return (all if condition.operator == "&&" else any)(map(_may_hold, condition.operands))
    if _tests_overuse(condition):
        return False
    return _varies(condition) or is_true(evaluate(condition, None, None, 0))


def _tests_overuse(condition: Expr) -> bool:
    """Whether a condition only compares a job's use with its request.

    Such a condition never evicts a guest that stays within its request.
    """
    names = attributes_in(condition)
    return bool(names & _USED and names & _GIVEN) and names <= _USED | _GIVEN


def _varies(expr: Expr) -> bool:
    return any(isinstance(node, Reference | RootReference | Call) for node in walk(expr))


def _capacity(prefix: str, slots: Slots, among: Mask) -> dict[str, float]:
    totals = {}
    for name in ("Cpus", "Memory", "GPUs"):
        total = round(float(slots.table.attribute(name).numbers(0.0)[among].sum()), 6)
        totals[prefix + name] = int(total) if total.is_integer() else total
    return totals


def _eviction_rate(recent: Recent | None) -> dict[str, float | None]:
    if recent is None:
        return dict.fromkeys(("RecentSeconds", "RecentMatches", "RecentEvictions", "EvictionsPerHour"))
    evictions = sum(each.outcome is not EvictionOutcome.SPARED for each in recent.evictions)
    return {
        "RecentSeconds": recent.seconds,
        "RecentMatches": recent.matches,
        "RecentEvictions": evictions,
        "EvictionsPerHour": round(evictions / max(1, recent.seconds / 3600), 3),
    }
