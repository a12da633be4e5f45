"""Turns the ads that a user submits into the jobs that are queued."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from itertools import count

from attrs import frozen

from classads.ad import ClassAd
from classads.errors import InputError
from classads.nodes import Expr, ListExpr, Record, record
from negotiator.model.gang.ad import is_gang_ad
from negotiator.model.gang.failure import check_failure_rule
from negotiator.model.gang.members import as_member, expand, gang_key, gang_of, job_count, role_of
from negotiator.model.gang.probe import probe_of
from negotiator.model.jobs import JobStatus
from negotiator.pools.schedd import job_states
from negotiator.pools.schedd.callers import OWNER_UID, Caller
from negotiator.pools.schedd.endings import HoldReason
from negotiator.pools.schedd.job_states import HoldCode
from negotiator.workloads.defaults import submit_defaults, with_submit_defaults

MAX_JOBS_PER_SUBMISSION = 200_000

_ON_HOLD = HoldReason("submitted on hold at user's request", HoldCode.SUBMITTED_ON_HOLD)
_FRESH = ClassAd(
    {
        "MyType": "Job",
        "TargetType": "Machine",
        "JobStatus": int(JobStatus.IDLE),
        "CurrentHosts": 0,
        "NumJobStarts": 0,
        "NumJobCompletions": 0,
        "CommittedTime": 0,
        "RemoteWallClockTime": 0.0,
        "RemoteUserCpu": 0.0,
        "RemoteSysCpu": 0.0,
        "ExitBySignal": False,
    }
)
# Only the queue, a slot or the cycle may set these, so they are dropped from submitted ads.
_NOT_THE_USERS = """
    Assignment AutoClusterAttrs AutoClusterId CompletionDate CpusProvisioned CumulativeRemoteSysCpu
    CumulativeRemoteUserCpu CumulativeSlotTime CurrentTime DiskProvisioned ExitCode ExitSignal GPUsProvisioned
    HoldReason HoldReasonCode HoldReasonSubCode IdleReason IdleReasonDetail InitialWaitDuration
    JobCurrentStartDate JobCurrentStartExecutingDate JobRunCount JobStartDate LastHoldReason
    LastHoldReasonCode LastHoldReasonSubCode LastJobStatus LastMatchTime LastRemoteHost
    LastRemoteWallClockTime LastVacateTime MachineAttrSlotWeight0 MatchedSlot MemoryProvisioned NumHolds
    NumJobMatches NumShadowStarts NumVacates OsUser ReleaseReason RemoteHost RemoteSlotID RemoveReason
    ShadowBday SubmitterAutoregroup SubmitterGroup SubmitterGroupQuota SubmitterGroupResourcesInUse
    SubmitterNegotiatingGroup SubmitterUserPrio SubmitterUserResourcesInUse SubmittorPrio VacateReason
    AssignedGPUs AssignedNumaNode BeforeReports GangGated GangOutdated Outcome
    JobLastCheckpointTime VacateReasonCode VacateReasonSubCode ReadinessProbePassed GangEnvironment
"""
# These are dropped too, because a slot's rule that does not find one in the slot would look in the job.
_OF_SLOTS = """
    CurrentRank EnteredCurrentActivity EnteredCurrentState JobStart LastHeardFrom MyCurrentTime
    PreemptingAccountingGroup PreemptingOwner PreemptingRank PreemptingUser RemoteAutoregroup RemoteGroup
    RemoteGroupQuota RemoteGroupResourcesInUse RemoteNegotiatingGroup RemoteOwner RemoteUser RemoteUserFloor
    RemoteUserPrio RemoteUserResourcesInUse RetirementTimeRemaining RetiresAt RoomFreedAt TotalClaimRunTime
    TotalJobRunTime
