"""A gang's description: its roles, how many members each needs, and where they may be placed."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from math import prod

from attrs import field, frozen

from classads.ad import ClassAd
from classads.nodes import Expr, Select

RolePath = tuple[str, ...]
"""The names of the roles that enclose a role, outermost first, and then its own."""


@frozen(cache_hash=True)
class Constraint:
    """One entry of `Pack` or `Spread`. It binds the members of `roles`."""

    by: Expr
    roles: frozenset[RolePath]
    required: bool = True
    max_skew: int | None = None  # None packs
    is_cap: bool = False  # `MaxPerDomain`: the skew counts from zero, not from the emptiest domain
    over: Expr | None = None  # slots whose domains count, even if no member could go there
    present: Expr | None = None  # how many jobs from outside the gang a slot's domain already has
    min_domains: int = 1  # with fewer domains than this, the skew counts from zero
    allows_undefined: bool = False  # any number of members may use the slots that lie in no domain

    @cached_property
    def label(self) -> str:
        """`Rack`, for `TARGET.Rack`."""
        is_plain = isinstance(self.by, Select) and str(self.by.base).lower() == "target"
        return str(self.by).partition(".")[2] if is_plain else str(self.by)


@frozen
class RoleAffinity:
    """One entry of `RoleAffinity` or, if it `repels`, of `RoleAntiAffinity`.

    Each member of `roles` shares its domain with a member of `others`, or with none of them.
    """

    by: Expr
    roles: frozenset[RolePath]
    others: frozenset[RolePath]
    repels: bool


@frozen(cache_hash=True)
class Role:
    """A set of identical members or, if it has `roles` of its own, of identical inner gangs."""

    path: RolePath
    replicas: int
    min_available: int
    attributes: ClassAd = field(eq=False, repr=False)  # what its members inherit
    roles: tuple["Role", ...] = ()
    constraints: tuple[Constraint, ...] = ()
    starts_after: tuple[RolePath, ...] = ()
    ready: Expr | None = None
    min_replicas: int | None = None
    max_replicas: int | None = None
    desired_replicas: Expr | None = None

    @property
    def name(self) -> str:
        return self.path[-1]

    @cached_property
    def size(self) -> int:
        """Its members, those of inner gangs included."""
        return self.replicas * (sum(role.size for role in self.roles) if self.roles else 1)

    @cached_property
    def minimum(self) -> int:
        """The fewest members that satisfy it."""
        return self.min_available * (sum(role.minimum for role in self.roles) if self.roles else 1)

    def walk(self) -> Iterator["Role"]:
        """This role and all inside it, in the order written."""
        yield self
        for role in self.roles:
            yield from role.walk()


@frozen
class Gang:
    name: str
    roles: tuple[Role, ...]
    min_available: int = 0  # members needed in all, besides each role's own minimum
    constraints: tuple[Constraint, ...] = ()
    schedule_timeout: int | None = None
    termination_delay: int | None = None
    affinities: tuple[RoleAffinity, ...] = ()

    @cached_property
    def size(self) -> int:
        return sum(role.size for role in self.roles)

    @cached_property
    def minimum(self) -> int:
        return max(self.min_available, sum(role.minimum for role in self.roles))

    @cached_property
    def member_roles(self) -> tuple[Role, ...]:
        """The roles that jobs have: those with no roles inside them."""
        return tuple(role for role in self.walk() if not role.roles)

    @property
    def structure(self) -> Hashable:
        """Equal for gangs whose members, if they are alike, are placed alike."""
        return self.roles, self.constraints, self.affinities, self.min_available

    def all_constraints(self) -> list[Constraint]:
        return [*self.constraints, *(constraint for role in self.walk() for constraint in role.constraints)]

    def lineage(self, role: Role) -> list[Role]:
        """The roles that enclose a role, outermost first, and the role itself."""
        lineage, roles = [], self.roles
        for name in role.path:
            lineage += [outer for outer in roles if outer.path[-1] == name]
            roles = lineage[-1].roles if lineage else ()
        return lineage

    def wanted_of(self, role: Role) -> int:
        """Return how many members a role wants, over all inner gangs."""
        return prod(outer.replicas for outer in self.lineage(role))

    def needed_of(self, role: Role) -> int:
        """Return how many members a role needs, over all inner gangs."""
        return prod(outer.min_available for outer in self.lineage(role))

    def walk(self) -> Iterator[Role]:
        for role in self.roles:
            yield from role.walk()


@frozen
class Position:
    """A member's position in its gang. A replacement takes over the position of the member it replaces."""

    role: Role
    index: int  # within the role, counted through all inner gangs
    inner: tuple[int, ...] = ()  # which replica of each enclosing role
