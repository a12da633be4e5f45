"""Chooses how many members of each role to place: those that every answer needs, and each choice of the
rest.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations_with_replacement, product

from negotiator.cycle.gang_search.layout import SlotIndex
from negotiator.cycle.gang_search.problem import (
    GangNode,
    InnerGangSet,
    Lineup,
    RoleDemand,
    Signature,
    StepBudget,
)

_NOBODY: Mapping[RoleDemand, int] = Counter()
_Choice = tuple[tuple[RoleDemand, int], ...]


def is_whole(unit: GangNode, placed: Mapping[RoleDemand, int] = _NOBODY) -> bool:
    return all(placed.get(cell, 0) >= cell.need for cell in unit.cells) and all(
        lacking(group, placed) <= 0 for group in unit.groups
    )


def lacking(group: InnerGangSet, placed: Mapping[RoleDemand, int] = _NOBODY) -> int:
    """How many more of a group's units must be made whole."""
    return group.minimum - sum(is_whole(unit, placed) for unit in group.units)


def has_arrived(unit: GangNode) -> bool:
    """Whether there are jobs enough to make a unit whole."""
    return is_whole(unit, {cell: cell.waiting for cell in unit.all_cells()})


def headcount(unit: GangNode, placed: Mapping[RoleDemand, int] = _NOBODY) -> int:
    """The members, running or placed, of a unit and of the whole units inside it."""
    inner = (inner for group in unit.groups for inner in group.units if is_whole(inner, placed))
    own = sum(cell.running + placed.get(cell, 0) for cell in unit.cells)
    return own + sum(headcount(each, placed) for each in inner)


def candidates(group: InnerGangSet, placed: Mapping[RoleDemand, int] = _NOBODY) -> list[GangNode]:
    """The units that could be made whole, those with most members running first."""
    units = [unit for unit in group.units if not is_whole(unit, placed) and has_arrived(unit)]
    return sorted(units, key=lambda unit: -sum(cell.running for cell in unit.all_cells()))


def likely(part: GangNode | InnerGangSet) -> Lineup:
    """Return the smallest set of members that makes a part whole, taking the first inner gangs that could be
    completed.
    """
    return _smallest(part, lambda units, count: units[:count])


def certain(part: GangNode | InnerGangSet) -> Lineup:
    """Return the members that every choice includes, up to swapping identical inner gangs."""

    def forced(units: list[GangNode], count: int) -> list[GangNode]:
        return units[:count] if count >= len(units) or len(set(map(shape, units))) == 1 else []

    return _smallest(part, forced)


def _smallest(
    part: GangNode | InnerGangSet, choose: Callable[[list[GangNode], int], list[GangNode]]
) -> Lineup:
    if isinstance(part, GangNode):
        lineup = {cell: cell.need for cell in part.cells if cell.need}
        inside: list[GangNode] | tuple[InnerGangSet, ...] = part.groups
    else:
        count = lacking(part)
        lineup, inside = {}, choose(candidates(part), count) if count > 0 else []
    for inner in inside:
        lineup.update(_smallest(inner, choose))
    return lineup


def shape(unit: GangNode) -> Signature:
    """Return a key that is equal for interchangeable inner gangs."""
    if any(cell.running for cell in unit.all_cells()) or any(
        tie.present for u in unit.walk() for tie in u.ties
    ):
        return unit
    return tuple((len(inner.groups), *((c.role, c.waiting) for c in inner.cells)) for inner in unit.walk())


class MemberChoices:
    """Iterates over every choice of members worth trying, skipping those that only swap identical inner
    gangs.

    Members beyond a role's minimum are tried only to reach the gang's total or to even out a `Spread`.
    """

    def __init__(self, layout: SlotIndex, steps: StepBudget) -> None:
        self._layout = layout
        self._steps = steps
        gang = layout.problem.gang
        self._short_of_total = layout.problem.total > headcount(gang, certain(gang))

    def __iter__(self) -> Iterator[Lineup]:
        gang, total = self._layout.problem.gang, self._layout.problem.total
        for choice in self._of_unit(gang):
            lineup = dict(choice)
            spare = headcount(gang, lineup) - total
            has_idler = any(count > cell.need and not self._evens_out(cell) for cell, count in choice)
            if spare == 0 or (spare > 0 and not has_idler):
                yield lineup

    def _evens_out(self, cell: RoleDemand) -> bool:
        spreads = [tie for tie in self._layout.spreads[cell] if tie.rule in self._layout.hard]
        return len(spreads) > 1 or any(len(tie.cells) > 1 for tie in spreads)

    def _is_elastic(self, cell: RoleDemand) -> bool:
        return self._short_of_total or self._evens_out(cell)

    def _of_unit(self, unit: GangNode) -> Iterator[_Choice]:
        parts: list[list[_Choice]] = []
        for cell in unit.cells:
            counts = range(cell.need, (cell.waiting if self._is_elastic(cell) else cell.need) + 1)
            self._steps.spend(len(counts))
            parts.append([((cell, count),) if count else () for count in counts])
        parts += [list(self._of_group(group)) for group in unit.groups]
        return self._joined(parts)

    def _of_group(self, group: InnerGangSet) -> Iterator[_Choice]:
        kinds: dict[Signature, list[GangNode]] = defaultdict(list)
        for unit in candidates(group):
            kinds[shape(unit)].append(unit)
        whole = [list(self._of_unit(unit)) for unit in group.units if is_whole(unit)]
        needed = max(0, group.minimum - len(whole))
        elastic = any(self._is_elastic(cell) for unit in group.units for cell in unit.all_cells())
        for counts in product(*(range(len(units) + 1) for units in kinds.values())):
            self._steps.spend()
            if sum(counts) == needed or (elastic and sum(counts) > needed):
                chosen = [
                    list(self._of_like(units[:n])) for units, n in zip(kinds.values(), counts, strict=True)
                ]
                yield from self._joined(whole + chosen)

    def _of_like(self, units: list[GangNode]) -> Iterator[_Choice]:
        choices = [list(self._of_unit(unit)) for unit in units]
        for picks in combinations_with_replacement(range(len(choices[0]) if choices else 0), len(units)):
            self._steps.spend(len(units))
            yield tuple(pair for own, pick in zip(choices, picks, strict=True) for pair in own[pick])

    def _joined(self, parts: list[list[_Choice]]) -> Iterator[_Choice]:
        for choices in product(*parts):
            joined = tuple(pair for choice in choices for pair in choice)
            self._steps.spend(1 + len(joined))
            yield joined