"""
_DROPPED = frozenset((_NOT_THE_USERS + _OF_SLOTS).lower().split())
_IDENTITY = frozenset(
    {"clusterid", "procid", "globaljobid", "owner", "user", OWNER_UID.lower()}
    | {"qdate", "enteredcurrentstatus", "totalsubmitprocs", "jobuniverse"}
)
_NOT_INHERITED = _DROPPED | {"gangcluster"}


@frozen
class Submission:
    """Who submits, where and when."""

    caller: Caller
    domain: str
    schedd: str
    directory: str | None
    now: int

    def jobs(self, ads: Sequence[ClassAd], new_cluster: Callable[[], int]) -> list[ClassAd]:
        """Make the jobs. Each gang ad is one cluster, and so is each set of job ads with the same
        `ClusterId`.
        """
        jobs: list[ClassAd] = []
        for group in _by_cluster(ads):
            jobs += self._cluster(group, new_cluster())
        return jobs

    def rehearsed(self, ads: Sequence[ClassAd], queue: Sequence[ClassAd], first: int | None) -> list[ClassAd]:
        """The jobs as they would be queued, with unused ids that are not reserved for them."""
        taken = {job.integer("ClusterId", 0) for job in queue}
        unused = (cluster for cluster in count(first or max(taken, default=0) + 1) if cluster not in taken)
        return self.jobs(ads, unused.__next__)

    def _cluster(self, ads: list[ClassAd], cluster: int) -> list[ClassAd]:
        name = self.caller.name
        identity = ClassAd({"ClusterId": cluster, "Owner": name, "User": f"{name}@{self.domain}"})
        place = ClassAd({"Iwd": self.directory} if self.directory else {})
        if is_gang_ad(ads[0]):
            members = expand(place.updated(ads[0]).updated(identity))
        else:
            members = [_checked_plain_job(ad, identity) for ad in ads]
        times = {"QDate": self.now, "EnteredCurrentStatus": self.now}
        stamp = _FRESH.updated(identity).updated(
            {**times, OWNER_UID: self.caller.uid, "TotalSubmitProcs": len(members)}
        )
        return [self._job(ad, place, stamp, cluster, proc) for proc, ad in enumerate(members)]

    def _job(self, ad: ClassAd, place: ClassAd, stamp: ClassAd, cluster: int, proc: int) -> ClassAd:
        on_hold = ad.integer("JobStatus") == JobStatus.HELD
        if not _DROPPED.isdisjoint(ad.layout.index):
            ad = ad.without(*_DROPPED)
        if "Iwd" not in ad:
            ad = ad.updated(place)
        own = ClassAd({"ProcId": proc, "GlobalJobId": f"{self.schedd}#{cluster}.{proc}#{self.now}"})
        job = with_submit_defaults(ad).with_entries(stamp.entries + own.entries)
        return job_states.held(job, _ON_HOLD, self.now) if on_hold else job


def as_new(job: ClassAd) -> ClassAd:
    """The job as if it had just been submitted: idle, and with no record of earlier runs."""
    return with_submit_defaults(job.without(*_DROPPED)).updated(_FRESH)


def is_protected(key: str) -> bool:
    """Whether only the pool may set the attribute with this lower-cased name."""
    return key in _DROPPED or key in _FRESH or key in _IDENTITY


def is_the_queues(key: str) -> bool:
    """Whether the queue sets, or has a default for, the attribute with this lower-cased name."""
    return key in _DROPPED or key in _FRESH or key in submit_defaults()


def _by_cluster(ads: Sequence[ClassAd]) -> list[list[ClassAd]]:
    if not ads:
        raise InputError("there is no job to submit", fix="give a job ad, a gang ad or a submit file")
    if job_count(ads) > MAX_JOBS_PER_SUBMISSION:
        raise InputError(
            f"one submission may hold at most {MAX_JOBS_PER_SUBMISSION:,} jobs", fix="submit them in parts"
        )
    groups: dict[Hashable, list[ClassAd]] = {}
    for place, ad in enumerate(ads):
        key = ("gang", place) if is_gang_ad(ad) else ad.integer("ClusterId")
        groups.setdefault(key, []).append(ad)
    return list(groups.values())


def _checked_plain_job(ad: ClassAd, identity: ClassAd) -> ClassAd:
    kind = ad.string("MyType", "Job")
    if kind.lower() != "job":
        raise InputError(f"a {kind} ad cannot be submitted", fix="offer slots with `negotiator advertise`")
    if "GangCluster" in ad:
        ad = ad.without("GangCluster")
    if gang_key(ad) is None:
        return ad
    job = ad.updated(identity)
    if carried := job.expr("Gang"):
        job = job.updated({"Gang": _cleared(carried)})
    check_failure_rule(job)
    probe_of(job)
    return as_member(job, role_of(job, gang_of(job)))


@lru_cache(maxsize=64)
def _cleared(gang: Expr) -> Expr:
    """Remove the pool's own attributes from a nested `Gang` ad, or its members would inherit them."""
    if isinstance(gang, ListExpr):
        return ListExpr(tuple(map(_cleared, gang.items)))
    if not isinstance(gang, Record):
        return gang
    pairs = zip(gang.names, gang.values, strict=True)
    kept = [(name, value) for name, value in pairs if name.lower() not in _NOT_INHERITED]
    return record([(name, _cleared(value) if name.lower() == "roles" else value) for name, value in kept])
