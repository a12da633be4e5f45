"""A partial placement, which the search strategies extend and undo."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from operator import add, sub
from typing import NamedTuple

from negotiator.cycle.gang_search.problem import (
    NO_DOMAIN,
    BoundRule,
    EvictableClaim,
    PlacedMember,
    RoleDemand,
    Vector,
)
from negotiator.cycle.gang_search.slot_index import Region, SlotIndex

PLENTY = 10**9
ROUNDING = 1e-9
_MAX_TIERS = 64


class SlotRemainder(NamedTuple):
    """What is left of a slot for the members of `roles` (None means all roles), if `claims` are evicted.

    A member may use only what is free or what it may evict itself. So a slot has one remainder, called a
    tier, for each combination of rights to evict, and a placement must fit them all.
    """

    roles: frozenset[int] | None
    claims: tuple[EvictableClaim, ...]
    left: Vector

    def holds(self, role: int) -> bool:
        return self.roles is None or role in self.roles


@lru_cache(maxsize=2**16)
def copies(room: Vector, take: Vector) -> int:
    """Return how many times `take` fits into `room`."""
    return max(0, min((have // need for have, need in zip(room, take, strict=True) if need), default=PLENTY))


@lru_cache(maxsize=2**12)
def least_of(options: tuple[Vector, ...]) -> Vector:
    return tuple(map(min, zip(*options, strict=True)))


def plus(left: Vector, right: Vector) -> Vector:
    return tuple(map(add, left, right))


def minus(left: Vector, right: Vector) -> Vector:
    return tuple(map(sub, left, right))


class PartialPlacement:
    """The members placed so far, and what they leave of each slot and limit. Every change can be undone.

    Members may use the resources of `claims`. Which claims must really be evicted is decided afterwards.
    """

    def __init__(
        self, index: SlotIndex, claims: Mapping[int, Sequence[EvictableClaim]], budgets: Sequence[float]
    ) -> None:
        self.index = index
        self.problem = index.problem
        self.claims = claims
        self.budgets = tuple(budgets)
        self.on_slot: dict[int, list[PlacedMember]] = {}
        self.placed: Counter[RoleDemand] = Counter()
        self.added: dict[BoundRule, Counter[int]] = defaultdict(Counter)
        self.bound: dict[BoundRule, int] = {}
        self._tiers: dict[int, tuple[SlotRemainder, ...]] = {}
        self._trail: list[Callable[[], object]] = []
        for constraint in index.constraints:
            if constraint.present and not constraint.rule.max_skew and constraint.rule in index.hard:
                self.bound[constraint] = self.main_domain(constraint)

    def mark(self) -> int:
        return len(self._trail)

    def undo(self, mark: int) -> None:
        while len(self._trail) > mark:
            self._trail.pop()()

    def on_undo(self, action: Callable[[], object]) -> None:
        self._trail.append(action)

    def put(self, member: PlacedMember) -> None:
        self._move(member, 1)
        self.on_undo(partial(self._move, member, -1))

    def lift(self, member: PlacedMember) -> None:
        self._move(member, -1)
        self.on_undo(partial(self._move, member, 1))

    def bind(self, pack: BoundRule, domain: int) -> None:
        """Confine a `Pack` to a domain. `NO_DOMAIN` gives up a preferred one."""
        self.on_undo(
            partial(self.bound.update, {pack: self.bound[pack]})
            if pack in self.bound
            else partial(self.bound.pop, pack)
        )
        self.bound[pack] = domain

    def spare(self, claim: EvictableClaim) -> None:
        """Stop counting on a claim's resources. That may leave its slot overfilled."""
        tiers = self.tiers(claim.slot)
        self.on_undo(partial(self._tiers.update, {claim.slot: tiers}))
        self._tiers[claim.slot] = tuple(
            SlotRemainder(
                tier.roles, tuple(c for c in tier.claims if c is not claim), minus(tier.left, claim.room)
            )
            if claim in tier.claims
            else tier
            for tier in tiers
        )

    def replay(self, members: Iterable[PlacedMember]) -> None:
        for member in members:
            self.put(member)
            for pack in self.index.packs[member.demand]:
                if pack.rule in self.index.hard and pack not in self.bound:
                    self.bind(pack, pack.rule.domains[member.slot])

    def all_members(self) -> tuple[PlacedMember, ...]:
        return tuple(member for members in self.on_slot.values() for member in members)

    def _move(self, member: PlacedMember, count: int) -> None:
        demand, slot, option = member
        offer = self.problem.offers[demand.role][slot]
        self._tiers[slot] = self.tiers_after(
            demand.role, slot, offer.options[option], minus if count > 0 else plus
        )
        if self.budgets:
            self.budgets = tuple(
                left - count * cost for left, cost in zip(self.budgets, offer.charges, strict=True)
            )
        self.placed[demand] += count
        for constraint in (*self.index.packs[demand], *self.index.spreads[demand]):
            added, domain = self.added[constraint], constraint.rule.domains[slot]
            added[domain] += count
            if not added[domain]:
                del added[domain]
        if count > 0:
            self.on_slot.setdefault(slot, []).append(member)
        elif len(self.on_slot[slot]) == 1:
            del self.on_slot[slot]
        else:
            self.on_slot[slot].remove(member)

    def tiers(self, slot: int) -> tuple[SlotRemainder, ...]:
        """Return a slot's tiers. The last one applies to every role."""
        tiers = self._tiers.get(slot)
        if tiers is None:
            tiers = self._tiers[slot] = self._first_tiers(slot)
        return tiers

    def tiers_after(
        self, role: int, slot: int, take: Vector, change: Callable[[Vector, Vector], Vector] = minus
    ) -> tuple[SlotRemainder, ...]:
        return tuple(
            [
                SlotRemainder(t.roles, t.claims, change(t.left, take)) if t.holds(role) else t
                for t in self.tiers(slot)
            ]
        )

    def _first_tiers(self, slot: int) -> tuple[SlotRemainder, ...]:
        claims = tuple(self.claims.get(slot, ()))
        if not claims:
            return (SlotRemainder(None, (), self.problem.free[slot]),)
        roles = [role for role, offers in enumerate(self.problem.offers) if slot in offers]
        if all(claim.roles.issuperset(roles) for claim in claims):
            return (self._tier(slot, None, claims),)
        rights = {role: frozenset(claim for claim in claims if role in claim.roles) for role in roles}
        mixes: list[frozenset[EvictableClaim]] = []
        for own in rights.values():
            mixes = list(dict.fromkeys([*mixes, own, *(own | mix for mix in mixes)]))
            if len(mixes) > _MAX_TIERS:
                return (self._tier(slot, None, (c for c in claims if c.roles.issuperset(roles))),)
        return tuple(
            self._tier(slot, frozenset(r for r in roles if rights[r] <= mix), (c for c in claims if c in mix))
            for mix in sorted(mixes, key=len)
        )

    def _tier(
        self, slot: int, roles: frozenset[int] | None, claims: Iterable[EvictableClaim]
    ) -> SlotRemainder:
        claims, left = tuple(claims), self.problem.free[slot]
        for claim in claims:
            left = plus(left, claim.room)
        return SlotRemainder(roles, claims, left)

    def places(self, role: int, slot: int, tiers: Sequence[SlotRemainder] = ()) -> int:
        """How many more members of a role a slot could take."""
        tiers = tiers or self.tiers(slot)
        options = self.problem.offers[role][slot].options
        if len(tiers) == len(options) == 1:
            places = copies(tiers[0].left, options[0])
        else:
            places = min(
                sum(_copies(role, tiers, option) for option in options),
                _copies(role, tiers, least_of(options)),
            )
        if (sharing := self.problem.sharing) and (role, slot) in sharing.most:
            return min(places, max(0, sharing.most[role, slot] - self._roles_on(slot).count(role)))
        return places

    def _roles_on(self, slot: int) -> list[int]:
        return [member.demand.role for member in self.on_slot.get(slot, ())]

    def places_on(self, role: int, slots: Iterable[int]) -> list[int]:
        """Return `places` for many slots, quickly for those that are untouched."""
        if self.problem.sharing:
            return [self.places(role, slot) for slot in slots]
        free, offers, touched, claims = self.problem.free, self.problem.offers[role], self._tiers, self.claims
        return [
            copies(free[slot], options[0])
            if len(options := offers[slot].options) == 1 and slot not in touched and slot not in claims
            else self.places(role, slot)
            for slot in slots
        ]

    def room(self, slot: int) -> Vector:
        """What is left of a slot for all roles together."""
        return (
            self.tiers(slot)[-1].left
            if slot in self._tiers or slot in self.claims
            else self.problem.free[slot]
        )

    def options(self, role: int, slot: int) -> list[int]:
        """The options with which one more member fits a slot and the budgets, the tightest first."""
        offer, tiers = self.problem.offers[role][slot], self.tiers(slot)
        if self.budgets and any(
            cost > max(left, 0) + ROUNDING for cost, left in zip(offer.charges, self.budgets, strict=True)
        ):
            return []
        sharing = self.problem.sharing
        if sharing and slot in self.on_slot and not sharing.admits(slot, [*self._roles_on(slot), role]):
            return []
        if len(offer.options) == 1:
            return [0] if self.places(role, slot, tiers) else []
        fitting = sorted((_copies(role, tiers, take), option) for option, take in enumerate(offer.options))
        return [option for count, option in fitting if count]

    def region(self, packs: Iterable[BoundRule]) -> Region:
        bound = self.bound
        return tuple([(pack.rule, bound[pack]) for pack in packs if bound.get(pack, NO_DOMAIN) != NO_DOMAIN])

    def region_of(self, demand: RoleDemand) -> Region:
        return self.region(self.index.packs[demand])

    def slots(self, demand: RoleDemand) -> Sequence[int]:
        return self.index.slots(demand.role, self.region_of(demand))

    def count(self, constraint: BoundRule, domain: int) -> int:
        return constraint.present.get(domain, 0) + self.added[constraint][domain]

    def main_domain(self, pack: BoundRule) -> int:
        """The domain in which a pack has most members, if it has any."""
        domains = sorted({*pack.present, *self.added[pack]})
        return max(domains, key=partial(self.count, pack), default=NO_DOMAIN)

    def eligible(self, spread: BoundRule) -> frozenset[int]:
        return self.index.eligible(spread.rule, self.region(self.index.enclosing(spread)))

    def ceiling(self, spread: BoundRule) -> int:
        """Return the most members that a `Spread` allows in one domain, given its emptiest domain."""
        domains, skew = self.eligible(spread), spread.rule.max_skew or 0
        if spread.rule.is_cap or len(spread.present) + len(self.added[spread]) < len(domains):
            return skew
        return skew + min((self.count(spread, domain) for domain in domains), default=0)

    def is_even(self, constraints: Iterable[BoundRule]) -> bool:
        """Return whether the added members keep every required `Spread` among these constraints."""
        for constraint in constraints:
            if constraint.rule.max_skew and constraint.rule in self.index.hard and self.added[constraint]:
                ceiling = self.ceiling(constraint)
                if any(self.count(constraint, domain) > ceiling for domain in self.added[constraint]):
                    return False
        return True


def _copies(role: int, tiers: Sequence[SlotRemainder], take: Vector) -> int:
    return min(copies(tier.left, take) for tier in tiers if tier.holds(role))
