"""Takes each cycle's snapshot of a pool that we negotiate for, and carries out its plan."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from classads.ad import ClassAd
from negotiator.model.gang.members import gang_key
from negotiator.model.gang.state import GangKey
from negotiator.model.jobs import JobKey, is_idle, job_key, submitter_of
from negotiator.model.memory import Memory
from negotiator.model.plan import Eviction, Match, Plan
from negotiator.model.pool_health import MatchFate
from negotiator.model.snapshot import Abilities, Snapshot
from negotiator.pools.htcondor.delivery.gangs import GangMonitor, PendingGangs, by_gang
from negotiator.pools.htcondor.delivery.offline import report_offline_matches
from negotiator.pools.htcondor.delivery.sender import MatchBatch, MatchSender
from negotiator.pools.htcondor.peers import startd
from negotiator.pools.htcondor.peers.claim_ids import needs_no_claim
from negotiator.pools.htcondor.peers.collector import Collector
from negotiator.pools.htcondor.query.pool_query import PoolQuery
from negotiator.pools.protocol import Delivery

_MOST_WAVES = 4  # of plain jobs onto one slot, for each of which a cycle waits a second


class Dispatcher:
    def __init__(self, collector: Collector) -> None:
        self.is_unfinished = False
        """Whether another cycle soon would get further."""
        self._collector = collector
        self._sender = MatchSender(collector)
        self._pool_query = PoolQuery(collector, self._sender.claim_ids)
        self._pending_gangs, self._monitor = PendingGangs(), GangMonitor()
        self._gangs: dict[GangKey, list[ClassAd]] = {}
        self._gang_submitters: set[str] = set()

    @property
    def slots(self) -> Collection[ClassAd]:
        """Of the last snapshot."""
        return self._sender.slots.values()

    @property
    def fates(self) -> Mapping[JobKey, MatchFate]:
        return self._sender.sent.fates()

    def use(self, collector: Collector) -> None:
        """Go on under new settings, remembering what is under way."""
        if collector is not self._collector:
            self._collector = self._sender.collector = collector
            self._pool_query = PoolQuery(collector, self._sender.claim_ids)

    def snapshot(self, memory: Memory) -> Snapshot:
        ads, now = self._pool_query.read(), int(time.time())
        over = self._sender.take_note(ads)
        self._note_gangs(by_gang(member for queue in ads.queues for member in queue.members))
        return Snapshot(
            ads.slots,
            self._without_resting_gangs(ads.jobs, now),
            now,
            seed=now,
            abilities=Abilities(matches_per_slot=dict(self._capacities(ads.matchable))),
            memory=self._pending_gangs.holding_room(memory.settled(over)),
            requests=ads.requests,
            demand=ads.demand,
        )

    def deliver(self, plan: Plan) -> Delivery:
        site, slots = self._collector.site, self._sender.slots
        released = self._pending_gangs.release(slots)
        gangs, singles = _by_gang(plan.matches)
        ready, held = [], list[Match]()
        for matches in gangs:
            if self._pending_gangs.admit(matches, slots, site):
                held += matches
            else:
                ready.append(matches)
        self._sender.sent.forget(match.key for match in held)
        batches = [MatchBatch(matches, fenced=True) for matches in (*released, *ready)]
        batches += self._single_batches(singles, plan)
        sent, job_ids = self._sender.deliver(batches, plan.unmatched)

        taken = sent | {match.key for match in held}
        accepted = tuple(match for match in plan.matches if match.key in taken)
        report_offline_matches(self._collector, accepted, slots, self._sender.offers, plan.now)
        evictions = self._evictions(plan, accepted)
        evictions += self._monitor.review(self._gangs, slots.values(), plan, site)
        sent_fenced = any(batch.fenced for batch in batches)
        self.is_unfinished = sent_fenced or bool(self._pending_gangs) or self._monitor.is_anxious
        lost = {match.key for gang in released for match in gang} - taken
        return Delivery(accepted, tuple(evictions), lost, job_ids)

    def _note_gangs(self, gangs: dict[GangKey, list[ClassAd]]) -> None:
        self._gangs = gangs
        domain = self._collector.site.policy.uid_domain
        for members in gangs.values():
            offers = filter(None, map(self._sender.offers.singles.get, map(job_key, members)))
            names = {offer.submitter.name for offer in offers}
            self._gang_submitters |= names or {submitter_of(members[0], domain)}

    def _without_resting_gangs(self, jobs: list[ClassAd], now: int) -> list[ClassAd]:
        site = self._collector.site
        resting = (
            members for key, members in self._gangs.items() if self._monitor.is_resting(key, now, site)
        )
        if keys := {job_key(member) for members in resting for member in members if is_idle(member)}:
            return [job for job in jobs if job_key(job) not in keys]
        return jobs

    def _capacities(self, names: Collection[str]) -> Iterator[tuple[str, int]]:
        """A match needs a claim id. A partitionable slot makes more as it is divided."""
        slots, claim_ids = self._sender.slots, self._sender.claim_ids
        consuming = {name for name in names if "consumptioncpus" in slots[name].layout.index}
        for name in consuming | claim_ids.perhaps_lacking(names):
            claims = claim_ids.count_unspent(slots[name])
            if not claims or name in consuming:
                yield name, claims

    def _single_batches(self, matches: Sequence[Match], plan: Plan) -> list[MatchBatch]:
        """Unfenced, a match could start a lone member of a gang, or take what is promised to one."""
        site = self._collector.site
        promised = self._pending_gangs.slots.union(*(reservation.slots for reservation in plan.reservations))
        promised.update(match.slot for match in plan.matches if match.gang)
        is_fenced = site.knobs.negotiator_fence_all or site.policy.corrections.fill_slots
        per_slot: Counter[str] = Counter()
        batches = []
        for match in matches:
            per_slot[match.slot] += 1
            if per_slot[match.slot] <= _MOST_WAVES or _has_many_claims(self._sender.slots[match.slot]):
                for_gangs = match.slot in promised or match.submitter in self._gang_submitters
                batches.append(MatchBatch([match], is_fenced or for_gangs))
        return batches

    def _evictions(self, plan: Plan, taken: Sequence[Match]) -> list[Eviction]:
        """A match evicts its own victims. Others, such as the rest of a victim's gang, need an order."""
        planned = {name for match in plan.matches for name in match.victims}
        under_way = {name for match in taken for name in match.victims}
        causes = {None, *(match.job for match in taken)}
        others = [each.slot for each in plan.evictions if each.slot not in planned and each.by in causes]
        slots = self._sender.slots
        under_way |= startd.vacate(self._collector.site, [slots[name] for name in others if name in slots])
        return [eviction for eviction in plan.evictions if eviction.slot in under_way]


def _has_many_claims(slot: ClassAd) -> bool:
    return "ConsumptionCpus" in slot or needs_no_claim(slot)


def _by_gang(matches: Sequence[Match]) -> tuple[list[list[Match]], list[Match]]:
    """The matches of each gang, and the others."""
    gangs: dict[GangKey | None, list[Match]] = defaultdict(list)
    for match in matches:
        gangs[gang_key(match.ad) if match.gang else None].append(match)
    singles = gangs.pop(None, [])
    return list(gangs.values()), singles
