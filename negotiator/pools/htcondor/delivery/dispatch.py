"""Takes each cycle's snapshot of a pool that we negotiate for, and carries out its plan."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey
from negotiator.model.memory import Memory
from negotiator.model.plan import Eviction, Match, Plan
from negotiator.model.pool_health import MatchFate
from negotiator.model.snapshot import Abilities, Snapshot
from negotiator.pools.htcondor.delivery.gangs import HTCondorGangs
from negotiator.pools.htcondor.delivery.offline import report_offline_matches
from negotiator.pools.htcondor.delivery.sender import MatchBatch, MatchSender
from negotiator.pools.htcondor.peers import startd
from negotiator.pools.htcondor.peers.claim_ids import needs_no_claim
from negotiator.pools.htcondor.peers.collector import Collector
from negotiator.pools.htcondor.query.pool_query import PoolQuery
from negotiator.pools.protocol import Delivery

_MOST_MATCHES_PER_SLOT = 4  # for plain jobs; each further match waits a second for its claim id


class Dispatcher:
    def __init__(self, collector: Collector) -> None:
        self.is_unfinished = False
        """Whether another cycle soon would get further."""
        self._collector = collector
        self._sender = MatchSender(collector)
        self._pool_query = PoolQuery(collector, self._sender.claim_ids)
        self.gangs = HTCondorGangs(self._sender)

    @property
    def slots(self) -> Collection[ClassAd]:
        """The slot ads of the last snapshot."""
        return self._sender.slots.values()

    @property
    def fates(self) -> Mapping[JobKey, MatchFate]:
        return self._sender.sent.fates()

    def use(self, collector: Collector) -> None:
        """Switch to a collector with new settings, and keep track of the matches and gangs that are under
        way.
        """
        if collector is not self._collector:
            self._collector = self._sender.collector = collector
            self._pool_query.use(collector)

    def snapshot(self, memory: Memory) -> Snapshot:
        ads, now = self._pool_query.read(), int(time.time())
        over = self._sender.take_note(ads)
        jobs, memory = self.gangs.observe(ads, memory.settled(over), now)
        return Snapshot(
            ads.slots,
            jobs,
            now,
            seed=now,
            abilities=Abilities(matches_per_slot=dict(self._capacities(ads.matchable))),
            memory=memory,
            requests=ads.requests,
            demand=ads.demand,
        )

    def deliver(self, plan: Plan) -> Delivery:
        batches, undone = self.gangs.review(plan)
        batches += self._single_batches([match for match in plan.matches if not match.gang], plan)
        sent, job_ids = self._sender.deliver(batches, (*plan.unmatched, *self.gangs.not_removed))
        held, lost = self.gangs.note_delivery(sent, plan)

        accepted = tuple(match for match in plan.matches if match.key in sent or match.key in held)
        report_offline_matches(self._collector, accepted, self._sender.slots, self._sender.offers, plan.now)
        self.is_unfinished = self.gangs.is_unfinished or any(batch.fenced for batch in batches)
        return Delivery(accepted, (*self._evictions(plan, accepted), *undone), lost, job_ids)

    def _capacities(self, names: Collection[str]) -> Iterator[tuple[str, int]]:
        """Yield how many matches a slot can take, for the slots whose claim ids limit that.

        Each match needs a claim id. An ordinary partitionable slot that has one makes more as it is divided.
        """
        slots, claim_ids = self._sender.slots, self._sender.claim_ids
        consuming = {name for name in names if "consumptioncpus" in slots[name].layout.index}
        for name in consuming | claim_ids.perhaps_lacking(names):
            claims = claim_ids.count_unspent(slots[name])
            if not claims or name in consuming:
                yield name, claims

    def _single_batches(self, matches: Sequence[Match], plan: Plan) -> list[MatchBatch]:
        """Put each match of a plain job in a batch of its own, and decide whether to fence it.

        A schedd may reuse an unfenced match to start a lone member of a gang, or to take room promised to
        one.
        """
        site = self._collector.site
        promised = self.gangs.held_slots.union(*(reservation.slots for reservation in plan.reservations))
        promised.update(match.slot for match in plan.matches if match.gang)
        is_fenced = site.knobs.negotiator_fence_all or site.policy.corrections.fill_slots
        per_slot: Counter[str] = Counter()
        batches = []
        for match in matches:
            per_slot[match.slot] += 1
            if per_slot[match.slot] <= _MOST_MATCHES_PER_SLOT or _has_many_claims(
                self._sender.slots[match.slot]
            ):
                for_gangs = match.slot in promised or match.submitter in self.gangs.submitters
                batches.append(MatchBatch([match], is_fenced or for_gangs))
        return batches

    def _evictions(self, plan: Plan, taken: Sequence[Match]) -> list[Eviction]:
        """Vacate the claims that no match preempts by itself, such as the rest of a victim's gang.

        Return all the plan's evictions that are now under way, including the victims of the `taken` matches.
        """
        planned = {name for match in plan.matches for name in match.victims}
        under_way = {name for match in taken for name in match.victims}
        causes = {None, *(match.job for match in taken)}
        others = [each.slot for each in plan.evictions if each.slot not in planned and each.by in causes]
        slots = self._sender.slots
        under_way |= startd.vacate(self._collector.site, [slots[name] for name in others if name in slots])
        return [eviction for eviction in plan.evictions if eviction.slot in under_way]


def _has_many_claims(slot: ClassAd) -> bool:
    return "ConsumptionCpus" in slot or needs_no_claim(slot)
