"""Counts a gang's members to tell whether they make up its minimum, or that of an inner gang."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from negotiator.model.gang.description import Gang, Position, Role, RolePath

Inner = tuple[int, ...]
PositionKey = tuple[RolePath, int]


def position_key(position: Position) -> PositionKey:
    return position.role.path, position.index


class GangUnit(NamedTuple):
    """The gang itself, or one inner gang."""

    name: str
    roles: Sequence[Role]
    inner: Inner

    @property
    def key(self) -> tuple[RolePath, Inner]:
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
    """A count of some members of a gang, by position. A position counts once, even while a member and its
    replacement share it.
    """

    def __init__(self, gang: Gang, positions: Iterable[Position]) -> None:
        self._gang = gang
        distinct = {position_key(position): position for position in positions}
        self.size = len(distinct)
        self._counts = Counter((position.role.path, position.inner) for position in distinct.values())

    @property
    def is_whole(self) -> bool:
        return self.size >= self._gang.min_available and self._satisfies(self._gang.roles, ())

    def fills(self, unit: GangUnit) -> bool:
        return self._satisfies(unit.roles, unit.inner) if unit.inner else self.is_whole

    def fills_role(self, role: Role) -> bool:
        return self._has_minimum(role, (), at_least=0)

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

    def _has_minimum(self, role: Role, inner: Inner, *, at_least: int) -> bool:
        lineage = self._gang.lineage(role)[len(inner) :]
        deeper = product(*(range(outer.replicas) for outer in lineage[:-1]))
        present = sum(self._replicas(role, inner + rest) for rest in deeper)
        return present >= max(at_least, prod(outer.min_available for outer in lineage))

    def _satisfies(self, roles: Sequence[Role], inner: Inner) -> bool:
        return all(self._replicas(role, inner) >= role.min_available for role in roles)

    def _replicas(self, role: Role, inner: Inner) -> int:
        if not role.roles:
            return self._counts[role.path, inner]
        return sum(self._satisfies(role.roles, (*inner, replica)) for replica in range(role.replicas))
