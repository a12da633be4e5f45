"""Turn a workload's ads into the jobs that a simulation submits."""

import math
from collections.abc import Iterator, Sequence
from itertools import count

from attrs import define

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.gang.ad import is_gang_ad
from negotiator.model.gang.members import as_member, expand, gang_key, gang_of, role_of
from negotiator.model.jobs import JobKey, job_id, job_key, submitter_of, vo_of
from negotiator.pools.schedd.submission import as_new
from negotiator.simulation.sponsors import SponsorTest
from negotiator.workloads.traces.swf import spread
from negotiator.workloads.traces.trace import PARALLEL, RUNTIME

VACATE_TIME = "SimulatedVacateTime"
_LATEST = 2**40


@define(eq=False)
class SimulatedJob:
    ad: ClassAd
    key: JobKey
    vo: str
    group: str  # its accounting group, or ""
    is_sponsor: bool
    submitter: str
    arrives_at: int
    runtime: int
    vacate_time: int  # seconds from SIGTERM until the job exits
    counts: bool  # False for the extra parts of a split parallel job, which the figures count once
    needs_gang_search: bool  # if so, it cannot be grouped with similar jobs
    idle_since: int = 0
    waited: int = 0
    starts: int = 0
    evictions: int = 0

    @property
    def describes_its_claim(self) -> bool:
        """Whether a cycle needs this job's ad while the job runs."""
        return self.needs_gang_search or "AllowedExecuteDuration" in self.ad


def submissions(
    ads: Sequence[ClassAd], domain: str, widest_slot: float, is_sponsor: SponsorTest
) -> list[SimulatedJob]:
    """Return the jobs in order of arrival. A job with no `QDate` arrives with the first one."""
    members = list(_members([_fitted(ad, widest_slot) for ad in ads]))
    first = min((_seconds(ad, "QDate", 0) for ad in members if "QDate" in ad), default=0)
    return sorted((_job(ad, domain, first, is_sponsor(ad)) for ad in members), key=lambda job: job.arrives_at)


def _fitted(ad: ClassAd, widest_slot: float) -> ClassAd:
    """Split a parallel job that is wider than every slot into the fewest equal parts that fit."""
    cpus = ad.integer("RequestCpus", 1)
    if not ad.flag(PARALLEL) or is_gang_ad(ad) or not 1 <= widest_slot < cpus <= 100_000:
        return ad
    return spread(ad, next(n for n in count(math.ceil(cpus / widest_slot)) if cpus % n == 0))


def _members(ads: Sequence[ClassAd]) -> Iterator[ClassAd]:
    """Expand gangs into their members. An ad that repeats an earlier job id gets a new cluster id."""
    unused = count(max((ad.integer("ClusterId", 0) for ad in ads), default=0) + 1)
    taken: set[JobKey] = set()
    for ad in ads:
        if not is_gang_ad(ad) and gang_key(ad):
            ad = as_member(ad, role_of(ad, gang_of(ad)))
        members = expand(ad)
        if not taken.isdisjoint(map(job_key, members)):
            members = expand(ad.updated({"ClusterId": next(unused)}))
        taken.update(map(job_key, members))
        yield from members


def _job(ad: ClassAd, domain: str, first: int, is_sponsor: bool) -> SimulatedJob:
    arrives_at = _seconds(ad, "QDate", first)
    return SimulatedJob(
        ad=as_new(ad).updated({"QDate": arrives_at, "EnteredCurrentStatus": arrives_at}),
        key=job_key(ad),
        vo=vo_of(ad),
        group=ad.string("AcctGroup") or ad.string("AccountingGroup", "").partition("@")[0].rpartition(".")[0],
        is_sponsor=is_sponsor,
        submitter=submitter_of(ad, domain),
        arrives_at=arrives_at,
        runtime=_seconds(ad, RUNTIME),
        vacate_time=_seconds(ad, VACATE_TIME, 0),
        counts=not (ad.flag(PARALLEL) and ad.integer("GangIndex")),
        needs_gang_search=gang_key(ad) is not None or "NumaPolicy" in ad,
    )


def _seconds(ad: ClassAd, name: str, default: int | None = None) -> int:
    value = ad.number(name) if name in ad else default
    if value is None or not 0 <= value < _LATEST:
        stated = f"{name} = {str(ad.text(name))[:40]}" if name in ad else f"no {name}"
        raise InputError(f"job {job_id(ad)} has {stated}", fix="give it a number of seconds, from 0 up")
    return math.ceil(value)
