"""Turns one gang, the slot ads and the ledger into the numbers that the gang search works on."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import islice
from math import inf

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from classads.entries import Layout
from negotiator.cycle.accounting.groups import GroupNode
from negotiator.cycle.arrays import Reads
from negotiator.cycle.gang_search.placement import place
from negotiator.cycle.gang_search.problem import (
    NO_DOMAIN,
    BoundRule,
    ChargeLimit,
    MemberCost,
    NoPlacement,
    Placement,
    Problem,
    TopologyRule,
)
from negotiator.cycle.gang_search.role_affinity import AffinityRule, AffinitySide, place_with_affinity
from negotiator.cycle.gangs.amounts import Matrix, matrix_of
from negotiator.cycle.gangs.counting import search_rule, starting_counts
from negotiator.cycle.gangs.domains import Domains, domains_of
from negotiator.cycle.gangs.gpus import GpuClasses
from negotiator.cycle.gangs.kinds import MAX_KINDS, MemberKind, kinds_of
from negotiator.cycle.gangs.numa import Numa, wants_one_node
from negotiator.cycle.gangs.supply import NO_LIMIT, Supply, open_slots, room_now
from negotiator.cycle.gangs.tree import ConstraintScope, GangTree
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.table import Slots
from negotiator.cycle.state.cycle import Cycle
from negotiator.cycle.state.gangs import CycleGang
from negotiator.model.gang.description import Constraint, RoleAffinity, RolePath

_NOT_RESOURCES = ("virtualmemory",)


class ProblemBuilder:
    """Builds and solves placement problems for one gang in the pool as it stands.

    The search numbers roles. The gang's own roles come first; where the members of a role differ, each
    further kind gets a number after them.
    """

    def __init__(self, cycle: Cycle, gang: CycleGang, group: GroupNode) -> None:
        self.cycle, self.gang, self.group = cycle, gang, group
        self.slots = slots_for(cycle, (member.job.ad for member in gang.waiting() if member.job))
        self.kinds = list(islice(kinds_of(cycle, self.slots, gang, group), MAX_KINDS + 1))
        self.gpus = GpuClasses(cycle, self.slots, self.kinds)
        self.resources = (*self.slots.hands_out, *self.gpus.names)
        self.sizes = self._sizes_of(self.slots)
        for kind in self.kinds if self.gpus.names else ():
            kind.takes = np.column_stack((kind.takes, *self.gpus.takes(kind)))
        self.roles = list(gang.description.member_roles)
        self.number_of: dict[MemberKind, int] = {}
        first = {role.path: number for number, role in enumerate(self.roles)}
        for kind in self.kinds:
            self.number_of[kind] = first.pop(kind.role.path, len(self.roles))
            self.roles += [kind.role] * (self.number_of[kind] == len(self.roles))
        self.kind_of = {number: kind for kind, number in self.number_of.items()}
        self.reads: Reads = set()
        self.rules: dict[Constraint, tuple[TopologyRule, Domains]] = {}
        self._numbers = {member: self.number_of[kind] for kind in self.kinds for member in kind.members}
        self.tree = GangTree(gang, self._numbers, self._bound_rule)
        self.affinities = [self._affinity_rule(each) for each in gang.description.affinities]
        self.limit_names = sorted({name for kind in self.kinds for name in kind.limit_names()})
        self.waiting = sum(len(kind.members) for kind in self.kinds)
        self.numa = None
        if any(wants_one_node(kind.job) for kind in self.kinds):
            self.numa = Numa(self.slots, self.resources, cycle.gangs.on_numa_nodes)

    @property
    def dimensions(self) -> tuple[str, ...]:
        return ("slots", *self.resources, *(self.numa.names if self.numa else ()))

    @property
    def hard_room(self) -> float:
        return hard_room_of(self.cycle, self.gang)

    def free_supply(self, *, heed_reservations: bool = True) -> Supply:
        """Return the resources that are free now."""
        closed = None
        if heed_reservations and self.cycle.ledger.reservations:
            closed = np.any([kind.intrudes for kind in self.kinds], axis=0)
        free, matches = room_now(self.cycle, self.sizes, self.resources, closed)
        offered = {kind: kind.fits & open_slots(self.cycle, closed) for kind in self.kinds}
        return self.counting_busy_slots(Supply(free, matches, offered))

    def counting_busy_slots(self, supply: Supply) -> Supply:
        """Offer busy slots too, with nothing free, because a `Spread` counts the domains that are full."""
        if not any(constraint.max_skew for constraint in self.rules):
            return supply
        return evolve(
            supply, offered={kind: rows | kind.fits_when_empty for kind, rows in supply.offered.items()}
        )

    @cached_property
    def empty_supply(self) -> Supply:
        """The resources of the pool if nothing ran in it."""
        cycle, free = self.cycle, self.sizes.copy()
        free[cycle.empty_pool_rows] = self._sizes_of(cycle.empty_pool.exact.handing_out(self.slots.hands_out))
        offered = {kind: kind.fits_when_empty for kind in self.kinds}
        return Supply(free, np.where(self.slots.partitionable, NO_LIMIT, 1), offered, emptied=True)

    @property
    def best_supply(self) -> Supply:
        """The empty pool, with every slot that a member could ever use."""
        return evolve(self.empty_supply, offered={kind: kind.could_ever_fit for kind in self.kinds})

    @property
    def finds_all_free(self) -> bool:
        """Whether every slot that the gang could ever use is as it would be in the empty pool."""
        if self._counts_other_jobs:
            return False
        now, empty = self.free_supply(), self.best_supply
        rows = np.any(list(empty.offered.values()), axis=0)
        is_same = (now.free[rows] == empty.free[rows]).all() and (
            now.matches[rows] == empty.matches[rows]
        ).all()
        return bool(is_same) and all((now.offered[kind] == empty.offered[kind]).all() for kind in self.kinds)

    def solve(self, supply: Supply, share: float = inf, *, limited: bool = True) -> Placement | NoPlacement:
        """Search a supply for a placement. Members beyond the minimum are added while the total weight stays
        within `share`.
        """
        if len(self.kinds) > MAX_KINDS:
            return NoPlacement(None, gave_up=True)
        budgets = self._budgets(share) if limited else ()
        if (few := self._shortlist(supply)) is not None:
            found = place(self._problem(supply, few, budgets))
            if isinstance(found, Placement) and (
                len(found.members) == self.waiting or not (self.rules or self.numa)
            ):
                return found
        rows = {kind: kind.best_of(supply.offered[kind]) for kind in self.kinds}
        return place_with_affinity(self._problem(supply, rows, budgets), self.affinities)

    def solve_without_rules(self, supply: Supply) -> Placement | NoPlacement:
        """Search with no `Pack` or `Spread`, to learn whether those are what keeps the gang out."""
        problem = self._problem(supply, supply.best_rows(self.waiting), ())
        return place(evolve(problem, gang=GangTree(self.gang, self._numbers).root))

    def _sizes_of(self, slots: Slots) -> Matrix:
        counted = matrix_of(carving.free_room(slots), list(self.slots.hands_out))
        return np.column_stack((counted, *self.gpus.room(slots)))

    def _budgets(self, share: float) -> tuple[ChargeLimit, ...]:
        """Return the limits on what the gang may be charged: the submitter's weight, then each concurrency
        limit.
        """
        policy, used, hard = self.cycle.policy, self.cycle.ledger.limit_use, self.hard_room
        rooms = [policy.concurrency_limit(name) - used[name] for name in self.limit_names]
        soft = min(hard, share) if len(self.gang.members) > self.gang.description.minimum else hard
        return (
            (ChargeLimit(hard, soft), *(ChargeLimit(room, room) for room in rooms))
            if rooms or soft < inf
            else ()
        )

    def _shortlist(self, supply: Supply) -> dict[MemberKind, list[int]] | None:
        """Return the few slots that a simple gang will most likely use. Searching those first saves building
        a problem for the whole pool.
        """
        if supply.claims or all(np.count_nonzero(rows) <= self.waiting for rows in supply.offered.values()):
            return None
        if self.affinities:
            return None
        if not self.rules:
            return supply.best_rows(self.waiting)
        (rule, domains), *others = self.rules.values()
        is_pack = rule.required and not rule.max_skew and len(rule.roles) == len(self.roles)
        if others or not (is_pack and self.tree.root.constraints and self.waiting == len(self.gang.members)):
            return None
        rows = supply.tightest_domain(domains)
        return None if rows is None else supply.best_rows(self.waiting, rows)

    def _problem(
        self, supply: Supply, rows: Mapping[MemberKind, list[int]], budgets: tuple[ChargeLimit, ...]
    ) -> Problem:
        offers: list[Mapping[int, MemberCost]] = [{} for _ in self.roles]
        for kind, own in rows.items():
            offers[self.number_of[kind]] = self._offers(kind, own, charged=bool(budgets))
        every = sorted({row for own in rows.values() for row in own})
        rooms = np.column_stack((supply.matches[every], supply.free[every])).tolist()
        free = dict(zip(every, map(tuple, rooms), strict=True))
        if self.numa:
            free = {row: room + self.numa.room(row, emptied=supply.emptied) for row, room in free.items()}
        claims = {row: own for row, own in supply.claims.items() if row in free}
        total = self.gang.description.min_available
        tree = self.tree
        if supply.emptied and self._counts_other_jobs:
            tree = GangTree(self.gang, self._numbers, partial(self._bound_rule, emptied=True))
        return Problem(
            tree.root, self.dimensions, free, offers, claims, budgets, total, sharing=supply.sharing
        )

    def _offers(self, kind: MemberKind, rows: list[int], *, charged: bool) -> dict[int, MemberCost]:
        known: dict[Hashable, MemberCost] = {}
        offers = {}
        costs: Sequence[float | None] = kind.costs(rows).tolist() if charged else [None] * len(rows)
        codes = kind.limit_codes[rows].tolist()
        for row, take, cost, code in zip(
            rows, map(tuple, kind.takes[rows].tolist()), costs, codes, strict=True
        ):
            terms = (take, cost, code, self.numa and self.numa.layout_of(row))
            if terms not in known:
                on_nodes = self.numa.options(kind.job, row, take) if self.numa else ((),)
                limits = (kind.limits_on(row).get(name, 0.0) for name in self.limit_names)
                known[terms] = MemberCost(
                    tuple((1, *take, *option) for option in on_nodes), () if cost is None else (cost, *limits)
                )
            offers[row] = known[terms]
        return offers

    @property
    def _counts_other_jobs(self) -> bool:
        return any(constraint.present is not None for constraint in self.rules)

    def _bound_rule(self, scope: ConstraintScope, *, emptied: bool = False) -> BoundRule:
        constraint = scope.constraint
        bound, job = self._kinds_among(constraint.roles)
        if constraint not in self.rules:
            domains = domains_of(self.cycle, constraint.by, job, self.reads)
            self.rules[constraint] = (
                search_rule(constraint, bound, domains, self.slots, job, self.reads),
                domains,
            )
        rule, domains = self.rules[constraint]
        present = domains.present(self.gang, scope)
        present.update(starting_counts(constraint, domains, self.slots, job, self.reads, emptied=emptied))
        return BoundRule(rule, scope.demands, present)

    def _affinity_rule(self, affinity: RoleAffinity) -> AffinityRule:
        job = self._kinds_among(affinity.roles)[1]
        domains = domains_of(self.cycle, affinity.by, job, self.reads).of_rows.tolist()

        def side(paths: frozenset[RolePath]) -> AffinitySide:
            placed = (
                each for each in self.gang.members if each.is_placed and each.position.role.path in paths
            )
            occupied = frozenset(domains[member.row] for member in placed if member.row is not None)
            return AffinitySide(self._kinds_among(paths)[0], occupied - {NO_DOMAIN})

        return AffinityRule(domains, side(affinity.roles), side(affinity.others), affinity.repels)

    def _kinds_among(self, paths: frozenset[RolePath]) -> tuple[frozenset[int], ClassAd]:
        """Return the search's numbers for these roles, and a job from which to evaluate their rule."""
        numbers = frozenset(number for number, role in enumerate(self.roles) if role.path in paths)
        return numbers, next(
            (kind for kind in self.kinds if self.number_of[kind] in numbers), self.kinds[0]
        ).job


def hard_room_of(cycle: Cycle, gang: CycleGang) -> float:
    """The weight that the submitter's ceiling and quota still allow."""
    return min(cycle.ledger.ceiling_room(gang.submitter), cycle.ledger.quota_room(gang.submitter))


def slots_for(cycle: Cycle, members: Iterable[ClassAd]) -> Slots:
    """Return a view of the slots that checks all that members ask for, even resources that no slot lists."""
    slots = cycle.slots.exact
    jobs = {job.layout: job for job in members}
    asked = {
        name: job
        for layout, job in jobs.items()
        for name in _requested_in(layout)
        if name not in slots.hands_out
    }
    return slots.handing_out(
        sorted(name for name, job in asked.items() if job.number(f"request{name}", 0) > 0)
    )


@lru_cache(maxsize=256)
def _requested_in(layout: Layout) -> list[str]:
    names = (key.removeprefix("request") for key in layout.index if key.startswith("request"))
    return [name for name in names if name and not name.startswith("ed") and name not in _NOT_RESOURCES]
