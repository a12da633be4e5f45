"""A placement problem and its answers. Slots, roles and domains are numbers, and resources are vectors."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from attrs import field, frozen

Vector = tuple[int, ...]
"""One amount for each of `Problem.resources`."""

NO_DOMAIN = -1


class MemberCost(NamedTuple):
    """What one member takes from a slot, and what it is charged against each limit.

    `options` has one vector for each NUMA node that the member could use, or just one.
    """

    options: tuple[Vector, ...]
    charges: tuple[float, ...] = ()


@frozen(eq=False)
class VictimGang:
    """A running gang whose members could be evicted.

    `price` takes the ids of some of its claims, and returns the cost of evicting them and all that fall with
    them.
    """

    name: str
    price: Callable[[Sequence[int]], int]


@frozen(eq=False)
class EvictableClaim:
    """A running job that members of `roles` may evict. That frees `room` and costs `price`, which is above
    zero.
    """

    id: int
    slot: int
    room: Vector
    roles: frozenset[int]
    price: int
    gang: VictimGang | None = None


@frozen(eq=False)
class TopologyRule:
    """A `Pack` or, with `max_skew`, a `Spread`. `domains` gives each slot's domain."""

    domains: Sequence[int]
    roles: frozenset[int]
    required: bool = True
    max_skew: int | None = None
    is_cap: bool = False  # the skew counts from zero, not from the emptiest domain
    counted: frozenset[int] = frozenset()  # domains that count even if they have no slot for these roles


@frozen(eq=False)
class RoleDemand:
    """The members of one role in one gang or inner gang: how many are needed, waiting and running."""

    role: int
    minimum: int
    waiting: int
    running: int = 0

    @property
    def need(self) -> int:
        return max(0, self.minimum - self.running)


@frozen(eq=False)
class BoundRule:
    """A rule applied to the role demands of one gang or inner gang. `present` counts their running members
    by domain.
    """

    rule: TopologyRule
    demands: tuple[RoleDemand, ...]
    present: Mapping[int, int] = field(factory=dict)


@frozen(eq=False)
class InnerGangSet:
    """The replicas of one inner gang, of which `minimum` must be whole."""

    minimum: int
    units: tuple["GangNode", ...]


@frozen(eq=False)
class GangNode:
    """The gang, or one inner gang. It is whole when each of its roles and sets of inner gangs has its
    minimum.
    """

    demands: tuple[RoleDemand, ...]
    groups: tuple[InnerGangSet, ...] = ()
    constraints: tuple[BoundRule, ...] = ()

    def walk(self) -> Iterator["GangNode"]:
        yield self
        for group in self.groups:
            for unit in group.units:
                yield from unit.walk()

    def all_demands(self) -> Iterator[RoleDemand]:
        return (demand for unit in self.walk() for demand in unit.demands)


class ChargeLimit(NamedTuple):
    """A limit on what a placement is charged. The gang's minimum may use up to `hard`; further members are
    added only within `soft`.
    """

    hard: float
    soft: float


class Sharing(Protocol):
    """Tells which members a slot accepts together, where its free resources alone do not decide."""

    most: dict[tuple[int, int], int]
    """By role and slot, as far as it has come to light."""

    def admits(self, slot: int, roles: Sequence[int]) -> bool: ...


@frozen(eq=False)
class Problem:
    """A gang to place. `offers` lists, for each role, the slots that would take a member when empty, best
    first.
    """

    gang: GangNode
    resources: tuple[str, ...]
    free: Mapping[int, Vector]
    offers: Sequence[Mapping[int, MemberCost]]
    claims: Mapping[int, tuple[EvictableClaim, ...]] = field(factory=dict)
    budgets: tuple[ChargeLimit, ...] = ()
    total: int = 0  # members needed in all, those running included
    sharing: Sharing | None = field(default=None, kw_only=True)


class PlacedMember(NamedTuple):
    """One member on one slot. `option` is an index into the offer's `options`."""

    demand: RoleDemand
    slot: int
    option: int


@frozen
class Placement:
    """The answer when the gang fits: where each member goes, and which claims are evicted at what price."""

    members: tuple[PlacedMember, ...]
    victims: tuple[EvictableClaim, ...] = ()
    price: int = 0


@frozen
class Shortage:
    """Proof that `roles` need more than there is: of a resource, of a limit, or else of places for members.

    If a `Pack` or `Spread` causes it, `rule` names that, and the figures are those of the best `domain`. If
    `packs` is set, they count inner gangs and not members.
    """

    roles: tuple[int, ...]
    need: float
    have: float
    resource: int | None = None
    budget: int | None = None
    rule: TopologyRule | None = None
    domain: int | None = None
    packs: bool = False


@frozen
class NoPlacement:
    """The answer when no placement was found. With no `shortage`, the totals suffice but no arrangement
    fits, or the search gave up.
    """

    shortage: Shortage | None
    gave_up: bool = False
    topology: bool = False  # it would fit but for its constraints


MemberCounts = dict[RoleDemand, int]
"""How many members each role demand adds."""

Signature = Hashable


class OutOfSteps(Exception):
    """The search has used up its `StepBudget` without an answer."""


class StepBudget:
    """Bounds a search by counting steps, so that its result never depends on a clock."""

    def __init__(self, left: int) -> None:
        self.left = left

    def spend(self, count: int = 1) -> None:
        self.left -= count
        if self.left < 0:
            raise OutOfSteps
