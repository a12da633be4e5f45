"""Sends matches to schedds. Each schedd is served in a thread of its own, and waits for no other."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from attrs import evolve, field, frozen

from classads.ad import ClassAd
from classads.scalar import evaluate
from negotiator.model.jobs import JobKey, job_key, user_of
from negotiator.model.plan import Match, Unmatched
from negotiator.model.pool_health import PeerKind
from negotiator.model.requests import is_provisional
from negotiator.pools.htcondor.cedar.messages import WireAd
from negotiator.pools.htcondor.delivery.carving import CarveRequest, Carving, carve
from negotiator.pools.htcondor.delivery.fates import SentMatch, SentMatches
from negotiator.pools.htcondor.delivery.offers import Offers, real_ids
from negotiator.pools.htcondor.delivery.rejections import Rejections
from negotiator.pools.htcondor.peers.calls import PeerCalls, in_background
from negotiator.pools.htcondor.peers.claim_ids import ClaimIds
from negotiator.pools.htcondor.peers.collector import SLOTS, Collector, named
from negotiator.pools.htcondor.peers.schedd import Rejection, Schedd, ScheddMatch, SubmitterAd
from negotiator.pools.htcondor.peers.startd import release
from negotiator.pools.htcondor.query.pool_query import PoolAds
from negotiator.pools.htcondor.query.queue import NODE_OF, OfferedJob
from negotiator.pools.protocol import PoolError

_NO_SLOT = ClassAd()
_POLL_SECONDS = 0.1
_CLAIM_ID_WAIT_SECONDS = 10.0

_log = logging.getLogger(__name__)

_RealIds = Mapping[JobKey, str]


@frozen
class MatchBatch:
    """Matches that are sent all or not at all. A fenced match is good for its own job only."""

    matches: Sequence[Match]
    fenced: bool
    attributes: Mapping[JobKey, Mapping[str, str]] = field(factory=dict)  # to add to each job's match


class _Ready(NamedTuple):
    """A match with all that its schedd needs, except perhaps its job's real id."""

    match: Match
    offer: OfferedJob
    slot: WireAd
    fenced: bool
    claim_ids: str
    sent: SentMatch

    def __repr__(self) -> str:
        return f"<match of {self.match.job}>"  # it holds claim ids


@frozen
class _Round:
    matches: list[_Ready] = field(factory=list)
    rejections: Sequence[Rejection] = ()


