"""Schedules one gang on its submitter's turn: its minimum is matched whole or not at all, and otherwise it
may reserve.
"""

from collections import deque
from collections.abc import Hashable
from math import inf

import numpy as np

from negotiator.cycle.accounting.allowance import Allowance
from negotiator.cycle.accounting.groups import GroupNode
from negotiator.cycle.gang_search.problem import NoPlacement, Placement
from negotiator.cycle.gangs import reasons, reservations
from negotiator.cycle.gangs.commit import Proposal
from negotiator.cycle.gangs.evictable import Evictable, EvictionScope
from negotiator.cycle.gangs.problem import ProblemBuilder
from negotiator.cycle.gangs.supply import Supply
from negotiator.cycle.preemption.gang_tree import GangTree
from negotiator.cycle.preemption.overlays import refresh_usage
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.gangs import CycleGang, MemberState, ShareTier
from negotiator.model.plan import Reason, Why

_MOST_CORRECTIONS = 24


def schedule_reserved_gangs(cycle: Cycle) -> None:
    """Schedule the gangs that hold a reservation from an earlier cycle. They go first, since it was their
    turn then.
    """
    crews = {crew.key: crew for crew in cycle.gangs.crews}
    holders = []
    for reservation in cycle.snapshot.memory.reservations:
        crew = crews.get(reservation.key)
        if crew and _needs_room(crew) and reservations.still_stands(cycle, crew, reservation):
            reservations.hold_room(ProblemBuilder(cycle, crew, crew.submitter.group), reservation)
            holders.append(crew)
    for crew in holders:
        survey = ProblemBuilder(cycle, crew, crew.submitter.group)
        found = propose(survey, ShareTier.WITHIN_SHARE, share=0)
        if isinstance(found, Proposal) and _start(survey, found, Allowance.of(inf)):
            reservations.release(cycle, crew)
        else:
            crew.why = reasons.why_not_now(
                survey, found if isinstance(found, NoPlacement) else NoPlacement(None)
            )
            crew.refused_in = ShareTier.WITHIN_SHARE
            reservations.renew(survey)


def schedule_gang(cycle: Cycle, crew: CycleGang, group: GroupNode, allowance: Allowance) -> bool:
    """Place as many members as can be placed, and return whether the gang could use a larger share."""
    standing = ShareTier.LEFTOVERS if allowance.idle_only else ShareTier.WITHIN_SHARE
    if allowance.total.spent or allowance.idle.spent:
        standing = ShareTier.PAST_SHARE
    if standing <= crew.refused_in:
        return standing is ShareTier.PAST_SHARE and crew.why is None
    if why := settled_reason(cycle, crew):
        crew.why, crew.refused_in = why, ShareTier.WITHIN_SHARE
        return False
    refresh_usage(cycle)
    survey = ProblemBuilder(cycle, crew, group)
    if survey.tree.is_whole:
        return standing is ShareTier.PAST_SHARE or _grow(survey, allowance)
    found = propose(survey, standing, _share(allowance))
    if standing is ShareTier.PAST_SHARE and not (isinstance(found, Proposal) and _only_evicts(found)):
        crew.refused_in = standing
        return True
    if isinstance(found, Proposal) and _start(survey, found, allowance):
        return bool(crew.waiting())
    refuse(survey, found if isinstance(found, NoPlacement) else NoPlacement(None), may_reserve=True)
    crew.refused_in = standing
    return False


def settled_reason(cycle: Cycle, crew: CycleGang) -> Why | None:
    """Return a reason to wait that needs no search, such as missing jobs or the refusal of an identical
    gang.
    """
    tree = GangTree(crew)
    if not tree.has_arrived:
        return reasons.why_incomplete(crew)
    if tree.is_whole and crew.awaits_victims:
        return Why(Reason.RETIREMENT, "The gang waits for its victims to go before it grows.")
    for keys, values, why in cycle.gangs.refusals.get(_likeness(crew), ()):
        if _values(crew, keys) == values:
            return why
    return None


