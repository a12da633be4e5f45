"""Arranges a gang's members as the tree of inner gangs and role demands that the search works on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from negotiator.cycle.gang_search.member_choices import has_arrived, headcount, is_whole
from negotiator.cycle.gang_search.problem import BoundRule, GangNode, InnerGangSet, RoleDemand
from negotiator.cycle.state.gangs import CycleGang, CycleMember, MemberState
from negotiator.model.gang.description import Constraint, Role, RolePath

Inner = tuple[int, ...]


class ConstraintScope(NamedTuple):
    """One `Pack` or `Spread` of one gang or inner gang, with the role demands and members that it binds."""

    name: str
    constraint: Constraint
    cells: tuple[RoleDemand, ...]
    members: list[CycleMember]


class GangTree:
    """A gang's members as a tree.

    `kinds` gives each waiting member a number that it shares with identical members. Without it, each
    role is one kind.
    """

    def __init__(
        self,
        crew: CycleGang,
        kinds: Mapping[CycleMember, int] | None = None,
        tie: Callable[[ConstraintScope], BoundRule] | None = None,
    ) -> None:
        self.crew = crew
        self.members: dict[RoleDemand, list[CycleMember]] = {}
        self.bindings: list[ConstraintScope] = []
        self._kinds, self._tie = kinds or {}, tie
        self._first_kind = {role.path: number for number, role in enumerate(crew.gang.member_roles)}
        self._paths: dict[RoleDemand, RolePath] = {}
        self._seated: dict[tuple[RolePath, Inner], list[CycleMember]] = defaultdict(list)
        self._outermost: Counter[str] = Counter()
        for member in crew.members:
            path, inner = member.seat.role.path, member.seat.inner
            self._seated[path, inner].append(member)
            if inner:
                self._outermost[path[0]] = max(self._outermost[path[0]], inner[0] + 1)
        self.root = self._unit(crew.gang.roles, crew.gang.constraints, (), "")

    @property
    def is_whole(self) -> bool:
        return is_whole(self.root) and headcount(self.root) >= self.crew.gang.min_available

    @property
    def has_arrived(self) -> bool:
        """Whether the queue holds enough jobs for the gang's minimum."""
        everyone = {cell: cell.waiting for cell in self.members}
        return has_arrived(self.root) and headcount(self.root, everyone) >= self.crew.gang.min_available

    def _unit(
        self, roles: Sequence[Role], constraints: Sequence[Constraint], inner: Inner, name: str
    ) -> GangNode:
        cells: list[RoleDemand] = []
        groups: list[InnerGangSet] = []
        own = list(constraints)
        for role in roles:
            if role.roles:
                replicas = range(max(role.replicas, 0 if inner else self._outermost[role.name]))
                units = (
                    self._unit(role.roles, role.constraints, (*inner, n), f"{name}{role.name}[{n}] ")
                    for n in replicas
                )
                groups.append(InnerGangSet(role.min_available, tuple(units)))
            else:
                self._add_role(role, self._seated[role.path, inner], cells, groups)
                own += role.constraints
        unit = GangNode(tuple(cells), tuple(groups))
        bindings = list(self._bindings(unit, own, name))
        self.bindings += bindings
        return (
            GangNode(unit.cells, unit.groups, tuple(map(self._tie, bindings)))
            if self._tie and bindings
            else unit
        )

    def _add_role(
        self, role: Role, members: list[CycleMember], cells: list[RoleDemand], groups: list[InnerGangSet]
    ) -> None:
        """Add a role's members. If they differ and only some are needed, each becomes an inner gang of one,
        so that the search can choose.
        """
        first, counted = self._first_kind[role.path], [member for member in members if member.counts]
        waiting: dict[int, list[CycleMember]] = defaultdict(list)
        for member in members:
            if member.state is MemberState.WAITING:
                waiting[self._kinds.get(member, first)].append(member)
        need = role.min_available - len(counted)
        if len(waiting) < 2:
            kind = next(iter(waiting), first)
            cells.append(self._cell(role, kind, role.min_available, waiting[kind], counted))
            return
        cells.append(self._cell(role, first, 0, [], counted))
        if need <= 0 or need == sum(map(len, waiting.values())):
            cells += [
                self._cell(role, kind, len(own) if need > 0 else 0, own, []) for kind, own in waiting.items()
            ]
        else:
            each = (
                self._cell(role, kind, 1, [member], []) for kind, own in waiting.items() for member in own
            )
            groups.append(InnerGangSet(need, tuple(GangNode((cell,)) for cell in each)))

    def _cell(
        self, role: Role, kind: int, minimum: int, waiting: list[CycleMember], counted: list[CycleMember]
    ) -> RoleDemand:
        cell = RoleDemand(kind, minimum, len(waiting), len(counted))
        self.members[cell], self._paths[cell] = waiting + counted, role.path
        return cell

    def _bindings(
        self, unit: GangNode, constraints: list[Constraint], name: str
    ) -> Iterator[ConstraintScope]:
        every = list(unit.all_cells()) if constraints else []
        for constraint in constraints:
            cells = tuple(cell for cell in every if self._paths[cell] in constraint.roles)
            roles = "+".join(sorted({path[-1] for path in constraint.roles})) + " "
            members = [member for cell in cells for member in self.members[cell]]
            yield ConstraintScope(
                name + roles * (len(cells) < len(every)) + constraint.label, constraint, cells, members
            )
