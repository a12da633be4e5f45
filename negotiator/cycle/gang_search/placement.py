"""The entry point of the search: places a gang's minimum in free resources, or else with the cheapest
evictions, and then adds further members.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from attrs import evolve

from negotiator.cycle.gang_search.backtracking import BacktrackingSearch
from negotiator.cycle.gang_search.bounds import batches_of, nearest_miss, rooms, shortage, total_shortage
from negotiator.cycle.gang_search.filling import Filler
from negotiator.cycle.gang_search.greedy import GreedySearch
from negotiator.cycle.gang_search.member_choices import has_arrived, headcount, is_whole, required_members
from negotiator.cycle.gang_search.partial_placement import PLENTY, PartialPlacement
from negotiator.cycle.gang_search.problem import (
    BoundRule,
    ChargeLimit,
    GangNode,
    InnerGangSet,
    NoPlacement,
    OutOfSteps,
    PlacedMember,
    Placement,
    Problem,
    RoleDemand,
    Shortage,
    StepBudget,
    TopologyRule,
)
from negotiator.cycle.gang_search.reprieve import partial_after, without_needless_victims
from negotiator.cycle.gang_search.slot_index import SlotIndex
from negotiator.cycle.gang_search.solver import solve
from negotiator.cycle.gang_search.victims import Pricing, choose_victims, own_price, pricings

SEARCH_STEPS = 200_000
_IMPROVING_SHARE = 10  # bettering a placement gets this fraction of the steps that finding one does
_GREEDY_STEPS_PER_SLOT = 40
_BACKTRACKING_STEPS = 3_000
_SMALL_DOMAIN = 64
_NO_PRICE_LIMIT = float("inf")


def place(problem: Problem, steps: int = SEARCH_STEPS) -> Placement | NoPlacement:
    """Place at least the gang's minimum, whose jobs must all have arrived. `steps` bounds the search."""
    rules = list(
        dict.fromkeys(constraint.rule for unit in problem.gang.walk() for constraint in unit.constraints)
    )
    required = [rule for rule in rules if rule.required]
    preferred = [rule for rule in rules if not rule.required]
    index = SlotIndex(problem, required)
    if is_whole(problem.gang) and headcount(problem.gang) >= problem.total:
        return _at_full_size(problem, required, preferred, steps) or _grown(index, Placement(()))
    attempt = _Attempt(index, steps)
    found = attempt.in_free_room()
    if found and (full := _at_full_size(problem, required, preferred, steps)):
        return full
    if not found and problem.claims:
        attempt = _Attempt(index, steps)
        found = attempt.by_evicting()
    if not found:
        return attempt.refusal()
    return _grown(index, _with_preferences(problem, found, required, preferred, steps))


