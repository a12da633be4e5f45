"""Spares needless victims: drops each eviction whose members can move to slots that the gang takes anyway."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from negotiator.cycle.gang_search.partial_placement import PartialPlacement
from negotiator.cycle.gang_search.problem import NO_DOMAIN, EvictableClaim, PlacedMember, Placement
from negotiator.cycle.gang_search.slot_index import Region, SlotIndex
from negotiator.cycle.gang_search.victims import choose_victims, lost_anyway, own_price

_MOST_TRIES = 8


def partial_after(
    index: SlotIndex, placement: Placement, gone: Iterable[EvictableClaim], budgets: Sequence[float]
) -> PartialPlacement:
    """Rebuild a partial placement from a finished one, counting only on the resources of the claims in
    `gone`.
    """
    claims: dict[int, list[EvictableClaim]] = defaultdict(list)
    for claim in gone:
        claims[claim.slot].append(claim)
    partial = PartialPlacement(index, dict(claims), budgets)
    partial.replay(placement.members)
    return partial


def without_needless_victims(index: SlotIndex, placement: Placement) -> Placement:
    if len(placement.victims) < 2:
        return placement
    gone = [*placement.victims, *lost_anyway(index.problem, placement.victims)]
    partial = partial_after(index, placement, gone, [budget.hard for budget in index.problem.budgets])
    vacancies: dict[tuple[int, Region], list[int]] = {}
    for claim in sorted(placement.victims, key=own_price, reverse=True):
        mark = partial.mark()
        partial.spare(claim)
        if _relieve(partial, claim.slot, vacancies):
            for slots in vacancies.values():
                slots.append(claim.slot)
        else:
            partial.undo(mark)
    return min(choose_victims(partial), placement, key=lambda each: each.price)


def _relieve(partial: PartialPlacement, slot: int, vacancies: dict[tuple[int, Region], list[int]]) -> bool:
    """Move members off a slot until it is no longer overfilled."""
    stuck = set()
    for member in list(partial.on_slot.get(slot, ())):
        if not _is_overfilled(partial, slot):
            break
        if member.demand not in stuck and not _move(partial, member, vacancies):
            stuck.add(member.demand)
    return not _is_overfilled(partial, slot)


def _is_overfilled(partial: PartialPlacement, slot: int) -> bool:
    return any(min(tier.left) < 0 for tier in partial.tiers(slot))


def _move(
    partial: PartialPlacement, member: PlacedMember, vacancies: dict[tuple[int, Region], list[int]]
) -> bool:
    demand = member.demand
    batch = (demand.role, partial.region_of(demand))
    if batch not in vacancies:
        vacancies[batch] = [slot for slot in partial.slots(demand) if partial.places(demand.role, slot)]
    tried = 0
    for slot in vacancies[batch]:
        is_allowed = slot in partial.problem.offers[demand.role] and all(
            r.domains[slot] == d for r, d in batch[1]
        )
        if slot == member.slot or not is_allowed or not partial.places(demand.role, slot):
            continue
        mark = partial.mark()
        partial.lift(member)
        for option in partial.options(demand.role, slot)[:1]:
            partial.put(PlacedMember(demand, slot, option))
            if _has_domains(partial, member, slot) and partial.is_even(partial.index.spreads[demand]):
                return True
        partial.undo(mark)
        tried += 1
        if tried == _MOST_TRIES:
            break
    return False


def _has_domains(partial: PartialPlacement, member: PlacedMember, slot: int) -> bool:
    return all(
        rule.domains[slot] != NO_DOMAIN for rule in partial.index.hard if member.demand.role in rule.roles
    )
