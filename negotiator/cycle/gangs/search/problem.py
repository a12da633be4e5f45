"""A placement problem and its answers. Slots, roles and domains are numbers; room is a vector."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from attrs import field, frozen

Vector = tuple[int, ...]
"""One amount for each of `Problem.resources`."""

NO_DOMAIN = -1


class Offer(NamedTuple):
    """What a member takes from a slot (one of `ways`, one for each NUMA node) and from each budget."""

    ways: tuple[Vector, ...]
    charges: tuple[float, ...] = ()


@frozen(eq=False)
class RunningGang:
    """`price` tells what is lost, in all, when the claims with these ids are evicted."""

    name: str
    price: Callable[[Sequence[int]], int]


@frozen(eq=False)
class Claim:
    """A running job that members of `roles` may evict, to gain `room`, at a `price` above zero."""

    id: int
    slot: int
    room: Vector
    roles: frozenset[int]
    price: int
    gang: RunningGang | None = None


@frozen(eq=False)
class Rule:
    """A `Pack` or, with `max_skew`, a `Spread`. `domains` gives each slot's."""

    domains: Sequence[int]
    roles: frozenset[int]
    required: bool = True
    max_skew: int | None = None
    is_cap: bool = False  # the skew counts from zero, not from the emptiest domain


@frozen(eq=False)
class Cell:
    """The members of one role in one unit."""

    role: int
    minimum: int
    waiting: int
    running: int = 0

    @property
    def need(self) -> int:
        return max(0, self.minimum - self.running)


@frozen(eq=False)
class Tie:
    """A rule applied to the cells of one unit. `present` counts their running members by domain."""

    rule: Rule
    cells: tuple[Cell, ...]
    present: Mapping[int, int] = field(factory=dict)


@frozen(eq=False)
class Group:
    """Inner gangs, of which `minimum` must be whole."""

    minimum: int
    units: tuple["Unit", ...]


@frozen(eq=False)
class Unit:
    """The gang, or one inner gang. It is whole when each cell and group has its minimum."""

    cells: tuple[Cell, ...]
    groups: tuple[Group, ...] = ()
    ties: tuple[Tie, ...] = ()

    def walk(self) -> Iterator["Unit"]:
        yield self
        for group in self.groups:
            for unit in group.units:
                yield from unit.walk()

    def all_cells(self) -> Iterator[Cell]:
        return (cell for unit in self.walk() for cell in unit.cells)


class Budget(NamedTuple):
    """The minimum may be charged `hard`. Members beyond it are placed only while all stay within `soft`."""

    hard: float
    soft: float


class Sharing(Protocol):
    """Which members a slot takes together, where its room alone does not say."""

    most: dict[tuple[int, int], int]
    """By role and slot, as far as it has come to light."""

    def admits(self, slot: int, roles: Sequence[int]) -> bool: ...


@frozen(eq=False)
class Problem:
    """`offers` has, for each role, every slot that would take a member when empty, best first."""

    gang: Unit
    resources: tuple[str, ...]
    free: Mapping[int, Vector]
    offers: Sequence[Mapping[int, Offer]]
    claims: Mapping[int, tuple[Claim, ...]] = field(factory=dict)
    budgets: tuple[Budget, ...] = ()
    total: int = 0  # members needed in all, those running included
    sharing: Sharing | None = field(default=None, kw_only=True)


class Seat(NamedTuple):
    cell: Cell
    slot: int
    way: int


@frozen
class Placement:
    seats: tuple[Seat, ...]
    victims: tuple[Claim, ...] = ()
    price: int = 0


@frozen
class Shortage:
    """`roles` need more than there is: of a resource, of a budget, or else of places.

    Under a `rule` the figures are those of its best `domain` or, with `packs`, a count of inner gangs.
    """

    roles: tuple[int, ...]
    need: float
    have: float
    resource: int | None = None
    budget: int | None = None
    rule: Rule | None = None
    domain: int | None = None
    packs: bool = False


@frozen
class Refusal:
    """With no `shortage`, every total suffices but no arrangement does, or none was found in time."""

    shortage: Shortage | None
    gave_up: bool = False
    topology: bool = False  # it would fit but for its constraints


Lineup = dict[Cell, int]
"""How many members each cell adds."""

Signature = Hashable


class OutOfSteps(Exception):
    pass


class Steps:
    """What bounds a search, in place of a clock."""

    def __init__(self, left: int) -> None:
        self.left = left

    def spend(self, count: int = 1) -> None:
        self.left -= count
        if self.left < 0:
            raise OutOfSteps
