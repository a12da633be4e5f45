"""`ALLOW_PSLOT_PREEMPTION`: evicting several dynamic slots so that one larger job fits their parent.

This is called a merge, because the resources of the evicted slots return to the partitionable slot.
"""

from collections.abc import Iterable, Iterator
from math import isnan

import numpy as np
from attrs import evolve

from classads.ad import ClassAd
from classads.values import Value
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import Mask, Numbers, Reads
from negotiator.cycle.preemption import rules
from negotiator.cycle.slots import carving
from negotiator.cycle.slots.offers import Child, Offer, SlotClaim, after_evicting, claim_on
from negotiator.cycle.slots.pslot_estimate import SEVERAL_USERS, MergeEstimate
from negotiator.cycle.slots.ranking import MatchKind, RankKey, rank_key_of
from negotiator.cycle.slots.requirements import room_for
from negotiator.cycle.slots.table import Slots
from negotiator.cycle.state.base import BaseCycle
from negotiator.cycle.state.cycle import Cycle
from negotiator.model.resources import resources_of

_KINDS = {float(kind): kind for kind in MatchKind}


def rolled_up(cycle: Cycle) -> Mask:
    """The dynamic slots that may be preempted only through their parent."""
    # As in HTCondor, a dynamic slot without this attribute can still be preempted by itself.
    return cycle.slots.dynamic & cycle.slots.table.attribute("PslotRollupInformation").is_true()


class EvictableChildren:
    """Which children of each partitionable slot a job may evict."""

    def __init__(
        self, cycle: Cycle, submitter: Submitter, job: ClassAd, rank_only: bool, reads: Reads
    ) -> None:
        slots = cycle.slots
        self._cycle = cycle
        self._ranks = slots.ranks_for(job, reads)
        self._yielding = np.zeros(len(slots), dtype=bool)
        if not rank_only:
            claims = slots.dynamic & cycle.held
            self._yielding = rules.yielding_to_priority(cycle, submitter, job, claims, reads)
        self._shielded = np.zeros(len(slots), dtype=bool)
        if cycle.guards.active:
            ours, theirs = self._ranks[slots.host], slots.current_ranks()
            kinds = rules.preemption_kind(ours > theirs, ours >= theirs, self._yielding)
            outranked = slots.dynamic & cycle.held & (kinds > 0)
            self._shielded = cycle.guards.shielded(job, outranked & cycle.on_offer, reads)

    def on(self, row: int, after_retirement: bool = False) -> list[tuple[SlotClaim, MatchKind]]:
        """The children of one parent that the job may evict: lowest rank first, then least harm to gangs."""
        cycle, rank = self._cycle, float(self._ranks[row])
        found = []
        for child in self._children(row):
            claim = child.claim
            kind = rules.preemption_kind(rank > child.rank, rank >= child.rank, _is_in(self._yielding, claim))
            if (
                kind
                and (after_retirement or claim.retires_at <= cycle.now)
                and not (cycle.ledger.displaced[claim.slot] or _is_in(cycle.ledger.taken, claim))
                and not _is_in(self._shielded, claim)
            ):
                found.append((claim, _KINDS[kind]))
        return found

    def on_all(self, parents: Mask) -> tuple[MergeEstimate, Numbers]:
        """The `MatchKind` for each child of these parents, in the order of the estimate's arrays."""
        cycle = self._cycle
        if cycle.merge_estimate is None:
            rows = np.flatnonzero(cycle.slots.partitionable).tolist()
            cycle.merge_estimate = MergeEstimate(cycle.slots, {row: self._children(row) for row in rows})
        children = cycle.merge_estimate
        known, ours = children.rows >= 0, self._ranks[children.parents]
        yields = known & self._yielding[children.rows]
        kinds = rules.preemption_kind(ours > children.ranks, ours >= children.ranks, yields)
        gone = known & (cycle.ledger.taken | self._shielded)[children.rows]
        return children, kinds * (parents[children.parents] & ~gone)

    def hopeful(self) -> Mask:
        """A cheap filter: the parents that might have a child that the job may evict."""
        cycle, slots = self._cycle, self._cycle.slots
        if cycle.lowest_child_ranks is None:
            cycle.lowest_child_ranks = np.full(len(slots), np.inf)
            for row in np.flatnonzero(slots.partitionable).tolist():
                if children := self._children(row):
                    cycle.lowest_child_ranks[row] = children[0].rank
        hopeful: Mask = self._ranks > cycle.lowest_child_ranks
        hopeful[slots.host[self._yielding]] = True
        return hopeful

    def _children(self, row: int) -> list[Child]:
        if row not in self._cycle.children:
            self._cycle.children[row] = sorted(children_of(self._cycle, row), key=self._order)
        return self._cycle.children[row]

    def _order(self, child: Child) -> tuple[float, float]:
        return child.rank, 0.0 if child.claim.row is None else self._cycle.slots.collateral[child.claim.row]


