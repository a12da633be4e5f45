"""User priorities: how usage decays into a real priority, and the factor that gives the effective one."""

from attrs import evolve

from negotiator.model.leases import without_expired_leases
from negotiator.model.memory import BEST_PRIORITY, Account
from policies.policy import Policy

_NICE_USER = "nice-user"


def aged(account: Account, now: int, half_life: float) -> Account:
    """Return the account at `now`, assuming that its usage was constant since the last update."""
    account = without_expired_leases(account, now)
    if account.updated_at is None or now <= account.updated_at:
        return evolve(account, real_priority=max(BEST_PRIORITY, account.real_priority), updated_at=now)
    elapsed = now - account.updated_at
    kept = 0.5 ** (elapsed / half_life)
    return evolve(
        account,
        real_priority=max(BEST_PRIORITY, account.real_priority * kept + account.usage * (1 - kept)),
        accumulated_usage=account.accumulated_usage + account.usage * elapsed,
        slot_seconds=account.accumulated_slots + account.slots * elapsed
        if account.slots
        else account.slot_seconds,
        updated_at=now,
        last_used_at=now if account.usage else account.last_used_at,
    )


def holding(account: Account, usage: float, now: int, slots: int = 0) -> Account:
    """Return the account with its current usage recorded."""
    if not usage:
        return evolve(account, usage=0.0, slots=0) if account.usage or account.slots else account
    if (account.usage, account.slots, account.last_used_at) == (usage, slots, now) and account.first_used_at:
        return account
    return evolve(
        account, usage=usage, slots=slots, first_used_at=account.first_used_at or now, last_used_at=now
    )


def priority_factor(submitter: str, account: Account, group_factor: float | None, policy: Policy) -> float:
    if account.factor:
        return account.factor
    if submitter.startswith(_NICE_USER):
        return policy.nice_user_prio_factor
    if group_factor:
        return group_factor
    local = policy.accountant_local_domain
    remote = local and local != submitter.rpartition("@")[2]
    return policy.remote_prio_factor if remote else policy.default_prio_factor
