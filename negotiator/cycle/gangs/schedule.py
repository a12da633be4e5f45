"""Schedules one gang on its submitter's turn: its minimum is matched whole or not at all, and otherwise it
may reserve.
"""

from collections.abc import Hashable
from math import inf

import numpy as np

from negotiator.cycle.accounting.allowance import Allowance
from negotiator.cycle.accounting.groups import GroupNode
from negotiator.cycle.gang_search.problem import NoPlacement, Placement
from negotiator.cycle.gangs import backlog, reasons, reservations
from negotiator.cycle.gangs.commit import Proposal
from negotiator.cycle.gangs.evictable import Evictable, EvictionScope
from negotiator.cycle.gangs.problem import ProblemBuilder
from negotiator.cycle.gangs.supply import Supply
from negotiator.cycle.jobs.requests import IdleJobs
from negotiator.cycle.preemption.overlays import refresh_usage
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.gangs import CycleGang, MemberState, ShareTier
from negotiator.model.plan import Reason, Why

_MOST_CORRECTIONS = 24


def schedule_reserved_gangs(cycle: Cycle) -> None:
    """Schedule the gangs that hold a reservation from an earlier cycle. They go first, since it was their
    turn then.
    """
    gangs = {gang.key: gang for gang in cycle.gangs.all}
    holders = []
    for reservation in cycle.snapshot.memory.reservations:
        gang = gangs.get(reservation.key)
        if (
            gang
            and gang.has_arrived
            and not gang.is_whole
            and reservations.is_still_valid(cycle, gang, reservation)
        ):
            holders.append(ProblemBuilder(cycle, gang, gang.submitter.group))
            reservations.activate(holders[-1], reservation)
    for builder in holders:
        gang = builder.gang
        gang.why = backlog.counted_refusal(cycle, gang)
        if gang.why is None or cycle.ledger.matches:  # it must see the reservations and matches made since
            builder = ProblemBuilder(cycle, gang, gang.submitter.group)
        if gang.why is None:
            found = propose(builder, ShareTier.WITHIN_SHARE, share=0)
            if isinstance(found, Proposal) and _start(builder, found, Allowance.of(inf)):
                cycle.ledger.release(gang.key)
                continue
            gang.why = reasons.why_not_now(
                builder, found if isinstance(found, NoPlacement) else NoPlacement(None)
            )
        gang.refused_in = ShareTier.WITHIN_SHARE
        reservations.renew(builder)


def schedule_gang(cycle: Cycle, gang: CycleGang, group: GroupNode, allowance: Allowance) -> bool:
    """Place as many members as can be placed, and return whether the gang could use a larger share."""
    tier = ShareTier.LEFTOVERS if allowance.idle_only else ShareTier.WITHIN_SHARE
    if allowance.total.spent or allowance.idle.spent:
        tier = ShareTier.PAST_SHARE
    if tier <= gang.refused_in:
        return tier is ShareTier.PAST_SHARE and gang.why is None
    if why := known_reason(cycle, gang):
        gang.why, gang.refused_in = why, ShareTier.WITHIN_SHARE
        return False
    refresh_usage(cycle)
    if why := backlog.counted_refusal(cycle, gang):
        gang.refused_in = tier
        if tier is ShareTier.PAST_SHARE:
            return True
        never = backlog.why_never(cycle, gang)
        gang.why = never or why
        if not never and reservations.may_try(cycle, gang) and backlog.could_reserve(cycle, gang):
            reservations.reserve(ProblemBuilder(cycle, gang, group))
        return False
    builder = ProblemBuilder(cycle, gang, group)
    if gang.is_whole:
        return tier is ShareTier.PAST_SHARE or _grow(builder, allowance)
    found = propose(builder, tier, _share(allowance))
    if tier is ShareTier.PAST_SHARE and not (isinstance(found, Proposal) and _only_evicts(found)):
        gang.refused_in = tier
        return True
    if isinstance(found, Proposal) and _start(builder, found, allowance):
        return bool(gang.waiting())
    refuse(builder, found if isinstance(found, NoPlacement) else NoPlacement(None), may_reserve=True)
    gang.refused_in = tier
    return False


def known_reason(cycle: Cycle, gang: CycleGang) -> Why | None:
    """Return a reason to wait that needs no search, such as missing jobs or the refusal of an identical
    gang.
    """
    if not gang.has_arrived:
        return reasons.why_incomplete(gang)
    if gang.is_whole and gang.awaits_victims:
        return Why(Reason.RETIREMENT, "The gang waits for its victims to go before it grows.")
    if not (gang.all_wait and cycle.gangs.refusals):
        return None
    for keys, values, why in cycle.gangs.refusals.get(_shape_of(gang), ()):
        if _values(gang, keys) == values:
            return why
    return None


