"""`NEGOTIATOR_CROSS_SLOT_PRIOS`: tells each slot about the users of the other slots of its machine.

A startd publishes `slot2_RemoteUser` in every slot's ad if `STARTD_SLOT_ATTRS` lists `RemoteUser`.
"""

import re

import numpy as np

from classads.nodes import Call, literal
from classads.parser import parse
from negotiator.cycle.slots.ranking import single_precision
from negotiator.cycle.slots.table import Labels
from negotiator.cycle.state.cycle import Cycle
from negotiator.model.slots import HOLDER_ATTRIBUTES

_OF_ANOTHER_SLOT = re.compile(rf"([a-z]+[0-9]{{1,9}}_)(?:{'|'.join(HOLDER_ATTRIBUTES)})", re.IGNORECASE)


def add_cross_slot_attributes(cycle: Cycle) -> None:
    table = cycle.slots.table
    keys = {key for layout in {ad.layout for ad in cycle.slots.ads} for key in layout.index}
    totals = table.attribute("TotalSlots").numbers(0.0)
    for prefix in sorted({found[1] for found in map(_OF_ANOTHER_SLOT.fullmatch, keys) if found}):
        users = Labels(table, parse(" ?: ".join(prefix + name for name in HOLDER_ATTRIBUTES)))
        holders = [cycle.submitters.peek(name) for name in users.names]
        added: dict[str, list[object]] = {
            "RemoteUserPrio": [single_precision(holder.priority) for holder in holders],
            "RemoteUserResourcesInUse": _calls("ResourcesInUseByUser", users),
        }
        if cycle.root.children:
            added["RemoteGroup"] = [holder.group.name for holder in holders]
            added["RemoteGroupQuota"] = [holder.group.quota for holder in holders]
            added["RemoteGroupResourcesInUse"] = _calls("ResourcesInUseByUsersGroup", users)
        codes = np.where(totals >= int(re.sub(r"\D", "", prefix)), users.codes, -1)
        for name, values in added.items():
            if values:
                table.overlay(prefix + name, codes, values)


def _calls(function: str, users: Labels) -> list[object]:
    return [Call(function, (literal(name),)) for name in users.names]
