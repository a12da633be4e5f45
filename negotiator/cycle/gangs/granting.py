"""From a placement to matches: each member is checked again on the slot as its fellows left it."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from attrs import evolve

from classads.ad import ClassAd
from negotiator.cycle import carving, preemption
from negotiator.cycle.arrays import TOLERANCE
from negotiator.cycle.gangs.crew import Member, State
from negotiator.cycle.gangs.evicting import Evictable
from negotiator.cycle.gangs.search.problem import Claim, Placement, Seat
from negotiator.cycle.gangs.stock import Stock
from negotiator.cycle.gangs.survey import Survey
from negotiator.cycle.offers import Offer, Victim
from negotiator.cycle.ranking import Way
from negotiator.cycle.requirements import room_for
from negotiator.model.plan import Cause
from negotiator.model.resources import plus


class Grant(NamedTuple):
    member: Member
    offer: Offer


class Proposal:
    """The offers for a placement's members, and the objections that the search could not foresee.

    Requirements may read what is left of a slot, and `settle` bounds what one submitter loses in all.
    """

    def __init__(self, survey: Survey, placement: Placement, evictable: Evictable | None) -> None:
        self._survey, self._evictable = survey, evictable
        self.grants: list[Grant] = []
        self._refused: list[tuple[Seat, int]] = []  # with the number of members that its slot did take
        victims: dict[int, list[Claim]] = defaultdict(list)
        for claim in placement.victims:
            victims[claim.slot].append(claim)
        by_row: dict[int, list[tuple[Seat, Member]]] = defaultdict(list)
        for seat, member in _pairs(survey, placement):
            by_row[seat.slot].append((seat, member))
        self._numbers: dict[str, int] = {}
        for row, seated in by_row.items():
            self._seat_on(row, seated, victims[row])
        self.spared = self._overdrawn()

    @property
    def stands(self) -> bool:
        return not (self._refused or self.spared)

    def corrected(self, stock: Stock) -> Stock:
        """The stock without what proved not to be there."""
        matches, offered = stock.matches.copy(), {kind: rows.copy() for kind, rows in stock.offered.items()}
        for seat, taken in self._refused:
            if taken:
                matches[seat.slot] = taken
            else:
                offered[self._survey.kind_of[seat.cell.role]][seat.slot] = False
        claims = {row: tuple(c for c in own if c.id not in self.spared) for row, own in stock.claims.items()}
        return evolve(stock, matches=matches, offered=offered, claims=claims)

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
            member.state, member.row, member.numa_node = State.STARTING, offer.row, offer.numa_node
            if offer.numa_node is not None:
                survey.cycle.gangs.on_numa_nodes.setdefault(int(survey.slots.host[offer.row]), []).append(
                    member
                )
        return True

    def _seat_on(self, row: int, seated: list[tuple[Seat, Member]], claims: list[Claim]) -> None:
        """Members with the fewest rights go first. The first that may evict a claim does."""
        survey, slots = self._survey, self._survey.slots
        slot = slots.table.ad(row)
        seated.sort(key=lambda pair: sum(pair[0].cell.role in claim.roles for claim in claims))
        for taken, (seat, member) in enumerate(seated):
            kind = survey.kind_of[seat.cell.role]
            victims = [self._victim(claim, seat, slot) for claim in claims if seat.cell.role in claim.roles]
            claims = [claim for claim in claims if seat.cell.role not in claim.roles]
            node = seat.way if survey.numa and survey.numa.binds(kind.job, row) else None
            offer = Offer(
                row, float(slots.weight[row]), {}, tuple(victims), kind.limits_on(row), node, exact=True
            )
            if slots.partitionable[row]:
                for victim in victims:
                    slot = slot.updated(
                        {name: plus(slot.number(name, 0), n) for name, n in victim.claim.resources.items()}
                    )
                takes = room_for(slots, row, slot, kind.job, set())
                if takes is None:
                    self._refused.append((seat, taken))
                    return
                offer = evolve(offer, takes=takes, cost=carving.cost_of(slots, row, slot, takes))
                slot = (
                    slot.updated(carving.changes_after(slots, slot, takes, kind.job))
                    if taken + 1 < len(seated)
                    else slot
                )
            self.grants.append(Grant(member, offer))

    def _victim(self, claim: Claim, seat: Seat, slot: ClassAd) -> Victim:
        survey, role = self._survey, seat.cell.role
        assert self._evictable is not None
        held, way = self._evictable.claim(claim.id), self._evictable.ways(claim.id)[role]
        self._numbers[held.slot] = claim.id
        return preemption.victim(
            survey.cycle, held, way, survey.crew.submitter, survey.kind_of[role].job, slot
        )

    def _overdrawn(self) -> set[int]:
        """Of each submitter that would lose too much by priority: all claims but those that it can spare."""
        cycle, submitter, evictable = self._survey.cycle, self._survey.crew.submitter, self._evictable
        by_holder = defaultdict(list)
        for victim in (victim for grant in self.grants for victim in grant.offer.victims):
            if victim.cause is Cause.PRIORITY:
                by_holder[victim.claim.submitter].append(victim.claim)
        spared: set[int] = set()
        for name, claims in by_holder.items():
            if evictable is not None and not preemption.can_spare(cycle, submitter, claims):
                most = bisect(
                    range(len(claims)),
                    False,
                    key=lambda n: not preemption.can_spare(cycle, submitter, claims[: n + 1]),
                )
                theirs = {
                    n
                    for n in evictable.numbers()
                    if Way.PRIORITY in evictable.ways(n).values() and evictable.claim(n).submitter == name
                }
                spared |= theirs - {self._numbers[claim.slot] for claim in claims[:most]}
        return spared or self._guarded()

    def _guarded(self) -> set[int]:
        """If the guards object to the victims: all claims but the chosen that they allow."""
        guards, job = self._survey.cycle.guards, self._survey.kinds[0].job
        victims = [victim for grant in self.grants for victim in grant.offer.victims]
        if self._evictable is None or guards.allow(job, victims):
            return set()
        most = bisect(range(len(victims)), False, key=lambda n: not guards.allow(job, victims[: n + 1]))
        return set(self._evictable.numbers()) - {self._numbers[each.claim.slot] for each in victims[:most]}


def _pairs(survey: Survey, placement: Placement) -> Iterator[tuple[Seat, Member]]:
    """A cell's first members get its seats, in order of name, so that neighbours stay near."""
    seats = defaultdict(list)
    for seat in placement.seats:
        seats[seat.cell].append(seat)
    for cell, members in survey.tree.members.items():
        yield from zip(sorted(seats[cell], key=lambda seat: seat.slot), members, strict=False)