def propose(survey: ProblemBuilder, standing: ShareTier, share: float) -> Proposal | NoPlacement:
    """Search for a placement in free resources, and failing that in free and evictable resources together."""
    supply = survey.free_supply()
    found = _checked(survey, supply, None, share)
    if isinstance(found, NoPlacement) and (
        evictable := Evictable(survey, EvictionScope(standing is ShareTier.WITHIN_SHARE))
    ):
        return _checked(survey, evictable.added_to(supply), evictable, share)
    return found


def refuse(survey: ProblemBuilder, refusal: NoPlacement, *, may_reserve: bool) -> None:
    crew = survey.crew
    never = reasons.why_never_placed(survey, refusal)
    crew.why = never or reasons.why_not_now(survey, refusal)
    if all(member.state is MemberState.WAITING for member in crew.members):
        keys = tuple(sorted(survey.reads.union(*(kind.reads for kind in survey.kinds))))
        known = survey.cycle.gangs.refusals.setdefault(_likeness(crew), [])
        known.append((keys, _values(crew, keys), crew.why))
    if may_reserve and not never:
        reservations.reserve(survey)


def _needs_room(crew: CycleGang) -> bool:
    tree = GangTree(crew)
    return tree.has_arrived and not tree.is_whole


def _checked(
    survey: ProblemBuilder, supply: Supply, evictable: Evictable | None, share: float
) -> Proposal | NoPlacement:
    is_exact = True
    for _ in range(_MOST_CORRECTIONS):
        found = survey.solve(supply, share)
        if not isinstance(found, Placement):
            return found if is_exact else NoPlacement(None, gave_up=True)
        proposal = Proposal(survey, found, evictable)
        if proposal.stands:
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
    evicting = {grant.offer.row for grant in proposal.grants if grant.offer.victims}
    return all(grant.offer.row in evicting for grant in proposal.grants)


def _grow(survey: ProblemBuilder, allowance: Allowance) -> bool:
    """Place members beyond the minimum within the submitter's slice. The first addition of a turn may
    overrun it.
    """
    crew, supply = survey.crew, survey.free_supply()
    share, is_first = _share(allowance), not allowance.total.used
    found = _checked(survey, supply, None, share)
    if isinstance(found, Proposal) and not found.grants and is_first:
        found = _checked(survey, supply, None, _dearest_step(survey, supply))
    if isinstance(found, Proposal) and found.grants and _start(survey, found, allowance):
        return bool(crew.waiting())
    if is_first:
        crew.why, crew.refused_in = reasons.why_no_more(survey), ShareTier.WITHIN_SHARE
    return not is_first


def _dearest_step(survey: ProblemBuilder, supply: Supply) -> float:
    """The most that one more member, or one more inner gang, could cost."""
    costs = (
        kind.costs(np.flatnonzero(supply.offered[kind]).tolist()).max(initial=0.0) for kind in survey.kinds
    )
    members = (sum(inner.minimum for inner in role.roles) for role in survey.crew.gang.walk())
    return float(max(costs, default=inf)) * max(1, *members)


def _start(survey: ProblemBuilder, proposal: Proposal, allowance: Allowance) -> bool:
    crew, ledger = survey.crew, survey.cycle.ledger
    if not proposal.enter():
        return False
    for grant in proposal.grants:
        allowance.spend(grant.offer.cost, idle=not grant.offer.victims)
        crew.evicts |= bool(grant.offer.victims)
    if crew.request:
        crew.request.jobs = deque(sorted(member.job for member in crew.waiting() if member.job))
    # Were its older members evicted in this same cycle, the new ones would start for a gang that is gone.
    for member in crew.members:
        if (
            member.state is MemberState.RUNNING
            and member.row is not None
            and not survey.slots.partitionable[member.row]
        ):
            ledger.withhold(member.row)
    crew.why, crew.refused_in = None, ShareTier.UNTRIED
    return True


def _likeness(crew: CycleGang) -> Hashable:
    gang, states = crew.gang, frozenset(member.state for member in crew.members)
    return crew.submitter, crew.solo, gang.roles, gang.constraints, gang.min_available, states


def _values(crew: CycleGang, keys: tuple[str, ...]) -> Hashable:
    return tuple((m.seat.role.path, m.seat.inner, m.job.ad.signature(keys)) for m in crew.members if m.job)
