"""Applies a new configuration to the pool's own slots, while jobs may be running on them."""

from attrs import evolve

from classads.ad import ClassAd
from classads.parser import parse
from negotiator.pools.startd.ads import empty_slot
from negotiator.pools.startd.events import Configured
from negotiator.pools.startd.state import Slot
from negotiator.pools.startd.transitions import Transitions


def configure(step: Transitions, event: Configured) -> None:
    step.registry.settings = event.settings
    step.registry.unscheduled.update(step.registry.slots)
    always_heard = {"LastHeardFrom": parse("time()")}
    wanted = {ad.string("Name", ""): ad.updated(always_heard) for ad in event.slots}
    for slot in list(step.registry.slots.values()):
        if not slot.advertised:
            _change(step, slot, wanted.pop(slot.name, None))
        elif slot.name in wanted:
            step.remove_slot(slot.name, f"{slot.name} is now one of the pool's own slots")
    for ad in wanted.values():
        step.registry.put(empty_slot(ad, step.now))


def finish_draining(step: Transitions, slot: Slot) -> None:
    """Replace or remove a draining slot as soon as its jobs allow."""
    if slot.successor is None:
        if not slot.claims:
            step.registry.remove(slot.name)
    elif successor := _reshaped(slot, slot.successor):
        _replace(step, successor)


def _change(step: Transitions, slot: Slot, ad: ClassAd | None) -> None:
    if ad is not None and ad == slot.ad and not slot.draining:
        return
    if ad is None or _reshaped(slot, ad) is None:
        step.drop_all_on(slot.name, f"{slot.name} was reconfigured")
    slot = step.registry.slots[slot.name]
    if ad is not None and (successor := _reshaped(slot, ad)):
        _replace(step, successor)
    else:
        step.registry.put(evolve(slot, draining=True, successor=ad))


def _reshaped(slot: Slot, ad: ClassAd) -> Slot | None:
    """The slot with a new ad, or None if its claims and bookings would not fit in that."""
    new = evolve(empty_slot(ad, slot.idle_since), claims=slot.claims, holds=slot.holds)
    same_kind = new.partitionable == slot.partitionable or not (slot.claims or slot.holds)
    return new if same_kind and not new.overfilled() else None


def _replace(step: Transitions, slot: Slot) -> None:
    step.registry.put(slot)
    for claim in slot.claims:
        step.review(claim.job)
