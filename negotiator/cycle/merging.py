"""`ALLOW_PSLOT_PREEMPTION`: evicting several dynamic slots so that one larger job fits their parent."""

from collections.abc import Iterator

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from classads.values import Value
from negotiator.cycle import carving, preemption
from negotiator.cycle.arrays import Mask, Reads
from negotiator.cycle.offers import Child, Claim, Offer, claim_on
from negotiator.cycle.ranking import Standing, Way, standing_of
from negotiator.cycle.requirements import room_for
from negotiator.cycle.state import Cycle
from negotiator.cycle.submitters import Submitter
from negotiator.model.resources import plus, resources_of

_SEVERAL_USERS = "various_dSlot_users"  # what the rank knobs see as a merged slot's RemoteUser


def rolled_up(cycle: Cycle) -> Mask:
    """The dynamic slots that are reached only through their parent."""
    # As in HTCondor, a child that does not advertise the roll-up stays a candidate of its own.
    return cycle.slots.dynamic & cycle.slots.table.attribute("PslotRollupInformation").is_true()


class Rights:
    """Which children of each partitionable slot a job may evict."""

    def __init__(
        self, cycle: Cycle, submitter: Submitter, job: ClassAd, rank_only: bool, reads: Reads
    ) -> None:
        slots = cycle.slots
        self._cycle = cycle
        self._ranks = slots.table.attribute("Rank", job, reads).numbers(0.0)
        self._yielding = np.zeros(len(slots), dtype=bool)
        if not rank_only:
            claims = slots.dynamic & cycle.held
            self._yielding = preemption.yielding_to_priority(cycle, submitter, job, claims, reads)
        self._shielded = np.zeros(len(slots), dtype=bool)
        if cycle.guards.active:
            lead = self._ranks[slots.host] - slots.table.attribute("CurrentRank").numbers(0.0)
            outranked = slots.dynamic & cycle.held & ((lead > 0) | ((lead == 0) & self._yielding))
            self._shielded = cycle.guards.shielded(job, outranked & cycle.on_offer, reads)

    def on(self, row: int, after_retirement: bool = False) -> list[tuple[Claim, Way]]:
        """The lowest rank first; among equals, those whose gangs would not fall with them."""
        cycle, rank = self._cycle, self._ranks[row]
        if row not in cycle.children:
            cycle.children[row] = sorted(children_of(cycle, row), key=self._order)
        return [
            (child.claim, Way.RANK if child.rank < rank else Way.PRIORITY)
            for child in cycle.children[row]
            if not (cycle.ledger.displaced[child.claim.slot] or _is_in(cycle.ledger.taken, child.claim))
            and not _is_in(self._shielded, child.claim)
            and (after_retirement or child.claim.retires_at <= cycle.now)
            and (child.rank < rank or (child.rank == rank and _is_in(self._yielding, child.claim)))
        ]

    def _order(self, child: Child) -> tuple[float, float]:
        return child.rank, 0.0 if child.claim.row is None else self._cycle.slots.collateral[child.claim.row]


def merges(
    cycle: Cycle, submitter: Submitter, job: ClassAd, parents: Mask, rank_only: bool, reads: Reads
) -> Iterator[tuple[Standing, Offer]]:
    """For each of these partitionable slots: the lowest-ranked children whose room makes the job match."""
    rights = Rights(cycle, submitter, job, rank_only, reads)
    for row in np.flatnonzero(parents).tolist():
        evictable = [(claim, way) for claim, way in rights.on(row) if claim.slot not in cycle.spoken_for]
        if evictable and (found := _merge(cycle, submitter, job, row, evictable, reads)):
            if not cycle.policy.corrections.fill_slots:
                cycle.spoken_for.update(victim.claim.slot for victim in found[1].victims)
            yield found


def children_of(cycle: Cycle, row: int) -> Iterator[Child]:
    """The claims that a partitionable slot's `Child...` lists describe, except those already ending."""
    slots = cycle.slots
    parent = slots.ads[row]

    def listed(name: str) -> dict[int, Value]:
        values = slots.attribute(parent, f"child{name}")
        return dict(enumerate(values)) if isinstance(values, list) else {}

    amounts = {name: listed(name) for name in resources_of(parent)}
    ranks, retirement, states = listed("currentrank"), listed("retirementtimeremaining"), listed("state")
    users, groups = listed("remoteuser"), listed("accountinggroup")
    for place, name in listed("name").items():
        if not isinstance(name, str) or states.get(place) == "Preempting":
            continue
        resources = {resource: _number(values.get(place)) for resource, values in amounts.items()}
        retires_at = cycle.now + int(_number(retirement.get(place)))
        if name in slots.row_of:
            known = claim_on(slots, slots.row_of[name])
            claim = evolve(known, resources=resources, retires_at=retires_at)
        else:
            user = next((user for user in (groups.get(place), users.get(place)) if isinstance(user, str)), "")
            claim = Claim(name, None, user, slots.weight_of(parent.updated(resources)), resources, retires_at)
        yield Child(claim, _number(ranks.get(place)))


def _merge(
    cycle: Cycle,
    submitter: Submitter,
    job: ClassAd,
    row: int,
    evictable: list[tuple[Claim, Way]],
    reads: Reads,
) -> tuple[Standing, Offer] | None:
    slots = cycle.slots
    slot = slots.table.ad(row)
    chosen: list[tuple[Claim, Way]] = []
    for claim, way in evictable:
        by_priority = [claim for claim, way in (*chosen, (claim, way)) if way is Way.PRIORITY]
        if way is Way.PRIORITY and not preemption.can_spare(cycle, submitter, by_priority):
            continue
        chosen.append((claim, way))
        slot = slot.updated(
            {name: plus(slot.number(name, 0), more) for name, more in claim.resources.items()}
        )
        if (takes := room_for(slots, row, slot, job, reads)) is not None:
            victims = tuple(
                preemption.victim(cycle, claim, way, submitter, job, slot) for claim, way in chosen
            )
            occupied = slot.updated({"RemoteUser": _SEVERAL_USERS})
            standing = standing_of(slots, row, occupied, job, min(way for _, way in chosen), reads)
            return standing, Offer(row, carving.cost_of(slots, row, slot, takes), takes, victims)
    return None


def _is_in(mask: Mask, claim: Claim) -> bool:
    return claim.row is not None and bool(mask[claim.row])


def _number(value: object) -> float:
    return value if isinstance(value, int | float) and abs(value) < 2**63 else 0
