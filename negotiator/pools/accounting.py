"""Accounts as the Accounting ads that `condor_userprio` reads."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from classads.ad import ClassAd
from negotiator.cycle.accounting.priorities import priority_factor
from negotiator.model.jobs import ROOT_GROUP
from negotiator.model.memory import Account
from negotiator.model.plan import GroupShare, Plan
from policies.groups import GroupConfig
from policies.policy import Policy


def accounting_ads(accounts: Mapping[str, Account], plan: Plan, policy: Policy) -> Iterator[ClassAd]:
    """An ad for each submitter, then one for each group."""
    groups = {group.name.lower(): group for group in policy.groups}
    shares = {share.submitter: share for share in plan.shares}
    group_names = {share.group for share in plan.groups}
    members: dict[GroupConfig | None, list[Account]] = defaultdict(list)
    for name in sorted((accounts.keys() | shares.keys()) - group_names):
        group, share = _group_of(name, groups), shares.get(name)
        members[group].append(account := accounts.get(name, Account()))
        ad = _ad(name, account, group, plan, policy)
        yield ad.updated({"SubmitterLimit": float(share.due), "IdleJobs": share.idle_jobs}) if share else ad
    for standing in plan.groups:
        name = standing.group
        group = groups.get(name.lower())
        account = accounts.get(name) or _pooled(members[group], standing.usage)
        yield _ad(name, account, group, plan, policy).updated(_quotas(standing, group))


def _pooled(members: list[Account], usage: float) -> Account:
    """A group's history is that of its submitters. Without one, `condor_userprio` takes it for inactive."""
    return Account(
        usage=usage,
        accumulated_usage=sum(member.accumulated_usage for member in members),
        first_used_at=min(filter(None, (member.first_used_at for member in members)), default=None),
        last_used_at=max(filter(None, (member.last_used_at for member in members)), default=None),
    )


def _group_of(submitter: str, groups: Mapping[str, GroupConfig]) -> GroupConfig | None:
    name = submitter.partition("@")[0].lower()
    while name := name.rpartition(".")[0]:
        if name in groups:
            return groups[name]
    return None


def _ad(name: str, account: Account, group: GroupConfig | None, plan: Plan, policy: Policy) -> ClassAd:
    factor = priority_factor(name, account, group.prio_factor if group else None, policy)
    return ClassAd(
        {
            "MyType": "Accounting",
            "Name": name,
            "IsAccountingGroup": False,
            "AccountingGroup": group.name if group else ROOT_GROUP,
            "Priority": float(account.real_priority * factor),
            "PriorityFactor": float(factor),
            "Ceiling": -1 if account.ceiling is None else _plain(account.ceiling),
            "Floor": _plain(account.floor),
            "ResourcesUsed": round(account.usage),
            "WeightedResourcesUsed": float(account.usage),
            "AccumulatedUsage": float(account.accumulated_usage),
            "WeightedAccumulatedUsage": float(account.accumulated_usage),
            "BeginUsageTime": account.first_used_at or 0,
            "LastUsageTime": account.last_used_at or 0,
            "LastUpdate": plan.now or account.updated_at or 0,
        }
    )


def _quotas(standing: GroupShare, group: GroupConfig | None) -> dict[str, object]:
    return {
        "IsAccountingGroup": True,
        "ConfigQuota": float((group.quota or group.dynamic_quota or 0) if group else 0),
        "EffectiveQuota": float(standing.quota),
        "SubtreeQuota": float(standing.subtree_quota),
        "Requested": float(standing.demand),
        "SurplusPolicy": _surplus_policy(group),
    }


def _surplus_policy(group: GroupConfig | None) -> str:
    if group is None:
        return "yes"
    if group.autoregroup:
        return "regroup"
    return "byquota" if group.accept_surplus else "no"


def _plain(number: float) -> float:
    return int(number) if number == int(number) else number
