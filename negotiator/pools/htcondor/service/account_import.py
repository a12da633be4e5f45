"""Decides what our accounts become when somebody else has written the accountant log."""

from collections.abc import Mapping
from enum import Enum, auto

from attrs import evolve, field, frozen

from negotiator.cycle.accounting.priorities import aged
from negotiator.model.leases import lease_of, value_of, with_value
from negotiator.model.memory import Account, LeasedField
from negotiator.pools.htcondor.service.accountant_log import AccountantLog

Accounts = Mapping[str, Account]


@frozen
class Receipt:
    """The stored record of the last import. It is in the database, so a backup holds it with the accounts."""

    database_id: str = ""  # random; tells the logs that this database wrote from all others
    sha256: str = ""  # of the log that was imported
    accounts: Accounts = field(factory=dict)  # as that log had them
    is_shadow: bool = False  # the database holds only a shadow's copies of another negotiator's accounts


class Relation(Enum):
    """How a log stands to our accounts."""

    KNOWN = auto()  # we wrote it or have imported it, and nobody has written to it since
    OLDER = auto()
    CONTINUES_OURS = auto()  # it is newer, and began from all that we know
    DIVERGED = auto()  # it is newer, but lacks some of what we know


def last_update(accounts: Accounts) -> int:
    return max((account.updated_at or 0 for account in accounts.values()), default=0)


def relation_of(log: AccountantLog, ours: Accounts, writer: str) -> Relation:
    """`writer` is the name under which this daemon writes logs."""
    if not log.accounts or (log.written_by == writer and log.written_at == log.updated_at):
        return Relation.KNOWN
    if log.updated_at < last_update(ours):
        return Relation.OLDER
    return Relation.CONTINUES_OURS if log.written_at >= last_update(ours) else Relation.DIVERGED


def merged(ours: Accounts, log: AccountantLog, last_import: Accounts, half_life: float) -> dict[str, Account]:
    """Join two histories. Each account keeps the higher usage, and each setting that we changed since the
    last import.
    """
    accounts = {name: aged(_idle(account), log.updated_at, half_life) for name, account in ours.items()}
    for name, theirs in log.accounts.items():
        accounts[name] = (
            _joined(accounts[name], theirs, last_import.get(name, Account())) if name in ours else theirs
        )
    return accounts


def _idle(account: Account) -> Account:
    return evolve(account, usage=0.0, slots=0)


def _joined(ours: Account, theirs: Account, before: Account) -> Account:
    account = evolve(
        theirs,
        real_priority=max(ours.real_priority, theirs.real_priority),
        accumulated_usage=max(ours.accumulated_usage, theirs.accumulated_usage),
        slot_seconds=max(ours.accumulated_slots, theirs.accumulated_slots),
        first_used_at=min(filter(None, (ours.first_used_at, theirs.first_used_at)), default=None),
        last_used_at=max(filter(None, (ours.last_used_at, theirs.last_used_at)), default=None),
        leases=(),
    )
    for setting in LeasedField:
        source = theirs if value_of(ours, setting) == value_of(before, setting) else ours
        account = with_value(account, setting, value_of(source, setting))
        if lease := lease_of(source, setting):
            account = evolve(account, leases=(*account.leases, lease))
    return account
