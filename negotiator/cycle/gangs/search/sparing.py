"""Reprieves victims: drops each eviction whose members can move to slots that the gang takes anyway."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from negotiator.cycle.gangs.search.board import Board
from negotiator.cycle.gangs.search.layout import Layout, Region
from negotiator.cycle.gangs.search.problem import NO_DOMAIN, Claim, Placement, Seat
from negotiator.cycle.gangs.search.victims import lost_anyway, own_price, settle

_MOST_TRIES = 8


def board_after(
    layout: Layout, placement: Placement, gone: Iterable[Claim], budgets: Sequence[float]
) -> Board:
    """Rebuild a partial placement from a finished one, counting only on the resources of the claims in
    `gone`.
    """
    claims: dict[int, list[Claim]] = defaultdict(list)
    for claim in gone:
        claims[claim.slot].append(claim)
    board = Board(layout, dict(claims), budgets)
    board.replay(placement.seats)
    return board


def without_needless_victims(layout: Layout, placement: Placement) -> Placement:
    if len(placement.victims) < 2:
        return placement
    gone = [*placement.victims, *lost_anyway(layout.problem, placement.victims)]
    board = board_after(layout, placement, gone, [budget.hard for budget in layout.problem.budgets])
    vacancies: dict[tuple[int, Region], list[int]] = {}
    for claim in sorted(placement.victims, key=own_price, reverse=True):
        mark = board.mark()
        board.spare(claim)
        if _relieve(board, claim.slot, vacancies):
            for slots in vacancies.values():
                slots.append(claim.slot)
        else:
            board.undo(mark)
    return min(settle(board), placement, key=lambda each: each.price)


def _relieve(board: Board, slot: int, vacancies: dict[tuple[int, Region], list[int]]) -> bool:
    """Move members off a slot until it is no longer overfilled."""
    stuck = set()
    for seat in list(board.seats.get(slot, ())):
        if not _is_overfilled(board, slot):
            break
        if seat.cell not in stuck and not _move(board, seat, vacancies):
            stuck.add(seat.cell)
    return not _is_overfilled(board, slot)


def _is_overfilled(board: Board, slot: int) -> bool:
    return any(min(tier.left) < 0 for tier in board.tiers(slot))


def _move(board: Board, seat: Seat, vacancies: dict[tuple[int, Region], list[int]]) -> bool:
    cell = seat.cell
    demand = (cell.role, board.region_of(cell))
    if demand not in vacancies:
        vacancies[demand] = [slot for slot in board.slots(cell) if board.places(cell.role, slot)]
    tried = 0
    for slot in vacancies[demand]:
        is_allowed = slot in board.problem.offers[cell.role] and all(
            r.domains[slot] == d for r, d in demand[1]
        )
        if slot == seat.slot or not is_allowed or not board.places(cell.role, slot):
            continue
        mark = board.mark()
        board.lift(seat)
        for way in board.ways(cell.role, slot)[:1]:
            board.put(Seat(cell, slot, way))
            if _has_domains(board, seat, slot) and board.is_even(board.layout.spreads[cell]):
                return True
        board.undo(mark)
        tried += 1
        if tried == _MOST_TRIES:
            break
    return False


def _has_domains(board: Board, seat: Seat, slot: int) -> bool:
    return all(rule.domains[slot] != NO_DOMAIN for rule in board.layout.hard if seat.cell.role in rule.roles)
