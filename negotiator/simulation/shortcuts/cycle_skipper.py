"""Skip idle cycles: after a cycle that decided nothing, find the next one that could decide something."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence

from classads.ad import ClassAd
from classads.caching import ENTRY_OVERHEAD, BoundedCache
from classads.names import CLOCK_ATTRIBUTES, CLOCK_NAMES, UNFORESEEABLE_NAMES
from classads.scalar import NamesRead
from negotiator.cycle.slots.claims import is_locked, preempts_by_priority
from negotiator.model.plan import Plan, Reason
from negotiator.pools.foresight import deadlines, offers, would_match
from negotiator.pools.startd.machine import ClaimMachine
from negotiator.pools.startd.state import Claim
from negotiator.simulation.shortcuts.backlog import Kind
from negotiator.simulation.shortcuts.mentions import Mentions
from negotiator.simulation.shortcuts.polls import first_time
from policies.policy import Policy

LONGEST_IDLE_WAIT = 35 * 86400
"""How long to wait for an empty pool to accept an idle job, once no more jobs will arrive."""
_MOST_UNPREDICTABLE_CYCLES = 1000
_MOST_PAIRS = 2000  # with more pairs of slot and job, running a cycle is quicker than watching them

_A_CLAIM = ClassAd({"State": "Claimed", "RemoteUser": "anyone"})
_TIMERS = {"totaljobruntime", "totalclaimruntime", "retirementtimeremaining", "childretirementtimeremaining"}
_CLOCK = CLOCK_NAMES | CLOCK_ATTRIBUTES | _TIMERS
# The future values of these cannot be predicted without running a cycle.
_OPAQUE = UNFORESEEABLE_NAMES | {"submitteruserprio", "submittorprio", "remoteuserprio"}


class CycleSkipper:
    """Predicts when the passing of time alone could change a cycle's outcome."""

    def __init__(self, policy: Policy, machine: ClaimMachine, mentions: Mentions, period: int) -> None:
        claimed = (ad.updated(_A_CLAIM) for ad in machine.slot_ads())
        all_locked_once_claimed = all(is_locked(ad, policy) for ad in claimed)
        self._policy, self._machine, self._period = policy, machine, period
        accepting = mentions.accepting
        self._keys = tuple(sorted(accepting))
        self._timed = bool(accepting & _CLOCK)
        self._timed_pairs = BoundedCache[Hashable, bool](2 * _MOST_PAIRS * ENTRY_OVERHEAD)
        self._opaque = bool(accepting & _OPAQUE or mentions.asking & (_CLOCK | _OPAQUE))
        self._by_priority = policy.negotiator_consider_preemption and preempts_by_priority(policy)
        # Whether fair share can keep a job from a slot that it could have.
        self._may_hold_back = not policy.corrections.no_stranding or not all_locked_once_claimed
        self.steady = not (self._timed or self._opaque)
        """Whether the passing of time can never change whether a job and a slot match."""
        self.reads_room_freed_at = not {"roomfreedat", "eval"}.isdisjoint(mentions.names)
        """Whether a cycle must see each slot come free, even with no job waiting."""

    def next_useful_cycle(
        self,
        plan: Plan,
        explained: Callable[[], Plan],
        idle: Collection[Kind],
        next_event: int | None,
        quiet_since: int,
    ) -> int | None:
        """Return the time of the first cycle that could differ from `plan`.

        Return None if there is none before `next_event`, the next arrival or exit. `explained` returns the
        same plan with its reasons, which are computed only if they are needed.
        """
        now = plan.now
        claims = self._claims()
        if self._depends_on_priorities(explained, idle, claims) or (
            self._opaque
            and (next_event is not None or now < quiet_since + _MOST_UNPREDICTABLE_CYCLES * self._period)
        ):
            return now + self._period
        horizon = quiet_since + LONGEST_IDLE_WAIT if next_event is None else next_event
        deadline = min(
            (at for at in deadlines(plan.memory, claims, self._policy) if now < at < horizon), default=None
        )
        if self._timed:
            deadline = self._first_change(plan, idle, deadline or horizon, next_event is None) or deadline
        return None if deadline is None else deadline + (now - deadline) % self._period

    def _claims(self) -> list[Claim]:
        registry = self._machine.registry
        return [claim for name in set(registry.running.values()) for claim in registry.slots[name].claims]

    def _depends_on_priorities(
        self, explained: Callable[[], Plan], idle: Collection[Kind], claims: Sequence[Claim]
    ) -> bool:
        """Whether the outcome depends on user priorities, which change continuously."""
        if not claims:
            return False
        submitters = {kind.submitter for kind in idle} | {each.submitter for each in claims}
        if self._by_priority and len(submitters) > 1:
            return True
        return self._may_hold_back and any(row.reason is Reason.FAIR_SHARE for row in explained().unmatched)

    def _first_change(self, plan: Plan, idle: Collection[Kind], before: int, sparse: bool) -> int | None:
        """Return when a slot and a job that read the clock first judge each other differently.

        Evaluating those pairs at future times costs far less than running cycles.
        """
        now, period = plan.now, self._period
        if now + period >= before:
            return None
        memory = plan.memory if self.reads_room_freed_at else None
        offered = offers(self._machine.slot_ads(), self._machine.registry.slots, memory, self._policy)
        slots, jobs = self._kinds(offered), self._kinds(kind.ad for kind in idle)
        if len(slots) * len(jobs) > _MOST_PAIRS and not sparse:
            return now + period
        pairs = [
            (slot, job)
            for slot_key, slot in slots.items()
            for job_key, job in jobs.items()
            if self._reads_clock((slot_key, job_key), slot, job)
        ]
        present = [would_match(slot, job, now) for slot, job in pairs]

        def differs(time: int) -> bool:
            return [would_match(slot, job, time) for slot, job in pairs] != present

        return first_time(differs, now, before, period, sparse=sparse) if pairs else None

    def _kinds(self, ads: Iterable[ClassAd]) -> dict[Hashable, ClassAd]:
        return {frozenset([ad.signature(self._keys)]): ad for ad in ads}  # a frozenset caches its hash

    def _reads_clock(self, key: Hashable, slot: ClassAd, job: ClassAd) -> bool:
        """The answer never changes, because an evaluation cannot vary until it has read the clock."""
        if (known := self._timed_pairs.get(key)) is None:
            would_match(slot, job, 0, reads := NamesRead())
            known = self._timed_pairs.put(key, reads.clock, 0)
        return known
