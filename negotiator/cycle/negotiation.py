"""The steps of a negotiation cycle, in order. Start reading here."""

import functools
from collections.abc import Callable
from contextvars import copy_context

import numpy as np
from attrs import evolve

from classads.garbage import without_collection
from negotiator.cycle.adjustments import adjust, provide_user_maps
from negotiator.cycle.build_plan import decisions_of, with_reasons
from negotiator.cycle.fair_share.base_turn import NewTurn
from negotiator.cycle.fair_share.guarantees import (
    guarantee_floors,
    guarantee_guests_share,
    hand_out_leftovers,
)
from negotiator.cycle.fair_share.quotas import negotiate_groups, size_shares
from negotiator.cycle.fair_share.turn import Turn
from negotiator.cycle.gangs.grouping import claims_needed, group_gangs, index_jobs
from negotiator.cycle.gangs.schedule import schedule_reserved_gangs
from negotiator.cycle.preemption.overlays import add_holder_attributes
from negotiator.cycle.preemption.running_gangs import evict_fallen_gangs, note_running_gangs
from negotiator.cycle.slots.cache import Cache
from negotiator.cycle.start import account_for_claims, enqueue_jobs, note_freed_room
from negotiator.cycle.state.base import BaseCycle
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.guards import has_guards
from negotiator.model.plan import Plan
from negotiator.model.snapshot import Snapshot
from policies.policy import Policy


def negotiate(snapshot: Snapshot, policy: Policy) -> Plan:
    """Decide one cycle. It reads no clock, file or socket, and the order of the ads does not matter."""
    if not (isinstance(snapshot, Snapshot) and isinstance(policy, Policy)):
        raise TypeError("negotiate takes a Snapshot(slots, jobs, now) and a policy from policies.load(path)")
    plan = Negotiator().negotiate(snapshot, policy)
    if snapshot.requests:
        return plan
    return evolve(plan, unmatched=tuple(evolve(row, jobs=tuple(row.jobs)) for row in plan.unmatched))


class Negotiator:
    """Runs cycle after cycle. It gives the same plans as `negotiate`, but reuses work on unchanged ads."""

    def __init__(self) -> None:
        self._cache: Cache | None = None
        self._cycles = 0

    def negotiate(self, snapshot: Snapshot, policy: Policy) -> Plan:
        return self.decide(snapshot, policy)[1]()

    def decide(self, snapshot: Snapshot, policy: Policy) -> tuple[Plan, Callable[[], Plan]]:
        """Return the plan without reasons, and a function that adds them if called before the next cycle."""
        self._cycles = number = self._cycles + 1
        # Detach the cache, so that a cycle that raises does not leave a half-updated one.
        cache, self._cache = self._cache, None
        if cache is None or cache.policy is not policy:
            cache = Cache(policy)
        context = copy_context()  # the cycle's maps and accounts stay out of the caller's own evaluations
        with without_collection(), _any_numbers():
            cycle = context.run(run_cycle, snapshot, policy, cache)
            plan = context.run(decisions_of, cycle)
        self._cache = cache

        @functools.cache
        def explained() -> Plan:
            if number != self._cycles:
                raise RuntimeError("a later cycle has changed the state that these reasons need")
            self._cache = None
            with without_collection(), _any_numbers():
                whole = context.run(with_reasons, cycle, plan)
            self._cache = cache
            return whole

        return plan, explained


def _any_numbers() -> np.errstate:
    """Silence numpy's warnings about infinity and NaN, which ads may legally hold."""
    return np.errstate(over="ignore", invalid="ignore")


@_any_numbers()
def open_cycle(snapshot: Snapshot, policy: Policy, cache: Cache | None = None) -> Cycle:
    """Set up a cycle, but decide nothing yet. Without a `cache`, every slot has a row in its table."""
    provide_user_maps(policy)
    all_listed = cache is None or policy.allow_pslot_preemption or has_guards(policy)
    cache = cache or Cache(policy)
    index_jobs(snapshot, cache)
    listed = (
        snapshot.slots if all_listed else cache.claims.sift(snapshot.slots, claims_needed(snapshot, cache))
    )
    cycle = Cycle(snapshot, policy, cache, listed)
    account_for_claims(cycle)
    adjust(cycle)
    note_freed_room(cycle)
    group_gangs(cycle)
    enqueue_jobs(cycle)
    size_shares(cycle)
    add_holder_attributes(cycle)
    note_running_gangs(cycle)
    return cycle


@_any_numbers()
def run_cycle(snapshot: Snapshot, policy: Policy, cache: Cache | None = None) -> Cycle:
    """Make all the decisions, and return the cycle's state so that the caller can inspect it."""
    cycle = open_cycle(snapshot, policy, cache)
    schedule_reserved_gangs(cycle)
    give_turns(cycle, functools.partial(Turn, cycle))
    evict_fallen_gangs(cycle)
    return cycle


def give_turns(cycle: BaseCycle, new_turn: NewTurn) -> None:
    """Let the submitters take slots: what is guaranteed first, then their shares, then what is left."""
    policy = cycle.policy
    if policy.corrections.true_quotas:
        guarantee_floors(cycle, new_turn)
    if policy.guest_min_share:
        guarantee_guests_share(cycle, new_turn)
    negotiate_groups(cycle, new_turn)
    if policy.corrections.no_stranding:
        hand_out_leftovers(cycle, new_turn)
