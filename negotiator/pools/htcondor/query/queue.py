"""One schedd's part of a snapshot: the jobs that it will take matches for, and the members of its gangs."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from attrs import field, frozen

from classads.ad import ClassAd
from classads.nodes import Logical, Parentheses, literal
from classads.parser import parse
from negotiator.model.jobs import JobKey, is_idle, is_parallel, job_key
from negotiator.pools.htcondor.peers.schedd import DEDICATED, SubmitterAd

NODE_OF = "NodeOfProcId"
"""In a node of a parallel job, which needs an id of its own: the `ProcId` that the schedd knows."""

_MAX_NODES = 20_000
_IN_GANG = "Gang =!= undefined || GangName =!= undefined || GangSize =!= undefined"
_WILL_END = "JobStatus == 2 && AllowedExecuteDuration =!= undefined"
# Scheduler and local jobs run at the schedd, and grid jobs are sent elsewhere.
WANTED = parse(f"!member(JobUniverse, {{7, 9, 12}}) && (JobStatus == 1 || {_WILL_END} || {_IN_GANG})")

_GANG_KEYS = frozenset({"gang", "gangname", "gangsize"})
_ACCOUNT = ("user", "owner", "accountinggroup")
_KIND = ("autoclusterid", "jobstatus", "jobuniverse", *_ACCOUNT)
_ID = ("clusterid", "procid")
_SCHEDD_RULE = "_condor_RESOURCE_CONSTRAINT"


class OfferedJobs(NamedTuple):
    job: ClassAd
    submitter: SubmitterAd


@frozen
class ScheddQueue:
    jobs: Sequence[ClassAd] = ()  # for the cycle
    offers: Mapping[JobKey, OfferedJobs] = field(factory=dict)
    members: Sequence[ClassAd] = ()  # of gangs, in any state


def offered(jobs: Sequence[ClassAd], requests: Mapping[SubmitterAd, Sequence[ClassAd]]) -> ScheddQueue:
    """The schedd's requests say how many jobs of each autocluster it will run; the query says which they are.

    A gang is offered whole once its submitter is, since a schedd may offer as few as 20 jobs at a time.
    """
    kinds: dict[Hashable, list[ClassAd]] = defaultdict(list)
    for job in jobs:
        kinds[job.signature(_KIND)].append(job)
    by_id = {job.signature(_ID): job for job in jobs}
    offers: list[OfferedJobs] = []
    submitters: dict[Hashable, SubmitterAd] = {}
    for submitter, asked in requests.items():
        if submitter.name.startswith(DEDICATED):
            offers += (OfferedJobs(node, submitter) for node in _nodes(asked, submitter.name))
            continue
        runs: dict[Hashable, list[ClassAd]] = defaultdict(list)
        for request in asked:
            if (first := by_id.get(request.signature(_ID))) is not None and is_idle(first):
                runs[first.signature(_KIND)].append(request)
                submitters[first.signature(_ACCOUNT)] = submitter
        for kind, alike in runs.items():
            chosen = _requested(kinds[kind], by_id[alike[0].signature(_ID)], alike)
            offers += (OfferedJobs(job, submitter) for job in chosen)
    routes = {job_key(offer.job): offer for offer in offers}
    members = gang_members(jobs)
    for member in filter(is_idle, members):
        if known := submitters.get(member.signature(_ACCOUNT)):
            routes.setdefault(job_key(member), OfferedJobs(member, known))
    started = [job for kind in kinds.values() if not is_idle(kind[0]) for job in kind]
    return ScheddQueue([offer.job for offer in routes.values()] + started, routes, members)


def listed(jobs: Sequence[ClassAd], schedd: str) -> ScheddQueue:
    """From the query alone, for whoever may not negotiate: every idle job is taken to be on offer."""
    plain = [job for job in jobs if not is_parallel(job)]
    name = DEDICATED + schedd
    asked = (
        _confined(job, name)
        for job in jobs
        if is_parallel(job) and is_idle(job)
        for _ in range(job.integer("MinHosts", 1))
    )
    return ScheddQueue([*plain, *_nodes(islice(asked, _MAX_NODES), name)], members=gang_members(jobs))


def gang_members(jobs: Iterable[ClassAd]) -> list[ClassAd]:
    return [
        job for job in jobs if not job.layout.index.keys().isdisjoint(_GANG_KEYS) and not is_parallel(job)
    ]


def _requested(kind: list[ClassAd], first: ClassAd, requests: Sequence[ClassAd]) -> list[ClassAd]:
    """Idle jobs ahead of the first that was asked for already have a match."""
    count = sum(max(0, request.integer("_condor_RESOURCE_COUNT", 1)) for request in requests)
    if count < len(kind):
        kind = sorted(kind, key=_turn)
        start = min(bisect_left(kind, _turn(first), key=_turn), len(kind) - count)
        kind = kind[start : start + count]
    if _SCHEDD_RULE in requests[0]:  # START_VANILLA_UNIVERSE
        rules = requests[0].projected((_SCHEDD_RULE, "Requirements"))
        return [job.updated(rules) for job in kind]
    return kind


def _turn(job: ClassAd) -> tuple[float, int, int]:
    return -job.number("JobPrio", 0), job.integer("ClusterId", 0), job.integer("ProcId", 0)


def _confined(job: ClassAd, scheduler: str) -> ClassAd:
    own = parse(
        f"TARGET.DedicatedScheduler == {literal(scheduler)} && TARGET.RemoteOwner =!= {literal(scheduler)}"
    )
    both = Logical("&&", (Parentheses(own), Parentheses(job.expr("Requirements") or literal(True))))
    return job.updated({"Requirements": both})


def _nodes(requests: Iterable[ClassAd], scheduler: str) -> Iterator[ClassAd]:
    """The dedicated scheduler repeats a job for each node that it lacks, and is charged for them itself."""
    numbered: Counter[int] = Counter()
    for request in requests:
        cluster = request.integer("ClusterId", 0)
        node = {
            "ProcId": numbered[cluster],
            NODE_OF: request.integer("ProcId", 0),
            "AccountingGroup": scheduler,
        }
        numbered[cluster] += 1
        yield request.without(*_GANG_KEYS).updated(node)
