"""The jobs that the schedds offered in this cycle, and the real ids of those that were matched."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from functools import cached_property

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey, job_id, schedd_of
from negotiator.model.plan import Match
from negotiator.model.requests import IdRange, ResourceRequest, is_provisional
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.peers.schedd import Schedd
from negotiator.pools.htcondor.query.autoclusters import RequestedJobs
from negotiator.pools.htcondor.query.queue import OfferedJob, ScheddQueue


class Offers:
    def __init__(self, queues: Sequence[ScheddQueue] = ()) -> None:
        self.singles = {key: offer for queue in queues for key, offer in queue.offers.items()}
        self.requests = {
            request: whom for queue in queues for request, whom in queue.requests.items() if whom
        }

    def of(self, match: Match) -> OfferedJob | None:
        """Return the offer of a match's job. None if the match is from an earlier cycle, and the job is no
        longer offered.
        """
        if (single := self.singles.get(match.key)) is not None:
            return single
        request = match.request or self._request_naming(match.key)
        submitter = self.requests.get(request) if request else None
        return OfferedJob(match.ad, submitter) if submitter else None

    def __contains__(self, job: JobKey) -> bool:
        """Whether the job is offered, as far as the requests' ids are known.

        A job that has returned to the queue is usually the first of its request, and that id is always known.
        """
        return job in self.singles or self._request_naming(job) is not None

    def _request_naming(self, job: JobKey) -> ResourceRequest | None:
        cluster, _, proc = job.id.partition(".")
        for ids, request in self._named.get((job.schedd, cluster), ()):
            if ids.holds(int(cluster), int(proc)):
                return request
        return None

    @cached_property
    def _named(self) -> dict[tuple[str | None, str], list[tuple[IdRange, ResourceRequest]]]:
        named = defaultdict(list)
        for request in self.requests:
            for ids in request.ids:
                named[schedd_of(request.ad), str(ids.cluster)].append((ids, request))
        return named


def real_ids(schedd: Schedd, matches: Iterable[Match], taken: Container[JobKey]) -> dict[JobKey, str]:
    """Ask one schedd for the jobs that the provisional ids of its matches stand for.

    `taken` are jobs that have another match. A match is left out if its request has run out of jobs.
    """
    unnamed: dict[ResourceRequest, list[JobKey]] = defaultdict(list)
    for match in matches:
        if match.request and is_provisional(match.job):
            unnamed[match.request].append(match.key)
    if not unnamed:
        return {}
    jobs = RequestedJobs(schedd, [request.ad for request in unnamed], (), AdDecoder())
    found: dict[JobKey, str] = {}
    used: set[str] = set()
    for request, keys in unnamed.items():
        free = _free_ids(jobs, request.ad, used, taken)
        found.update(zip(keys, free, strict=False))
    return found


def _free_ids(
    jobs: RequestedJobs, request: ClassAd, used: set[str], taken: Container[JobKey]
) -> Iterable[str]:
    first, schedd = job_id(request), schedd_of(request)
    for job, _ in jobs.of(request):
        if job != first and job not in used and JobKey(job, schedd) not in taken:
            used.add(job)
            yield job
