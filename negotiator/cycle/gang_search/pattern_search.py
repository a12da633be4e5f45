"""For members of a few sizes that must fill many slots almost exactly: choose a mix for each slot.

Every slot gets a mix that fills it. Then one slot after another changes its mix for one with more of the
members that are still short, and those that stay short come to weigh more.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import mul

from negotiator.cycle.gang_search.member_choices import headcount, smallest_selection
from negotiator.cycle.gang_search.partial_placement import PartialPlacement, minus, plus
from negotiator.cycle.gang_search.problem import (
    PlacedMember,
    Placement,
    RoleDemand,
    Selection,
    Signature,
    StepBudget,
    Vector,
)
from negotiator.cycle.gang_search.victims import choose_victims

_MOST_DEMANDS = 8


class _Alike:
    """Slots that hold the same mixes, and how many of them have each."""

    def __init__(self, slots: list[int], mixes: list[Vector]) -> None:
        self.slots, self.mixes = slots, mixes
        self.chosen: Counter[Vector] = Counter()


def search_patterns(partial: PartialPlacement, steps: StepBudget) -> Placement | None:
    """Raises `OutOfSteps`. It proves nothing by failing. The partial placement is left as it was."""
    index, gang = partial.index, partial.problem.gang
    selection = smallest_selection(gang)
    packs = (pack for demand in selection for pack in index.packs[demand] if pack.rule in index.hard)
    is_whole = headcount(gang, selection) >= partial.problem.total
    if not (is_whole and len(selection) <= _MOST_DEMANDS and all(pack in partial.bound for pack in packs)):
        return None
    mark = partial.mark()
    try:
        groups = list(_alike(partial, selection, steps))
        _choose(groups, tuple(selection.values()), steps)
        for group in groups:
            for slot, mix in zip(group.slots, group.chosen.elements(), strict=True):
                for demand, count in zip(selection, mix, strict=True):
                    for _ in range(min(count, selection[demand] - partial.placed[demand])):
                        _place(partial, demand, slot)
        is_placed = all(partial.placed[demand] == count for demand, count in selection.items())
        return choose_victims(partial) if is_placed and partial.is_even(index.constraints) else None
    finally:
        partial.undo(mark)


def _alike(partial: PartialPlacement, selection: Selection, steps: StepBudget) -> Iterator[_Alike]:
    takers: dict[int, list[RoleDemand]] = defaultdict(list)
    for demand in selection:
        steps.spend(len(partial.slots(demand)))
        for slot in partial.slots(demand):
            takers[slot].append(demand)
    alike: dict[Signature, list[int]] = defaultdict(list)
    for slot, demands in takers.items():
        alike[partial.index.kind_of(slot), *demands].append(slot)
    for slots in alike.values():
        wanted = [(demand, count * (demand in takers[slots[0]])) for demand, count in selection.items()]
        mixes = dict.fromkeys(_mixes(partial, slots[0], wanted, steps))
        yield _Alike(slots, [mix for mix in mixes if mixes.keys().isdisjoint(_with_one_more(mix))])


def _mixes(
    partial: PartialPlacement, slot: int, wanted: Sequence[tuple[RoleDemand, int]], steps: StepBudget
) -> Iterator[Vector]:
    """Every count of each role that the slot holds, and of the last one only the greatest."""
    (demand, most), *rest = wanted
    mark, count = partial.mark(), 0
    while True:
        steps.spend()
        if rest:
            yield from ((count, *mix) for mix in _mixes(partial, slot, rest, steps))
        if count == most or not _place(partial, demand, slot):
            break
        count += 1
    partial.undo(mark)
    if not rest:
        yield (count,)


def _with_one_more(mix: Vector) -> Iterator[Vector]:
    return ((*mix[:place], count + 1, *mix[place + 1 :]) for place, count in enumerate(mix))


def _place(partial: PartialPlacement, demand: RoleDemand, slot: int) -> bool:
    if options := partial.options(demand.role, slot):
        partial.put(PlacedMember(demand, slot, options[0]))
    return bool(options)


def _choose(groups: Sequence[_Alike], short: Vector, steps: StepBudget) -> None:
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
