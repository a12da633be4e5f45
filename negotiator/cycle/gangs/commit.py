"""Turns a placement into matches, checking each member against its slot as the earlier members left it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from attrs import evolve

from classads.ad import ClassAd
from negotiator.cycle.arrays import TOLERANCE
from negotiator.cycle.gang_search.problem import EvictableClaim, PlacedMember, Placement
from negotiator.cycle.gangs.evictable import Evictable
from negotiator.cycle.gangs.leftovers import Leftovers, orders
from negotiator.cycle.gangs.problem import ProblemBuilder
from negotiator.cycle.gangs.supply import Supply
from negotiator.cycle.preemption import rules
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.offers import Offer, Victim, after_evicting
from negotiator.cycle.slots.requirements import room_for
from negotiator.cycle.state.gangs import CycleMember, MemberState


class MemberOffer(NamedTuple):
    """One member, and the offer that it is to be granted."""

    member: CycleMember
    offer: Offer


class Proposal:
    """A placement checked against the ads, ready to be entered in the ledger.

    The search works on numbers, so it can miss two things: requirements that read what is left of a slot,
    and limits on the victims taken together. If either fails, `corrected` gives a supply to search again.
    """

    def __init__(self, builder: ProblemBuilder, placement: Placement, evictable: Evictable | None) -> None:
        self._builder, self._evictable = builder, evictable
        self.matches: list[MemberOffer] = []
        self._refused: list[tuple[PlacedMember, int]] = []  # each with how many its slot accepted
        victims: dict[int, list[EvictableClaim]] = defaultdict(list)
        for claim in placement.victims:
            victims[claim.slot].append(claim)
        by_row: dict[int, list[tuple[PlacedMember, CycleMember]]] = defaultdict(list)
        for placed, member in _pairs(builder, placement):
            by_row[placed.slot].append((placed, member))
        self._chosen: dict[int, Victim] = {}
        for row, pairs in by_row.items():
            self._check_slot(row, pairs, victims[row])
        self._spared = evictable.off_limits(self._chosen) if evictable else set()

    @property
    def is_valid(self) -> bool:
        return not (self._refused or self._spared)

    def corrected(self, supply: Supply) -> tuple[Supply, bool]:
        """Return a supply for the next search, without what the check ruled out.

        The flag is False if a valid placement may have been ruled out too, so that a failure proves nothing.
        """
        builder = self._builder
        if self._refused and not supply.sharing:
            jobs = {role: kind.job for role, kind in builder.kind_of.items()}
            return evolve(supply, sharing=Leftovers(builder.slots, jobs, supply.claims)), True
        matches, offered = supply.matches.copy(), {kind: rows.copy() for kind, rows in supply.offered.items()}
        for placed, taken in self._refused:
            if taken:
                matches[placed.slot] = taken
            else:
                offered[builder.kind_of[placed.demand.role]][placed.slot] = False
        claims = {
            row: tuple(c for c in own if c.id not in self._spared) for row, own in supply.claims.items()
        }
        # A slot that took some members is held to that many, though it might take more of another kind.
        is_exact = len(builder.kinds) == 1 or not any(taken for _, taken in self._refused)
        return evolve(supply, matches=matches, offered=offered, claims=claims), is_exact

    def commit(self) -> bool:
        """Write every match into the ledger, or none."""
        builder = self._builder
        if not builder.cycle.ledger.attempt(self._grant_all):
            return False
        builder.gang.all_wait &= not self.matches
        for member, offer in self.matches:
            member.state, member.row, member.numa_node = MemberState.STARTING, offer.row, offer.numa_node
            if offer.numa_node is not None:
                host = int(builder.slots.host[offer.row])
                builder.cycle.gangs.on_numa_nodes.setdefault(host, []).append(member)
        return True

    def _grant_all(self) -> bool:
        """Enter the matches one by one. Return False at the first that would pass a limit."""
        builder = self._builder
        ledger, gang = builder.cycle.ledger, builder.gang
        for member, offer in self.matches:
            if (
                not member.job
                or ledger.limit_reached(offer.limits)
                or offer.cost > builder.hard_room + TOLERANCE
            ):
                return False
            names = (None, None) if gang.solo else (gang.description.name, member.position.role.name)
            ledger.grant(member.job, gang.submitter, offer, builder.group, *names)
        return True

    def _check_slot(
        self, row: int, pairs: list[tuple[PlacedMember, CycleMember]], claims: list[EvictableClaim]
    ) -> None:
        """Check the members of one slot. Those that may evict the least go first; among equals, every order
        of roles is tried.
        """
        # A less particular member might take the only GPU that suits another.
        if self._builder.gpus.mixed[row]:
            pairs.sort(
                key=lambda pair: self._builder.gpus.choices(self._builder.kind_of[pair[0].demand.role], row)
            )
        rights = {
            placed.demand.role: sum(placed.demand.role in claim.roles for claim in claims)
            for placed, _ in pairs
        }
        refusals = []
        for order in orders(rights):
            pairs.sort(key=lambda pair: (rights[pair[0].demand.role], order.index(pair[0].demand.role)))
            matches = list(self._in_turn(row, pairs, claims))
            if len(matches) == len(pairs):
                self.matches += matches
                return
            refusals.append((pairs[len(matches)][0], len(matches)))
        self._refused.append(max(refusals, key=lambda refusal: refusal[1]))

    def _in_turn(
        self, row: int, pairs: list[tuple[PlacedMember, CycleMember]], claims: list[EvictableClaim]
    ) -> Iterator[MemberOffer]:
        """Yield a match for each member until the slot refuses one. Each claim is evicted by the first
        member that may.
        """
        builder, slots = self._builder, self._builder.slots
        slot = slots.table.ad(row)
        for placed, member in pairs:
            role, kind = placed.demand.role, builder.kind_of[placed.demand.role]
            victims = tuple(self._victim(claim, role, slot) for claim in claims if role in claim.roles)
            claims = [claim for claim in claims if role not in claim.roles]
            node = placed.option if builder.numa and builder.numa.binds(kind.job, row) else None
            offer = Offer(row, float(slots.weight[row]), {}, victims, kind.limits_on(row), node, exact=True)
            if slots.partitionable[row]:
                for victim in victims:
                    slot = after_evicting(slots, slot, victim.claim)
                if (takes := room_for(slots, row, slot, kind.job, set())) is None:
                    return
                offer = evolve(offer, takes=takes, cost=carving.cost_of(slots, row, slot, takes))
                slot = carving.after_taking(slots, slot, takes, kind.job)
            yield MemberOffer(member, offer)

    def _victim(self, claim: EvictableClaim, role: int, slot: ClassAd) -> Victim:
        assert self._evictable is not None
        builder, job = self._builder, self._builder.kind_of[role].job
        held, match_kind = self._evictable.claim(claim.id), self._evictable.match_kinds(claim.id)[role]
        self._chosen[claim.id] = rules.victim(
            builder.cycle, held, match_kind, builder.gang.submitter, job, slot
        )
        return self._chosen[claim.id]


def _pairs(builder: ProblemBuilder, placement: Placement) -> Iterator[tuple[PlacedMember, CycleMember]]:
    """Give each role's slots to its first members in order of slot name, so that consecutive members are
    neighbours.
    """
    by_demand = defaultdict(list)
    for placed in placement.members:
        by_demand[placed.demand].append(placed)
    for demand, members in builder.tree.members.items():
        yield from zip(sorted(by_demand[demand], key=lambda placed: placed.slot), members, strict=False)
