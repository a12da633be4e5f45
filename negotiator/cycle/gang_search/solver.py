"""The last strategy: writes the whole placement problem as an integer program, and has a solver find it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from math import gcd

from negotiator.cycle.gang_search.integer_program import IntegerProgram, total
from negotiator.cycle.gang_search.member_choices import MemberChoices, shape
from negotiator.cycle.gang_search.partial_placement import PLENTY, ROUNDING, PartialPlacement
from negotiator.cycle.gang_search.problem import (
    BoundRule,
    GangNode,
    OutOfSteps,
    PlacedMember,
    Placement,
    RoleDemand,
    Signature,
    StepBudget,
)
from negotiator.cycle.gang_search.victims import choose_victims

MAX_VARIABLES = 20_000
_VARIABLES_PER_STEP = 10  # a node of branch and bound costs a step for this many variables
_SMALL_PROGRAM = 250  # a smaller one is charged as if it had this many


def solve(partial: PartialPlacement, steps: StepBudget) -> Placement | None:
    """Place the gang's minimum, or return None if that is impossible. Raises `OutOfSteps` if neither is
    shown. The partial placement is left as it was.
    """
    model = _Model(partial)
    node_steps = max(len(model.program), _SMALL_PROGRAM) // _VARIABLES_PER_STEP
    values = model.program.solve(model.optional, steps, node_steps)
    if values is None:
        return None
    mark = partial.mark()
    try:
        # The solver works in floating point and knows nothing of `Sharing`, so check its answer.
        for member in model.members(values):
            if member.option not in partial.options(member.demand.role, member.slot):
                raise OutOfSteps
            partial.replay([member])
        return choose_victims(partial)
    finally:
        partial.undo(mark)


class _Model:
    """The variables and rows of one problem.

    The main variables say how many members of a role demand lie on a slot. `optional` sums those that a
    placement might do without.
    """

    def __init__(self, partial: PartialPlacement) -> None:
        self._partial, self._index = partial, partial.index
        self.program = IntegerProgram()
        self._counts: dict[PlacedMember, int] = {}
        self.optional: dict[int, float] = {}
        self._of_demand: dict[RoleDemand, dict[PlacedMember, int]] = defaultdict(dict)
        self._chosen: dict[BoundRule, dict[int, int]] = {}  # for a `Pack`: whether it takes each domain
        # For the first of some merged inner gangs: the like demand in each of them, and their `Pack`.
        self._merged: dict[RoleDemand, tuple[list[RoleDemand], BoundRule | None]] = {}
        self._headcount: dict[int, float] = defaultdict(float)
        self._choices = MemberChoices(partial.index, StepBudget(0))
        self._add_units([partial.problem.gang], self.program.variable(1, 1), are_needed=True)
        self.program.at_least(self._headcount, partial.problem.total)
        self._add_slots()
        self._add_budgets()
        for spread in (each for each in self._hard(self._index.constraints) if each.rule.max_skew):
            self._add_spread(spread)

    def members(self, values: Sequence[int]) -> Iterator[PlacedMember]:
        """Yield the members of a solution. Merged inner gangs take theirs in turn, domain by domain."""
        for demand, own in self._of_demand.items():
            found = [member for member, variable in own.items() for _ in range(values[variable])]
            twins, pack = self._merged.get(demand, ([demand], None))
            if pack:
                found.sort(key=lambda member: pack.rule.domains[member.slot])
            for number, member in enumerate(found):
                yield member._replace(demand=twins[number // demand.need] if len(twins) > 1 else demand)

    def _add_units(self, units: Sequence[GangNode], whole: int, *, are_needed: bool) -> None:
        """Add identical inner gangs as one. `whole` counts those that get their minimum."""
        program, unit = self.program, units[0]
        for place, demand in enumerate(unit.demands):
            most = self._most_of(demand)
            members = total(self._add_demand(demand, most * len(units)))
            program.at_least({**members, whole: -demand.need}, 0)
            program.at_most({**members, whole: -most}, 0)
            self._headcount.update(members)
            self._headcount[whole] += demand.running
            if most > demand.need or not are_needed:
                self.optional.update(members)
            if len(units) > 1:
                pack = next(iter(self._hard(unit.constraints)), None)
                self._merged[demand] = [each.demands[place] for each in units], pack
        for group in unit.groups:
            needs_all = are_needed and group.minimum == len(group.units)
            alike: dict[Signature, list[GangNode]] = defaultdict(list)
            for each in group.units:
                alike[shape(each) if self._can_merge(each) else each].append(each)
            inner = [program.variable(len(own), len(own) * needs_all) for own in alike.values()]
            program.at_least({**total(inner), whole: -group.minimum}, 0)
            for own, variable in zip(alike.values(), inner, strict=True):
                program.at_most({variable: 1, whole: -len(own)}, 0)
                self._add_units(own, variable, are_needed=needs_all)
        for pack in self._hard(unit.constraints):
            if not pack.rule.max_skew and pack not in self._partial.bound:
                self._add_pack(pack, len(units))

    def _can_merge(self, unit: GangNode) -> bool:
        """Whether any members in the right numbers make up such inner gangs, given at most one common `Pack`.

        Merging spares the solver from trying identical inner gangs in every order.
        """
        own = self._hard(unit.constraints)
        return (
            not unit.groups
            and len(own) <= 1
            and all(not each.rule.max_skew and len(each.demands) == len(unit.demands) for each in own)
            and all(self._most_of(demand) == demand.need for demand in unit.demands)
        )

    def _most_of(self, demand: RoleDemand) -> int:
        return demand.waiting if self._choices.is_elastic(demand) else min(demand.need, demand.waiting)

    def _hard(self, constraints: Iterable[BoundRule]) -> list[BoundRule]:
        return [each for each in constraints if each.rule in self._index.hard]

    def _add_demand(self, demand: RoleDemand, most: int) -> Iterable[int]:
        partial, own = self._partial, self._of_demand[demand]
        slots = partial.slots(demand) if most else ()
        for slot, places in zip(slots, partial.places_on(demand.role, slots), strict=True):
            for option in partial.options(demand.role, slot) if places else ():
                own[PlacedMember(demand, slot, option)] = self.program.variable(min(most, places))
        if len(self.program) > MAX_VARIABLES:
            raise OutOfSteps
        self._counts.update(own)
        return own.values()

    def _add_slots(self) -> None:
        offers, on_slot = self._partial.problem.offers, defaultdict(list)
        for (demand, slot, option), variable in self._counts.items():
            on_slot[slot].append((demand.role, offers[demand.role][slot].options[option], variable))
        for slot, users in on_slot.items():
            for tier in self._partial.tiers(slot):
                for resource, left in enumerate(tier.left):
                    takes = {
                        n: take[resource] for role, take, n in users if tier.holds(role) and take[resource]
                    }
                    if unit := gcd(*takes.values()):  # small whole numbers keep the solver exact
                        self.program.at_most({n: take // unit for n, take in takes.items()}, left // unit)

    def _add_budgets(self) -> None:
        offers = self._partial.problem.offers
        for budget, left in enumerate(self._partial.budgets):
            if left < PLENTY:
                costs = {n: offers[m.demand.role][m.slot].charges[budget] for m, n in self._counts.items()}
                self.program.at_most(costs, max(left, 0) + ROUNDING)

    def _by_domain(self, constraint: BoundRule, demands: Iterable[RoleDemand]) -> dict[int, list[int]]:
        variables: dict[int, list[int]] = defaultdict(list)
        for demand in demands:
            for member, variable in self._of_demand[demand].items():
                variables[constraint.rule.domains[member.slot]].append(variable)
        return variables

    def _add_pack(self, pack: BoundRule, copies: int) -> None:
        """Each of the merged `copies` of a `Pack` takes one domain, and members lie only in those."""
        program = self.program
        chosen = {domain: program.variable(copies) for domain in self._by_domain(pack, pack.demands)}
        self._chosen[pack] = chosen
        program.at_most(total(chosen.values()), copies)
        for demand in pack.demands:
            variables = self._by_domain(pack, [demand])
            most = self._most_of(demand) * len(self._merged.get(demand, ([demand],))[0]) // copies
            for domain, taken in chosen.items():
                terms = {**total(variables.get(domain, ())), taken: -most}
                program.at_most(terms, 0)
                if copies > 1:
                    program.at_least(terms, 0)

    def _add_spread(self, spread: BoundRule) -> None:
        """A domain that gains members stays within the skew of `lowest`, the count of the emptiest domain."""
        program, skew, present = self.program, spread.rule.max_skew or 0, spread.present
        added = self._by_domain(spread, spread.demands)
        if spread.rule.is_cap:
            for domain, variables in added.items():
                program.at_most(total(variables), max(0, skew - present.get(domain, 0)))
            return
        waiting = sum(demand.waiting for demand in spread.demands)
        floor, top = min([0, *present.values()]), max([0, *present.values()]) + waiting
        lowest, span = program.variable(top, floor), top - floor
        for domain, variables in added.items():
            terms, room = {**total(variables), lowest: -1}, skew - present.get(domain, 0)
            if room + floor < 0:  # it may be too full already, which is allowed while it gains nobody
                is_left_alone = program.variable(1)
                program.at_most({**total(variables), is_left_alone: waiting}, waiting)
                terms[is_left_alone] = -span
            program.at_most(terms, room)
        for choices, domains in self._counted_domains(spread).items():
            for domain in sorted(domains):
                terms = {**total(added.get(domain, ()), -1), lowest: 1, **total(choices, span)}
                program.at_most(terms, present.get(domain, 0) + span * len(choices))

    def _counted_domains(self, spread: BoundRule) -> dict[tuple[int, ...], frozenset[int]]:
        """Return the domains that a `Spread` counts, for each choice that the packs around it can make."""
        packs = self._index.enclosing(spread)
        bound, unbound = self._partial.region(packs), [pack for pack in packs if pack in self._chosen]
        counted = {}
        for slot in {m.slot: None for demand in spread.demands for m in self._of_demand[demand]}:
            choices = tuple(self._chosen[pack][pack.rule.domains[slot]] for pack in unbound)
            region = (*bound, *((pack.rule, pack.rule.domains[slot]) for pack in unbound))
            counted[choices] = self._index.eligible(spread.rule, region)
        return counted
