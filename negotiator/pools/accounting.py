"""Turns accounts into the Accounting ads that `condor_userprio` reads."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from classads.ad import ClassAd
from classads.scalar import evaluate
from negotiator.cycle.accounting.priorities import priority_factor
from negotiator.model.jobs import ROOT_GROUP
from negotiator.model.leases import lease_of
from negotiator.model.memory import BEST_PRIORITY, Account, LeasedField
from negotiator.model.plan import GroupShare, Plan, Share
from policies.groups import GroupConfig
from policies.policy import Policy

SETTING_ATTRIBUTES = {
    LeasedField.FACTOR: "PriorityFactor",
    LeasedField.CEILING: "Ceiling",
    LeasedField.FLOOR: "Floor",
}
_LAST_SORT_KEY = 3.4e38


def accounting_ads(accounts: Mapping[str, Account], plan: Plan, policy: Policy) -> Iterator[ClassAd]:
    """Yield an ad for each submitter, then one for each group of the plan."""
    groups = _groups_by_key(policy)
    shares = {share.submitter: share for share in plan.shares}
    fractions = _fractions(plan.shares)
    for name in sorted((accounts.keys() | shares.keys()) - {share.group for share in plan.groups}):
        ad = _ad(name, accounts.get(name, Account()), _group_of(name, groups), plan, policy)
        ad |= {"SubmitterShare": fractions.get(name, 0.0), "SubmitterLimit": 0.0}
        if share := shares.get(name):
            ad |= {"SubmitterLimit": float(share.due), "IdleJobs": share.idle_jobs}
        yield ClassAd(ad)
    summed = group_accounts(accounts, policy)
    for group_share in plan.groups:
        name, group = group_share.group, groups.get(group_share.group.lower())
        ad = _ad(name, accounts.get(name) or summed.get(name, Account()), group, plan, policy)
        below = (other.usage for other in plan.groups if name in lineage(other.group)[: -1 if group else 1])
        ad |= {
            "WeightedResourcesUsed": float(group_share.usage),
            "HierWeightedResourcesUsed": float(sum(below)),
        }
        yield ClassAd(ad | _quotas(group_share, group, policy))


def group_accounts(accounts: Mapping[str, Account], policy: Policy) -> dict[str, Account]:
    """Return an account for each group, summed from those of its own submitters."""
    groups = _groups_by_key(policy)
    members: dict[str, list[Account]] = defaultdict(list)
    for name, account in accounts.items():
        if name != ROOT_GROUP and name.lower() not in groups:
            group = _group_of(name, groups)
            members[group.name if group else ROOT_GROUP].append(account)
    return {name: _summed(listed) for name, listed in members.items()}


def lineage(group: str) -> list[str]:
    """Return the names of a group and of those above it, upwards to the root."""
    parts = [] if group == ROOT_GROUP else group.split(".")
    return [*(".".join(parts[:end]) for end in range(len(parts), 0, -1)), ROOT_GROUP]


def _summed(members: list[Account]) -> Account:
    return Account(
        real_priority=BEST_PRIORITY + sum(member.real_priority - BEST_PRIORITY for member in members),
        usage=sum(member.usage for member in members),
        accumulated_usage=sum(member.accumulated_usage for member in members),
        first_used_at=min(filter(None, (member.first_used_at for member in members)), default=None),
        last_used_at=max(filter(None, (member.last_used_at for member in members)), default=None),
        slots=sum(member.slots for member in members),
        slot_seconds=sum(member.accumulated_slots for member in members),
    )


def _fractions(shares: tuple[Share, ...]) -> dict[str, float]:
    """Return each active submitter's fraction of its group, by priority alone."""
    active = [share for share in shares if share.priority > 0 and (share.usage or share.idle_jobs)]
    totals: dict[str | None, float] = defaultdict(float)
    for share in active:
        totals[share.group] += 1 / share.priority
    return {share.submitter: 1 / share.priority / (totals[share.group] or 1) for share in active}


def _groups_by_key(policy: Policy) -> dict[str, GroupConfig]:
    return {group.name.lower(): group for group in policy.groups}


def _group_of(submitter: str, groups: Mapping[str, GroupConfig]) -> GroupConfig | None:
    name = (submitter.rpartition("@")[0] or submitter).lower()
    while name := name.rpartition(".")[0]:
        if name in groups:
            return groups[name]
    return None


def _ad(
    name: str, account: Account, group: GroupConfig | None, plan: Plan, policy: Policy
) -> dict[str, object]:
    factor = priority_factor(name, account, group.prio_factor if group else None, policy)
    leases = {attribute: lease_of(account, setting) for setting, attribute in SETTING_ATTRIBUTES.items()}
    return {
        "MyType": "Accounting",
        "Name": name,
        "IsAccountingGroup": False,
        "AccountingGroup": group.name if group else ROOT_GROUP,
        "Priority": float(account.real_priority * factor),
        "PriorityFactor": float(factor),
        "Ceiling": -1 if account.ceiling is None else _plain(account.ceiling),
        "Floor": _plain(account.floor),
        "ResourcesUsed": account.slots or round(account.usage),  # version 0.1.0 stores no count of slots
        "WeightedResourcesUsed": float(account.usage),
        "AccumulatedUsage": float(account.accumulated_slots),
        "WeightedAccumulatedUsage": float(account.accumulated_usage),
        "BeginUsageTime": account.first_used_at or 0,
        "LastUsageTime": account.last_used_at or 0,
        "LastUpdate": plan.now or account.updated_at or 0,
        **{f"{attribute}LeaseExpiration": lease.expires_at for attribute, lease in leases.items() if lease},
    }


def _quotas(share: GroupShare, group: GroupConfig | None, policy: Policy) -> dict[str, object]:
    figures = {
        "AccountingGroup": share.group,
        "GroupQuota": share.quota,
        "GroupResourcesAllocated": share.allocation,
        "GroupResourcesInUse": share.usage,
    }
    sort_key = evaluate(policy.group_sort_expr, ClassAd(figures))
    return {
        "IsAccountingGroup": True,
        "ConfigQuota": float((group.quota or group.dynamic_quota or 0) if group else 0),
        "EffectiveQuota": float(share.quota),
        "SubtreeQuota": float(share.subtree_quota),
        "Requested": float(share.demand),
        "SurplusPolicy": _surplus_policy(group),
        "GroupSortKey": float(sort_key) if isinstance(sort_key, int | float) else _LAST_SORT_KEY,
    }


def _surplus_policy(group: GroupConfig | None) -> str:
    if group is None:
        return "byquota"
    if group.autoregroup:
        return "regroup"
    return "byquota" if group.accept_surplus else "no"


def _plain(number: float) -> float:
    return int(number) if number == int(number) else number
