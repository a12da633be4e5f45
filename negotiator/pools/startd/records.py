"""Saves and restores the claim state machine as JSON records, one for each slot, claim and booking.

The field names of the classes in `state.py` are part of this stored format.
"""

import json
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from attrs import evolve

from classads.ad import ClassAd
from classads.errors import InputError
from negotiator.model.jobs import JobKey
from negotiator.model.packing import pack, unpack
from negotiator.pools.startd.events import StartdSettings
from negotiator.pools.startd.registry import Registry
from negotiator.pools.startd.state import Booking, Claim, Slot

if TYPE_CHECKING:
    from cattrs import Converter

VERSION = 1


@cache
def _converter() -> "Converter":
    from cattrs.preconf.json import make_converter  # a simulation stores nothing, and need not load it

    converter = make_converter()
    converter.register_unstructure_hook(ClassAd, lambda ad: pack([ad]))
    converter.register_structure_hook(ClassAd, lambda text, _: unpack(text)[0])
    return converter


class Journal:
    """Finds the records that have changed since they were last handed to the store."""

    def __init__(self, registry: Registry, records: Mapping[str, str]) -> None:
        self._registry = registry
        self._restore(records)
        self._settings = registry.settings
        self._slots = dict(registry.slots)
        self._bookings = dict(registry.bookings)
        registry.unsaved.clear()

    def take_changes(self) -> dict[str, str | None]:
        changes: dict[str, str | None] = {}
        if self._settings != self._registry.settings:
            self._settings = self._registry.settings
            changes["settings"] = _text(settings=self._settings)
        for name, slot in self._registry.unsaved.items():
            changes |= _slot_changes(name, self._slots.pop(name, None), slot)
            if slot is not None:
                self._slots[name] = slot
        self._registry.unsaved.clear()
        saved, self._bookings = self._bookings, dict(self._registry.bookings)
        changes |= {_booking_key(key): None for key in saved if key not in self._bookings}
        for key, booking in self._bookings.items():
            if saved.get(key) is not booking:
                changes[_booking_key(key)] = _text(booking=booking)
        return changes

    def _restore(self, records: Mapping[str, str]) -> None:
        parsed = {key: json.loads(text) for key, text in sorted(records.items())}
        for key, record in parsed.items():
            if record["version"] != VERSION:
                raise InputError(
                    f"the stored claims are of version {record['version']}, not {VERSION} ({key})",
                    fix="use the release that wrote this state",
                )
        for record in parsed.values():
            if "settings" in record:
                self._registry.settings = _converter().structure(record["settings"], StartdSettings)
            elif "booking" in record:
                self._registry.put_booking(_converter().structure(record["booking"], Booking))
            elif "slot" in record:
                slot = _converter().structure(record["slot"], Slot)
                stored = [parsed[_claim_key(slot.name, name)]["claim"] for name in record["claims"]]
                claims = tuple(_converter().structure(claim, Claim) for claim in stored)
                self._registry.put(evolve(slot, claims=claims))
                self._registry.slot_deadlines.set(slot.name, 0)  # the first event computes the real deadline


def _slot_changes(name: str, saved: Slot | None, slot: Slot | None) -> dict[str, str | None]:
    """The changed records of one slot. Each claim has its own, because claims change one at a time."""
    earlier = {claim.name: claim for claim in saved.claims} if saved else {}
    claims = slot.claims if slot else ()
    changes: dict[str, str | None] = {}
    for claim in claims:
        if earlier.pop(claim.name, None) is not claim:
            changes[_claim_key(name, claim.name)] = _text(claim=claim)
    changes |= {_claim_key(name, gone): None for gone in earlier}
    names = [claim.name for claim in claims]
    changes[f"slot {json.dumps(name)}"] = _text(slot=evolve(slot, claims=()), claims=names) if slot else None
    return changes


def _claim_key(slot: str, claim: str) -> str:
    return f"claim {json.dumps([slot, claim])}"


def _booking_key(key: JobKey) -> str:
    return f"booking {json.dumps(key)}"


def _text(**parts: object) -> str:
    return json.dumps({"version": VERSION} | _converter().unstructure(parts))
