"""Lists of the users who may name a VO, accounting group or priority class. A name with no list is open."""

from __future__ import annotations

import re
from enum import Enum

import attrs

from policies.config import Config
from policies.knob_types import NAMES
from policies.knobs import Knob

_NOT_IN_A_KNOB = re.compile(r"[^a-z0-9_.]")


class Right(Enum):
    """A kind of name that a job can claim, and that a policy can restrict to some users."""

    VO = "VO"
    GROUP = "accounting group"
    PRIORITY_CLASS = "priority class"


USERS = {
    Right.VO: Knob("VO_USERS_<vo>", NAMES, "*", "The users who may name this VO. If empty, nobody may."),
    Right.GROUP: Knob(
        "GROUP_USERS_<name>", NAMES, "*", "Likewise for an accounting group, and its subgroups with no list."
    ),
    Right.PRIORITY_CLASS: Knob(
        "PRIORITY_CLASS_USERS_<class>", NAMES, "*", "Likewise for a priority class. Write `_` for `-`."
    ),
}


@attrs.frozen
class AccessLists:
    """The users listed for each name. An entry is `ann`, `ann@example.org`, `*@example.org` or `*`."""

    lists: dict[Right, dict[str, frozenset[str]]] = attrs.field(hash=False)  # only rights with lists
    local_domain: str | None  # the domain of entries without one; None means any domain

    @classmethod
    def read(cls, config: Config) -> AccessLists:
        lists = {
            right: {name.lower(): frozenset(map(_spelled, family.read(config, name))) for name in names}
            for right, family in USERS.items()
            if (names := family.members(config))
        }
        return cls(lists, config.lookup("UID_DOMAIN") if config.is_set("UID_DOMAIN") else None)

    def knob_for(self, right: Right, name: str) -> str | None:
        """The knob that lists who may use this name, if any does."""
        listed = self._listed(right, name)
        return None if listed is None else USERS[right].spelled(listed)

    def allows(self, user: str, right: Right, name: str) -> bool:
        listed = self._listed(right, name)
        if listed is None:
            return True
        owner, _, domain = _spelled(user).partition("@")
        is_local = not domain or self.local_domain is None or domain == self.local_domain.lower()
        entries = {"*", f"*@{domain}", f"{owner}@{domain}", *([owner] if is_local else [])}
        return not entries.isdisjoint(self.lists[right][listed])

    def _listed(self, right: Right, name: str) -> str | None:
        """Return the key of the list that governs `name`: its own, or its nearest parent group's.

        Letter case is ignored, as it is when a policy compares strings, so that a user cannot evade a
        list with it.
        """
        key, lists = _NOT_IN_A_KNOB.sub("_", name.lower()), self.lists.get(right, {})
        if right is not Right.GROUP:
            return key if key in lists else None
        return max((group for group in lists if f"{key}.".startswith(f"{group}.")), key=len, default=None)


def _spelled(user: str) -> str:
    owner, at, domain = user.partition("@")
    return f"{owner}{at}{domain.lower()}"