def propose(builder: ProblemBuilder, tier: ShareTier, share: float) -> Proposal | NoPlacement:
    """Search for a placement in free resources, and failing that in free and evictable resources together."""
    supply = builder.free_supply()
    found = _checked(builder, supply, None, share)
    if isinstance(found, NoPlacement) and (
        evictable := Evictable(builder, EvictionScope(tier is ShareTier.WITHIN_SHARE))
    ):
        return _checked(builder, evictable.added_to(supply), evictable, share)
    return found


def refuse(builder: ProblemBuilder, refusal: NoPlacement, *, may_reserve: bool) -> None:
    gang = builder.gang
    never = backlog.why_never(builder.cycle, gang, lambda: reasons.why_never_placed(builder, refusal))
    gang.why = never or reasons.why_not_now(builder, refusal)
    if gang.all_wait:
        keys = tuple(sorted(builder.reads.union(*(kind.reads for kind in builder.kinds))))
        known = builder.cycle.gangs.refusals.setdefault(_shape_of(gang), [])
        known.append((keys, _values(gang, keys), gang.why))
    if may_reserve and not never:
        reservations.reserve(builder)


def _checked(
    builder: ProblemBuilder, supply: Supply, evictable: Evictable | None, share: float
) -> Proposal | NoPlacement:
    is_exact = True
    for _ in range(_MOST_CORRECTIONS):
        found = builder.solve(supply, share)
        if not isinstance(found, Placement):
            return found if is_exact else NoPlacement(None, gave_up=True)
        proposal = Proposal(builder, found, evictable)
        if proposal.is_valid:
            return proposal
        supply, misses_none = proposal.corrected(supply)
        is_exact &= misses_none
    return NoPlacement(None, gave_up=True)


def _share(allowance: Allowance) -> float:
    return min(budget.limit - budget.used for budget in (allowance.total, allowance.idle))


def _only_evicts(proposal: Proposal) -> bool:
    """Return whether every member's slot is taken by eviction. A submitter past its share gets only what
    machine rank gives it.
    """
    evicting = {match.offer.row for match in proposal.matches if match.offer.victims}
    return all(match.offer.row in evicting for match in proposal.matches)


def _grow(builder: ProblemBuilder, allowance: Allowance) -> bool:
    """Place members beyond the minimum within the submitter's slice. The first addition of a turn may
    overrun it.
    """
    gang, supply = builder.gang, builder.free_supply()
    share, is_first = _share(allowance), not allowance.total.used
    found = _checked(builder, supply, None, share)
    if isinstance(found, Proposal) and not found.matches and is_first:
        found = _checked(builder, supply, None, _largest_step(builder, supply))
    if isinstance(found, Proposal) and found.matches and _start(builder, found, allowance):
        return bool(gang.waiting())
    if is_first:
        gang.why, gang.refused_in = reasons.why_no_more(builder), ShareTier.WITHIN_SHARE
    return not is_first


def _largest_step(builder: ProblemBuilder, supply: Supply) -> float:
    """The most that one more member, or one more inner gang, could cost."""
    costs = (
        kind.costs(np.flatnonzero(supply.offered[kind]).tolist()).max(initial=0.0) for kind in builder.kinds
    )
    members = (sum(inner.minimum for inner in role.roles) for role in builder.gang.description.walk())
    return float(max(costs, default=inf)) * max(1, *members)


def _start(builder: ProblemBuilder, proposal: Proposal, allowance: Allowance) -> bool:
    gang, ledger = builder.gang, builder.cycle.ledger
    if not proposal.commit():
        return False
    for match in proposal.matches:
        allowance.spend(match.offer.cost, idle=not match.offer.victims)
        gang.evicts |= bool(match.offer.victims)
    if gang.request:
        gang.request.jobs = IdleJobs(member.job for member in gang.waiting() if member.job)
    # Were its older members evicted in this same cycle, the new ones would start for a gang that is gone.
    for member in gang.members:
        if (
            member.state is MemberState.RUNNING
            and member.row is not None
            and not builder.slots.partitionable[member.row]
        ):
            ledger.withhold(member.row)
    gang.why, gang.refused_in = None, ShareTier.UNTRIED
    return True


def _shape_of(gang: CycleGang) -> Hashable:
    return gang.submitter, gang.solo, gang.description.structure


def _values(gang: CycleGang, keys: tuple[str, ...]) -> Hashable:
    return tuple(
        (m.position.role.path, m.position.inner, m.job.ad.signature(keys)) for m in gang.members if m.job
    )
