"""What a cycle has given out so far: slots, usage, quota, concurrency limits and reservations."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import inf
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from classads.nodes import Expr, literal
from classads.values import UNDEFINED
from negotiator.cycle.accounting.groups import GroupNode
from negotiator.cycle.accounting.reserved import ActiveReservation
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import TOLERANCE, Mask, Rows
from negotiator.cycle.jobs.limits import Limits
from negotiator.cycle.jobs.requests import IdleJob
from negotiator.cycle.slots import carving, devices
from negotiator.cycle.slots.base import BaseSlots
from negotiator.cycle.slots.offers import Offer, SlotClaim
from negotiator.model.gang.state import GangKey
from negotiator.model.plan import Eviction, Match
from negotiator.model.resources import Amount, Resources, minus
from negotiator.model.snapshot import Abilities

_UNSET = literal(UNDEFINED)
_K = TypeVar("_K")
_V = TypeVar("_V")


class Ledger:
    """Records matches and evictions. Every change can be undone, so a failed `attempt` leaves no trace."""

    def __init__(self, slots: BaseSlots, abilities: Abilities) -> None:
        self._slots, self._policy = slots, slots.policy
        self._undo: list[Callable[[], object]] | None = None
        self._matches_left: dict[int, float] = {
            slots.row_of[name]: count
            for name, count in abilities.matches_per_slot.items()
            if name in slots.row_of
        }
        self.taken: Mask = np.zeros(len(slots), dtype=bool)
        """Slots that can take no further match in this cycle."""
        for row, count in self._matches_left.items():
            self.taken[row] = count <= 0
        self.carved: Mask = np.zeros(len(slots), dtype=bool)
        """Of those, the ones that only gangs have divided, and may divide further."""
        self.displaced: dict[str, bool] = defaultdict(bool)
        """By slot name: whether its claim is already being evicted."""
        self.usage: dict[str, float] = defaultdict(float)
        self.leaving: dict[str, float] = defaultdict(float)
        """The part of each submitter's usage that is being evicted. It counts until the next cycle."""
        self.group_usage: dict[GroupNode, float] = defaultdict(float)
        self.subtree_usage: dict[GroupNode, float] = defaultdict(float)
        self.limit_use: dict[str, float] = defaultdict(float)
        self.matches: list[Match] = []
        self.evictions: list[Eviction] = []
        self.changed_rows: list[int] = []
        """The row of each change to a slot, and of each undoing of one. It only grows."""
        self.reservations: Mapping[GangKey, ActiveReservation] = {}
        """Each change makes a new mapping, so a reader can tell by identity that nothing changed."""

    def attempt(self, trial: Callable[[], bool]) -> bool:
        """Run `trial`, and undo all that it changed here unless it returns True. Attempts may nest."""
        outer = self._undo
        undo = self._undo = []
        succeeded = trial()
        self._undo = outer
        if not succeeded:
            for step in reversed(undo):
                step()
        elif outer is not None:
            outer += undo
        return succeeded

    def grant(
        self,
        job: IdleJob,
        submitter: Submitter,
        offer: Offer,
        negotiating_group: GroupNode,
        gang: str | None = None,
        role: str | None = None,
    ) -> None:
        """Match a job to an offer: evict its victims, take the slot's resources and charge the submitter."""
        claims = [victim.claim for victim in offer.victims]
        for victim in offer.victims:
            claim = victim.claim
            eviction = Eviction(
                job=claim.job,
                slot=claim.slot,
                submitter=claim.submitter,
                by=job.id,
                reason=victim.cause,
                retires_at=claim.retires_at,
                by_submitter=submitter.name,
                rule=victim.rule,
                schedd=claim.schedd,
            )
            self.evict(claim, eviction)
        gpus: tuple[str, ...] = ()
        if offer.takes.get("gpus") and (offer.exact or self._slots.tracks_devices):
            gpus = devices.chosen(self._slots, self._slots.table.ad(offer.row), job.ad, offer.takes)
        self.occupy(offer.row, offer.takes, claims, gpus, exact=offer.exact)
        self.charge(submitter, offer.cost)
        self.count(offer.limits)
        grouped = bool(self._policy.groups)
        match = Match(
            job=job.id,
            slot=self._slots.names[offer.row],
            submitter=submitter.name,
            ad=job.ad,
            preempts=offer.preempts,
            gang=gang,
            role=role,
            schedd=job.schedd or None,
            takes=offer.takes,
            victims=tuple(map(attrgetter("slot"), claims)) if claims else (),
            cost=offer.cost,
            limits=dict(offer.limits) if offer.limits else {},
            group=submitter.group.name if grouped else None,
            negotiating_group=negotiating_group.name if grouped else None,
            numa_node=offer.numa_node,
            request=job.source,
            gpus=gpus,
        )
        self._append(self.matches, match)

    def evict(self, claim: SlotClaim, eviction: Eviction) -> None:
        if not self.displaced[claim.slot]:
            self.displace(claim)
            self._append(self.evictions, eviction)

    def displace(self, claim: SlotClaim) -> None:
        """Mark a claim as being evicted, without adding an eviction to the plan."""
        if self.displaced[claim.slot]:
            return
        self._set(self.displaced, claim.slot, True)
        self._add(self.leaving, claim.submitter, claim.weight)
        if claim.row is not None:
            self.withhold(claim.row)

    def occupy(
        self,
        row: int,
        takes: Resources,
        victims: Iterable[SlotClaim] = (),
        gpus: Sequence[str] = (),
        exact: bool = False,
    ) -> None:
        """Take resources, and the devices named in `gpus`, from a slot. The victims' resources are used
        first, and any excess stays unavailable.
        """
        self._note_change(row)
        if row in self._matches_left:
            self._add(self._matches_left, row, -1)
        if not self._slots.divisible[row] or self._matches_left.get(row, 1) <= 0:
            self.withhold(row)
        if not self._slots.divisible[row]:
            if not (exact and self._slots.partitionable[row]):
                return
            self._set(self.carved, row, True)
        for victim in victims:
            takes = {
                name: max(0, minus(amount, victim.resources.get(name, 0))) for name, amount in takes.items()
            }
        slots, table = self._slots, self._slots.table
        changes: Mapping[str, Amount | Expr] = carving.remainder(partial(slots.amount, row), takes)
        if gpus:
            changes = {**changes, **devices.without(table.ad(row), gpus)}
        self._update(row, changes)

    def reserve(self, active: ActiveReservation) -> None:
        """Put a reservation in force, in place of any that its holder has."""
        self._set_reservations({**self.reservations, active.reservation.key: active})

    def release(self, holder: GangKey) -> None:
        self._set_reservations({key: active for key, active in self.reservations.items() if key != holder})

    def reservation_of(self, submitter: Submitter) -> ActiveReservation | None:
        """The submitter's reservation. It may hold only one."""
        for active in self.reservations.values():
            if active.reservation.submitter == submitter.name:
                return active
        return None

    def charge(self, submitter: Submitter, weight: float) -> None:
        self._add(self.usage, submitter.name, weight)
        self._add(self.group_usage, submitter.group, weight)
        for group in submitter.group.lineage():
            self._add(self.subtree_usage, group, weight)

    def count(self, limits: Limits, times: float = 1) -> None:
        """Add to the use of concurrency limits."""
        for name, amount in limits.items():
            self._add(self.limit_use, name, amount * times)

    def limit_reached(self, limits: Limits) -> str | None:
        """The name of the first concurrency limit that these amounts would exceed, if any."""
        for name, amount in limits.items():
            if self.limit_use[name] + amount > self._policy.concurrency_limit(name) + TOLERANCE:
                return name
        return None

    def ceiling_room(self, submitter: Submitter) -> float:
        ceiling = submitter.account.ceiling
        return inf if ceiling is None or ceiling < 0 else max(0.0, ceiling - self.usage[submitter.name])

    def tightest_quota(self, group: GroupNode) -> tuple[float, GroupNode | None]:
        """The least unused quota, and its group, among this group and its ancestors that refuse surplus."""
        rooms = [
            (max(0.0, self.hard_quota(above) - self.subtree_usage[above]), above)
            for above in group.lineage()
            if not above.accept_surplus
        ]
        return min(rooms, key=lambda room: room[0], default=(inf, None))

    def quota_room(self, submitter: Submitter) -> float:
        """How much more weight the submitter's group may take. It is unlimited with autoregroup."""
        group = submitter.group
        return inf if group.autoregroup else self.tightest_quota(group)[0]

    def hard_quota(self, group: GroupNode) -> float:
        as_written = group.static_quota is not None and self._policy.negotiator_allow_quota_oversubscription
        return (group.static_quota or 0.0) if as_written else group.subtree_quota

    def matches_left(self, most: int) -> Rows:
        """How many more matches the pool can deliver to each slot."""
        counts = np.full(len(self._slots), most)
        counts[list(self._matches_left)] = np.clip(list(self._matches_left.values()), 0, most)
        return counts

    def withhold(self, row: int) -> None:
        """Take a slot off offer for the rest of the cycle."""
        self._note_change(row)
        self._set(self.taken, row, True)

    def reopen(self, row: int) -> None:
        """Count a match in a slot's `CurMatches`, and offer the slot again if the pool can deliver to it."""
        self._note_change(row)
        self._update(row, {"CurMatches": self._slots.table.ad(row).integer("CurMatches", 0) + 1})
        self._set(self.taken, row, self._matches_left.get(row, 1) <= 0)

    def _note_change(self, row: int) -> None:
        if self._undo is not None:
            self._undo.append(partial(self.changed_rows.append, row))
        self.changed_rows.append(row)

    def _update(self, row: int, changes: Mapping[str, Amount | Expr]) -> None:
        table = self._slots.table
        if self._undo is not None:
            before = {
                name: entry.expr if (entry := table.entry(row, name.lower())) else _UNSET for name in changes
            }
            self._undo.append(partial(table.update, row, before))
        table.update(row, changes)

    def _set_reservations(self, reservations: Mapping[GangKey, ActiveReservation]) -> None:
        if self._undo is not None:
            self._undo.append(partial(setattr, self, "reservations", self.reservations))
        self.reservations = reservations

    def _add(self, totals: dict[_K, float], key: _K, amount: float) -> None:
        if self._undo is not None:
            self._undo.append(partial(totals.__setitem__, key, totals[key]))
        totals[key] += amount

    def _set(self, flags: Mask | dict[str, bool], key: Any, value: bool) -> None:
        if self._undo is not None:
            self._undo.append(partial(flags.__setitem__, key, flags[key]))
        flags[key] = value

    def _append(self, items: list[_V], item: _V) -> None:
        if self._undo is not None:
            self._undo.append(items.pop)
        items.append(item)
