"""`GUEST_MIN_SHARE`: a part of the pool from which a sponsor's jobs may not evict guests."""

from collections.abc import Sequence
from functools import cached_property

from classads.ad import ClassAd
from negotiator.cycle.arrays import TOLERANCE, Mask, Reads
from negotiator.cycle.slots.offers import Victim
from negotiator.cycle.state.guards.guard import Guard, Shielded
from negotiator.model.plan import Cause, Reason, Why
from policies.policy import Policy


class GuestsShare(Guard):
    """Keeps the guests' share. A guest is a job that its slot ranks at zero or less."""

    @staticmethod
    def is_on(policy: Policy) -> bool:
        return bool(policy.guest_min_share)

    def lacking(self) -> float:
        """The weight by which the guests are below their share. It is negative if they are above it."""
        return self._due - self._held()

    def shield(self, job: ClassAd, claims: Mask, reads: Reads) -> Shielded | None:
        if not self._due:
            return None
        is_sponsor = self.slots.ranks_for(job, reads) > 0
        shielded = claims & self._guests & is_sponsor & (self.slots.weight > TOLERANCE - self.lacking())
        return Shielded(shielded, self._why()) if shielded.any() else None

    def objection(self, victims: Sequence[Victim]) -> Why | None:
        rows = [victim.claim.row for victim in victims if victim.claim.row is not None]
        unlisted = [victim.claim for victim in victims if victim.claim.row is None]
        by_rank = any(victim.cause is Cause.RANK for victim in victims)
        if not (self._due and by_rank and (unlisted or self._guests[rows].any())):
            return None
        staying = self._guests & ~self.context.lost_with(victims) & ~self.ledger.taken
        left = self.slots.weight[staying].sum() - sum(claim.weight for claim in unlisted)
        return self._why() if left < self._due - TOLERANCE else None

    @property
    def _due(self) -> float:
        return self.policy.guest_min_share * self.context.pool_weight

    @cached_property
    def _guests(self) -> Mask:
        return self.slots.claimed & (self.slots.current_ranks() <= 0)

    def _held(self) -> float:
        """The weight of the guests' claims that are not being evicted."""
        return float(self.slots.weight[self._guests & ~self.ledger.taken].sum())

    def _why(self) -> Why:
        return Why(
            Reason.RESERVED,
            f"It could preempt a guest, but GUEST_MIN_SHARE keeps {self._due:g} for guests,"
            f" and they hold {self._held():g}.",
        )
