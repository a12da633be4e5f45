"""Arranges a gang's members as the tree of inner gangs and role demands that the search works on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from negotiator.cycle.gang_search.problem import BoundRule, GangNode, InnerGangSet, RoleDemand
from negotiator.cycle.state.gangs import CycleGang, CycleMember, MemberState
from negotiator.model.gang.census import Inner
from negotiator.model.gang.description import Constraint, Role, RolePath


class ConstraintScope(NamedTuple):
    """One `Pack` or `Spread` of one gang or inner gang, with the role demands and members that it binds."""

    name: str
    constraint: Constraint
    demands: tuple[RoleDemand, ...]
    members: list[CycleMember]


class GangTree:
    """A gang's members as a tree.

    `kinds` gives each waiting member a number that it shares with identical members. Without it, each
    role is one kind.
    """

    def __init__(
        self,
        gang: CycleGang,
        kinds: Mapping[CycleMember, int] | None = None,
        bind: Callable[[ConstraintScope], BoundRule] | None = None,
    ) -> None:
        self.gang = gang
        self.members: dict[RoleDemand, list[CycleMember]] = {}
        self.scopes: list[ConstraintScope] = []
        self._kinds, self._bind = kinds or {}, bind
        self._first_kind = {role.path: number for number, role in enumerate(gang.description.member_roles)}
        self._paths: dict[RoleDemand, RolePath] = {}
        self._by_role: dict[tuple[RolePath, Inner], list[CycleMember]] = defaultdict(list)
        self._outermost: Counter[str] = Counter()
        for member in gang.members:
            path, inner = member.position.role.path, member.position.inner
            self._by_role[path, inner].append(member)
            if inner:
                self._outermost[path[0]] = max(self._outermost[path[0]], inner[0] + 1)
        self.root = self._unit(gang.description.roles, gang.description.constraints, (), "")

    def _unit(
        self, roles: Sequence[Role], constraints: Sequence[Constraint], inner: Inner, name: str
    ) -> GangNode:
        demands: list[RoleDemand] = []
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
                self._add_role(role, self._by_role[role.path, inner], demands, groups)
                own += role.constraints
        unit = GangNode(tuple(demands), tuple(groups))
        scopes = list(self._scopes(unit, own, name))
        self.scopes += scopes
        return (
            GangNode(unit.demands, unit.groups, tuple(map(self._bind, scopes)))
            if self._bind and scopes
            else unit
        )

    def _add_role(
        self, role: Role, members: list[CycleMember], demands: list[RoleDemand], groups: list[InnerGangSet]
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
            demands.append(self._demand(role, kind, role.min_available, waiting[kind], counted))
            return
        demands.append(self._demand(role, first, 0, [], counted))
        if need <= 0 or need == sum(map(len, waiting.values())):
            demands += [
                self._demand(role, kind, len(own) if need > 0 else 0, own, [])
                for kind, own in waiting.items()
            ]
        else:
            each = (
                self._demand(role, kind, 1, [member], []) for kind, own in waiting.items() for member in own
            )
            groups.append(InnerGangSet(need, tuple(GangNode((demand,)) for demand in each)))

    def _demand(
        self, role: Role, kind: int, minimum: int, waiting: list[CycleMember], counted: list[CycleMember]
    ) -> RoleDemand:
        demand = RoleDemand(kind, minimum, len(waiting), len(counted))
        self.members[demand], self._paths[demand] = waiting + counted, role.path
        return demand

    def _scopes(self, unit: GangNode, constraints: list[Constraint], name: str) -> Iterator[ConstraintScope]:
        every = list(unit.all_demands()) if constraints else []
        for constraint in constraints:
            demands = tuple(demand for demand in every if self._paths[demand] in constraint.roles)
            roles = "+".join(sorted({path[-1] for path in constraint.roles})) + " "
            members = [member for demand in demands for member in self.members[demand]]
            yield ConstraintScope(
                name + roles * (len(demands) < len(every)) + constraint.label, constraint, demands, members
            )
