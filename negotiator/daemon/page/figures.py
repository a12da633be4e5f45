"""Compute the status page's figures from the latest cycle."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from negotiator.daemon.page.resources import ResourceTotals, SlotSizes
from negotiator.model.plan import Plan, Reason, Share, Unmatched
from negotiator.model.slots import is_template, machine_of, user_running_on
from negotiator.model.snapshot import Snapshot


class OwnerShare(NamedTuple):
    name: str
    slots: int
    held: ResourceTotals
    share: Share | None


class Occupancy(NamedTuple):
    owners: list[OwnerShare]  # the largest first
    total: ResourceTotals
    claimed: ResourceTotals
    binding: str | None  # the resource that the waiting jobs are short of
    running: int
    machines: int


class Wait(NamedTuple):
    reason: Reason
    jobs: list[str]
    detail: str  # the explanation that most of the jobs have


def occupancy(snapshot: Snapshot, plan: Plan) -> Occupancy:
    real = [slot for slot in snapshot.slots if not is_template(slot)]
    held: dict[str, list[ResourceTotals]] = defaultdict(list)
    for slot in real:
        if user := slot.string("AccountingGroup") or slot.string("RemoteUser"):
            held[user].append(ResourceTotals.of(slot))
    shares = {share.submitter: share for share in plan.shares}
    names = {*held, *(name for name, share in shares.items() if share.idle_jobs)}
    owners = [
        OwnerShare(name, len(held[name]), ResourceTotals.sum_of(held[name]), shares.get(name))
        for name in names
    ]
    capacity = SlotSizes(real)
    return Occupancy(
        sorted(owners, key=lambda owner: (-owner.held.cpus, owner.name)),
        capacity.total,
        ResourceTotals.sum_of([owner.held for owner in owners]),
        capacity.binding(snapshot),
        sum(map(bool, map(user_running_on, real))),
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