def _with_preferences(
    problem: Problem,
    found: Placement,
    required: list[TopologyRule],
    preferred: list[TopologyRule],
    steps: int,
) -> Placement:
    """Keep each preferred rule, in the order written, that can be kept at no greater price."""
    hard = required
    for rule in preferred:
        attempt = _Attempt(SlotIndex(problem, [*hard, rule]), steps // _IMPROVING_SHARE)
        kept = attempt.by_evicting() if found.victims else attempt.in_free_room()
        if kept and kept.price <= found.price:
            found, hard = kept, [*hard, rule]
    return found


def _at_full_size(
    problem: Problem, required: list[TopologyRule], preferred: list[TopologyRule], steps: int
) -> Placement | None:
    """Try to place every waiting member at once, so that an elastic gang's first members do not block the
    rest.
    """
    if required_members(problem.gang) == {
        demand: demand.waiting for demand in problem.gang.all_demands() if demand.waiting
    }:
        return None
    originals: dict[RoleDemand, RoleDemand] = {}
    budgets = tuple(ChargeLimit(budget.soft, budget.soft) for budget in problem.budgets)
    full = evolve(problem, gang=_inelastic(problem.gang, originals), budgets=budgets)
    found = _Attempt(SlotIndex(full, required), steps // _IMPROVING_SHARE).in_free_room()
    if not found:
        return None
    members = _with_preferences(full, found, required, preferred, steps).members
    return Placement(tuple(PlacedMember(originals[demand], slot, option) for demand, slot, option in members))


def _inelastic(unit: GangNode, originals: dict[RoleDemand, RoleDemand]) -> GangNode:
    """A copy that needs every member there is."""
    groups = []
    for group in unit.groups:
        units = tuple(_inelastic(inner, originals) for inner in group.units if has_arrived(inner))
        groups.append(InnerGangSet(len(units), units))
    demands = tuple(evolve(demand, minimum=demand.running + demand.waiting) for demand in unit.demands)
    originals.update(zip(demands, unit.demands, strict=True))
    copy = GangNode(demands, tuple(groups))
    constraints = (
        evolve(constraint, demands=tuple(c for c in copy.all_demands() if c.role in constraint.rule.roles))
        for constraint in unit.constraints
    )
    return evolve(copy, constraints=tuple(constraints))


def _grown(index: SlotIndex, placement: Placement) -> Placement:
    """Add the members beyond the minimum that fit. Nobody is evicted for them."""
    problem = index.problem
    if len(placement.members) == sum(demand.waiting for demand in problem.gang.all_demands()):
        return placement
    partial = partial_after(index, placement, placement.victims, [budget.soft for budget in problem.budgets])
    filler = Filler(partial, lambda _: 0, {}, StepBudget(PLENTY), prefers=True)
    GreedySearch(filler, Counter()).place_extras()
    return evolve(placement, members=partial.all_members())


def _greedy_steps(problem: Problem, slots: int) -> StepBudget:
    members = sum(demand.waiting for demand in problem.gang.all_demands())
    return StepBudget(SEARCH_STEPS + _GREEDY_STEPS_PER_SLOT * (slots * len(problem.offers) + members))


class _Attempt:
    """A search under one set of required rules. If the whole gang is packed, each domain is searched
    separately.
    """

    def __init__(self, index: SlotIndex, steps: int) -> None:
        self._index = index
        self._problem = problem = index.problem
        self._steps = steps
        self._gave_up = False
        self._misses: list[Shortage | None] = []
        self._required_members = required_members(problem.gang)
        self._lacking = (
            problem.total - headcount(problem.gang, self._required_members) if problem.total else 0
        )
        demands = list(problem.gang.all_demands())
        self._waiting = {demand: demand.waiting for demand in demands if demand.waiting}
        self._outer = [
            constraint
            for constraint in problem.gang.constraints
            if not constraint.rule.max_skew
            and constraint.rule in index.hard
            and len(constraint.demands) == len(demands)
        ]
        self._partial = PartialPlacement(index, {}, [budget.hard for budget in problem.budgets])

    def in_free_room(self) -> Placement | None:
        for _ in self._regions():
            if found := self._greedily(own_price) or self._exactly():
                return found
        return None

    def by_evicting(self) -> Placement | None:
        partial = self._partial = PartialPlacement(self._index, self._problem.claims, self._partial.budgets)
        price_rules = pricings(self._problem)
        found: list[tuple[Placement, dict[BoundRule, int]]] = []
        for _ in self._regions():
            greedy = [placement for pricing in price_rules if (placement := self._greedily(pricing))]
            cheapest = min(greedy, key=lambda placement: placement.price, default=None)
            if cheapest := cheapest or self._exactly():
                found.append((cheapest, {pack: partial.bound[pack] for pack in self._outer}))
        if not found:
            return None
        found.sort(key=lambda pair: pair[0].price)
        best = without_needless_victims(self._index, found[0][0])
        self._steps //= _IMPROVING_SHARE
        for _, domains in found:
            partial.bound.update(domains)
            best = self._cheaper_than(best)
        return best if best is found[0][0] else without_needless_victims(self._index, best)

    def refusal(self) -> NoPlacement:
        """Explain the failure, naming a shortage of resources or limits before one of domains."""
        partial = self._partial
        anywhere = PartialPlacement(SlotIndex(self._problem, ()), partial.claims, partial.budgets)
        if short := self._shortage(anywhere):
            return NoPlacement(short)
        misses = [miss for miss in self._misses if miss]
        if len(misses) == len(self._misses) and misses:
            return NoPlacement(max(misses, key=lambda miss: miss.have / miss.need), topology=True)
        self._partial = anywhere
        return NoPlacement(None, self._gave_up, bool(self._index.hard and self._greedily(own_price)))

    def _shortage(self, partial: PartialPlacement) -> Shortage | None:
        short = shortage(partial, self._required_members)
        if short or self._lacking <= 0:
            return short
        running = sum(demand.running for demand in self._problem.gang.all_demands())
        return total_shortage(partial, self._problem.total - running)

    def _regions(self) -> Iterator[None]:
        """Bind the outer packs in each way that counting does not rule out."""
        partial = self._partial
        open_packs = [pack for pack in self._outer if pack not in partial.bound]
        seen = set()
        choices = sorted(self._domain_choices(open_packs), key=lambda option: option[0])
        for _, domains in choices:
            mark = partial.mark()
            for pack, domain in zip(open_packs, domains, strict=True):
                partial.bind(pack, domain)
            kind = self._signature(open_packs) if len(choices) > 1 else None
            if kind not in seen:
                seen.add(kind)
                short = self._shortage(partial)
                if short and not short.rule and self._outer:
                    short = evolve(short, rule=self._outer[-1].rule, domain=partial.bound[self._outer[-1]])
                self._misses.append(short)
                if not short:
                    yield
            partial.undo(mark)

    def _signature(self, packs: Sequence[BoundRule]) -> object:
        """Return a key that is equal for interchangeable small domains, so that only one of them is
        searched.
        """
        domains = tuple(self._partial.bound[pack] for pack in packs)
        slots = self._index.domain_slots[packs[0].rule][domains[0]]
        return self._index.signature(slots) if len(packs) == 1 and len(slots) <= _SMALL_DOMAIN else domains

    def _domain_choices(
        self, packs: Sequence[BoundRule]
    ) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
        """Domains for these packs, in order: the tightest that holds every member, else the roomiest."""
        partial = self._partial
        if not packs:
            yield (), ()
            return
        rule, everyone = packs[0].rule, sum(self._waiting.values())
        needed = batches_of(partial, self._required_members.items())
        room = rooms(
            partial, {**dict.fromkeys(batches_of(partial, self._waiting.items()), 0), **needed}, rule
        )
        if not room:
            self._misses.append(
                nearest_miss(partial, needed or batches_of(partial, self._waiting.items()), rule)
            )
        is_elastic = everyone > sum(self._required_members.values())
        for domain, places in room.items():
            mark = partial.mark()
            partial.bind(packs[0], domain)
            order = (1, -places) if is_elastic and places < everyone else (0, places)
            inner = list(self._domain_choices(packs[1:]))
            partial.undo(mark)
            yield from (((*inner_order, *order), (domain, *domains)) for inner_order, domains in inner)

    def _greedily(self, pricing: Pricing) -> Placement | None:
        """Run the greedy pass: first by the members' preferences, then avoiding the slots that other roles
        need most.
        """
        partial = self._partial
        places: Counter[int] = Counter()
        wanted: Counter[int] = Counter()
        slots = 0
        for (role, region), count in batches_of(partial, self._waiting.items()).items():
            wanted[role] += count
            places[role] += sum(partial.places_on(role, partial.index.slots(role, region)))
            slots = max(slots, len(partial.index.slots(role, region)))
        pressure = {role: count / max(1, places[role] - count + 1) for role, count in wanted.items()}
        for avoids_harm in (False, True):
            prefers = not avoids_harm and not partial.claims
            steps = _greedy_steps(self._problem, slots)
            filler = Filler(partial, pricing, pressure if avoids_harm else {}, steps, prefers=prefers)
            mark = partial.mark()
            try:
                if GreedySearch(filler, places).place_minimum():
                    return choose_victims(partial, pricing)
            except OutOfSteps:
                continue
            finally:
                partial.undo(mark)
        return None

    def _exactly(self) -> Placement | None:
        """Search by backtracking, which settles a small problem at once, and then with the solver."""
        # Only backtracking asks `sharing` as it goes, so then it gets all the steps.
        granted = self._steps // 2 if self._problem.sharing else min(_BACKTRACKING_STEPS, self._steps // 2)
        found, is_finished = self._backtrack(granted, _NO_PRICE_LIMIT, cheapest=False)
        if is_finished:
            return found
        steps = StepBudget(granted := self._steps // 2)
        try:
            return solve(self._partial, steps)
        except OutOfSteps:
            self._gave_up = True
            return None
        finally:
            self._steps -= granted - max(steps.left, 0)

    def _cheaper_than(self, known: Placement) -> Placement:
        """A region may use half of the steps that are left, so that a hard one does not starve the next."""
        return self._backtrack(self._steps // 2, known.price, cheapest=True)[0] or known

    def _backtrack(
        self, granted: int, price_limit: float, *, cheapest: bool
    ) -> tuple[Placement | None, bool]:
        """Return the best placement found, and whether the search ended within its steps."""
        steps = StepBudget(granted)
        search = BacktrackingSearch(self._partial, steps, price_limit, cheapest=cheapest)
        with suppress(OutOfSteps):
            search.run()
        self._steps -= granted - max(steps.left, 0)
        return search.best, steps.left >= 0
