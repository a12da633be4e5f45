"""Counts a gang's members, to tell whether it is whole and what falls with an evicted member."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from negotiator.model.gang.description import Gang, Position, Role, RolePath

Inner = tuple[int, ...]
"""Which replica of each enclosing role."""
PositionKey = tuple[RolePath, int]
UnitKey = tuple[RolePath, Inner]
"""Identifies an inner gang by its role and its replica numbers."""

WHOLE_GANG: UnitKey = ((), ())


def position_key(position: Position) -> PositionKey:
    return position.role.path, position.index


def units_around(position: Position) -> list[UnitKey]:
    """Return the gang and the inner gangs that a member belongs to, outermost first."""
    path, inner = position.role.path, position.inner
    return [(path[:depth], inner[:depth]) for depth in range(len(path))]


class GangUnit(NamedTuple):
    """The gang itself, or one inner gang."""

    name: str
    roles: Sequence[Role]
    inner: Inner

    @property
    def key(self) -> UnitKey:
        return self.roles[0].path[:-1], self.inner


def units_of(gang: Gang) -> Iterator[GangUnit]:
    """Yield the gang and its inner gangs, each before those inside it."""

    def within(unit: GangUnit) -> Iterator[GangUnit]:
        yield unit
        for role in unit.roles:
            for replica in range(role.replicas if role.roles else 0):
                name = f"{unit.name} {role.name}[{replica}]".lstrip()
                yield from within(GangUnit(name, role.roles, (*unit.inner, replica)))

    return within(GangUnit("", gang.roles, ()))


class Census:
    """A count of some members of a gang.

    A gang or inner gang is whole when each of its roles has its minimum. An inner gang that is not whole
    counts for nothing, and neither do its members.
    """

    def __init__(self, gang: Gang, positions: Iterable[Position]) -> None:
        self._gang = gang
        # For each role of each unit: its members or, if it has roles inside it, its whole inner gangs.
        self._counts = Counter((position.role.path, position.inner) for position in positions)
        self.size = self._counts.total()
        # A gang of plain jobs may bring more inner gangs than it declares.
        self._outermost: dict[str, set[int]] = defaultdict(set)
        for path, inner in self._counts:
            self._outermost[path[0]].update(inner[:1])
        self._whole: dict[UnitKey, tuple[Sequence[Role], int]] = {}  # with its roles and its members
        self._count(WHOLE_GANG, gang.roles)

    @property
    def is_whole(self) -> bool:
        return WHOLE_GANG in self._whole

    def fills(self, unit: GangUnit) -> bool:
        return unit.key in self._whole

    def is_whole_around(self, position: Position) -> bool:
        """Whether the gang is whole, and so is each inner gang that has this position."""
        return all(unit in self._whole for unit in units_around(position))

    def fills_role(self, role: Role) -> bool:
        return self._has_minimum(role, (), at_least=0)

    def falling(self, evicted: Iterable[Position]) -> set[UnitKey]:
        """Return the gang and inner gangs that lose one of these members, and are not whole without them.

        All their members must be evicted too. The cost depends on the evicted, not on the gang's size.
        """
        lost: Counter[UnitKey] = Counter()  # keyed as `_counts` is
        members_lost: Counter[UnitKey] = Counter()
        touched: set[UnitKey] = set()
        for position in evicted:
            units = units_around(position)
            lost[position.role.path, position.inner] += 1
            members_lost[units[-1]] += 1
            touched.update(units)
        fallen = {unit for unit in touched if unit not in self._whole}
        for unit in sorted(touched - fallen, key=lambda unit: -len(unit[0])):
            (path, inner), (roles, members) = unit, self._whole[unit]
            if not self._satisfies(unit, roles, members - members_lost[unit], lost):
                fallen.add(unit)
                lost[path, inner[:-1]] += 1
            members_lost[path[:-1], inner[:-1]] += members if unit in fallen else members_lost[unit]
        return fallen

    def awaited_by(self, position: Position) -> list[Role]:
        """Return the roles that a member's `StartsAfter` still waits for: those with nobody, or less than
        their minimum, in its inner gang.
        """
        paths = {path for outer in self._gang.lineage(position.role) for path in outer.starts_after}
        awaited = []
        for role in (role for role in self._gang.walk() if role.path in paths):
            shared = sum(role.path[:n] == position.role.path[:n] for n in range(1, len(role.path)))
            if not self._has_minimum(role, position.inner[:shared], at_least=min(1, role.size)):
                awaited.append(role)
        return awaited

    def _count(self, unit: UnitKey, roles: Sequence[Role]) -> None:
        inner, members = unit[1], 0
        for role in roles:
            if not role.roles:
                members += self._counts[role.path, inner]
                continue
            for replica in {*range(role.replicas), *(() if inner else self._outermost[role.name])}:
                self._count(key := (role.path, (*inner, replica)), role.roles)
                if key in self._whole:
                    self._counts[role.path, inner] += 1
                    members += self._whole[key][1]
        if self._satisfies(unit, roles, members, Counter()):
            self._whole[unit] = roles, members

    def _satisfies(self, unit: UnitKey, roles: Sequence[Role], members: int, lost: Counter[UnitKey]) -> bool:
        inner = unit[1]
        return (unit != WHOLE_GANG or members >= self._gang.min_available) and all(
            self._counts[role.path, inner] - lost[role.path, inner] >= role.min_available for role in roles
        )

    def _has_minimum(self, role: Role, inner: Inner, *, at_least: int) -> bool:
        lineage = self._gang.lineage(role)[len(inner) :]
        deeper = product(*(range(outer.replicas) for outer in lineage[:-1]))
        present = sum(self._counts[role.path, inner + rest] for rest in deeper)
        return present >= max(at_least, prod(outer.min_available for outer in lineage))
