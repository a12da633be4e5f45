"""Finds what the passing of time alone can change for idle jobs, so that a cycle can run just then."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from classads.ad import ClassAd
from classads.nodes import Expr
from classads.parser import parse
from classads.scalar import NamesRead, evaluate
from classads.values import is_true
from negotiator.cycle.preemption.rules import RANKS_HIGHER
from negotiator.cycle.slots.requirements import requirements_of
from negotiator.cycle.state.guards import guard_deadlines, has_guards
from negotiator.model.memory import Memory
from negotiator.pools.startd.state import Claim, Slot
from policies.policy import Policy

OPEN = parse(f"(isUndefined(MY.RemoteUser) || ({RANKS_HIGHER}) =?= true) && MY.Requirements")
"""Whether a slot accepts a job, and is idle or ranks it above its present job."""


def deadlines(memory: Memory, claims: Collection[Claim], policy: Policy) -> Iterator[int]:
    """The times at which a retirement, a guard's protection or a reservation ends."""
    yield from {claim.terms.retires_at for claim in claims if claim.terms.retires_at > claim.started_at}
    if has_guards(policy):
        yield from guard_deadlines(memory, {claim.job: claim.started_at for claim in claims}, policy)
    for reservation in memory.reservations:
        yield reservation.since + policy.reservation_max_time
        yield reservation.starts_by or 0
        yield reservation.pauses_at or 0
    yield from (record.reserves_after for record in memory.gangs)


def offers(
    ads: Iterable[ClassAd], slots: Mapping[str, Slot], memory: Memory | None, policy: Policy
) -> Iterator[ClassAd]:
    """Yield the slots that may come to accept a job, as a cycle sees them.

    Under `ALLOW_PSLOT_PREEMPTION`, a partitionable slot is also yielded as it would be with all its claims
    evicted. Without a `memory` the ads lack `RoomFreedAt`.
    """
    freed_at = dict(zip(memory.free_room.slots, memory.free_room.freed_at, strict=True)) if memory else {}
    for ad in filter(_may_open, ads):
        name = ad.string("Name", "")
        ad = ad.updated({"RoomFreedAt": freed_at.get(name)}) if memory else ad
        yield ad
        if policy.allow_pslot_preemption and (slot := slots.get(name)) and slot.partitionable and slot.claims:
            weakest = min(claim.rank for claim in slot.claims)
            yield ad.updated({**slot.total, "RemoteUser": "", "CurrentRank": weakest})


def _may_open(slot: ClassAd) -> bool:
    """False for a claimed slot that ranks all jobs alike, since `OPEN` is never true of it."""
    if slot.entry("remoteuser") is None:
        return True
    rank, current = slot.entry("rank"), slot.entry("currentrank")
    return rank is not None and (rank.value is None or current is None or rank.value != current.value)


def would_match(slot: ClassAd, job: ClassAd, now: int, reads: NamesRead | None = None) -> bool:
    """Whether the job and slot match, and the slot is idle or ranks the job above its present one."""

    def holds(expr: Expr, my: ClassAd, target: ClassAd) -> bool:
        return is_true(evaluate(expr, my, target, now, reads=reads))

    return holds(OPEN, slot, job) and holds(requirements_of(job), job, slot)
