"""Read a slot's machine, parent and type from its ad."""

import re

from classads.ad import ClassAd

_DYNAMIC_NAME = re.compile(r"([^@]*)_[0-9]+(@.*)?")

HOLDER_ATTRIBUTES = ("PreemptingAccountingGroup", "PreemptingUser", "AccountingGroup", "RemoteUser")
"""The first of these that a slot has names the submitter whom a job would have to displace."""

BOUND_PODS = "BoundPods"
"""On a Node's slot: how many pods it had when it was read. The empty pool lacks the attribute."""


def is_template(ad: ClassAd) -> bool:
    return ad.string("MyType", "").lower() == "slottemplate"


def machine_of(slot: ClassAd) -> str:
    return slot.string("Machine") or slot.string("Name", "").rpartition("@")[2]


def parent_name(dynamic_slot: str) -> str:
    """`slot1@a` for `slot1_4@a`; empty for a name of any other form."""
    parts = _DYNAMIC_NAME.fullmatch(dynamic_slot)
    return parts[1] + (parts[2] or "") if parts else ""


def user_running_on(slot: ClassAd) -> str | None:
    """The submitter whose job is on the slot. A claim may be kept for a while with no job on it."""
    if slot.string("Activity") == "Idle" or slot.string("State", "Claimed") not in ("Claimed", "Preempting"):
        return None
    return slot.string("AccountingGroup") or slot.string("RemoteUser")
