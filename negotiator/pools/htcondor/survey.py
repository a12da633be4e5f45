"""Reading all that a cycle needs: the slots from a collector, and the jobs from each schedd."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from attrs import frozen

from classads.ad import ClassAd
from classads.garbage import without_collection
from negotiator.pools.htcondor import queue
from negotiator.pools.htcondor.cedar.ads import AdDecoder
from negotiator.pools.htcondor.collector import SLOTS, SUBMITTERS, Collector
from negotiator.pools.htcondor.errands import Errands
from negotiator.pools.htcondor.projection import Projection
from negotiator.pools.htcondor.queue import Queue
from negotiator.pools.htcondor.schedd import Schedd, Submitter

SCHEDD_PATIENCE = 10.0
_MAX_PASSES = 6
SAMPLE_OF_SLOTS = 200


@frozen
class Survey:
    slots: Sequence[ClassAd] = ()
    queues: Sequence[Queue] = ()
    significant: Sequence[str] = ()

    @property
    def jobs(self) -> list[ClassAd]:
        return [job for each in self.queues for job in each.jobs]


class Surveyor:
    """Keeps what it has decoded, so that a pool that changes little costs little to read again."""

    def __init__(self, collector: Collector, *, negotiating: bool) -> None:
        self._collector = collector
        self._site = collector.site
        self._negotiating = negotiating
        self._projection = Projection(self._site)
        self._sample = SAMPLE_OF_SLOTS
        self._slot_decoder = AdDecoder()
        self._job_decoders: dict[str, AdDecoder] = {}
        self._errands: Errands[Queue] = Errands("read the jobs of")

    @without_collection()
    def survey(self, patience: float = SCHEDD_PATIENCE) -> Survey:
        """Either kind of ad is read again whenever the other turns out to mention more of it."""
        projection, submitters = self._projection, self._submitters()
        slots: list[ClassAd] = []
        queues: list[Queue] = []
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
        return Survey(slots, queues, projection.significant)

    def _submitters(self) -> dict[str, list[Submitter]]:
        """By the address of their schedd."""
        constraint = self._site.policy.negotiator_submitter_constraint
        query = SUBMITTERS._replace(
            names=Submitter.ATTRIBUTES, constraint=constraint, private=self._negotiating
        )
        by_schedd = defaultdict(list)
        for submitter in dict.fromkeys(self._collector.ask(query, Submitter.from_wire)):
            by_schedd[submitter.address].append(submitter)
        return by_schedd

    def _slots(self, names: frozenset[str], most: int) -> list[ClassAd]:
        self._slot_decoder.begin()
        constraint = self._site.policy.negotiator_slot_constraint
        query = SLOTS._replace(names=names, constraint=constraint, most=most)
        return self._collector.ask(query, self._slot_decoder.decode)

    def _queues(
        self, submitters: Mapping[str, list[Submitter]], names: frozenset[str], patience: float
    ) -> list[Queue]:
        self._job_decoders = {
            address: self._job_decoders.get(address) or AdDecoder() for address in submitters
        }
        errands: dict[str, Callable[[], Queue]] = {}
        for address, served in submitters.items():
            reading = (address, served, self._job_decoders[address], names, self._projection.significant)
            errands[label(served[0])] = partial(self._queue, *reading)
        is_alone = len(errands) == 1  # then waiting for it holds up nobody
        return list(self._errands.run(errands, self._site.limits.seconds if is_alone else patience).values())

    def _queue(
        self,
        address: str,
        submitters: list[Submitter],
        decoder: AdDecoder,
        names: frozenset[str],
        significant: list[str],
    ) -> Queue:
        schedd = Schedd(address, self._site, significant)
        decoder.begin()
        if not self._negotiating:
            return queue.listed(schedd.jobs(queue.WANTED, names, decoder.decode), submitters[0].schedd)
        # A round comes first, because it makes the schedd work out its autoclusters.
        requests = schedd.requests(submitters, decoder.decode)
        return queue.offered(schedd.jobs(queue.WANTED, names, decoder.decode), requests)


def label(submitter: Submitter) -> str:
    """Tells its schedd from any other, and from an earlier run of the same."""
    return f"the schedd {submitter.schedd} at {submitter.address}"