class MergeFinder:
    """Finds the lowest-ranked children of a partitionable slot whose eviction makes a job match it."""

    def __init__(
        self, cycle: Cycle, submitter: Submitter, job: ClassAd, rank_only: bool, reads: Reads
    ) -> None:
        self._cycle, self._submitter, self._job, self._reads = cycle, submitter, job, reads
        self._rights = EvictableChildren(cycle, submitter, job, rank_only, reads)

    def among(self, parents: Mask) -> list[tuple[RankKey, Offer]]:
        """The merge of each of these parents that has one."""
        return list(filter(None, map(self.at, np.flatnonzero(parents & self._rights.hopeful()).tolist())))

    def foreseen(self, parents: Mask) -> tuple[Slots, Numbers] | None:
        """Estimate the slots after merging, and each parent's `MatchKind`. None if no child may be
        evicted.
        """
        merge_estimate, child_kinds = self._rights.on_all(parents)
        if not child_kinds.any():
            return None
        return merge_estimate.merged, merge_estimate.match_kinds(self._job, child_kinds, self._reads)

    def at(self, row: int) -> tuple[RankKey, Offer] | None:
        """The merge of one parent, if it has one."""
        cycle = self._cycle
        evictable = [
            (claim, kind) for claim, kind in self._rights.on(row) if claim.slot not in cycle.spoken_for
        ]
        found = merge(cycle, self._submitter, self._job, row, evictable, self._reads) if evictable else None
        if found and not cycle.policy.corrections.fill_slots:
            cycle.spoken_for.update(victim.claim.slot for victim in found[1].victims)
        return found


def children_of(cycle: Cycle, row: int) -> Iterator[Child]:
    """The claims on a partitionable slot that are not already being preempted.

    HTCondor reads them from the parent's `Child...` lists. With `fill-slots`, a parent that lacks those
    lists uses its dynamic slots' ads.
    """
    slots = cycle.slots
    if "ChildName" in slots.ads[row] or not cycle.policy.corrections.fill_slots:
        return _listed_children(cycle, row)
    ranks = slots.current_ranks()
    claims = (child for child in slots.children.get(row, ()) if cycle.held[child])
    return (Child(claim_on(slots, c), float(ranks[c])) for c in claims if not slots.changing_hands[c])


def _listed_children(cycle: Cycle, row: int) -> Iterator[Child]:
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
            claim = SlotClaim(
                name, None, user, slots.weight_of(parent.updated(resources)), resources, retires_at
            )
        rank = ranks.get(place)
        yield Child(claim, rank if isinstance(rank, int | float) and not isnan(rank) else 0)


def merge(
    cycle: BaseCycle,
    submitter: Submitter,
    job: ClassAd,
    row: int,
    evictable: Iterable[tuple[SlotClaim, MatchKind]],
    reads: Reads,
) -> tuple[RankKey, Offer] | None:
    """Evict children, in the order given, until the job fits their parent. None if it never does."""
    slots = cycle.slots
    slot = slots.table.ad(row)
    chosen: list[tuple[SlotClaim, MatchKind]] = []
    for claim, kind in evictable:
        by_priority = [claim for claim, kind in (*chosen, (claim, kind)) if kind is MatchKind.PRIORITY]
        if kind is MatchKind.PRIORITY and not rules.can_spare(cycle, submitter, by_priority):
            continue
        chosen.append((claim, kind))
        slot = after_evicting(slots, slot, claim)
        if (takes := room_for(slots, row, slot, job, reads)) is not None:
            victims = tuple(rules.victim(cycle, claim, kind, submitter, job, slot) for claim, kind in chosen)
            occupied = slot.updated({"RemoteUser": SEVERAL_USERS})
            rank_key = rank_key_of(slots, row, occupied, job, min(kind for _, kind in chosen), reads)
            return rank_key, Offer(row, carving.cost_of(slots, row, slot, takes), takes, victims)
    return None


def _is_in(mask: Mask, claim: SlotClaim) -> bool:
    return claim.row is not None and bool(mask[claim.row])


def _number(value: object) -> float:
    return value if isinstance(value, int | float) and abs(value) < 2**63 else 0
