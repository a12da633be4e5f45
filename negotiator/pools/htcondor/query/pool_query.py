"""Reading all that a cycle needs: the slots from a collector, and the jobs from each schedd."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from attrs import frozen

from classads.ad import ClassAd
from classads.garbage import without_collection
from negotiator.model.pool_health import PeerKind
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.peers.calls import PeerCalls
from negotiator.pools.htcondor.peers.collector import SLOTS, SUBMITTERS, Collector
from negotiator.pools.htcondor.peers.schedd import Schedd, SubmitterAd
from negotiator.pools.htcondor.query import queue
from negotiator.pools.htcondor.query.projection import Projection
from negotiator.pools.htcondor.query.queue import ScheddQueue

SCHEDD_PATIENCE = 10.0
_MAX_PASSES = 6
SAMPLE_OF_SLOTS = 200


@frozen
class PoolAds:
    slots: Sequence[ClassAd] = ()
    queues: Sequence[ScheddQueue] = ()
    significant: Sequence[str] = ()

    @property
    def jobs(self) -> list[ClassAd]:
        return [job for each in self.queues for job in each.jobs]


class PoolQuery:
    """Keeps what it has decoded, so that a pool that changes little costs little to read again."""

    def __init__(self, collector: Collector, *, negotiating: bool) -> None:
        self._collector = collector
        self._site = collector.site
        self._negotiating = negotiating
        self.projection = Projection(self._site)
        self._sample = SAMPLE_OF_SLOTS
        self._slot_decoder = AdDecoder()
        self._job_decoders: dict[str, AdDecoder] = {}
        self._calls: PeerCalls[ScheddQueue] = PeerCalls("read the jobs of")

    @without_collection()
    def survey(self, patience: float = SCHEDD_PATIENCE) -> PoolAds:
        """Either kind of ad is read again whenever the other turns out to mention more of it."""
        projection, submitters = self.projection, self._submitters()
        slots: list[ClassAd] = []
        queues: list[ScheddQueue] = []
        slot_names = asked_of_jobs = None
        # At first a few slots stand for all, so that all are read only once we know what jobs mention.
        most, self._sample = self._sample, 0
        for _ in range(_MAX_PASSES):
            while slot_names != projection.of_slots:
                slots = self._slots(slot_names := projection.of_slots, most)
                projection.learn_from_slots(slots)
            if most and len(slots) >= most:
                slot_names = None
            most = 0
            if asked_of_jobs != (projection.of_jobs, projection.significant):
                asked_of_jobs = projection.of_jobs, projection.significant
                queues = self._queues(submitters, projection.of_jobs, patience)
                projection.learn_from_jobs(job for each in queues for job in each.jobs)
        return PoolAds(slots, queues, projection.significant)

    def _submitters(self) -> dict[str, list[SubmitterAd]]:
        """By the address of their schedd."""
        constraint = self._site.policy.negotiator_submitter_constraint
        query = SUBMITTERS._replace(
            names=SubmitterAd.ATTRIBUTES, constraint=constraint, private=self._negotiating
        )
        by_schedd = defaultdict(list)
        for submitter in dict.fromkeys(self._collector.ask(query, SubmitterAd.from_wire)):
            by_schedd[submitter.address].append(submitter)
        return by_schedd

    def _slots(self, names: frozenset[str], most: int) -> list[ClassAd]:
        self._slot_decoder.begin()
        constraint = self._site.policy.negotiator_slot_constraint
        query = SLOTS._replace(names=names, constraint=constraint, most=most)
        return self._collector.ask(query, self._slot_decoder.decode)

    def _queues(
        self, submitters: Mapping[str, list[SubmitterAd]], names: frozenset[str], patience: float
    ) -> list[ScheddQueue]:
        self._job_decoders = {
            address: self._job_decoders.get(address) or AdDecoder() for address in submitters
        }
        calls: dict[str, Callable[[], ScheddQueue]] = {}
        for address, served in submitters.items():
            reading = (address, served, self._job_decoders[address], names, self.projection.significant)
            calls[label(served[0])] = partial(self._queue, *reading)
        is_alone = len(calls) == 1  # then waiting for it holds up nobody
        queues = self._calls.run(calls, self._site.limits.seconds if is_alone else patience)
        self._collector.peers.keep_only(PeerKind.SCHEDD, {served[0].schedd for served in submitters.values()})
        for first, *_ in submitters.values():
            self._collector.peers.record(
                PeerKind.SCHEDD, first.schedd, self._calls.failures.get(label(first))
            )
        return list(queues.values())

    def _queue(
        self,
        address: str,
        submitters: list[SubmitterAd],
        decoder: AdDecoder,
        names: frozenset[str],
        significant: list[str],
    ) -> ScheddQueue:
        schedd = Schedd(address, self._site, significant)
        decoder.begin()
        if not self._negotiating:
            return queue.listed(schedd.jobs(queue.WANTED, names, decoder.decode), submitters[0].schedd)
        # A round comes first, because it makes the schedd work out its autoclusters.
        requests = schedd.requests(submitters, decoder.decode)
        return queue.offered(schedd.jobs(queue.WANTED, names, decoder.decode), requests)


def label(submitter: SubmitterAd) -> str:
    """Tells its schedd from any other, and from an earlier run of the same."""
    return f"the schedd {submitter.schedd} at {submitter.address}"
