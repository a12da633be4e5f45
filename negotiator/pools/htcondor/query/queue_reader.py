"""Reads one schedd's queue, cycle after cycle, with as little work for the schedd as the rules allow."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.model.jobs import is_idle
from negotiator.model.requests import IdRange
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.peers.schedd import MAX_JOBS, Schedd, SubmitterAd
from negotiator.pools.htcondor.query.autoclusters import (
    AlikeJobs,
    RequestedJobs,
    autocluster_ads,
    autocluster_keys,
    grouped,
    id_ranges,
    is_outdated,
)
from negotiator.pools.htcondor.query.projection import JobQuestions
from negotiator.pools.htcondor.query.queue import (
    GANG_KEYS,
    ConsecutiveJobs,
    QueueBuilder,
    ScheddQueue,
    gang_members,
    in_gang,
)
from negotiator.pools.htcondor.settings import PoolSettings

# Scheduler and local jobs run at the schedd, and grid jobs are sent elsewhere.
_NEEDS_A_SLOT = "!member(JobUniverse, {7, 9, 12})"
_IN_GANG = "Gang =!= undefined || GangName =!= undefined || GangSize =!= undefined"
_WILL_END = "JobStatus == 2 && AllowedExecuteDuration =!= undefined"
_PARALLEL = "JobUniverse =?= 11"
_PLAIN_AND_IDLE = f"JobStatus == 1 && {_NEEDS_A_SLOT} && !({_PARALLEL} || {_IN_GANG})"
_READ_BY_CONSTRAINT = frozenset({"jobstatus", "jobuniverse", "autoclusterid"})
_IN_AN_ID = frozenset({"clusterid", "procid"})  # given the ids, a cycle tells jobs apart by these itself
_SHORT_QUEUE = 20_000  # searching this many jobs costs a schedd as much as listing its autoclusters


class QueueReader:
    def __init__(self, submitter: SubmitterAd, site: PoolSettings) -> None:
        self._site = site
        self._decoder = AdDecoder()
        self._builder = QueueBuilder(submitter.schedd)
        self._members: Sequence[ClassAd] = ()  # of gangs, in the last cycle

    def offered(self, submitters: Sequence[SubmitterAd], questions: JobQuestions) -> ScheddQueue:
        """Ask for each submitter's requests, as a negotiator does."""
        schedd = self._begin(submitters[0], questions)
        # A Submitter ad can be minutes old, which is too long for a gang that has lost a member.
        is_urgent = any(map(is_idle, self._members))
        asked = [it for it in submitters if it.wants_matches or (is_urgent and not (it.tag or it.is_skipped))]
        requests = schedd.requests(asked, self._decoder.decode)
        ads = [ad for whom, own in requests.items() for ad in own if _is_of_plain_jobs(whom, ad)]
        # With SIGNIFICANT_ATTRIBUTES set, a schedd ignores ours, and a request may stand for unlike jobs.
        is_heeded = all("user" in ad.layout.index for ad in ads if not is_outdated(ad))
        keys = questions.per_job if is_heeded else questions.grouping
        runs = self._runs(schedd, requests, keys, questions.grouping)
        # If the autoclusters are current and tell gangs apart, asking them spares a search of all the jobs.
        is_current = bool(ads) and not any(map(is_outdated, ads))
        shows_gangs = is_heeded and is_current and GANG_KEYS.isdisjoint(questions.per_job)
        is_search_due = _is_short(submitters) or questions.forecasts or not shows_gangs
        singles: list[ClassAd] = []
        if is_search_due or schedd.autoclusters(parse(_IN_GANG), self._decoder.read, most=1):
            singles = self._singles(schedd, questions, _IN_GANG)
        self._members = gang_members(singles)
        return self._builder.offered(runs, singles)

    def listed(self, submitters: Sequence[SubmitterAd], questions: JobQuestions) -> ScheddQueue:
        """Ask for the idle jobs in groups. It takes READ only, and changes nothing at the schedd."""
        schedd = self._begin(submitters[0], questions)
        keys = questions.grouping - _IN_AN_ID
        runs = None if _is_short(submitters) else self._runs_by_autocluster(schedd, keys)
        if runs is None:
            runs = list(map(_run_of, grouped(schedd, parse(_PLAIN_AND_IDLE), keys, self._decoder)))
        singles = self._singles(schedd, questions, f"{_IN_GANG} || ({_PARALLEL} && JobStatus == 1)")
        return self._builder.listed(runs, singles, submitters)

    def _begin(self, submitter: SubmitterAd, questions: JobQuestions) -> Schedd:
        schedd = Schedd(submitter.address, self._site, questions.significant, submitter.capability)
        self._decoder.begin()
        self._builder.begin(questions.ip_clause(schedd.address))
        return schedd

    def _singles(self, schedd: Schedd, questions: JobQuestions, wanted: str) -> list[ClassAd]:
        wanted = f"{wanted} || {_WILL_END}" if questions.forecasts else wanted
        return schedd.jobs(parse(f"({wanted}) && {_NEEDS_A_SLOT}"), questions.names, self._decoder.decode)

    def _runs_by_autocluster(self, schedd: Schedd, keys: frozenset[str]) -> list[ConsecutiveJobs] | None:
        """Group the idle jobs by `keys`. Return None if the schedd's autoclusters cannot be used for that.

        The jobs of an autocluster already agree on some keys, so the schedd is asked to compare only the
        others.
        """
        if not (agreed := autocluster_keys(schedd, self._decoder)):
            return None
        groups = grouped(schedd, parse(_PLAIN_AND_IDLE), (keys - agreed) | _READ_BY_CONSTRAINT, self._decoder)
        shared = autocluster_ads(schedd, self._decoder)
        placed = [
            (group, group.ad.integer("AutoClusterId")) for group in groups if "AutoClusterId" in group.ad
        ]
        if not all(number in shared for _, number in placed):  # the schedd has formed them anew meanwhile
            return None
        runs = [_run_of(group)._replace(ad=shared[number], more=group.ad) for group, number in placed]
        if len(placed) < len(groups):
            recent = parse(f"AutoClusterId =?= undefined && {_PLAIN_AND_IDLE}")
            runs += map(_run_of, grouped(schedd, recent, keys, self._decoder))
        return runs

    def _runs(
        self,
        schedd: Schedd,
        requests: Mapping[SubmitterAd, Sequence[ClassAd]],
        keys: frozenset[str],
        all_keys: frozenset[str],
    ) -> dict[SubmitterAd, list[ConsecutiveJobs]]:
        """Turn each submitter's requests into runs of consecutive jobs.

        A request stays whole unless its jobs must be told apart by `keys`, or have a `NumaPolicy` and so are
        placed one by one. If a request is outdated, `all_keys` is used in place of `keys`.
        """
        divided = {
            id(ad): ad
            for whom, own in requests.items()
            for ad in own
            if (keys or "numapolicy" in ad.layout.index or is_outdated(ad))
            and _is_of_plain_jobs(whom, ad)
            and not in_gang(ad)
        }
        keys = all_keys if any(map(is_outdated, divided.values())) else keys
        jobs = RequestedJobs(schedd, list(divided.values()), keys - _IN_AN_ID, self._decoder)

        def runs_of(ad: ClassAd) -> Iterator[ConsecutiveJobs]:
            size = min(max(1, ad.integer("_condor_RESOURCE_COUNT", 1)), MAX_JOBS)
            if id(ad) not in divided:
                yield ConsecutiveJobs(
                    ad, size, (IdRange(ad.integer("ClusterId", 0), ad.integer("ProcId", 0)),)
                )
                return
            parts: dict[int, tuple[ClassAd, list[str]]] = {}
            for job, more in islice(jobs.of(ad), size):
                parts.setdefault(id(more), (more, []))[1].append(job)
            for more, ids in parts.values():
                yield ConsecutiveJobs(ad, len(ids), id_ranges(ids), more)

        return {whom: [run for ad in own for run in runs_of(ad)] for whom, own in requests.items()}


def _is_of_plain_jobs(submitter: SubmitterAd, request: ClassAd) -> bool:
    """Whether a request is for ordinary jobs, and not for a parallel job's node or a slot with no job."""
    return not submitter.is_dedicated and request.integer("ProcId", 0) >= 0


def _is_short(submitters: Sequence[SubmitterAd]) -> bool:
    return sum(submitter.jobs for submitter in submitters) < _SHORT_QUEUE


def _run_of(group: AlikeJobs) -> ConsecutiveJobs:
    ids = group.ids.split()
    return ConsecutiveJobs(group.ad, len(ids), id_ranges(ids))
