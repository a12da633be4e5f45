"""What the readers of all kinds produce: workloads on their way to becoming ads."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping

from attrs import define, evolve, field, frozen

from classads.ad import ClassAd
from classads.nodes import Expr, literal
from negotiator.workloads.manifests.expressions import all_of
from negotiator.workloads.manifests.fields import Field
from negotiator.workloads.manifests.selectors import Term
from policies.language.values import quoted


@frozen
class DraftConstraint:
    """An entry of `Pack` or, with `max_skew` or `max_per_domain`, of `Spread`. No `roles` means all."""

    by: Expr
    required: bool = True
    roles: tuple[str, ...] = ()
    max_skew: int | None = None
    max_per_domain: int | None = None

    @property
    def packs(self) -> bool:
        return self.max_skew is None and self.max_per_domain is None


@frozen
class PodAffinity:
    """How a pod lies toward the pods that `selector` picks."""

    constraint: DraftConstraint
    selector: tuple[Term, ...]
    origin: Field = field(eq=False)


@frozen
class Membership:
    """The gang that pods belong to. Those that agree on `name` and `scope` are one."""

    name: str
    scope: Hashable
    origin: Field
    minimum: int | None = None  # None needs all
    attributes: Mapping[str, object] = field(factory=dict)
    is_open: bool = False  # further members may come in other files


@frozen
class Pods:
    """A pod template. `constraints` bind the pods made from it."""

    attributes: ClassAd
    labels: Mapping[str, str]
    rules: tuple[PodAffinity, ...] = ()
    constraints: tuple[DraftConstraint, ...] = ()

    def requiring(self, condition: Expr) -> Pods:
        both = all_of([condition, self.attributes.expr("Requirements") or literal(True)])
        return evolve(self, attributes=self.attributes.updated({"Requirements": both}))


@define(eq=False)
class DraftRole:
    """Either `pods`, or inner `roles`. `minimum` and `bounds` count only within a gang."""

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


@define(eq=False)
class Draft:
    """A workload. Unless it `is_gang` already, each role joins a gang or becomes plain jobs."""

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

    def templates(self) -> Iterator[tuple[DraftRole, Pods]]:
        pending = self.roles[::-1]
        while pending:
            role = pending.pop()
            pending += reversed(role.roles)
            if role.pods:
                yield role, role.pods


def named_in(names: Field, roles: Mapping[str, DraftRole]) -> list[DraftRole]:
    for item in names.items():
        if item.text() not in roles:
            raise item.error(f"names the unknown {quoted(item.text())}", f"use one of: {', '.join(roles)}")
    return [roles[name] for name in names.texts()]
