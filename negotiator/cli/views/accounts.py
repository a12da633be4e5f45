"""The tables of `userprio`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from classads.ad import ClassAd
from negotiator.cli.views.table import TableColumn, aligned, right
from negotiator.cli.views.times import elapsed, moment
from negotiator.model.jobs import ROOT_GROUP

_LONG_DATE = "%m/%d/%Y %H:%M"


class _AccountColumn(NamedTuple):
    column: TableColumn
    cell: Callable[[ClassAd], str]
    for_groups: bool = True
    for_users: bool = True
    total: Callable[[Sequence[ClassAd]], str] = lambda users: ""


def is_group(account: ClassAd) -> bool:
    return account.flag("IsAccountingGroup")


def is_named(account: ClassAd, names: Sequence[str]) -> bool:
    """Whether a submitter is one of these, with or without its domain. No names means everyone."""
    return not names or _name(account) in names or _name(account).partition("@")[0] in names


def priorities_table(accounts: Sequence[ClassAd], *, everything: bool) -> list[str]:
    """Submitters, the best priority first; each under its group, where there are groups."""
    users = sorted(
        (ad for ad in accounts if not is_group(ad)), key=lambda ad: (ad.number("Priority", 0), _name(ad))
    )
    groups = sorted(filter(is_group, accounts), key=_negotiation_order)
    fields = _ALL_FIELDS if everything else _USUAL_FIELDS
    if all(_name(group) == ROOT_GROUP for group in groups):
        lines = [(_name(user), user) for user in users]
        return _table(
            TableColumn("\nUser Name", 18), [field for field in fields if field.for_users], lines, accounts
        )
    lines = []
    known = {_name(group) for group in groups}
    for group in groups:
        members = [user for user in users if _group_of(user) == _name(group)]
        lines.append((_name(group), group))
        lines += [(f"  {_name(user).removeprefix(_name(group) + '.')}", user) for user in members]
    lines += [(_name(user), user) for user in users if _group_of(user) not in known]
    return _table(TableColumn("Group\n  User Name", 22), fields, lines, accounts)


def quotas_table(accounts: Sequence[ClassAd]) -> list[str]:
    lines = [(_name(group), group) for group in sorted(filter(is_group, accounts), key=_name)]
    fields = [field for field in _ALL_FIELDS if not field.for_users]
    return _table(TableColumn("Group\nName", 22), fields, lines, accounts)


def _table(
    names: TableColumn,
    fields: Sequence[_AccountColumn],
    lines: Sequence[tuple[str, ClassAd]],
    accounts: Sequence[ClassAd],
) -> list[str]:
    def cell(field: _AccountColumn, account: ClassAd) -> str:
        return field.cell(account) if (field.for_groups if is_group(account) else field.for_users) else ""

    users = [account for account in accounts if not is_group(account)]
    rows = [[label, *(cell(field, account) for field in fields)] for label, account in lines]
    rows.append([f"Number of users: {len(users)}", *(field.total(users) for field in fields)])
    upper, lower, *body, footer = aligned([names, *(field.column for field in fields)], rows)
    rule = ["-" * len(heading) for heading in upper]
    updated = max((account.number("LastUpdate", 0) for account in accounts), default=0)
    text = [" ".join(row).rstrip() for row in (upper, lower, rule, *body, rule, footer)]
    return [f"Last Priority Update: {moment(updated) or 'never'}", *text]


def _name(account: ClassAd) -> str:
    return account.string("Name", "")


def _group_of(user: ClassAd) -> str:
    return user.string("AccountingGroup", ROOT_GROUP)


def _negotiation_order(group: ClassAd) -> tuple[bool, float, str]:
    return _name(group) == ROOT_GROUP, group.number("GroupSortKey", 0), _name(group)


def _decimal(name: str) -> Callable[[ClassAd], str]:
    return lambda account: f"{account.number(name, 0):.2f}"


def _bound(name: str, unset: int) -> Callable[[ClassAd], str]:
    return lambda account: f"{account.number(name):.2f}" if account.number(name, unset) > unset else ""


def _date(name: str) -> Callable[[ClassAd], str]:
    return lambda account: moment(account.number(name), _LONG_DATE)


def _real_priority(account: ClassAd) -> str:
    return f"{account.number('Priority', 0) / (account.number('PriorityFactor') or 1):.2f}"


def _surplus(group: ClassAd) -> str:
    policy = "yes" if _name(group) == ROOT_GROUP else group.string("SurplusPolicy", "")
    return {"byquota": "ByQuota", "regroup": "Regroup"}.get(policy, policy)


def _in_use(accounts: Sequence[ClassAd]) -> str:
    return f"{sum(account.number('WeightedResourcesUsed', 0) for account in accounts):.0f}"


def _hours_used(accounts: Sequence[ClassAd]) -> str:
    return f"{sum(account.number('WeightedAccumulatedUsage', 0) for account in accounts) / 3600:.2f}"


def _time_since_use(account: ClassAd) -> str:
    if account.number("WeightedResourcesUsed"):
        return "<now>"
    last = account.number("LastUsageTime")
    return elapsed(account.number("LastUpdate", last) - last).rpartition(":")[0] if last else ""


def _requested(group: ClassAd) -> str:
    return f"{group.number('Requested', 0):.0f}"


_EFFECTIVE_QUOTA = _AccountColumn(right("Effective\nQuota  "), _decimal("EffectiveQuota"), for_users=False)
_SUBTREE_QUOTA = _AccountColumn(right("Subtree \nQuota  ", 9), _decimal("SubtreeQuota"), for_users=False)
_REAL_PRIORITY = _AccountColumn(right("Real  \nPriority"), _real_priority)
_FIRST_USE = _AccountColumn(right("Usage      \nStart Time   ", 16), _date("BeginUsageTime"))
_LAST_USE = _AccountColumn(right("Last      \nUsage Time   ", 16), _date("LastUsageTime"))
_ALL_FIELDS = (
    _EFFECTIVE_QUOTA,
    _AccountColumn(right("Config  \nQuota  ", 9), _decimal("ConfigQuota"), for_users=False),
    _AccountColumn(TableColumn("  Use\nSurplus"), _surplus, for_users=False),
    _SUBTREE_QUOTA,
    _AccountColumn(right("Effective  \nPriority  ", 12), _decimal("Priority"), for_groups=False),
    _REAL_PRIORITY,
    _AccountColumn(right("Priority \nFactor  "), _decimal("PriorityFactor")),
    _AccountColumn(right("Wghted\nIn Use"), lambda account: _in_use([account]), total=_in_use),
    _AccountColumn(
        right("Total Usage \n(wghted-hrs)"), lambda account: _hours_used([account]), total=_hours_used
    ),
    _FIRST_USE,
    _LAST_USE,
    _AccountColumn(right("Time Since\nLast Usage"), _time_since_use),
    _AccountColumn(right("Weighted \nRequested ", 10), _requested, for_users=False),
    _AccountColumn(right("Submitter\nFloor  "), _bound("Floor", 0), for_groups=False),
    _AccountColumn(right("Submitter\nCeiling "), _bound("Ceiling", -1), for_groups=False),
)
_DETAILS = (_EFFECTIVE_QUOTA, _SUBTREE_QUOTA, _REAL_PRIORITY, _FIRST_USE, _LAST_USE)
_USUAL_FIELDS = tuple(field for field in _ALL_FIELDS if field not in _DETAILS)
