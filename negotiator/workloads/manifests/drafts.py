"""What the reader of each kind produces: a workload, described in Python values before it becomes ads."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from attrs import define, evolve, field, frozen

from classads.ad import ClassAd
from classads.nodes import Expr, literal
from negotiator.workloads.manifests.expressions import all_of
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.pod_rules import PodRule
from negotiator.workloads.manifests.selectors import PodLabels
from policies.language.values import quoted


@frozen
class DraftConstraint:
    """An entry of `Pack` or, with `max_skew` or `max_per_domain`, of `Spread`. No `roles` means all.

    Roles that have the same constraint with a `group` are bound by it together, not each on its own.
    """

    by: Expr
    required: bool = True
    roles: tuple[str, ...] = ()
    max_skew: int | None = None
    max_per_domain: int | None = None
    options: tuple[tuple[str, object], ...] = ()  # further attributes of the entry
    group: str = ""

    @property
    def packs(self) -> bool:
        return self.max_skew is None and self.max_per_domain is None


class Slicing(NamedTuple):
    """Divides a role into inner gangs of `size` pods, each of which keeps `pack`."""

    size: int
    pack: DraftConstraint
    origin: Field


class Subgroup(NamedTuple):
    """A part of a KAI PodGroup, of whose pods `minimum` are needed."""

    name: str
    minimum: int
    origin: Field


@frozen
class Membership:
    """The gang that pods belong to. Memberships with the same `name` and `scope` mean the same gang."""

    name: str
    scope: Hashable
    origin: Field
    minimum: int | None = None  # None means that all pods are needed
    attributes: Mapping[str, object] = field(factory=dict)
    is_open: bool = False  # further members may come in other files
    constraints: tuple[DraftConstraint, ...] = ()
    subgroup: Subgroup | None = None


@frozen
class Pods:
    """A pod template: the attributes of its jobs, and where its pods go in relation to others."""

    attributes: ClassAd
    labels: PodLabels
    rules: tuple[PodRule, ...] = ()
    constraints: tuple[DraftConstraint, ...] = ()
    slicings: tuple[Slicing, ...] = ()  # the largest slices first

    @property
    def has_topology(self) -> bool:
        return bool(self.constraints or self.slicings)

    def requiring(self, condition: Expr) -> Pods:
        both = all_of([condition, self.attributes.expr("Requirements") or literal(True)])
        return self.having({"Requirements": both})

    def having(self, attributes: Mapping[str, object]) -> Pods:
        return evolve(self, attributes=self.attributes.updated(attributes))


@define(eq=False)
class DraftRole:
    """A role, which has either `pods` or inner `roles`. `minimum` and `bounds` count only within a gang."""

    name: str
    origin: Field
    replicas: int
    pods: Pods | None = None
    roles: list[DraftRole] = field(factory=list)
    minimum: int | None = None
    bounds: Mapping[str, object] = field(factory=dict)
    starts_after: list[str] = field(factory=list)
    constraints: list[DraftConstraint] = field(factory=list)
    membership: Membership | None = None

    @property
    def size(self) -> int:
        return self.replicas * (sum(role.size for role in self.roles) if self.roles else 1)


class PodSet(NamedTuple):
    """A role that has pods, and their number over all the inner gangs that it is in."""

    role: DraftRole
    pods: Pods
    size: int


@define(eq=False)
class Draft:
    """A workload. Unless it `is_gang` already, each role later joins a gang or becomes plain jobs."""

    name: str
    namespace: str
    origin: Field
    roles: list[DraftRole]
    is_gang: bool = False
    attributes: dict[str, object] = field(factory=dict)
    constraints: list[DraftConstraint] = field(factory=list)

    @property
    def size(self) -> int:
        return sum(role.size for role in self.roles)

    def pod_sets(self) -> Iterator[PodSet]:
        pending = [(role, role.replicas) for role in reversed(self.roles)]
        while pending:
            role, size = pending.pop()
            pending += ((inner, size * inner.replicas) for inner in reversed(role.roles))
            if role.pods:
                yield PodSet(role, role.pods, size)


def named_in(names: Field, roles: Mapping[str, DraftRole]) -> list[DraftRole]:
    """Return the roles that a list names."""
    return [role_named(item, roles) for item in names.items()]


def role_named(name: Field, roles: Mapping[str, DraftRole]) -> DraftRole:
    if name.text() not in roles:
        raise name.error(f"names the unknown {quoted(name.text())}", f"use one of: {', '.join(roles)}")
    return roles[name.text()]
