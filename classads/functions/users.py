"""Look-ups of users. They answer as HTCondor does by default: home look-ups off, and no maps."""

from classads.functions.registry import function
from classads.values import ERROR, UNDEFINED, Value


@function("userHome")
def user_home(user: Value, default: Value = UNDEFINED) -> Value:
    if isinstance(default, str) and default:
        return default
    return UNDEFINED if user is UNDEFINED or isinstance(user, str) else ERROR


@function("userMap")
def user_map(name: Value, user: Value, preferred: Value = UNDEFINED, default: Value = UNDEFINED) -> Value:
    return ERROR if name is ERROR or user is ERROR else default
