"""Negotiate for each accounting group in turn, in rounds that pass unused quota to other groups."""

from math import inf, trunc

from classads.ad import ClassAd
from negotiator.cycle.accounting.groups import (
    GroupNode,
    allocate,
    allocate_whole_slots,
    assign_quotas,
    divide,
)
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import TOLERANCE
from negotiator.cycle.fair_share.base_turn import NewTurn
from negotiator.cycle.fair_share.pies import Pie, share_out
from negotiator.cycle.state.base import BaseCycle


def size_shares(cycle: BaseCycle) -> None:
    """Compute each group's quota, demand and allocation, and each submitter's share."""
    policy = cycle.policy
    oversubscribe = policy.negotiator_allow_quota_oversubscription and not policy.corrections.true_quotas
    assign_quotas(cycle.root, cycle.total_quota(), oversubscribe)
    members = members_by_group(cycle)
    demands = {submitter: _demand(cycle, submitter) for submitter in cycle.submitters.values()}
    for group, submitters in members.items():
        group.demand = sum(demands[submitter] for submitter in submitters)
    _allocate(cycle)
    for group, submitters in members.items():
        weights = [1 / submitter.priority for submitter in submitters]
        wants = [
            min(demands[each], cycle.ledger.usage[each.name] + cycle.ledger.ceiling_room(each))
            for each in submitters
        ]
        for submitter, due in zip(submitters, divide(group.allocation, weights, wants), strict=True):
            submitter.due = due


def members_by_group(cycle: BaseCycle) -> dict[GroupNode, list[Submitter]]:
    members: dict[GroupNode, list[Submitter]] = {group: [] for group in cycle.root.subtree()}
    for submitter in cycle.submitters.in_order():
        members[submitter.group].append(submitter)
    return members


def negotiate_groups(cycle: BaseCycle, new_turn: NewTurn) -> None:
    root, members = cycle.root, members_by_group(cycle)
    if not root.children:
        share_out(cycle, Pie(new_turn, root), members[root])
        return
    members[root] += [
        each for group in members if group.parent and group.autoregroup for each in members[group]
    ]
    demands = {group: group.demand for group in members}
    usage = cycle.ledger.group_usage
    for _ in range(cycle.policy.group_quota_max_allocation_rounds):
        _allocate(cycle)
        if root.autoregroup:
            root.quota = root.allocation = cycle.total_quota()
        _round(cycle, new_turn, members)
        short = [group for group in members if usage[group] < group.allocation]
        if not short:
            break
        for group in short:
            group.demand = usage[group]
    for group, demand in demands.items():
        group.demand = demand


def _demand(cycle: BaseCycle, submitter: Submitter) -> float:
    if cycle.policy.negotiator_use_weighted_demand:
        return cycle.ledger.usage[submitter.name] + submitter.idle_weight
    return cycle.claim_counts[submitter.name] + submitter.idle_jobs


def _allocate(cycle: BaseCycle) -> None:
    allocate(cycle.root)
    if not cycle.policy.negotiator_use_slot_weights:
        allocate_whole_slots(cycle.root, cycle.snapshot.memory.groups_served_at)


def _round(cycle: BaseCycle, new_turn: NewTurn, members: dict[GroupNode, list[Submitter]]) -> None:
    """Bring each group up to its allocation, in steps of `GROUP_QUOTA_ROUND_ROBIN_RATE`."""
    policy, root = cycle.policy, cycle.root
    usage = {group: cycle.ledger.group_usage[group] for group in members}
    surplus = policy.group_accept_surplus or any(group.accept_surplus for group in members if group.parent)
    widest = max(0.0, *((group.allocation if surplus else group.quota) - usage[group] for group in members))
    order = sorted(members, key=lambda group: (root.autoregroup and group is root, _sort_key(cycle, group)))
    step = 0.0
    while True:
        step = min(step + policy.group_quota_round_robin_rate, widest)
        for group in order:
            served = usage[group] >= group.allocation and not policy.negotiator_consider_preemption
            if group.allocation > 0 and members[group] and not served:
                quota = _quota_so_far(cycle, group, usage[group], step / widest if widest else None)
                share_out(
                    cycle,
                    Pie(new_turn, group, quota, capped=not (group is root and root.autoregroup)),
                    members[group],
                )
        if step >= widest:
            return


def _quota_so_far(cycle: BaseCycle, group: GroupNode, usage: float, progress: float | None) -> float:
    """The weight that a group may hold once the fraction `progress` of a round is done.

    `progress` is None if every group already holds its allocation.
    """
    target = max(group.allocation, group.quota)
    if progress is None:
        if target > usage and not cycle.policy.corrections.true_quotas:
            return 0  # HTCondor divides zero by zero here
        progress = 1.0
    more = (target - usage) * progress if target > usage else target - usage
    if cycle.policy.negotiator_strict_enforce_quota:
        more = min(more, cycle.ledger.tightest_quota(group)[0])
    return trunc(usage + more + (TOLERANCE if cycle.policy.corrections.true_quotas else 0.0))


def _sort_key(cycle: BaseCycle, group: GroupNode) -> float:
    ad = ClassAd(
        {
            "AccountingGroup": group.name,
            "GroupQuota": group.quota,
            "GroupResourcesAllocated": group.allocation,
            "GroupResourcesInUse": cycle.ledger.group_usage[group],
        }
    )
    key = cycle.slots.evaluate(cycle.policy.group_sort_expr, ad)
    return key if isinstance(key, int | float) else inf
