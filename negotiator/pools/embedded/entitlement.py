"""Checks at submit that a user may use the VO, group, priority class and account that their jobs name."""

import pwd
import re
from collections.abc import Iterable

from classads.ad import ClassAd
from negotiator.model.access import AccessCheck, is_settled, naming_of
from negotiator.pools.schedd.callers import Caller, Denied
from policies.access import AccessLists

_LONGEST_ACCOUNT = 256


def check_entitled(caller: Caller, jobs: Iterable[ClassAd], access: AccessLists, domain: str) -> None:
    """Raise `Denied` if not. Access lists bind administrators too, but only they may charge another user."""
    access_check = AccessCheck(access, domain)
    for job in {naming_of(job): job for job in jobs}.values():
        objection = access_check.objection(job)
        if not objection and not caller.is_administrator:
            objection = _charges_another(job, caller)
        if objection:
            raise Denied(f"permission denied: {objection}")


def _charges_another(job: ClassAd, caller: Caller) -> str | None:
    """Say so if the job is charged to another user's account. An account such as `physics.prod` is shared."""
    account = job.string("AccountingGroup", "")
    if not is_settled(job, "AccountingGroup") or len(account) > _LONGEST_ACCOUNT:
        return f"AccountingGroup must be a plain string of at most {_LONGEST_ACCOUNT} characters"
    parts = account.partition("@")[0].split(".")
    for name in (".".join(parts[start:]) for start in range(len(parts))):  # a user's name may have dots
        if name == caller.name:
            break
        if _is_user(name):
            return f"AccountingGroup {account} is the account of the user {name}"
    return None


def _is_user(name: str) -> bool:
    try:
        pwd.getpwnam(name)
    except (KeyError, ValueError):
        return bool(re.fullmatch(r"uid[0-9]+", name))
    return True
