"""Compute the status page's figures from the latest cycle."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from classads.ad import ClassAd
from negotiator.model.plan import Plan, Reason, Share, Unmatched
from negotiator.model.slots import is_template, machine_of


class Owner(NamedTuple):
    name: str
    slots: int
    cpus: float
    share: Share | None


class Occupancy(NamedTuple):
    owners: list[Owner]  # the largest first
    cpus: float
    claimed_cpus: float
    claims: int
    machines: int


class Wait(NamedTuple):
    reason: Reason
    jobs: list[str]
    detail: str  # the explanation that most of the jobs have


def occupancy(slots: Sequence[ClassAd], plan: Plan) -> Occupancy:
    real = [slot for slot in slots if not is_template(slot)]
    held: dict[str, list[float]] = defaultdict(list)
    for slot in real:
        if user := slot.string("AccountingGroup") or slot.string("RemoteUser"):
            held[user].append(slot.number("Cpus", 1))
    shares = {share.submitter: share for share in plan.shares}
    names = {*held, *(name for name, share in shares.items() if share.idle_jobs)}
    owners = [Owner(name, len(held[name]), sum(held[name]), shares.get(name)) for name in names]
    # CPUs that are set aside for a pending match appear in no slot's `Cpus`, so the stated totals count too.
    stated = sum(
        slot.number("TotalSlotCpus", slot.number("Cpus", 1)) for slot in real if not slot.flag("DynamicSlot")
    )
    return Occupancy(
        sorted(owners, key=lambda owner: (-owner.cpus, owner.name)),
        max(sum(slot.number("Cpus", 1) for slot in real), stated),
        sum(owner.cpus for owner in owners),
        sum(owner.slots for owner in owners),
        len(set(map(machine_of, real))),
    )


def waits(waiting: Iterable[tuple[str, Unmatched]]) -> list[Wait]:
    """Group the waiting jobs by reason, the commonest reason first."""
    jobs: dict[Reason, list[str]] = defaultdict(list)
    details: dict[Reason, Counter[str]] = defaultdict(Counter)
    for job, why in waiting:
        jobs[why.reason].append(job)
        details[why.reason][why.detail] += 1
    rows = [Wait(reason, ids, details[reason].most_common(1)[0][0]) for reason, ids in jobs.items()]
    return sorted(rows, key=lambda row: (-len(row.jobs), row.reason))
