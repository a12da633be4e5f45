"""Tells schedds why jobs got no match, for `condor_q -better-analyze` and so that they flock onwards."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from negotiator.model.jobs import JobKey
from negotiator.model.plan import Match, Unmatched
from negotiator.model.requests import ResourceRequest
from negotiator.pools.htcondor.delivery.offers import Offers
from negotiator.pools.htcondor.peers.schedd import Rejection, SubmitterAd

_REPEAT_SECONDS = 600

_Key = tuple[SubmitterAd, str]


class Rejections:
    """Remembers which reasons were sent. A schedd writes each one to its queue's log, so a reason that has
    not changed is seldom repeated.
    """

    def __init__(self) -> None:
        self._told: dict[_Key, tuple[tuple[str, bool], float]] = {}  # the kind of reason, and when

    def due(
        self, unmatched: Iterable[Unmatched], matches: Iterable[Match], offers: Offers
    ) -> dict[SubmitterAd, list[Rejection]]:
        """Return the rejections to send now.

        Every submitter with a waiting job gets at least one, or its schedd would think that it needs no more.
        """
        now, earlier, self._told = time.monotonic(), self._told, {}
        matched = Counter(match.request for match in matches)
        due: dict[SubmitterAd, list[Rejection]] = defaultdict(list)
        first: dict[SubmitterAd, Rejection] = {}
        for row in unmatched:
            for submitter, job, autocluster in _first_jobs(row, matched, offers):
                rejection = Rejection(job, autocluster, f"{row.reason}: {row.detail}")
                first.setdefault(submitter, rejection)
                kind, told_at = earlier.get((submitter, job), (None, 0.0))
                if kind != (row.reason, row.permanent) or now > told_at + _REPEAT_SECONDS:
                    due[submitter].append(rejection)
                    told_at = now
                self._told[submitter, job] = (row.reason, row.permanent), told_at
        return {submitter: due.get(submitter) or [rejection] for submitter, rejection in first.items()}

    def forget(self, schedd: str) -> None:
        """Forget what was sent to the schedd with this label, because it did not arrive."""
        self._told = {key: told for key, told in self._told.items() if key[0].label != schedd}


def _first_jobs(
    row: Unmatched, matched: Counter[ResourceRequest | None], offers: Offers
) -> Iterator[tuple[SubmitterAd, str, int]]:
    """As in HTCondor, the first waiting job of a request stands for all of it."""
    for request in dict.fromkeys(row.requests):
        if submitter := offers.requests.get(request):
            yield submitter, _known_id(request, matched[request]), request.ad.integer("AutoClusterId", -1)
    if not row.requests and row.jobs and (offer := offers.singles.get(JobKey(row.jobs[0], row.schedd))):
        yield offer.submitter, row.jobs[0], offer.job.integer("AutoClusterId", -1)


def _known_id(request: ResourceRequest, place: int) -> str:
    """The id of the job at this place, or of the first job if that is not known."""
    for ids in request.ids:
        if place < ids.size:
            return f"{ids.cluster}.{ids.proc + place}"
        place -= ids.size
    return f"{request.ids[0].cluster}.{request.ids[0].proc}"
