"""Rebuilds what the pool's negotiator saw, from a reading taken just after its cycle.

A reading from before would miss the jobs whose arrival prompted the cycle, and the newly free slots.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain

from attrs import evolve, frozen

from classads.ad import ClassAd
from classads.nodes import ListExpr
from classads.parser import parse
from negotiator.model.agreement import Grants
from negotiator.model.jobs import job_key, schedd_of
from negotiator.model.requests import ResourceRequest
from negotiator.model.resources import plus, resources_of
from negotiator.model.slots import parent_name
from negotiator.model.snapshot import Snapshot
from negotiator.pools.htcondor.query.reader import PoolReader

_OF_A_CLAIM = (
    *("RemoteUser", "RemoteOwner", "AccountingGroup", "RemoteGroup", "RemoteNegotiatingGroup", "JobId"),
    *("GlobalJobId", "JobStart", "ConcurrencyLimits", "RetirementTimeRemaining", "TotalJobRunTime"),
)
_OF_A_PREEMPTION = (
    "PreemptingUser",
    "PreemptingAccountingGroup",
    "PreemptingRank",
    "PreemptingConcurrencyLimits",
)

_Cluster = tuple[str | None, int]  # a schedd, and a cluster there


@frozen
class TheirCycles:
    """One or more cycles of the pool's negotiator, in a row. At default intervals it is one."""

    count: int
    began: int
    ended: int
    next_began: int | None
    matches: int
    saw_jobs: bool


def read_rewound(reader: PoolReader, theirs: TheirCycles) -> tuple[Snapshot, Grants]:
    """Return the pool as it was when those cycles began, and the slots that they gave to each submitter."""
    started = parse(f"ShadowBday >= {theirs.began} && QDate <= {theirs.ended} && JobStatus != 5")
    were_idle = [
        job.without("RemoteHost").updated({"JobStatus": 1}) for job in _jobs(reader.queues((), started))
    ]
    reader.expect(were_idle)
    snapshot = reader.snapshot()
    late = _jobs(
        reader.queues(("ClusterId", "GlobalJobId"), parse(f"JobStatus == 1 && QDate > {theirs.ended}"))
    )
    changed = reader.slots(
        (),
        parse(
            f'PartitionableSlot =!= true && (State == "Claimed" && EnteredCurrentState >= {theirs.began}'
            f" || isString(PreemptingUser) && EnteredCurrentActivity >= {theirs.began})"
        ),
    )
    rewound = with_jobs(snapshot, were_idle, {_cluster_of(job) for job in late})
    return evolve(rewound, slots=without_claims(snapshot.slots, changed), now=theirs.began), _grants(
        changed, theirs
    )


def with_jobs(snapshot: Snapshot, were_idle: Sequence[ClassAd], late: Collection[_Cluster]) -> Snapshot:
    """Put back the jobs that have started since, and leave out the clusters that were submitted since."""
    keys = set(map(job_key, were_idle))
    jobs = [job for job in snapshot.jobs if job_key(job) not in keys and _cluster_of(job) not in late]
    requests = filter(None, (_without_clusters(request, late) for request in snapshot.requests))
    return evolve(snapshot, jobs=[*jobs, *were_idle], requests=tuple(requests))


def without_claims(slots: Sequence[ClassAd], changed: Sequence[ClassAd]) -> list[ClassAd]:
    """Undo the claims and preemptions that the `changed` ads show."""
    by_name = {slot.string("Name", ""): slot for slot in slots}
    for claim in changed:
        name = claim.string("Name", "")
        if name not in by_name:
            continue
        if claim.string("PreemptingUser"):
            by_name[name] = by_name[name].without(*_OF_A_PREEMPTION).updated({"State": "Claimed"})
        elif claim.flag("DynamicSlot") and (parent := parent_name(name)) in by_name:
            del by_name[name]
            by_name[parent] = _with_resources_of(by_name[parent], claim)
        else:
            idle = {"State": "Unclaimed", "Activity": "Idle", "CurrentRank": 0.0}
            by_name[name] = by_name[name].without(*_OF_A_CLAIM).updated(idle)
    return list(by_name.values())


def grants_of(pairs: Iterable[tuple[str, str]]) -> Grants:
    """Collect (submitter, slot) pairs. A dynamic slot stands for its parent, which is what was handed out."""
    grants = defaultdict(set)
    for submitter, slot in pairs:
        grants[submitter].add(parent_name(slot) or slot)
    return grants


def _grants(changed: Sequence[ClassAd], theirs: TheirCycles) -> Grants:
    pairs = []
    for slot in changed:
        preemptor = slot.string("PreemptingAccountingGroup") or slot.string("PreemptingUser")
        at = slot.integer("EnteredCurrentActivity" if preemptor else "EnteredCurrentState", 0)
        if theirs.next_began is None or at < theirs.next_began:
            submitter = preemptor or slot.string("AccountingGroup") or slot.string("RemoteUser", "")
            pairs.append((submitter, slot.string("Name", "")))
    return grants_of(pairs)


def _with_resources_of(parent: ClassAd, child: ClassAd) -> ClassAd:
    changes: dict[str, object] = {}
    for name, free in resources_of(parent).items():
        restored = plus(free, child.number(name, 0))
        changes[name] = min(restored, parent.number(f"TotalSlot{name}", restored))
    lists = [ad.expr("AvailableGPUs") for ad in (parent, child)]
    if devices := [item for listed in lists if isinstance(listed, ListExpr) for item in listed.items]:
        changes["AvailableGPUs"] = ListExpr(tuple(dict.fromkeys(devices)))
    return parent.updated(changes)


def _without_clusters(request: ResourceRequest, late: Collection[_Cluster]) -> ResourceRequest | None:
    schedd = schedd_of(request.ad)
    ids = tuple(each for each in request.ids if (schedd, each.cluster) not in late)
    if ids == request.ids:
        return request
    return evolve(request, ids=ids, count=sum(each.size for each in ids)) if ids else None


def _cluster_of(job: ClassAd) -> _Cluster:
    return schedd_of(job), job.integer("ClusterId", 0)


def _jobs(queues: dict[str, list[ClassAd]]) -> Iterator[ClassAd]:
    return chain.from_iterable(queues.values())
