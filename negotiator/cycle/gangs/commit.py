"""Turns a placement into matches, checking each member against its slot as the earlier members left it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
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
from negotiator.cycle.slots.offers import Offer, Victim
from negotiator.cycle.slots.requirements import room_for
from negotiator.cycle.state.gangs import CycleMember, MemberState
from negotiator.model.resources import plus


class MemberMatch(NamedTuple):
    member: CycleMember
    offer: Offer


class Proposal:
    """A placement checked against the ads, ready to be entered in the ledger.

    The search works on numbers, so it can miss two things: requirements that read what is left of a slot,
    and limits on the victims taken together. If either fails, `corrected` gives a supply to search again.
    """

    def __init__(self, survey: ProblemBuilder, placement: Placement, evictable: Evictable | None) -> None:
        self._survey, self._evictable = survey, evictable
        self.grants: list[MemberMatch] = []
        self._refused: list[
            tuple[PlacedMember, int]
        ] = []  # with the number of members that its slot did take
        victims: dict[int, list[EvictableClaim]] = defaultdict(list)
        for claim in placement.victims:
            victims[claim.slot].append(claim)
        by_row: dict[int, list[tuple[PlacedMember, CycleMember]]] = defaultdict(list)
        for seat, member in _pairs(survey, placement):
            by_row[seat.slot].append((seat, member))
        self._chosen: dict[int, Victim] = {}
        for row, seated in by_row.items():
            self._seat_on(row, seated, victims[row])
        self._spared = evictable.off_limits(self._chosen) if evictable else set()

    @property
    def stands(self) -> bool:
        return not (self._refused or self._spared)

    def corrected(self, supply: Supply) -> tuple[Supply, bool]:
        """Return the supply without what the check ruled out, and whether every valid placement is still in
        it.
        """
        survey = self._survey
        if self._refused and not supply.sharing:
            jobs = {role: kind.job for role, kind in survey.kind_of.items()}
            return evolve(supply, sharing=Leftovers(survey.slots, jobs, supply.claims)), True
        matches, offered = supply.matches.copy(), {kind: rows.copy() for kind, rows in supply.offered.items()}
        for seat, taken in self._refused:
            if taken:
                matches[seat.slot] = taken
            else:
                offered[survey.kind_of[seat.cell.role]][seat.slot] = False
        claims = {
            row: tuple(c for c in own if c.id not in self._spared) for row, own in supply.claims.items()
        }
        # A slot that took some members is held to that many, though it might take more of another kind.
        is_exact = len(survey.kinds) == 1 or not any(taken for _, taken in self._refused)
        return evolve(supply, matches=matches, offered=offered, claims=claims), is_exact

    def enter(self) -> bool:
        """Write every match into the ledger, or none."""
        survey = self._survey
        ledger, crew = survey.cycle.ledger, survey.crew
        checkpoint = ledger.checkpoint()
        for member, offer in self.grants:
            if (
                not member.job
                or ledger.limit_reached(offer.limits)
                or offer.cost > survey.hard_room + TOLERANCE
            ):
                ledger.rollback(checkpoint)
                return False
            names = (None, None) if crew.solo else (crew.gang.name, member.seat.role.name)
            ledger.grant(member.job, crew.submitter, offer, survey.group, *names)
        for member, offer in self.grants:
            member.state, member.row, member.numa_node = MemberState.STARTING, offer.row, offer.numa_node
            if offer.numa_node is not None:
                host = int(survey.slots.host[offer.row])
                survey.cycle.gangs.on_numa_nodes.setdefault(host, []).append(member)
        return True

    def _seat_on(
        self, row: int, seated: list[tuple[PlacedMember, CycleMember]], claims: list[EvictableClaim]
    ) -> None:
        """Check the members of one slot. Those that may evict the least go first; among equals, every order
        of roles is tried.
        """
        rights = {
            seat.cell.role: sum(seat.cell.role in claim.roles for claim in claims) for seat, _ in seated
        }
        refusals = []
        for order in orders(rights):
            seated.sort(key=lambda pair: (rights[pair[0].cell.role], order.index(pair[0].cell.role)))
            grants = list(self._in_turn(row, seated, claims))
            if len(grants) == len(seated):
                self.grants += grants
                return
            refusals.append((seated[len(grants)][0], len(grants)))
        self._refused.append(max(refusals, key=lambda refusal: refusal[1]))

    def _in_turn(
        self, row: int, seated: list[tuple[PlacedMember, CycleMember]], claims: list[EvictableClaim]
    ) -> Iterator[MemberMatch]:
        """Yield a match for each member until the slot refuses one. Each claim is evicted by the first
        member that may.
        """
        survey, slots = self._survey, self._survey.slots
        slot = slots.table.ad(row)
        for seat, member in seated:
            role, kind = seat.cell.role, survey.kind_of[seat.cell.role]
            victims = tuple(self._victim(claim, role, slot) for claim in claims if role in claim.roles)
            claims = [claim for claim in claims if role not in claim.roles]
            node = seat.way if survey.numa and survey.numa.binds(kind.job, row) else None
            offer = Offer(row, float(slots.weight[row]), {}, victims, kind.limits_on(row), node, exact=True)
            if slots.partitionable[row]:
                slot = _with_room_of(slot, victims)
                if (takes := room_for(slots, row, slot, kind.job, set())) is None:
                    return
                offer = evolve(offer, takes=takes, cost=carving.cost_of(slots, row, slot, takes))
                slot = slot.updated(carving.changes_after(slots, slot, takes, kind.job))
            yield MemberMatch(member, offer)

    def _victim(self, claim: EvictableClaim, role: int, slot: ClassAd) -> Victim:
        assert self._evictable is not None
        survey, job = self._survey, self._survey.kind_of[role].job
        held, way = self._evictable.claim(claim.id), self._evictable.ways(claim.id)[role]
        self._chosen[claim.id] = rules.victim(survey.cycle, held, way, survey.crew.submitter, job, slot)
        return self._chosen[claim.id]


def _with_room_of(slot: ClassAd, victims: Iterable[Victim]) -> ClassAd:
    for victim in victims:
        freed = victim.claim.resources
        slot = slot.updated({name: plus(slot.number(name, 0), amount) for name, amount in freed.items()})
    return slot


def _pairs(survey: ProblemBuilder, placement: Placement) -> Iterator[tuple[PlacedMember, CycleMember]]:
    """Give each role's slots to its first members in order of slot name, so that consecutive members are
    neighbours.
    """
    seats = defaultdict(list)
    for seat in placement.seats:
        seats[seat.cell].append(seat)
    for cell, members in survey.tree.members.items():
        yield from zip(sorted(seats[cell], key=lambda seat: seat.slot), members, strict=False)
