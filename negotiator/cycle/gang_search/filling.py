"""Places the members of one role on the slots that their packs allow: best slot first, or by bipartite
matching.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from heapq import heapify, heappop, heappush, heapreplace

from negotiator.cycle.gang_search.matching import Matching
from negotiator.cycle.gang_search.partial_placement import PartialPlacement
from negotiator.cycle.gang_search.problem import (
    NO_DOMAIN,
    BoundRule,
    MemberCounts,
    PlacedMember,
    RoleDemand,
    Signature,
    StepBudget,
    TopologyRule,
)
from negotiator.cycle.gang_search.victims import MarginalPrice, Pricing, marginal_price

_Key = tuple[float, str, float, tuple[int, ...], int]
_Entry = tuple[_Key, int, int]  # with the slot, and how many members it had when judged
_Domains = tuple[int, ...]  # one for each spread


class Filler:
    """Picks slots for members.

    Slots are ordered by the price of their victims, then by harm to the roles under `pressure`, then by
    preferred packs, and last as offered.
    """

    def __init__(
        self,
        partial: PartialPlacement,
        pricing: Pricing,
        pressure: Mapping[int, float],
        steps: StepBudget,
        *,
        prefers: bool,
    ) -> None:
        self.partial = partial
        self.pricing = pricing
        self.pressure = pressure
        self.steps = steps
        self.prefers = prefers  # whether rules that are not hard count at all
        self.price = 0.0  # of all that it ever placed, undone or not
        self._queues: dict[Signature, _Queue] = {}

    def heeded(self, constraints: Sequence[BoundRule]) -> list[BoundRule]:
        return [
            constraint
            for constraint in constraints
            if self.prefers or constraint.rule in self.partial.index.hard
        ]

    def fill(self, demand: RoleDemand, count: int, *, uneven: bool = False, for_free: bool = False) -> int:
        """Place up to `count` members and return how many.

        With `uneven`, a `Spread` shared with other roles may be exceeded for now. With `for_free`, nobody
        is evicted.
        """
        partial = self.partial
        spreads = self.heeded(partial.index.spreads[demand])
        yielding = [t for t in spreads if t.rule not in partial.index.hard or (uneven and len(t.demands) > 1)]
        queue = self._queue(demand, spreads, count)
        added = leeway = 0
        while added < count and queue.outer:
            ceilings = [
                partial.ceiling(constraint) + leeway * (constraint in yielding) for constraint in spreads
            ]
            gained = self._round(
                demand, queue, dict(zip(spreads, ceilings, strict=True)), count - added, for_free
            )
            added += gained
            if not gained:
                if not yielding or leeway > sum(c.running + partial.placed[c] for c in yielding[0].demands):
                    break
                leeway += 1
        return added

    def _round(
        self,
        demand: RoleDemand,
        queue: "_Queue",
        ceilings: Mapping[BoundRule, int],
        count: int,
        for_free: bool,
    ) -> int:
        partial, added, parked = self.partial, 0, []
        while added < count and queue.outer:
            self.steps.spend()
            domains = queue.outer[0][1]
            if any(
                partial.count(constraint, d) >= ceilings[constraint]
                for constraint, d in zip(ceilings, domains, strict=True)
            ):
                parked.append(heappop(queue.outer))
                continue
            key, slot, load = queue.inner[domains][0]
            options = partial.options(demand.role, slot)
            if options and load == len(partial.on_slot.get(slot, ())):
                if for_free and key[0]:
                    break
                option, offered = self._best_option(demand.role, slot, options)
                partial.put(PlacedMember(demand, slot, option))
                self.price += offered.price
                added += 1
            queue.replace_best(self._entry(demand.role, slot, key[3], key[4], max(1, count - added)))
        for entry in parked:
            heappush(queue.outer, entry)
        return added

    def _best_option(self, role: int, slot: int, options: list[int]) -> tuple[int, MarginalPrice]:
        quotes = [
            (option, marginal_price(self.partial, role, slot, option, self.pricing)) for option in options
        ]
        return quotes[0] if len(quotes) == 1 else min(quotes, key=lambda pair: pair[1].price)

    def _entry(
        self, role: int, slot: int, nearness: tuple[int, ...], position: int, wanted: int
    ) -> _Entry | None:
        options = self.partial.options(role, slot)
        if not options:
            return None
        option, (price, places, gang) = self._best_option(role, slot, options)
        harm = self._harm(role, slot, option) if self.pressure else 0.0
        key = (price / min(places, wanted), gang, harm, nearness, position)
        return key, slot, len(self.partial.on_slot.get(slot, ()))

    def _harm(self, role: int, slot: int, option: int) -> float:
        """The share of other roles' places, and of the budgets, that one member here uses up."""
        partial, offers = self.partial, self.partial.problem.offers
        offer = offers[role][slot]
        after = partial.tiers_after(role, slot, offer.options[option])
        return sum(
            cost / left for cost, left in zip(offer.charges, partial.budgets, strict=True) if left > 0
        ) + sum(
            pressure * (partial.places(other, slot) - partial.places(other, slot, after))
            for other, pressure in self.pressure.items()
            if other != role and slot in offers[other]
        )

    def _queue(self, demand: RoleDemand, spreads: Sequence[BoundRule], wanted: int) -> "_Queue":
        """Return the role's slots, best first. Successive inner gangs share the queue until one of its steps
        is undone.
        """
        partial = self.partial
        loose = [pack.rule for pack in partial.index.packs[demand] if partial.bound.get(pack) == NO_DOMAIN]
        name = (demand.role, partial.region_of(demand), *loose)
        partial.on_undo(functools.partial(self._queues.pop, name, None))
        if name not in self._queues:
            slots = partial.slots(demand)
            self.steps.spend(len(slots))
            ranks = [(rule, self._domain_ranks(demand, rule)) for rule in loose]
            inner: dict[_Domains, list[_Entry]] = defaultdict(list)
            for position, slot in enumerate(slots):
                if partial.places(demand.role, slot):
                    nearness = tuple([rank.get(rule.domains[slot], len(rank)) for rule, rank in ranks])
                    if entry := self._entry(demand.role, slot, nearness, position, wanted):
                        inner[tuple([constraint.rule.domains[slot] for constraint in spreads])].append(entry)
            self._queues[name] = _Queue(inner)
        return self._queues[name]

    def _domain_ranks(self, demand: RoleDemand, rule: TopologyRule) -> dict[int, int]:
        """Order the domains for a preferred `Pack` that cannot be kept: those it already uses, then the
        emptiest, so that it uses few.
        """
        partial = self.partial
        pack = next(pack for pack in partial.index.packs[demand] if pack.rule is rule)
        split = partial.index.split(demand.role, partial.region_of(demand), rule)
        room = {domain: sum(partial.places_on(demand.role, slots)) for domain, slots in split.items()}
        ordered = sorted(room, key=lambda domain: (-partial.count(pack, domain), -room[domain]))
        return {domain: rank for rank, domain in enumerate(ordered)}

    def is_matching(self, demands: Sequence[RoleDemand]) -> bool:
        """Return whether bipartite matching is exact here: there is no `Spread`, and no slot could hold two
        members.
        """
        partial = self.partial
        return not any(self.heeded(partial.index.spreads[demand]) for demand in demands) and all(
            partial.places(demand.role, slot) <= 1 for demand in demands for slot in partial.slots(demand)
        )

    def match(self, selection: MemberCounts, total: int = 0) -> bool:
        """Place these members, and further ones up to `total`, by matching each to one place on a slot."""
        partial, demands = self.partial, list(selection)
        total = max(total, sum(selection.values()))
        vacancies = self._vacancies(demands, total)
        matching = Matching(len(demands), [takers for _, _, takers in vacancies])
        needs = list(selection.values())
        if not (matching.extend(needs, sum(needs)) and matching.extend([c.waiting for c in demands], total)):
            return False
        for number, vacancy in matching.pairs():
            demand, slot = demands[number], vacancies[vacancy][1]
            options = partial.options(demand.role, slot)
            if not options:
                return False
            option, offered = self._best_option(demand.role, slot, options)
            partial.put(PlacedMember(demand, slot, option))
            self.price += offered.price
        return True

    def _vacancies(
        self, demands: Sequence[RoleDemand], total: int
    ) -> list[tuple[MarginalPrice, int, tuple[int, ...]]]:
        """List the single places, cheapest first. A slot's nth place is open to the roles of which n members
        fit there.
        """
        partial = self.partial
        places: dict[int, dict[int, int]] = defaultdict(dict)
        for number, demand in enumerate(demands):
            slots = partial.slots(demand)
            self.steps.spend(len(slots))
            for slot in slots:
                if partial.options(demand.role, slot):
                    places[slot][number] = min(total, partial.places(demand.role, slot))
        quotes = {}
        for slot, own in places.items():
            role = demands[next(iter(own))].role
            quotes[slot] = self._best_option(role, slot, partial.options(role, slot))[1]
        vacancies = []
        offered: Counter[tuple[int, ...]] = Counter()
        for slot in sorted(places, key=lambda slot: (quotes[slot].price, quotes[slot].gang)):
            for nth in range(max(places[slot].values())):
                takers = tuple([number for number, count in places[slot].items() if count > nth])
                offered[takers] += 1
                if offered[takers] <= total:
                    vacancies.append((quotes[slot], slot, takers))
        return vacancies


class _Queue:
    """Slots, best first, kept apart by their domains so that a full domain is set aside in one step."""

    def __init__(self, inner: dict[_Domains, list[_Entry]]) -> None:
        self.inner = inner
        for entries in inner.values():
            heapify(entries)
        self.outer = sorted((entries[0][0], domains) for domains, entries in inner.items())

    def replace_best(self, entry: _Entry | None) -> None:
        domains = heappop(self.outer)[1]
        entries = self.inner[domains]
        if entry:
            heapreplace(entries, entry)
        else:
            heappop(entries)
        if entries:
            heappush(self.outer, (entries[0][0], domains))
