"""Finds the claims that a gang may evict: exactly those that one of its members could evict as a plain
job.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
from attrs import evolve

from negotiator.cycle.arrays import Mask
from negotiator.cycle.gang_search.problem import EvictableClaim, Vector
from negotiator.cycle.gangs.amounts import vector_of
from negotiator.cycle.gangs.kinds import MemberKind
from negotiator.cycle.gangs.problem import ProblemBuilder
from negotiator.cycle.gangs.supply import Supply, able_to_start
from negotiator.cycle.preemption import pslot, rules, running_gangs
from negotiator.cycle.slots import offers
from negotiator.cycle.slots.ranking import MatchKind
from negotiator.model.plan import Cause


class EvictionScope(NamedTuple):
    """Which evictions to consider."""

    by_priority: bool = True
    after_retirement: bool = False  # to ask what could be evicted later


class Evictable:
    """The claims that one gang may evict.

    A claim's number is its slot's row. A dynamic slot known only from its parent's ad gets a negative
    number.
    """

    def __init__(self, builder: ProblemBuilder, terms: EvictionScope) -> None:
        self._builder, self._terms = builder, terms
        self._cycle = cycle = builder.cycle
        self._children: dict[int, offers.SlotClaim] = {}
        self._match_kinds: dict[int, dict[int, MatchKind]] = defaultdict(dict)
        self._hosts: dict[int, int] = {}
        self._usable = (
            able_to_start(builder.cycle)
            & ~cycle.ledger.taken
            & ~(cycle.slots.partitionable & cycle.slots.claimed)
        )
        if not terms.after_retirement:
            self._usable &= ~cycle.retiring
        if cycle.may_evict and cycle.anything_held:
            for kind in builder.kinds:
                self._add_children(kind)
            for kind in builder.kinds:
                self._add_slots(kind)
        for member in builder.gang.members:
            if member.row in self._hosts:
                del self._hosts[member.row]

    def __bool__(self) -> bool:
        return bool(self._hosts)

    def claim(self, number: int) -> offers.SlotClaim:
        return self._children.get(number) or offers.claim_on(self._cycle.slots, number)

    def match_kinds(self, number: int) -> dict[int, MatchKind]:
        """Return, for each role that may evict this claim, whether it would do so by rank or by priority."""
        return self._match_kinds[number]

    def rows(self) -> Iterator[int]:
        return (number for number in self._hosts if number >= 0)

    def added_to(self, supply: Supply) -> Supply:
        """Return the supply with these claims on offer too."""
        builder, prices = self._builder, running_gangs.prices(self._cycle)
        gangs, doomed = running_gangs.victim_gangs(self._cycle, prices)
        hosts = (
            self._cheapest(self._hosts, prices) if not gangs and self._only_price_counts() else self._hosts
        )
        claims: dict[int, list[EvictableClaim]] = defaultdict(list)
        offered = {kind: rows.copy() for kind, rows in supply.offered.items()}
        rights: dict[frozenset[int], list[int]] = defaultdict(list)
        sizes = builder.sizes.tolist()
        for number, row in hosts.items():
            roles = frozenset(self._match_kinds[number])
            price = prices[number] if number >= 0 and number not in doomed else 1
            claims[row].append(
                EvictableClaim(
                    number, row, self._room(number, row, sizes[row]), roles, price, gangs.get(number)
                )
            )
            rights[roles].append(row)
        for roles, rows in rights.items():
            for role in roles:
                offered[builder.kind_of[role]][rows] = True
        return evolve(supply, offered=offered, claims={row: tuple(own) for row, own in claims.items()})

    def off_limits(self, chosen: Mapping[int, offers.Victim]) -> set[int]:
        """Return the claims to withdraw from the search because the chosen victims are too many together.

        The `settle` correction limits what one submitter may lose by priority, and the guards limit the
        total.
        """
        cycle, builder = self._cycle, self._builder
        by_holder: dict[str, dict[int, offers.Victim]] = defaultdict(dict)
        for number, victim in chosen.items():
            if victim.cause is Cause.PRIORITY:
                by_holder[victim.claim.submitter][number] = victim

        def can_spare(victims: list[offers.Victim]) -> bool:
            return rules.can_spare(cycle, builder.gang.submitter, [victim.claim for victim in victims])

        withdrawn: set[int] = set()
        for name, own in by_holder.items():
            if len(kept := _most_allowed(own, can_spare)) < len(own):
                by_priority = (n for n in self._hosts if MatchKind.PRIORITY in self._match_kinds[n].values())
                withdrawn |= {n for n in by_priority if self.claim(n).submitter == name} - kept
        if withdrawn:
            return withdrawn
        kept = _most_allowed(chosen, partial(cycle.guards.allow, builder.kinds[0].job))
        return set(self._hosts) - kept if len(kept) < len(chosen) else set()

    def _only_price_counts(self) -> bool:
        builder = self._builder
        is_bounded = builder.limit_names or builder.hard_room < np.inf or self._cycle.guards.active
        by_priority = any(
            MatchKind.PRIORITY in match_kinds.values() for match_kinds in self._match_kinds.values()
        )
        return not (
            is_bounded or by_priority or builder.rules or builder.affinities or builder.numa or self._children
        )

    def _cheapest(self, hosts: dict[int, int], prices: list[int]) -> dict[int, int]:
        """Keep only the cheapest claims of each role, as many as there are waiting members. No more can be
        needed.
        """
        kept = set()
        for kind, role in self._builder.number_of.items():
            rows: Mask = np.zeros(len(prices), dtype=bool)
            rows[[row for row in hosts if role in self._match_kinds[row]]] = True
            kept.update(sorted(kind.best_of(rows), key=prices.__getitem__)[: self._builder.waiting])
        return {row: row for row in sorted(kept)}

    def _room(self, number: int, row: int, size: list[int]) -> Vector:
        builder = self._builder
        room = (
            (1, *size)
            if number == row
            else (0, *vector_of(self._children[number].resources, builder.resources))
        )
        if (classes := len(builder.gpus.names)) and number >= 0:
            room = (*room[:-classes], *builder.sizes[number, -classes:].tolist())
        return room + builder.numa.freed_by(row, number) if builder.numa else room

    def _allows(self, match_kind: MatchKind) -> bool:
        return match_kind is MatchKind.RANK or (match_kind is MatchKind.PRIORITY and self._terms.by_priority)

    def _add_slots(self, kind: MemberKind) -> None:
        cycle, role = self._cycle, self._builder.number_of[kind]
        rows = self._usable & cycle.held & ~kind.intrudes & ~cycle.slots.partitionable
        if cycle.may_merge:
            rows &= ~pslot.rolled_up(cycle)
        for match_kind in filter(self._allows, MatchKind):
            for row in np.flatnonzero(rows & (kind.match_kinds == match_kind)).tolist():
                if row not in self._children:
                    self._match_kinds[row][role], self._hosts[row] = match_kind, row

    def _add_children(self, kind: MemberKind) -> None:
        cycle, role = self._cycle, self._builder.number_of[kind]
        if kind.merges is None:
            return
        parents = cycle.slots.partitionable & kind.fits_when_empty & self._usable & ~kind.intrudes
        unlisted = {claim.slot: number for number, claim in self._children.items() if number < 0}
        for row in np.flatnonzero(parents).tolist():
            for claim, match_kind in kind.merges.on(row, after_retirement=self._terms.after_retirement):
                if self._allows(match_kind):
                    number = (
                        unlisted.setdefault(claim.slot, -1 - len(unlisted))
                        if claim.row is None
                        else claim.row
                    )
                    self._children[number], self._hosts[number] = claim, row
                    self._match_kinds[number][role] = match_kind


def _most_allowed(
    victims: Mapping[int, offers.Victim], allows: Callable[[list[offers.Victim]], bool]
) -> set[int]:
    """Return the longest run of victims, from the first, that may be evicted together."""
    listed = list(victims.values())
    if allows(listed):
        return set(victims)
    return set(list(victims)[: bisect(range(len(listed)), False, key=lambda n: not allows(listed[: n + 1]))])
