"""Look-ups of users. Outside a cycle there are no maps and no accounts. Homes are never looked up."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import NamedTuple

from classads.functions.registry import function, impure
from classads.scopes import Evaluation
from classads.values import ERROR, UNDEFINED, Value


class UserLookups(NamedTuple):
    """What the running cycle knows of users. Each look-up gives None if it has no answer."""

    mapped: Callable[[str, str], str | None]  # by a map's name and a key
    usage: Callable[[str], float | None] = lambda _: None
    group_usage: Callable[[str], float | None] = lambda _: None


user_lookups: ContextVar[UserLookups | None] = ContextVar("user_lookups", default=None)
_NOT_GIVEN: Value = []


@function("userHome")
def user_home(user: Value, default: Value = UNDEFINED) -> Value:
    if isinstance(default, str) and default:
        return default
    return UNDEFINED if user is UNDEFINED or isinstance(user, str) else ERROR


@function("userMap")
def user_map(name: Value, user: Value, preferred: Value = _NOT_GIVEN, default: Value = UNDEFINED) -> Value:
    """It counts as pure, because results are kept no longer than the policy that holds the maps."""
    if name is ERROR or user is ERROR:
        return ERROR
    lookups = user_lookups.get()
    if not (lookups and isinstance(name, str) and isinstance(user, str)):
        return default
    mapped = lookups.mapped(name, user)
    if mapped is None or preferred is _NOT_GIVEN:
        return default if mapped is None else mapped
    items = [item.strip() for item in mapped.split(",") if item.strip()]
    wanted = [item for item in items if isinstance(preferred, str) and item.lower() == preferred.lower()]
    return next(iter(wanted or items), default)


@impure("ResourcesInUseByUser")
def resources_in_use_by_user(run: Evaluation, user: str) -> Value:
    return _usage(run, lambda lookups: lookups.usage(user))


@impure("ResourcesInUseByUsersGroup")
def resources_in_use_by_users_group(run: Evaluation, user: str) -> Value:
    return _usage(run, lambda lookups: lookups.group_usage(user))


def _usage(run: Evaluation, look_up: Callable[[UserLookups], float | None]) -> Value:
    if run.reads is not None:
        run.reads.random = True  # it changes with each match, so no result may be kept
    lookups = user_lookups.get()
    usage = look_up(lookups) if lookups else None
    return ERROR if usage is None else usage