class MatchSender:
    def __init__(self, collector: Collector) -> None:
        self.collector = collector
        self.claim_ids = ClaimIds()
        self.sent = SentMatches()
        self.slots: Mapping[str, ClassAd] = {}
        self.offers = Offers()
        self._rejections = Rejections()
        self._significant: Sequence[str] = ()
        self._attributes: dict[JobKey, Mapping[str, str]] = {}
        self._withheld: set[JobKey] = set()  # waiting members whose matches we have held back once

    def take_note(self, ads: PoolAds) -> set[JobKey]:
        """Update the slots and offers from the pool's ads. Return the jobs whose earlier matches are over."""
        self.slots, self.offers, self._significant = ads.slots_by_name, Offers(ads.queues), ads.significant
        self._withheld = {job for job in self._withheld if job in self.offers.singles}
        return self.sent.review(self.slots, ads.changed_slots, self.offers, self.claim_ids)

    def deliver(
        self, batches: Sequence[MatchBatch], unmatched: Iterable[Unmatched]
    ) -> tuple[set[JobKey], _RealIds]:
        """Send the matches. Return the jobs whose matches were sent, and the real ids of provisional ones.

        A slot that is short of claim ids takes its matches a second apart.
        """
        offers = {it.key: offer for batch in batches for it in batch.matches if (offer := self.offers.of(it))}
        self._attributes = {key: own for batch in batches for key, own in batch.attributes.items()}
        batches = self._carved(self._sendable(batches, offers), offers)
        naming = self._start_naming([match for batch in batches for match in batch.matches], offers)
        whole_ads = self._whole_ads({match.slot for batch in batches for match in batch.matches})
        batches = [batch for batch in batches if all(match.slot in whole_ads for match in batch.matches)]
        waiting = [match for batch in batches for match in batch.matches]
        fenced = {match.key for batch in batches if batch.fenced for match in batch.matches}
        # Unfenced, the first match on such a slot would take the resources of the others.
        fenced.update(match.key for matches in self._short_of_ids(waiting).values() for match in matches)
        rejections = self._rejections.due(unmatched, waiting, self.offers)
        rounds = defaultdict(_Round, {whom: _Round(rejections=own) for whom, own in rejections.items()})
        delivered: dict[JobKey, str] = {}
        while True:
            later = []
            for match in waiting:
                if ready := self._ready(match, offers[match.key], whole_ads[match.slot], match.key in fenced):
                    rounds[ready.offer.submitter].matches.append(ready)
                else:
                    later.append(match)
            delivered |= self._send(rounds, naming)
            waiting, rounds = later, defaultdict(_Round)
            if not waiting or not self._await_claim_ids({match.slot for match in waiting}, any):
                return set(delivered), {key: real for key, real in delivered.items() if real != key.id}

    def _sendable(self, batches: Sequence[MatchBatch], offered: Collection[JobKey]) -> list[MatchBatch]:
        """Return the batches whose jobs are all still offered, and whose slots and victims have claim ids."""
        matches = [match for batch in batches for match in batch.matches]
        needed = {match.slot for match in matches}.union(*(match.victims for match in matches))
        ready = {name for name in needed if name in self.slots and self._unspent(name)}

        def can_send(match: Match) -> bool:
            return match.slot in ready and ready.issuperset(match.victims) and match.key in offered

        return [batch for batch in batches if all(map(can_send, batch.matches))]

    def _carved(self, batches: list[MatchBatch], offers: Mapping[JobKey, OfferedJob]) -> list[MatchBatch]:
        """Where gang members share a slot that has too few claim ids, carve a dynamic slot for each of them.

        Return the batches that are still to be sent, with those members' matches moved to the new slots.
        """
        if not (orders := self._carving_orders(batches, offers)):
            return batches
        carving = carve(self.collector.site, orders)
        batches = self._without_refused(batches, carving)
        matches = [match for batch in batches for match in batch.matches]
        places = {match.key: carving.slots[match.key].name for match in matches if match.key in carving.slots}
        release(self.collector.site, (slot for job, slot in carving.slots.items() if job not in places))
        for name in orders.keys() & {match.slot for match in matches}:
            if not any(job_key(offer.job) in carving.slots for offer in orders[name].offers):
                self.claim_ids.take_back(self.slots[name], orders[name].claim)
        parents = {places[match.key]: self.slots[match.slot] for match in matches if match.key in places}
        self.slots = {**self.slots, **{name: it.updated({"Name": name}) for name, it in parents.items()}}
        if parents:
            self._await_claim_ids(parents, all)

        def moved(match: Match) -> Match:
            return evolve(match, slot=places.get(match.key, match.slot))

        return [evolve(batch, matches=list(map(moved, batch.matches))) for batch in batches]

    def _carving_orders(
        self, batches: Sequence[MatchBatch], offers: Mapping[JobKey, OfferedJob]
    ) -> dict[str, CarveRequest]:
        """Return, by partitionable slot, the gang members that each need a dynamic slot made from it.

        One claim id of each such slot is marked as used.
        """
        members = [match for batch in batches for match in batch.matches if match.gang]
        orders = {}
        for name, matches in self._short_of_ids(members).items():
            slot = self.slots[name]
            if not any(match.victims for match in matches) and (claim := self.claim_ids.spend(slot)):
                own = [offers[match.key] for match in matches]
                orders[name] = CarveRequest(slot.string("MyAddress", ""), claim, own)
        return orders

    def _without_refused(self, batches: Sequence[MatchBatch], carving: Carving) -> list[MatchBatch]:
        """Hold back each gang that a startd has refused, because only part of it would start.

        That is done only once for a gang, in case the startd refuses us and not the schedd.
        """
        kept = []
        for batch in batches:
            jobs = {match.key for match in batch.matches}
            if jobs.isdisjoint(carving.refused) or jobs <= self._withheld:
                kept.append(batch)
            else:
                self._withheld |= jobs
        return kept

    def _start_naming(
        self, matches: Sequence[Match], offers: Mapping[JobKey, OfferedJob]
    ) -> dict[str, Future[dict[JobKey, str]]]:
        """Ask each schedd, by its address, for the real ids of its matches."""
        unnamed = defaultdict(list)
        for match in matches:
            if is_provisional(match.job):
                unnamed[offers[match.key].submitter.address].append(match)
        taken = {*self.sent.pending, *(match.key for match in matches)}
        return {
            address: in_background(real_ids, self._schedd(offers[own[0].key].submitter), own, taken)
            for address, own in unnamed.items()
        }

    def _whole_ads(self, names: Collection[str]) -> dict[str, WireAd]:
        """Fetch these slots' whole ads, to pass on unparsed. A job may use any attribute of its slot as
        `$$(X)`.
        """
        if not names:
            return {}
        ads = self.collector.ask(
            SLOTS._replace(constraint=named(names)), lambda ad: (ad.field("Name") or "", ad)
        )
        return {name: ad for name, ad in ads if name in names and self._is_same_slot(name, ad)}

    def _is_same_slot(self, name: str, ad: WireAd) -> bool:
        return ad.field("MyAddress") == self.slots.get(name, _NO_SLOT).string("MyAddress")

    def _short_of_ids(self, matches: Iterable[Match]) -> dict[str, list[Match]]:
        """The slots that have several of these matches, and too few claim ids for them."""
        by_slot = defaultdict(list)
        for match in matches:
            by_slot[match.slot].append(match)
        shared = ((name, own) for name, own in by_slot.items() if len(own) > 1)
        return {name: own for name, own in shared if len(own) > self._unspent(name)}

    def _unspent(self, name: str) -> int:
        return self.claim_ids.count_unspent(self.slots[name])

    def _ready(self, match: Match, offer: OfferedJob, slot: WireAd, fenced: bool) -> _Ready | None:
        """Spend a claim id on the match. Return None if the slot has none left."""
        claim = self.claim_ids.spend(self.slots[match.slot])
        if claim is None:
            return None
        claims = self._with_those_merged(claim, match) if match.victims else claim
        sent = SentMatch(match.slot, claim, bool(match.victims), offer.job.integer("JobCurrentStartDate"))
        return _Ready(match, offer, slot, fenced, claims, sent)

    def _with_those_merged(self, claim: str, match: Match) -> str:
        merged = [self.claim_ids.spend(self.slots[name]) for name in match.victims if name != match.slot]
        # Without the last space, a startd overlooks the last of the dynamic slots that it is to merge.
        return " ".join([claim, *filter(None, merged), ""]) if any(merged) else claim

    def _send(
        self, rounds: Mapping[SubmitterAd, _Round], naming: Mapping[str, Future[dict[JobKey, str]]]
    ) -> _RealIds:
        """Send each schedd its matches and rejections. Return the real id of each job whose match was
        delivered.
        """
        by_schedd: dict[str, dict[SubmitterAd, _Round]] = defaultdict(dict)
        for submitter, own in rounds.items():
            by_schedd[submitter.label][submitter] = own
        calls = PeerCalls[_RealIds]("deliver to")
        # Each is waited for to the end, since one that is merely slow will still start the jobs.
        reached = calls.run(
            {label: partial(self._answer, own, naming) for label, own in by_schedd.items()},
            self.collector.site.limits.seconds,
        )
        for label, failure in calls.failures.items():
            self.collector.peers.record(PeerKind.SCHEDD, next(iter(by_schedd[label])).schedd, failure)
            self._rejections.forget(label)
        delivered = {}
        for submitter, own in rounds.items():
            real = reached.get(submitter.label)
            for ready in own.matches:
                key = ready.match.key
                if (job := _real_id(key, real or {})) is not None:
                    self.sent.add(JobKey(job, key.schedd), ready.sent, delivered=real is not None)
                    if real is not None:
                        delivered[key] = job
        return delivered

    def _answer(
        self, rounds: Mapping[SubmitterAd, _Round], naming: Mapping[str, Future[dict[JobKey, str]]]
    ) -> _RealIds:
        first = next(iter(rounds))
        real = naming[first.address].result() if first.address in naming else {}

        def items(own: _Round) -> Iterator[ScheddMatch | Rejection]:
            for ready in own.matches:
                if (job := _real_id(ready.match.key, real)) is not None:
                    yield ScheddMatch(ready.claim_ids, ready.slot, self._additions(ready, job))
            yield from own.rejections

        self._schedd(first).answer({submitter: items(own) for submitter, own in rounds.items()})
        return real

    def _schedd(self, submitter: SubmitterAd) -> Schedd:
        return Schedd(submitter.address, self.collector.site, self._significant, submitter.capability)

    def _additions(self, ready: _Ready, job_id: str) -> dict[str, object]:
        """What a negotiator adds to the slot's ad."""
        match, job, (cluster, _, proc) = ready.match, ready.offer.job, job_id.partition(".")
        additions: dict[str, object] = {
            **self.collector.site.policy.match_expressions,
            **self._attributes.get(match.key, {}),
            "_condor_RESOURCE_CLUSTER": int(cluster),
            "_condor_RESOURCE_PROC": job.integer(NODE_OF, int(proc)),
        }
        limits = job.expr("ConcurrencyLimits")
        if limits and isinstance(text := evaluate(limits, job, self.slots[match.slot]), str):
            additions["MatchedConcurrencyLimits"] = text.lower()
        if match.group:
            additions["RemoteGroup"] = match.group
            additions["RemoteNegotiatingGroup"] = match.negotiating_group or match.group
            additions["RemoteAutoregroup"] = additions["RemoteNegotiatingGroup"] != match.group
        return additions | fence(ready.slot, job) if ready.fenced else additions

    def _await_claim_ids(self, names: Collection[str], enough: Callable[[Iterable[object]], bool]) -> bool:
        deadline = time.monotonic() + _CLAIM_ID_WAIT_SECONDS
        try:
            while time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
                self.claim_ids.refresh_some(self.collector, names)
                if enough(map(self._unspent, names)):
                    return True
        except PoolError as error:
            _log.warning("Some matches were not delivered: %s", error)
        return False


def fence(slot: WireAd, job: ClassAd) -> dict[str, object]:
    """Return the attributes that keep a schedd from running further jobs on a claim, or on the rest of its
    slot.

    A schedd reuses a restricted claim only for the user whom `AuthenticatedIdentity` names, so that must
    match no user. But `START_VANILLA_UNIVERSE` may read the attribute too, so the slot keeps its own
    identity. If that is the job's user, its letter case is swapped: the schedd's comparison is
    case-sensitive, and `==` is not.
    """
    identity = slot.field("AuthenticatedIdentity") or "one job only"
    if identity in (user_of(job, ""), job.string("Owner")):
        identity = identity.swapcase()
    return {"RestrictToAuthenticatedIdentity": True, "AuthenticatedIdentity": identity}


def _real_id(key: JobKey, real: _RealIds) -> str | None:
    return real.get(key) if is_provisional(key.id) else key.id
