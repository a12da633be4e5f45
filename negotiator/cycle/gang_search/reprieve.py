"""Reprieves victims: drops each eviction whose members can move to slots that the gang takes anyway."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from negotiator.cycle.gang_search.layout import Region, SlotIndex
from negotiator.cycle.gang_search.partial_placement import PartialPlacement
from negotiator.cycle.gang_search.problem import NO_DOMAIN, EvictableClaim, PlacedMember, Placement
from negotiator.cycle.gang_search.victims import choose_victims, lost_anyway, own_price

_MOST_TRIES = 8


def partial_after(
    layout: SlotIndex, placement: Placement, gone: Iterable[EvictableClaim], budgets: Sequence[float]
) -> PartialPlacement:
    """Rebuild a partial placement from a finished one, counting only on the resources of the claims in
    `gone`.
    """
    claims: dict[int, list[EvictableClaim]] = defaultdict(list)
    for claim in gone:
        claims[claim.slot].append(claim)
    partial = PartialPlacement(layout, dict(claims), budgets)
    partial.replay(placement.seats)
    return partial


def without_needless_victims(layout: SlotIndex, placement: Placement) -> Placement:
    if len(placement.victims) < 2:
        return placement
    gone = [*placement.victims, *lost_anyway(layout.problem, placement.victims)]
    partial = partial_after(layout, placement, gone, [budget.hard for budget in layout.problem.budgets])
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
    for seat in list(partial.seats.get(slot, ())):
        if not _is_overfilled(partial, slot):
            break
        if seat.cell not in stuck and not _move(partial, seat, vacancies):
            stuck.add(seat.cell)
    return not _is_overfilled(partial, slot)


def _is_overfilled(partial: PartialPlacement, slot: int) -> bool:
    return any(min(tier.left) < 0 for tier in partial.tiers(slot))


def _move(
    partial: PartialPlacement, seat: PlacedMember, vacancies: dict[tuple[int, Region], list[int]]
) -> bool:
    cell = seat.cell
    demand = (cell.role, partial.region_of(cell))
    if demand not in vacancies:
        vacancies[demand] = [slot for slot in partial.slots(cell) if partial.places(cell.role, slot)]
    tried = 0
    for slot in vacancies[demand]:
        is_allowed = slot in partial.problem.offers[cell.role] and all(
            r.domains[slot] == d for r, d in demand[1]
        )
        if slot == seat.slot or not is_allowed or not partial.places(cell.role, slot):
            continue
        mark = partial.mark()
        partial.lift(seat)
        for way in partial.ways(cell.role, slot)[:1]:
            partial.put(PlacedMember(cell, slot, way))
            if _has_domains(partial, seat, slot) and partial.is_even(partial.layout.spreads[cell]):
                return True
        partial.undo(mark)
        tried += 1
        if tried == _MOST_TRIES:
            break
    return False


def _has_domains(partial: PartialPlacement, seat: PlacedMember, slot: int) -> bool:
    return all(
        rule.domains[slot] != NO_DOMAIN for rule in partial.layout.hard if seat.cell.role in rule.roles
    )
