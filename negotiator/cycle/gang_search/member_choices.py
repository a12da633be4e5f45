"""Chooses how many members of each role to place: those that every answer needs, and each choice of the
rest.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations_with_replacement, product

from negotiator.cycle.gang_search.problem import (
    GangNode,
    InnerGangSet,
    MemberCounts,
    RoleDemand,
    Signature,
    StepBudget,
)
from negotiator.cycle.gang_search.slot_index import SlotIndex

_NONE_PLACED: Mapping[RoleDemand, int] = Counter()
_Choice = tuple[tuple[RoleDemand, int], ...]


def is_whole(unit: GangNode, placed: Mapping[RoleDemand, int] = _NONE_PLACED) -> bool:
    return all(placed.get(demand, 0) >= demand.need for demand in unit.demands) and all(
        lacking(group, placed) <= 0 for group in unit.groups
    )


def lacking(group: InnerGangSet, placed: Mapping[RoleDemand, int] = _NONE_PLACED) -> int:
    """How many more of a group's units must be made whole."""
    return group.minimum - sum(is_whole(unit, placed) for unit in group.units)


def has_arrived(unit: GangNode) -> bool:
    """Whether there are jobs enough to make a unit whole."""
    return is_whole(unit, {demand: demand.waiting for demand in unit.all_demands()})


def headcount(unit: GangNode, placed: Mapping[RoleDemand, int] = _NONE_PLACED) -> int:
    """The members, running or placed, of a unit and of the whole units inside it."""
    inner = (inner for group in unit.groups for inner in group.units if is_whole(inner, placed))
    own = sum(demand.running + placed.get(demand, 0) for demand in unit.demands)
    return own + sum(headcount(each, placed) for each in inner)


def candidates(group: InnerGangSet, placed: Mapping[RoleDemand, int] = _NONE_PLACED) -> list[GangNode]:
    """The units that could be made whole, those with most members running first."""
    units = [unit for unit in group.units if not is_whole(unit, placed) and has_arrived(unit)]
    return sorted(units, key=lambda unit: -sum(demand.running for demand in unit.all_demands()))


def smallest_selection(part: GangNode | InnerGangSet) -> MemberCounts:
    """Return the smallest set of members that makes a part whole, taking the first inner gangs that could be
    completed.
    """
    return _smallest(part, lambda units, count: units[:count])


def required_members(part: GangNode | InnerGangSet) -> MemberCounts:
    """Return the members that every choice includes, up to swapping identical inner gangs."""

    def forced(units: list[GangNode], count: int) -> list[GangNode]:
        return units[:count] if count >= len(units) or len(set(map(shape, units))) == 1 else []

    return _smallest(part, forced)


def _smallest(
    part: GangNode | InnerGangSet, choose: Callable[[list[GangNode], int], list[GangNode]]
) -> MemberCounts:
    if isinstance(part, GangNode):
        selection = {demand: demand.need for demand in part.demands if demand.need}
        inside: list[GangNode] | tuple[InnerGangSet, ...] = part.groups
    else:
        count = lacking(part)
        selection, inside = {}, choose(candidates(part), count) if count > 0 else []
    for inner in inside:
        selection.update(_smallest(inner, choose))
    return selection


def shape(unit: GangNode) -> Signature:
    """Return a key that is equal for interchangeable inner gangs."""
    if any(demand.running for demand in unit.all_demands()) or any(
        constraint.present for u in unit.walk() for constraint in u.constraints
    ):
        return unit
    return tuple((len(inner.groups), *((c.role, c.waiting) for c in inner.demands)) for inner in unit.walk())


class MemberChoices:
    """Iterates over every choice of members worth trying, skipping those that only swap identical inner
    gangs.

    Members beyond a role's minimum are tried only to reach the gang's total or to even out a `Spread`.
    """

    def __init__(self, index: SlotIndex, steps: StepBudget) -> None:
        self._index = index
        self._steps = steps
        gang = index.problem.gang
        self._short_of_total = index.problem.total > headcount(gang, required_members(gang))

    def __iter__(self) -> Iterator[MemberCounts]:
        gang, total = self._index.problem.gang, self._index.problem.total
        for choice in self._of_unit(gang):
            selection = dict(choice)
            spare = headcount(gang, selection) - total
            has_needless = any(
                count > demand.need and not self._evens_out(demand) for demand, count in choice
            )
            if spare == 0 or (spare > 0 and not has_needless):
                yield selection

    def _evens_out(self, demand: RoleDemand) -> bool:
        spreads = [
            constraint for constraint in self._index.spreads[demand] if constraint.rule in self._index.hard
        ]
        return len(spreads) > 1 or any(len(constraint.demands) > 1 for constraint in spreads)

    def is_elastic(self, demand: RoleDemand) -> bool:
        return self._short_of_total or self._evens_out(demand)

    def _of_unit(self, unit: GangNode) -> Iterator[_Choice]:
        parts: list[list[_Choice]] = []
        for demand in unit.demands:
            counts = range(demand.need, (demand.waiting if self.is_elastic(demand) else demand.need) + 1)
            self._steps.spend(len(counts))
            parts.append([((demand, count),) if count else () for count in counts])
        parts += [list(self._of_group(group)) for group in unit.groups]
        return self._joined(parts)

    def _of_group(self, group: InnerGangSet) -> Iterator[_Choice]:
        kinds: dict[Signature, list[GangNode]] = defaultdict(list)
        for unit in candidates(group):
            kinds[shape(unit)].append(unit)
        whole = [list(self._of_unit(unit)) for unit in group.units if is_whole(unit)]
        needed = max(0, group.minimum - len(whole))
        elastic = any(self.is_elastic(demand) for unit in group.units for demand in unit.all_demands())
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
