"""Carrying matches to schedds, and finding out what came of them."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

from attrs import evolve, field, frozen

from classads.ad import ClassAd
from classads.scalar import evaluate
from negotiator.model.jobs import JobKey, job_key
from negotiator.model.memory import InFlight
from negotiator.model.plan import Match, Unmatched
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.delivery.carving import CarveRequest, carve
from negotiator.pools.htcondor.peers.calls import PeerCalls
from negotiator.pools.htcondor.peers.claim_ids import GRACE_SECONDS, ClaimIds
from negotiator.pools.htcondor.peers.collector import SLOTS, Collector, named
from negotiator.pools.htcondor.peers.schedd import Rejection, Schedd, ScheddMatch, SubmitterAd
from negotiator.pools.htcondor.query.pool_query import PoolAds, label
from negotiator.pools.htcondor.query.queue import NODE_OF, OfferedJobs
from negotiator.pools.protocol import PoolError

# A schedd runs further jobs on a claim, and on what is left of its slot, unless it is another user's.
_FENCE = {"RestrictToAuthenticatedIdentity": True, "AuthenticatedIdentity": "one job only"}
_NO_SLOT = ClassAd()
_POLL_SECONDS = 0.1
_WAVE_PATIENCE = 10.0

_log = logging.getLogger(__name__)

_Answers = dict[SubmitterAd, list[ScheddMatch | Rejection]]


@frozen
class MatchBatch:
    """Matches that are sent all or not at all."""

    matches: Sequence[Match]
    fenced: bool


@frozen
class _Sent:
    slot: str
    claim: str = field(repr=False)
    at: float
    last_start: int | None  # of its job, which may yet start and be back in the queue before we look


def _last_start(offer: OfferedJobs) -> int | None:
    return offer.job.integer("JobCurrentStartDate")


class MatchSender:
    def __init__(self, collector: Collector) -> None:
        self.collector = collector
        self.claim_ids = ClaimIds()
        self.slots: dict[str, ClassAd] = {}
        self.offers: dict[JobKey, OfferedJobs] = {}
        self._significant: Sequence[str] = ()
        self._sent: dict[JobKey, _Sent] = {}

    def take_note(self, survey: PoolAds) -> None:
        self.slots = {slot.string("Name", ""): slot for slot in survey.slots}
        self.offers = {key: offer for each in survey.queues for key, offer in each.offers.items()}
        self._significant = survey.significant

    def settled(self, in_flight: Iterable[InFlight]) -> set[JobKey]:
        """The matches that the slot ads now show, or that came to nothing."""
        sent = [(match, self._sent[match.job]) for match in in_flight if match.job in self._sent]
        over = {match.job for match, record in sent if self._is_over(match, record)}
        self._sent = {match.job: record for match, record in sent if match.job not in over}
        return over

    def deliver(self, batches: Sequence[MatchBatch], unmatched: Iterable[Unmatched]) -> set[JobKey]:
        """The jobs whose matches were sent. A slot that is short of claim ids takes them a second apart."""
        batches = self._carved(self._sendable(batches))
        whole_ads = self._whole_ads({match.slot for batch in batches for match in batch.matches})
        batches = [batch for batch in batches if all(match.slot in whole_ads for match in batch.matches)]
        waiting = [match for batch in batches for match in batch.matches]
        fenced = {match.key for batch in batches if batch.fenced for match in batch.matches}
        # Unfenced, the first match on such a slot would take the room of the others.
        fenced.update(match.key for matches in self._crowds(waiting).values() for match in matches)
        delivered: set[JobKey] = set()
        refusals = self._refusals(unmatched)
        while True:
            permissions = [self._permission(match, whole_ads, fenced) for match in waiting]
            paired = list(zip(waiting, permissions, strict=True))
            delivered |= self._send({match.key: each for match, each in paired if each}, refusals)
            waiting, refusals = [match for match, each in paired if not each], {}
            if not waiting or not self._await_claim_ids({match.slot for match in waiting}, any):
                return delivered

    def _carved(self, batches: list[MatchBatch]) -> list[MatchBatch]:
        """With members of gangs moved from the slots that they would share to dynamic slots of their own."""
        members = [match for batch in batches for match in batch.matches if match.gang]
        orders = {}
        for name, matches in self._crowds(members).items():
            slot = self.slots[name]
            if not any(match.victims for match in matches) and (claim := self.claim_ids.spend(slot)):
                offers = [self.offers[match.key] for match in matches]
                orders[name] = CarveRequest(slot.string("MyAddress", ""), claim, offers)
        if not orders:
            return batches
        places = carve(self.collector.site, orders)
        parents = {places[match.key]: self.slots[match.slot] for match in members if match.key in places}
        self.slots = self.slots | {name: parent.updated({"Name": name}) for name, parent in parents.items()}
        for name, order in orders.items():
            if not any(job_key(offer.job) in places for offer in order.offers):
                self.claim_ids.take_back(self.slots[name], order.claim)
        if parents:
            self._await_claim_ids(parents, all)

        def moved(match: Match) -> Match:
            return evolve(match, slot=places.get(match.key, match.slot))

        return [evolve(batch, matches=list(map(moved, batch.matches))) for batch in batches]

    def _is_over(self, match: InFlight, sent: _Sent) -> bool:
        slot = self.slots.get(sent.slot, _NO_SLOT)
        if "PreemptingUser" in slot and match.victims:
            return False
        offer = self.offers.get(match.job)
        still_wanted = offer and NODE_OF not in offer.job and _last_start(offer) == sent.last_start
        answered = not self.claim_ids.is_listed(slot, sent.claim)
        return (answered and not still_wanted) or time.monotonic() > sent.at + GRACE_SECONDS

    def _whole_ads(self, names: Collection[str]) -> dict[str, WireAd]:
        """A job may use any attribute of its slot, as `$$(X)`. The ads are passed on unread."""
        if not names:
            return {}
        ads = self.collector.ask(
            SLOTS._replace(constraint=named(names)), lambda ad: (ad.field("Name") or "", ad)
        )
        return {name: ad for name, ad in ads if name in names and self._is_same_slot(name, ad)}

    def _is_same_slot(self, name: str, ad: WireAd) -> bool:
        return ad.field("MyAddress") == self.slots.get(name, _NO_SLOT).string("MyAddress")

    def _sendable(self, batches: Sequence[MatchBatch]) -> list[MatchBatch]:
        """Those whose jobs are still on offer, and whose slots and victims have claim ids."""
        matches = [match for batch in batches for match in batch.matches]
        needed = {match.slot for match in matches}.union(*(match.victims for match in matches))
        ready = {name for name in needed if name in self.slots and self._unspent(name)}

        def can_send(match: Match) -> bool:
            return match.slot in ready and ready.issuperset(match.victims) and match.key in self.offers

        return [batch for batch in batches if all(map(can_send, batch.matches))]

    def _crowds(self, matches: Iterable[Match]) -> dict[str, list[Match]]:
        """The slots that have several of these matches, and too few claim ids for them."""
        by_slot = defaultdict(list)
        for match in matches:
            by_slot[match.slot].append(match)
        shared = ((name, crowd) for name, crowd in by_slot.items() if len(crowd) > 1)
        return {name: crowd for name, crowd in shared if len(crowd) > self._unspent(name)}

    def _unspent(self, name: str) -> int:
        return self.claim_ids.count_unspent(self.slots[name])

    def _permission(
        self, match: Match, whole_ads: Mapping[str, WireAd], fenced: Collection[JobKey]
    ) -> ScheddMatch | None:
        claim = self.claim_ids.spend(self.slots[match.slot])
        if claim is None:
            return None
        claims, key = self._with_those_merged(claim, match) if match.victims else claim, match.key
        offer = self.offers[key]
        additions = self._additions(match, offer.job) | (_FENCE if key in fenced else {})
        self._sent[key] = _Sent(match.slot, claim, time.monotonic(), _last_start(offer))
        return ScheddMatch(claims, whole_ads[match.slot], additions)

    def _with_those_merged(self, claim: str, match: Match) -> str:
        merged = [self.claim_ids.spend(self.slots[name]) for name in match.victims if name != match.slot]
        # Without the last space, a startd overlooks the last of the dynamic slots that it is to merge.
        return " ".join([claim, *filter(None, merged), ""]) if any(merged) else claim

    def _additions(self, match: Match, job: ClassAd) -> dict[str, object]:
        additions: dict[str, object] = {
            **self.collector.site.match_expressions,
            "_condor_RESOURCE_CLUSTER": job.integer("ClusterId", 0),
            "_condor_RESOURCE_PROC": job.integer(NODE_OF, job.integer("ProcId", 0)),
        }
        limits = job.expr("ConcurrencyLimits")
        if limits and isinstance(text := evaluate(limits, job, self.slots[match.slot]), str):
            additions["MatchedConcurrencyLimits"] = text.lower()
        if match.group:
            additions["RemoteGroup"] = match.group
            additions["RemoteNegotiatingGroup"] = match.negotiating_group or match.group
            additions["RemoteAutoregroup"] = additions["RemoteNegotiatingGroup"] != match.group
        return additions

    def _refusals(self, unmatched: Iterable[Unmatched]) -> dict[JobKey, Rejection]:
        """For `condor_q -better-analyze`. As in HTCondor, the first of several alike stands for them all."""
        firsts = {JobKey(group.jobs[0], group.schedd): group for group in unmatched if group.jobs}
        return {
            key: Rejection(self.offers[key].job, f"{group.reason}: {group.detail}")
            for key, group in firsts.items()
            if key in self.offers
        }

    def _send(
        self, permissions: Mapping[JobKey, ScheddMatch], refusals: Mapping[JobKey, Rejection]
    ) -> set[JobKey]:
        """The jobs whose schedds listened."""
        answers: dict[str, _Answers] = defaultdict(dict)
        items: Iterable[tuple[JobKey, ScheddMatch | Rejection]] = [*permissions.items(), *refusals.items()]
        by_submitter: _Answers = defaultdict(list)
        for key, item in items:
            by_submitter[self.offers[key].submitter].append(item)
        for submitter, own in by_submitter.items():
            answers[label(submitter)][submitter] = own
        calls = {peer: partial(self._answer, each) for peer, each in answers.items()}
        # Each is waited for to the end, since one that is merely slow will still start the jobs.
        reached = PeerCalls[None]("deliver to").run(calls, self.collector.site.limits.seconds)
        unheard = {submitter for submitter in by_submitter if label(submitter) not in reached}
        return {key for key in permissions if not (unheard and self.offers[key].submitter in unheard)}

    def _answer(self, answers: _Answers) -> None:
        Schedd(next(iter(answers)).address, self.collector.site, self._significant).answer(answers)

    def _await_claim_ids(self, names: Collection[str], enough: Callable[[Iterable[object]], bool]) -> bool:
        deadline = time.monotonic() + _WAVE_PATIENCE
        try:
            while time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
                self.claim_ids.refresh_some(self.collector, names)
                if enough(map(self._unspent, names)):
                    return True
        except PoolError as error:
            _log.warning("Some matches were not delivered: %s", error)
        return False
