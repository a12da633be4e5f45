"""Reads and writes the text of `Accountantnew.log`, the transaction log of condor_negotiator's accounts."""

import math
from collections.abc import Iterator, Mapping

from attrs import evolve, frozen

from classads.errors import InputError
from negotiator.model.leases import lease_of, value_of, with_value
from negotiator.model.memory import BEST_PRIORITY, Account, Lease, LeasedField
from negotiator.pools.accounting import SETTING_ATTRIBUTES

_CREATE, _DESTROY, _SET, _DELETE, _BEGIN, _END, _SEQUENCE = (str(number) for number in range(101, 108))
_WORDS = {_CREATE: 2, _DESTROY: 2, _SET: 4, _DELETE: 3, _BEGIN: 1, _END: 1, _SEQUENCE: 1}
_HEADER, _CUSTOMER, _RESOURCE = "Accountant.", "Customer.", "Resource."
_MAX_INTEGER = 2**31 - 1

_Record = dict[str, str]


@frozen
class AccountantLog:
    """What a log holds.

    `written_by` and `written_at` are set if one of our daemons wrote it. condor_negotiator keeps both when it
    goes on from such a log, and moves `updated_at` on.
    """

    accounts: Mapping[str, Account]
    updated_at: int
    written_by: str = ""
    written_at: int = 0


def read_log(text: str, source: str) -> AccountantLog:
    """Replay a log. Groups' records are left out, because we sum them from their members'."""
    records: dict[str, _Record] = {}
    for operation, key, *rest in _committed(text, source):
        if operation == _DESTROY:
            records.pop(key, None)
        elif operation == _CREATE:
            records.setdefault(key, {})
        elif operation == _SET:
            records.setdefault(key, {})[rest[0].lower()] = rest[1]
        else:
            records.get(key, {}).pop(rest[0].lower(), None)
    header = records.get(_HEADER, {})
    updated_at = int(_number(header, "LastUpdateTime"))
    submitters = [key for key in records if key.startswith(_CUSTOMER) and "@" in key]
    return AccountantLog(
        {key.removeprefix(_CUSTOMER): _account(records[key], updated_at or None) for key in submitters},
        updated_at,
        header.get("writtenby", "").strip().strip('"'),
        int(_number(header, "WrittenAt")),
    )


def log_text(log: AccountantLog) -> str:
    """Return the log's text. An account whose name the format cannot hold is left out."""
    header = {
        "LastUpdateTime": log.updated_at,
        "WrittenBy": f'"{log.written_by}"',
        "WrittenAt": log.written_at,
    }
    lines = [f"{_SEQUENCE} 1 CreationTimestamp {log.updated_at}", *_lines(_HEADER, header)]
    for name, account in log.accounts.items():
        if not is_writable_name(name):
            continue
        lines += _lines(_CUSTOMER + name, _customer(account))
        if account.usage and "@" in name:
            # One record stands for all the submitter's slots. condor_negotiator charges it until its first
            # cycle, and then replaces it with the slots that it finds.
            held = {
                "RemoteUser": f'"{name}"',
                "SlotWeight": float(account.usage),
                "StartTime": log.updated_at,
            }
            lines += _lines(f"{_RESOURCE}slots-of-{name}", held)
    return "\n".join([*lines, ""])


def is_writable_name(name: str) -> bool:
    return name.isprintable() and not any(character in name for character in ' "\\')


def _lines(key: str, record: Mapping[str, object]) -> list[str]:
    return [f"{_CREATE} {key} * *", *(f"{_SET} {key} {name} {value}" for name, value in record.items())]


def _customer(account: Account) -> dict[str, float]:
    record: dict[str, float] = {
        "Priority": float(account.real_priority),
        "ResourcesUsed": account.slots,
        "WeightedResourcesUsed": float(account.usage),
        "AccumulatedUsage": float(account.accumulated_slots),
        "WeightedAccumulatedUsage": float(account.accumulated_usage),
        "BeginUsageTime": account.first_used_at or 0,
        "LastUsageTime": account.last_used_at or 0,
    }
    for setting, name in SETTING_ATTRIBUTES.items():
        if (value := value_of(account, setting)) != value_of(Account(), setting):
            record[name] = _stored(setting, value)
        if lease := lease_of(account, setting):
            record[f"{name}LeaseExpiration"] = lease.expires_at
            record[f"{name}PreLeaseValue"] = _stored(setting, lease.earlier_value)
    return record


def _stored(setting: LeasedField, value: float | None) -> float:
    """To HTCondor a factor of 0 and a ceiling of -1 are unset, and ceilings and floors are integers."""
    if setting is LeasedField.FACTOR:
        return float(value or 0)
    return -1 if value is None else int(min(value, _MAX_INTEGER))


def _committed(text: str, source: str) -> Iterator[list[str]]:
    """Yield the changes, less what a crash cut short: an open transaction, or a last line with no end."""
    transaction: list[list[str]] | None = None
    for number, line in enumerate(text.split("\n")[:-1], 1):
        words = line.split(None, 3)
        if not words or words[0] == _SEQUENCE:
            continue
        if len(words) < _WORDS.get(words[0], math.inf):
            raise InputError(
                "this is no line of an accountant log",
                file=source,
                line=number,
                source_line=line,
                fix="put a sound copy in its place, or move it away to import nothing",
            )
        if words[0] in (_BEGIN, _END):
            yield from transaction or () if words[0] == _END else ()
            transaction = [] if words[0] == _BEGIN else None
        elif transaction is None:
            yield words
        else:
            transaction.append(words)


def _account(record: _Record, updated_at: int | None) -> Account:
    unweighted = _number(record, "AccumulatedUsage")
    weighted = _number(record, "WeightedAccumulatedUsage", unweighted)
    account = Account(
        real_priority=max(BEST_PRIORITY, _number(record, "Priority")),
        usage=max(0.0, _number(record, "WeightedResourcesUsed")),
        accumulated_usage=weighted,
        updated_at=updated_at,
        first_used_at=int(_number(record, "BeginUsageTime")) or None,
        last_used_at=int(_number(record, "LastUsageTime")) or None,
        slots=max(0, int(_number(record, "ResourcesUsed"))),
        slot_seconds=unweighted or None,
    )
    for setting, name in SETTING_ATTRIBUTES.items():
        account = with_value(account, setting, _number(record, name, -1))
        if (expires_at := int(_number(record, f"{name}LeaseExpiration"))) > 0:
            earlier = with_value(account, setting, _number(record, f"{name}PreLeaseValue", -1))
            lease = Lease(setting, expires_at, value_of(earlier, setting))
            account = evolve(account, leases=(*account.leases, lease))
    return account


def _number(record: _Record, name: str, default: float = 0.0) -> float:
    try:
        number = float(record[name.lower()])
    except (KeyError, ValueError):
        return default
    return number if math.isfinite(number) else default
