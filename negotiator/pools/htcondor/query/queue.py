"""One schedd's part of a snapshot: requests for its plain jobs, and single ads for the jobs that need one."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from attrs import field, frozen

from classads.ad import ClassAd
from classads.nodes import Expr, Logical, Parentheses, literal
from classads.parser import parse
from negotiator.model.jobs import SCHEDD_ORDER, JobKey, is_idle, is_parallel, job_id, job_key, submitter_of
from negotiator.model.requests import IdRange, ResourceRequest
from negotiator.pools.htcondor.peers.schedd import SubmitterAd
from negotiator.pools.htcondor.query.autoclusters import ACCOUNT, urgency

NODE_OF = "NodeOfProcId"
"""We give each node of a parallel job a `ProcId` of its own. This attribute keeps the schedd's."""
GANG_KEYS = frozenset({"gang", "gangname", "gangsize"})

_MAX_NODES = 20_000
_SCHEDD_RULES = ("Requirements", "_condor_RESOURCE_CONSTRAINT")  # START_VANILLA_UNIVERSE and startup limits


class OfferedJob(NamedTuple):
    """A job that a schedd will take a match for, in a round for this submitter."""

    job: ClassAd
    submitter: SubmitterAd


class ConsecutiveJobs(NamedTuple):
    """Jobs that follow each other in a submitter's queue, and that no rule can tell apart."""

    ad: ClassAd
    size: int
    ids: tuple[IdRange, ...]  # the ids that are known, which always include the first job's
    more: ClassAd | None = None  # attributes that were read apart from the request

    def whole_ad(self) -> ClassAd:
        if self.more is None:
            return self.ad
        return self.ad.updated(self.more).updated(self.ad.projected(_SCHEDD_RULES))


@frozen
class ScheddQueue:
    requests: Mapping[ResourceRequest, SubmitterAd | None] = field(factory=dict)
    jobs: Sequence[ClassAd] = ()  # single ads for the cycle
    offers: Mapping[JobKey, OfferedJob] = field(factory=dict)  # the idle ones among `jobs`
    members: Sequence[ClassAd] = ()  # of gangs, in any state


class QueueBuilder:
    """Builds one schedd's queue in each cycle. A request that has not changed stays the same object."""

    def __init__(self, schedd: str) -> None:
        self._schedd = schedd
        self._clause: ClassAd | None = None
        self._earlier: dict[Hashable, tuple[ConsecutiveJobs, ResourceRequest]] = {}
        self._current: dict[Hashable, tuple[ConsecutiveJobs, ResourceRequest]] = {}

    def begin(self, clause: ClassAd | None) -> None:
        """Start a new cycle. `clause` has one attribute, which is added to every job's `Requirements`."""
        self._earlier, self._current = self._current if clause == self._clause else {}, {}
        self._clause = clause

    def offered(
        self, runs: Mapping[SubmitterAd, Sequence[ConsecutiveJobs]], singles: Sequence[ClassAd]
    ) -> ScheddQueue:
        """Build the queue from the requests that the schedd offered, and from the ads of single jobs.

        `runs` are in the schedd's order, and `singles` are gang members and running jobs. If any of a
        submitter's jobs is offered, all its gang members count as offered, since a schedd may offer as few as
        20 jobs at a time.
        """
        members = gang_members(singles)
        idle = {job_id(member): member for member in members if is_idle(member)}
        requests: dict[ResourceRequest, SubmitterAd | None] = {}
        offers: list[OfferedJob] = []
        accounts: dict[Hashable, tuple[SubmitterAd, int]] = {}
        asked: dict[Hashable, tuple[ClassAd, int]] = {}  # for each autocluster of gang members
        for submitter, own in runs.items():
            if submitter.is_dedicated:
                nodes = _nodes((run.ad for run in own), submitter.name)
                offers += (OfferedJob(self._restricted(node), submitter) for node in nodes)
                continue
            for run, first, place in _with_places(own, idle):
                if in_gang(first):
                    asked.setdefault(_autocluster_of(first), (run.ad, place))
                else:
                    requests[self._request(run, submitter, place)] = submitter
                if idle:
                    accounts[first.signature(ACCOUNT)] = submitter, place + 1
        for member in idle.values():
            if known := accounts.get(member.signature(ACCOUNT)):
                request, place = asked.get(_autocluster_of(member), (member, known[1]))
                ruled = member if request is member else _updated(member, request.projected(_SCHEDD_RULES))
                offers.append(OfferedJob(self._single(ruled, known[0], place), known[0]))
        jobs = [*(offer.job for offer in offers), *(job for job in singles if not is_idle(job))]
        return ScheddQueue(requests, jobs, {job_key(offer.job): offer for offer in offers}, members)

    def listed(
        self, runs: Iterable[ConsecutiveJobs], singles: Sequence[ClassAd], submitters: Sequence[SubmitterAd]
    ) -> ScheddQueue:
        """Build the queue from job queries, for a caller that has only READ access to the schedd.

        Every idle job counts as offered, unless the Submitter ads say that it is not meant for this pool.
        """
        by_name = {name: each for each in submitters for name in (each.name.rpartition("@")[0], each.name)}
        is_flocking = all(each.tag for each in submitters)

        def submitter_for(job: ClassAd) -> SubmitterAd | None:
            name = job.string("AccountingGroup") or job.string("User", "")
            return by_name.get(name) or by_name.get(name.rpartition("@")[0] or job.string("Owner", ""))

        def is_offered(submitter: SubmitterAd | None) -> bool:
            if is_flocking:
                return submitter is not None and submitter.wants_matches
            return submitter is None or not submitter.is_skipped

        charged = ((run, submitter_for(run.ad)) for run in runs)
        requests = {self._request(run, whom, 0): whom for run, whom in charged if is_offered(whom)}
        jobs = [job for job in singles if not is_idle(job) and not is_parallel(job)]
        for job in singles:
            if is_idle(job) and not is_parallel(job) and is_offered(submitter := submitter_for(job)):
                jobs.append(self._single(job, submitter, 0))
        jobs += map(self._restricted, _missing_nodes(singles, SubmitterAd.DEDICATED + self._schedd))
        return ScheddQueue(requests, jobs, members=gang_members(singles))

    def _request(self, run: ConsecutiveJobs, submitter: SubmitterAd | None, place: int) -> ResourceRequest:
        name = submitter.name if submitter else None
        key = id(run.ad), id(run.more), run.size, run.ids, name, place
        if (kept := self._earlier.get(key)) is None:
            ad, (cluster, proc, _) = run.whole_ad(), run.ids[0]
            if "ProcId" not in ad or "ClusterId" not in ad:
                ad = ad.updated({"ClusterId": cluster, "ProcId": proc})
            if "GlobalJobId" not in ad:
                ad = ad.updated({"GlobalJobId": f"{self._schedd}#{cluster}.{proc}#0"})
            ad = self._restricted(ad.updated({SCHEDD_ORDER: -place}) if place else ad)
            kept = run, ResourceRequest(ad, run.size, run.ids, name)  # `run` keeps the `id`s in `key` valid
        self._current[key] = kept
        return kept[1]

    def _single(self, job: ClassAd, submitter: SubmitterAd | None, place: int) -> ClassAd:
        if submitter and job.string("AccountingGroup") and submitter_of(job, "") != submitter.name:
            job = job.updated({"AccountingGroup": submitter.name})
        return self._restricted(job.updated({SCHEDD_ORDER: -place}) if place else job)

    def _restricted(self, job: ClassAd) -> ClassAd:
        if self._clause is None:
            return job
        return _requiring(job.updated(self._clause), parse(next(iter(self._clause))))


