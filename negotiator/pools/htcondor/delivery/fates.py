"""Finds out what became of the matches that were sent, since a schedd acknowledges none."""

import logging
import time
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import islice, takewhile

from attrs import evolve, field, frozen

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey, schedd_of
from negotiator.model.pool_health import MatchFate, MatchOutcome
from negotiator.pools.htcondor.cedar.errors import printable
from negotiator.pools.htcondor.delivery.offers import Offers
from negotiator.pools.htcondor.peers.claim_ids import GRACE_SECONDS, NO_CLAIM, ClaimIds
from negotiator.pools.htcondor.query.queue import NODE_OF

_KEPT_SECONDS = 3600
_MOST_KEPT = 100_000
_FAILURES_TO_WARN_OF = 3
_DECLINED = {
    MatchOutcome.DECLINED_BY_SCHEDD: "its schedd declined them, or found no startd; see the SchedLog",
    MatchOutcome.DECLINED_BY_STARTD: "the startd declined them; see its StartLog",
}
_NO_SLOT = ClassAd()

_log = logging.getLogger(__name__)


@frozen
class SentMatch:
    slot: str
    claim: str = field(repr=False)
    preempts: bool
    last_start: int | None  # its job's last start date, which shows if it has run since the match was sent
    at: float = field(factory=time.monotonic)


class SentMatches:
    def __init__(self) -> None:
        self.pending: dict[JobKey, SentMatch] = {}
        self._fates: dict[JobKey, MatchFate] = {}  # oldest first

    def fates(self) -> Mapping[JobKey, MatchFate]:
        """Return what became of each job's last match. It is safe to call from any thread."""
        return self._fates.copy()

    def add(self, job: JobKey, match: SentMatch, *, delivered: bool) -> None:
        earlier = self._fates.pop(job, None)
        failures = (earlier.failures if earlier else 0) + (not delivered)
        outcome = MatchOutcome.SENT if delivered else MatchOutcome.UNDELIVERED
        before = earlier.outcome if earlier else None
        self._fates[job] = MatchFate(outcome, match.slot, int(time.time()), failures, before)
        if delivered:
            self.pending[job] = match

    def forget(self, jobs: Iterable[JobKey]) -> None:
        """Stop waiting for these jobs' earlier matches, because new ones are about to be sent."""
        for job in jobs:
            self.pending.pop(job, None)

    def review(
        self, slots: Mapping[str, ClassAd], changed: Iterable[ClassAd], offers: Offers, claim_ids: ClaimIds
    ) -> set[JobKey]:
        """Return the jobs whose matches are over: either a slot ad shows them, or they have failed."""
        self._forget_old()
        for slot in changed if self._fates else ():
            if (job := JobKey(slot.string("JobId", ""), schedd_of(slot))) in self._fates:
                self._fates[job] = evolve(self._fates[job], outcome=MatchOutcome.STARTED, failures=0)
        listed = cache(lambda name: frozenset(claim_ids.listed(slots.get(name, _NO_SLOT))))
        over = set()
        for job, sent in self.pending.items():
            if sent.claim == NO_CLAIM:  # a schedd takes note of such a match, and drops it
                over.add(job)
                continue
            if sent.preempts and "PreemptingUser" in slots.get(sent.slot, _NO_SLOT):
                continue
            is_answered, is_waiting = sent.claim not in listed(sent.slot), _is_waiting(job, sent, offers)
            if (is_answered and not is_waiting) or time.monotonic() > sent.at + GRACE_SECONDS:
                over.add(job)
                self._conclude(job, is_answered, is_waiting)
        for job in over:
            del self.pending[job]
        return over

    def _conclude(self, job: JobKey, is_answered: bool, is_waiting: bool) -> None:
        fate = self._fates.get(job)
        if fate is None or fate.outcome is not MatchOutcome.SENT:
            return
        if is_waiting:
            outcome = MatchOutcome.DECLINED_BY_STARTD if is_answered else MatchOutcome.DECLINED_BY_SCHEDD
            self._fates[job] = fate = evolve(fate, outcome=outcome, failures=fate.failures + 1)
            if fate.failures == _FAILURES_TO_WARN_OF:
                name = printable(f"{job.id} of {job.schedd}, last to {fate.slot}")
                _log.warning("Job %s, was matched %d times, but %s", name, fate.failures, _DECLINED[outcome])
        elif is_answered:
            self._fates[job] = evolve(fate, outcome=MatchOutcome.UNSEEN)

    def _forget_old(self) -> None:
        fates, lately = self._fates, time.time() - _KEPT_SECONDS
        old = list(takewhile(lambda job: fates[job].sent_at < lately, fates))
        for job in max(old, list(islice(fates, max(0, len(fates) - _MOST_KEPT))), key=len):
            del fates[job]


def _is_waiting(job: JobKey, sent: SentMatch, offers: Offers) -> bool:
    """Whether the schedd offers the job again, and it has not run in between."""
    if (single := offers.singles.get(job)) is None:
        return job in offers
    return NODE_OF not in single.job and single.job.integer("JobCurrentStartDate") == sent.last_start
