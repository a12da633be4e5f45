"""Reads all that a cycle needs: the slots from a collector and, at the same time, each schedd's jobs."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain

from attrs import field, frozen

from classads.ad import ClassAd
from classads.garbage import without_collection
from negotiator.model.pool_health import PeerKind
from negotiator.model.requests import ResourceRequest, SubmitterDemand
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.peers.calls import PeerCalls, in_background
from negotiator.pools.htcondor.peers.claim_ids import ClaimIds
from negotiator.pools.htcondor.peers.collector import SUBMITTERS, Collector
from negotiator.pools.htcondor.peers.schedd import SubmitterAd
from negotiator.pools.htcondor.query.projection import JobQuestions, Projection
from negotiator.pools.htcondor.query.queue import ScheddQueue
from negotiator.pools.htcondor.query.queue_reader import QueueReader
from negotiator.pools.htcondor.query.slots import KeptSlots

SCHEDD_PATIENCE = 10.0
_MAX_PASSES = 6

_BySchedd = Mapping[str, Sequence[SubmitterAd]]


@frozen
class PoolAds:
    slots: Sequence[ClassAd] = ()
    queues: Sequence[ScheddQueue] = ()
    demand: Mapping[str, SubmitterDemand] = field(factory=dict)
    significant: Sequence[str] = ()
    slots_by_name: Mapping[str, ClassAd] = field(factory=dict)
    matchable: Collection[str] = ()  # the names of the slots that a job could be matched to
    changed_slots: Sequence[ClassAd] = ()  # since the last reading
    schedds: Mapping[str, str] = field(factory=dict)  # their addresses, by name

    @property
    def jobs(self) -> list[ClassAd]:
        return [job for each in self.queues for job in each.jobs]

    @property
    def requests(self) -> tuple[ResourceRequest, ...]:
        return tuple(chain.from_iterable(each.requests for each in self.queues))


class PoolQuery:
    """Reads a pool, and keeps what it has read, so that a pool that changes little is cheap to read again.

    With `claim_ids` it acts as the pool's negotiator, and keeps those ids up to date. Without them it needs
    only READ access. With `forecasts` it reads when running jobs will end, even if no queued job could
    reserve their slots.
    """

    def __init__(
        self, collector: Collector, claim_ids: ClaimIds | None = None, *, forecasts: bool = False
    ) -> None:
        self._negotiating, self._forecasts = claim_ids is not None, forecasts
        self._slots = KeptSlots(collector, claim_ids)
        self._read_in_full_at: float | None = None
        self.use(collector)

    def use(self, collector: Collector) -> None:
        """Go on under the collector's settings. The slot ads are kept if those settings allow it."""
        self._collector = collector
        self._site = collector.site
        self.projection = Projection(self._site, forecasts=self._forecasts)
        self._slots = self._slots.under(collector)
        self._readers: dict[str, QueueReader] = {}
        self._calls: PeerCalls[ScheddQueue] = PeerCalls("read the jobs of")
        self._is_first = True

    @without_collection()
    def read(self, patience: float = SCHEDD_PATIENCE) -> PoolAds:
        """Read the slots and the jobs.

        If the jobs mention slot attributes that were not asked for, the slots are read again, and vice versa.
        """
        projection, slots, submitters = self.projection, self._slots, self._submitters()
        if self._is_first:
            projection.learn_from_slots(slots.sample(projection.of_slots))
        asked = projection.of_jobs
        reading = in_background(self._queues, submitters, asked, patience)
        try:
            slots.find_changes()
            slots.read_claims(projection.of_claims)
            if not self._is_first:  # the first time, wait to see which slot attributes the jobs mention
                self._read_slots()
        finally:
            queues = reading.result()
        for _ in range(_MAX_PASSES):
            for queue in queues:
                projection.learn_from_jobs(chain(queue.jobs, (request.ad for request in queue.requests)))
            self._read_slots()
            if asked == projection.of_jobs:
                break
            queues = self._queues(submitters, asked := projection.of_jobs, patience)
        self._is_first = False
        self._verify_if_due()
        changed, slots.arrived = slots.arrived, []
        demand = _demand(chain.from_iterable(submitters.values()))
        by_name, matchable = slots.by_name.copy(), list(slots.others)
        schedds = {served[0].schedd: address for address, served in submitters.items()}
        return PoolAds(slots.ads, queues, demand, asked.significant, by_name, matchable, changed, schedds)

    def _read_slots(self) -> None:
        projection, asked = self.projection, None
        while asked != (projection.of_claims, projection.of_slots):
            asked = projection.of_claims, projection.of_slots
            self._slots.read_claims(asked[0])
            projection.learn_from_slots(self._slots.read_others(asked[1]))

    def _verify_if_due(self) -> None:
        if self._read_in_full_at is None:
            self._read_in_full_at = time.monotonic()
        elif time.monotonic() >= self._read_in_full_at + self._site.knobs.negotiator_full_read_interval:
            earlier = len(self._slots.arrived)
            self._collector.peers.count_full_read(self._slots.verify())
            self.projection.learn_from_slots(self._slots.arrived[earlier:])
            self._read_in_full_at = time.monotonic()

    def _submitters(self) -> _BySchedd:
        """Return the Submitter ads, by the address of their schedd."""
        constraint = self._site.policy.negotiator_submitter_constraint
        query = SUBMITTERS._replace(
            names=SubmitterAd.ATTRIBUTES, constraint=constraint, private=self._negotiating
        )
        by_schedd = defaultdict(list)
        for submitter in dict.fromkeys(
            self._collector.ask(query, partial(SubmitterAd.from_wire, decoder=AdDecoder()))
        ):
            by_schedd[submitter.address].append(submitter)
        return by_schedd

    def _queues(self, submitters: _BySchedd, questions: JobQuestions, patience: float) -> list[ScheddQueue]:
        self._readers = {
            address: self._readers.get(address) or QueueReader(served[0], self._site)
            for address, served in submitters.items()
        }
        read = QueueReader.offered if self._negotiating else QueueReader.listed
        calls: dict[str, Callable[[], ScheddQueue]] = {
            served[0].label: partial(read, self._readers[address], served, questions)
            for address, served in submitters.items()
        }
        is_alone = len(calls) == 1  # then waiting for it holds up nobody
        queues = self._calls.run(calls, self._site.limits.seconds if is_alone else patience)
        peers, firsts = self._collector.peers, [served[0] for served in submitters.values()]
        peers.keep_only(PeerKind.SCHEDD, {first.schedd for first in firsts})
        for first in firsts:
            peers.record(PeerKind.SCHEDD, first.schedd, self._calls.failures.get(first.label))
        return list(queues.values())


def _demand(submitters: Iterable[SubmitterAd]) -> dict[str, SubmitterDemand]:
    demand: dict[str, SubmitterDemand] = {}
    for each in submitters:
        if each.wants_matches:
            known = demand.get(each.name, SubmitterDemand(0, 0.0))
            demand[each.name] = SubmitterDemand(
                known.idle_jobs + each.idle_jobs, known.idle_weight + each.idle_weight
            )
    return demand
