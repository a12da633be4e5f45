"""The facts that stay fixed during a search: which slots lie in which domain, and which slots are
interchangeable.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from negotiator.cycle.gang_search.problem import (
    NO_DOMAIN,
    BoundRule,
    Problem,
    RoleDemand,
    Signature,
    TopologyRule,
)

Region = tuple[tuple[TopologyRule, int], ...]
"""The slots that lie in each of these domains. No domains mean the whole pool."""


class SlotIndex:
    """Indexes a problem's slots by role and domain. `hard` lists the rules that must hold in this search."""

    def __init__(self, problem: Problem, hard: Iterable[TopologyRule]) -> None:
        self.problem = problem
        self.hard = tuple(hard)
        self.constraints = [constraint for unit in problem.gang.walk() for constraint in unit.constraints]
        self.packs: dict[RoleDemand, list[BoundRule]] = defaultdict(list)
        self.spreads: dict[RoleDemand, list[BoundRule]] = defaultdict(list)
        for constraint in self.constraints:
            for demand in constraint.demands:
                (self.spreads if constraint.rule.max_skew else self.packs)[demand].append(constraint)
        self._anywhere: dict[int, list[int]] = {}
        self._split: dict[tuple[int, Region, TopologyRule], dict[int, list[int]]] = {}
        self._eligible: dict[tuple[TopologyRule, Region], frozenset[int]] = {}
        self._enclosing: dict[BoundRule, list[BoundRule]] = {}

    def slots(self, role: int, region: Region) -> Sequence[int]:
        """The slots of a region that are offered to a role, best first."""
        if region:
            rule, domain = region[-1]
            return self.split(role, region[:-1], rule).get(domain, ())
        if role not in self._anywhere:
            slots = list(self.problem.offers[role])
            for rule in self.hard:
                if role in rule.roles:
                    slots = [slot for slot in slots if rule.domains[slot] != NO_DOMAIN]
            self._anywhere[role] = slots
        return self._anywhere[role]

    def split(self, role: int, region: Region, rule: TopologyRule) -> Mapping[int, Sequence[int]]:
        """Return a role's slots in a region, by their domain under a rule."""
        key = (role, region, rule)
        if key not in self._split:
            self._split[key] = _by_domain(self.slots(role, region), rule)
        return self._split[key]

    def eligible(self, rule: TopologyRule, region: Region) -> frozenset[int]:
        """Return the domains that a `Spread` counts: those in the region with a slot, busy or not, for one
        of its roles.
        """
        if (rule, region) not in self._eligible:
            domains = (domain for role in rule.roles for domain in self._offered(role, region, rule))
            self._eligible[rule, region] = rule.counted.union(domains) - {NO_DOMAIN}
        return self._eligible[rule, region]

    def _offered(self, role: int, region: Region, rule: TopologyRule) -> Iterable[int]:
        slots: Iterable[int] = self.problem.offers[role]
        if region:
            offers = self.problem.offers[role]
            smallest = min((self.domain_slots[outer].get(domain, ()) for outer, domain in region), key=len)
            slots = (s for s in smallest if s in offers and all(r.domains[s] == d for r, d in region))
        return (rule.domains[slot] for slot in slots)

    def enclosing(self, spread: BoundRule) -> list[BoundRule]:
        """The required packs that bind all the members of a spread, and so confine it."""
        if spread not in self._enclosing:
            shared = Counter(
                pack for demand in spread.demands for pack in self.packs[demand] if pack.rule.required
            )
            self._enclosing[spread] = [pack for pack, count in shared.items() if count == len(spread.demands)]
        return self._enclosing[spread]

    @cached_property
    def domain_slots(self) -> Mapping[TopologyRule, Mapping[int, Sequence[int]]]:
        """The slots of every domain."""
        return {
            rule: _by_domain(self.problem.free, rule)
            for rule in {constraint.rule for constraint in self.constraints}
        }

    @cached_property
    def _occupied(self) -> set[tuple[TopologyRule, int]]:
        return {(constraint.rule, domain) for constraint in self.constraints for domain in constraint.present}

    def signature(self, slots: Collection[int]) -> Signature:
        """Return a key that is equal for two sets of unused slots if swapping them would change nothing."""
        names: list[dict[int, int]] = []
        for rule in self.hard:
            inside = Counter(rule.domains[slot] for slot in slots)
            own = [
                domain
                for domain, count in inside.items()
                if count == len(self.domain_slots[rule].get(domain, ()))
                and (rule, domain) not in self._occupied
            ]
            names.append({domain: NO_DOMAIN - 1 - number for number, domain in enumerate(own)})
        described = Counter(
            (
                self.kind_of(slot),
                *(
                    name.get(r.domains[slot], r.domains[slot])
                    for r, name in zip(self.hard, names, strict=True)
                ),
            )
            for slot in slots
        )
        return frozenset(described.items())

    def kind_of(self, slot: int) -> Signature:
        """Equal for two slots that differ only in where they lie."""
        claims = self.problem.claims.get(slot, ())
        return (
            slot if self.problem.sharing else self.problem.free[slot],
            tuple(offers.get(slot) for offers in self.problem.offers),
            tuple(claim if claim.gang else (claim.room, claim.roles, claim.price) for claim in claims),
        )


def _by_domain(slots: Iterable[int], rule: TopologyRule) -> dict[int, list[int]]:
    domains: dict[int, list[int]] = defaultdict(list)
    for slot in slots:
        domains[rule.domains[slot]].append(slot)
    domains.pop(NO_DOMAIN, None)
    return dict(domains)