def in_gang(job: ClassAd) -> bool:
    return not job.layout.index.keys().isdisjoint(GANG_KEYS)


def gang_members(jobs: Iterable[ClassAd]) -> list[ClassAd]:
    return [job for job in jobs if in_gang(job) and not is_parallel(job)]


def _autocluster_of(job: ClassAd) -> Hashable:
    """Return the job's autocluster. Jobs that have none are grouped by their cluster and requirements."""
    return job.integer("AutoClusterId", job.signature(("clusterid", "requirements")))


def _with_places(
    runs: Sequence[ConsecutiveJobs], members: Mapping[str, ClassAd]
) -> Iterator[tuple[ConsecutiveJobs, ClassAd, int]]:
    """Yield each run, its first job, and a number that makes a cycle keep the schedd's order.

    Most requests do not carry their priorities, so a cycle could sort them differently. The number goes up by
    one at each run that a cycle would put ahead of the run before it.
    """
    place, last = 0, None
    for run in runs:
        first = members.get("{}.{}".format(*run.ids[0])) if members else None
        if first is None:
            first = run.whole_ad()
        key = urgency(first), run.ids[0]
        place += last is not None and key < last
        last = key
        yield run, first, place


def _updated(job: ClassAd, changes: ClassAd) -> ClassAd:
    """Return the job with these changes, or the same object if they change nothing."""
    return job if job.projected(changes) == changes else job.updated(changes)


def _requiring(job: ClassAd, clause: Expr) -> ClassAd:
    own = job.expr("Requirements") or literal(True)
    return job.updated({"Requirements": Logical("&&", (Parentheses(clause), Parentheses(own)))})


def _missing_nodes(jobs: Iterable[ClassAd], scheduler: str) -> Iterator[ClassAd]:
    """Return the nodes that the dedicated scheduler would request for the idle parallel jobs."""
    name = literal(scheduler)
    dedicated = parse(f"TARGET.DedicatedScheduler == {name} && TARGET.RemoteOwner =!= {name}")
    waiting = (_requiring(job, dedicated) for job in jobs if is_parallel(job) and is_idle(job))
    asked = (job for job in waiting for _ in range(job.integer("MinHosts", 1)))
    return _nodes(islice(asked, _MAX_NODES), scheduler)


def _nodes(requests: Iterable[ClassAd], scheduler: str) -> Iterator[ClassAd]:
    """Give each requested node of a parallel job its own `ProcId`, and charge it to the dedicated scheduler.

    That scheduler sends the same job once for each node that it lacks.
    """
    numbered: Counter[int] = Counter()
    for request in requests:
        cluster = request.integer("ClusterId", 0)
        node = {
            "ProcId": numbered[cluster],
            NODE_OF: request.integer("ProcId", 0),
            "AccountingGroup": scheduler,
        }
        numbered[cluster] += 1
        yield request.without(*GANG_KEYS).updated(node)
