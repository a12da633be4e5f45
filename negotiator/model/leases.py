"""Leases: a factor, ceiling or floor that an administrator sets for a limited time."""

from attrs import evolve

from classads.errors import InputError
from negotiator.model.memory import Account, Lease, LeasedField


def leased(account: Account, setting: LeasedField, value: float | None, seconds: int, now: int) -> Account:
    """Return the account with `value` for that long. Raises `InputError` if the setting is already leased."""
    if seconds <= 0:
        raise InputError("the duration of a lease must be positive")
    account = without_expired_leases(account, now)
    if lease := lease_of(account, setting):
        raise InputError(f"a {setting} lease is already in effect, for {lease.expires_at - now} s more")
    lease = Lease(setting, now + seconds, value_of(account, setting))
    return evolve(with_value(account, setting, value), leases=(*account.leases, lease))


def cancelled(account: Account, setting: LeasedField) -> Account:
    """Return the account as it was before the lease. Raises `InputError` if there is none."""
    if (lease := lease_of(account, setting)) is None:
        raise InputError(f"no {setting} lease is in effect")
    others = tuple(other for other in account.leases if other is not lease)
    return evolve(with_value(account, setting, lease.earlier_value), leases=others)


def without_expired_leases(account: Account, now: int) -> Account:
    for lease in account.leases:
        if lease.expires_at <= now:
            account = cancelled(account, lease.setting)
    return account


def lease_of(account: Account, setting: LeasedField) -> Lease | None:
    return next((lease for lease in account.leases if lease.setting is setting), None)


def value_of(account: Account, setting: LeasedField) -> float | None:
    value: float | None = getattr(account, setting)
    return value


def with_value(account: Account, setting: LeasedField, value: float | None) -> Account:
    """Return the account with one setting changed. None, or a negative value, unsets it."""
    value = None if value is None or value < 0 else value
    match setting:
        case LeasedField.FACTOR:
            return evolve(account, factor=value or None)
        case LeasedField.CEILING:
            return evolve(account, ceiling=value)
        case LeasedField.FLOOR:
            return evolve(account, floor=value or 0.0)
