"""Ranks the openings of a kind of job, for the engine's own list of candidates."""

from classads.ad import ClassAd
from classads.values import Value
from negotiator.cycle.accounting.allowance import Allowance
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.jobs.limits import Limits
from negotiator.cycle.matching.base_candidates import BaseCandidates
from negotiator.cycle.preemption.pslot import merge
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.offers import Offer, SlotClaim, after_evicting
from negotiator.cycle.slots.ranking import MatchKind, RankKey, preemption_rank, reuses_lists
from negotiator.model.resources import Resources
from negotiator.simulation.small_cycle.cycle import SmallCycle
from negotiator.simulation.small_cycle.openings import Openings
from negotiator.simulation.small_cycle.scope import NeedsEngine


class SmallCandidates(BaseCandidates):
    _cycle: SmallCycle

    def __init__(
        self, cycle: SmallCycle, submitter: Submitter, job: ClassAd, allowance: Allowance, openings: Openings
    ) -> None:
        super().__init__(cycle, submitter, job, allowance)
        self._openings, self._kind, self._evaluator = openings, openings.kind, _RowJudge(cycle, openings)
        keys = [
            cycle.slots.rank_key(at, self._kind, how)
            for at, how in openings.direct.items()
            if self._is_within_allowance(at, how)
        ]
        if len(keys) > 1 or openings.evictable:
            keys = list(map(self._with_preemption_rank, keys))
        if openings.evictable:
            if not cycle.slots.fills:
                raise NeedsEngine
            self._merger = merger = _Merger(cycle, submitter, openings)
            for rank_key, offer in filter(None, map(merger.at, merger.parents)):
                self._note_cost(MatchKind.RANK, offer.cost)
                keys.append(rank_key)
        self._ranked = iter(sorted(keys, reverse=True))
        self._next = next(self._ranked, None)

    def still_valid(self) -> bool:
        """Whether the next job can reuse this list."""
        cycle = self._cycle
        self._miscounts = not cycle.policy.corrections.settle and reuses_lists(cycle.slots)
        is_stale = self._merger is not None and (self._miscounts or cycle.guards.active)
        return not is_stale and self.rank_only == self._allowance.total.spent

    def _claim_on(self, row: int) -> SlotClaim:
        return self._cycle.slots.claim_on(row)

    def _is_within_allowance(self, at: int, how: MatchKind) -> bool:
        slots = self._cycle.slots
        row = slots.rows[at]
        cost = float(slots.takes(at, self._kind)["cpus"]) if slots.divisible[at] else row.weight
        if how is not MatchKind.RANK:
            if self.rank_only or (how is MatchKind.IDLE and cost > self._most_for_an_idle_slot()):
                return False
            limit = self._allowance.idle if how is MatchKind.IDLE else self._allowance.total
            if limit.overrun(cost) > 0:
                self.refused_for_cost = True
                return False
        self._note_cost(how, cost)
        return True

    def _with_preemption_rank(self, key: RankKey) -> RankKey:
        if key.kind == MatchKind.IDLE:
            return key
        slot, job = self._openings.with_holder(key.row), self._openings.presented()
        return RankKey(*key[:5], preemption_rank(self._cycle.slots, slot, job, set()), key.minus_row)


class _RowJudge:
    def __init__(self, cycle: SmallCycle, openings: Openings) -> None:
        self._slots, self._kind = cycle.slots, openings.kind

    def limits(self, row: int) -> Limits:
        return self._kind.limits

    def machine_rank(self, row: int) -> Value:
        return self._slots.machine_rank(row, self._kind).value

    def takes(self, row: int) -> Resources:
        return self._slots.takes(row, self._kind)

    def rank_key_after_match(self, row: int) -> RankKey | None:
        if not self._slots.accepts(row, self._kind):
            return None
        return self._slots.rank_key(row, self._kind, MatchKind.IDLE)


class _Merger:
    """Makes room in partitionable slots by evicting claims that they rank lower."""

    def __init__(self, cycle: SmallCycle, submitter: Submitter, openings: Openings) -> None:
        self._cycle, self._submitter, self._openings = cycle, submitter, openings
        slots, evictable = cycle.slots, set(openings.evictable)
        oldest_first = [at for row in slots.published if (at := slots.row_of[row.name]) in evictable]
        self.parents: dict[int, list[int]] = {}
        """The evictable claims of each partitionable slot, in the order of eviction."""
        for at in sorted(oldest_first, key=lambda at: slots.ads[at].number("CurrentRank", 0.0)):
            self.parents.setdefault(slots.row_of[slots.rows[at].parent or ""], []).append(at)
        self._found: dict[tuple[int, int], tuple[RankKey, Offer] | None] = {}

    def at(self, row: int) -> tuple[RankKey, Offer] | None:
        if row not in self.parents:
            raise NeedsEngine  # it had room when the list was made, so its claims were not looked into
        if (key := (row, len(self._cycle.ledger.changed_rows))) not in self._found:
            self._found[key] = self._merge(row)
        return self._found[key]

    def _merge(self, row: int) -> tuple[RankKey, Offer] | None:
        cycle, slots = self._cycle, self._cycle.slots
        claims = (
            (slots.claim_on(at), MatchKind.RANK) for at in self.parents[row] if not cycle.ledger.taken[at]
        )
        found = merge(cycle, self._submitter, self._openings.presented(), row, claims, set())
        if found is None:
            return None
        # The engine ranks a slot as if just enough were evicted for the job's requests.
        offer, slot = found[1], slots.table.ad(row)
        for victim in offer.victims[:-1]:
            slot = after_evicting(slots, slot, victim.claim)
        evicts_more = len(offer.victims) > 1 and carving.fits(slot.number, offer.takes)
        if evicts_more or offer.takes != slots.takes(row, self._openings.kind):
            raise NeedsEngine
        return found
