"""For members of a few sizes that must fill many slots almost exactly: choose a mix for each slot.

Every slot gets a mix that fills it. Then one slot after another changes its mix for one with more of the
members that are still short, and those that stay short come to weigh more.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import mul

from negotiator.cycle.gangs.search.board import Board, minus, plus
from negotiator.cycle.gangs.search.lineups import headcount, likely
from negotiator.cycle.gangs.search.problem import Cell, Lineup, Placement, Seat, Signature, Steps, Vector
from negotiator.cycle.gangs.search.victims import settle

_MOST_CELLS = 8


class _Alike:
    """Slots that hold the same mixes, and how many of them have each."""

    def __init__(self, slots: list[int], mixes: list[Vector]) -> None:
        self.slots, self.mixes = slots, mixes
        self.chosen: Counter[Vector] = Counter()


def by_mixing(board: Board, steps: Steps) -> Placement | None:
    """Raises `OutOfSteps`. It proves nothing by failing. The board is left as it was."""
    layout, gang = board.layout, board.problem.gang
    lineup = likely(gang)
    packs = (pack for cell in lineup for pack in layout.packs[cell] if pack.rule in layout.hard)
    is_whole = headcount(gang, lineup) >= board.problem.total
    if not (is_whole and len(lineup) <= _MOST_CELLS and all(pack in board.bound for pack in packs)):
        return None
    mark = board.mark()
    try:
        groups = list(_alike(board, lineup, steps))
        _choose(groups, tuple(lineup.values()), steps)
        for group in groups:
            for slot, mix in zip(group.slots, group.chosen.elements(), strict=True):
                for cell, count in zip(lineup, mix, strict=True):
                    for _ in range(min(count, lineup[cell] - board.placed[cell])):
                        _seat(board, cell, slot)
        is_seated = all(board.placed[cell] == count for cell, count in lineup.items())
        return settle(board) if is_seated and board.is_even(layout.ties) else None
    finally:
        board.undo(mark)


def _alike(board: Board, lineup: Lineup, steps: Steps) -> Iterator[_Alike]:
    takers: dict[int, list[Cell]] = defaultdict(list)
    for cell in lineup:
        steps.spend(len(board.slots(cell)))
        for slot in board.slots(cell):
            takers[slot].append(cell)
    alike: dict[Signature, list[int]] = defaultdict(list)
    for slot, cells in takers.items():
        alike[board.layout.kind_of(slot), *cells].append(slot)
    for slots in alike.values():
        wanted = [(cell, count * (cell in takers[slots[0]])) for cell, count in lineup.items()]
        mixes = dict.fromkeys(_mixes(board, slots[0], wanted, steps))
        yield _Alike(slots, [mix for mix in mixes if mixes.keys().isdisjoint(_with_one_more(mix))])


def _mixes(board: Board, slot: int, wanted: Sequence[tuple[Cell, int]], steps: Steps) -> Iterator[Vector]:
    """Every count of each cell that the slot holds, and of the last one only the greatest."""
    (cell, most), *rest = wanted
    mark, count = board.mark(), 0
    while True:
        steps.spend()
        if rest:
            yield from ((count, *mix) for mix in _mixes(board, slot, rest, steps))
        if count == most or not _seat(board, cell, slot):
            break
        count += 1
    board.undo(mark)
    if not rest:
        yield (count,)


def _with_one_more(mix: Vector) -> Iterator[Vector]:
    return ((*mix[:place], count + 1, *mix[place + 1 :]) for place, count in enumerate(mix))


def _seat(board: Board, cell: Cell, slot: int) -> bool:
    if ways := board.ways(cell.role, slot):
        board.put(Seat(cell, slot, ways[0]))
    return bool(ways)


def _choose(groups: Sequence[_Alike], short: Vector, steps: Steps) -> None:
    """An augmented Lagrangian: the `margins` grow where members stay short, and so price each role."""
    for group in groups:
        for _ in group.slots:
            steps.spend(len(group.mixes))
            mix = max(group.mixes, key=lambda mix: sum(map(mul, mix, short)))
            group.chosen[mix] += 1
            short = minus(short, mix)
    margins = (0,) * len(short)
    while max(short) > 0:
        before = short
        for group in groups:
            for old in list(+group.chosen):
                steps.spend(len(group.mixes))
                aim = plus(plus(short, margins), old)
                least, new = min((_miss(aim, mix), mix) for mix in group.mixes)
                if least < _miss(aim, old) and max(short) > 0:
                    group.chosen.update({old: -1, new: 1})
                    short = minus(plus(short, old), new)
        if short == before:
            margins = tuple(max(0, margin) for margin in plus(margins, short))


def _miss(aim: Vector, mix: Vector) -> int:
    return sum([(wanted - count) ** 2 for wanted, count in zip(aim, mix, strict=True) if wanted > count])
