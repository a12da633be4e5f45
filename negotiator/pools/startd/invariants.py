"""What must be true of the claim state machine between any two events."""

from collections import Counter
from collections.abc import Iterator

from negotiator.pools.startd.machine import ClaimMachine
from negotiator.pools.startd.registry import Registry
from negotiator.pools.startd.state import Activity, Slot


def check(machine: ClaimMachine) -> None:
    """Raise AssertionError, with a list of the faults, if the machine's state is inconsistent."""
    registry = machine.registry
    faults = [*_job_faults(registry), *_booking_faults(registry)]
    for slot in registry.slots.values():
        faults += [f"{slot.name}: {fault}" for fault in _slot_faults(registry, slot)]
    if faults:
        raise AssertionError("; ".join(faults))


def _job_faults(registry: Registry) -> Iterator[str]:
    slots = registry.slots.values()
    running = [(claim.job, slot.name) for slot in slots for claim in slot.claims]
    booked = [(hold.match.key, hold.booking) for slot in slots for hold in slot.holds]
    places = Counter(job for job, _ in [*running, *booked])
    yield from (f"job {job.id} has {count} places" for job, count in places.items() if count > 1)
    if dict(running) != registry.running or dict(booked) != registry.booked:
        yield "the index of jobs is out of date"


def _booking_faults(registry: Registry) -> Iterator[str]:
    for key, booking in registry.bookings.items():
        holds = [h for name in booking.slots for h in registry.slots[name].holds if h.booking == key]
        if not holds or booking.awaits != {victim for hold in holds for victim in hold.victims}:
            yield f"booking {key.id} disagrees with its holds"
        if registry.booking_deadlines.get(key) is None:
            yield f"booking {key.id} has no deadline"
        for job in booking.awaits | booking.evicts:
            if job not in registry.running or registry.locate(job)[1].activity is Activity.BUSY:
                yield f"booking {key.id} waits for job {job.id}, which is not leaving"


def _slot_faults(registry: Registry, slot: Slot) -> Iterator[str]:
    # An advertiser may report an overfilled slot, but the pool must then have no booking on it.
    if slot.overfilled() and (slot.holds or not slot.advertised):
        yield "overfilled"
    if len({claim.name for claim in slot.claims}) < len(slot.claims):
        yield "two claims share a name"
    if any(hold.booking not in registry.bookings for hold in slot.holds):
        yield "room is held for no booking"
    for resource, devices in slot.devices.items():
        given = Counter(device for claim in slot.claims for device in claim.devices.get(resource, ()))
        if not slot.advertised and any(given[device] > devices.count(device) for device in devices):
            yield f"one of its {resource} is given twice"
    for claim in slot.claims:
        if (claim.activity is Activity.BUSY) != (claim.notice is None and not claim.cancelled):
            yield f"job {claim.job.id} is {claim.activity}, against its notice"
        if claim.activity is Activity.RETIRING and claim.notice and claim.notice.revocable:
            wanted = any(claim.job in booking.evicts for booking in registry.bookings.values())
            if not wanted:
                yield f"job {claim.job.id} retires for nobody"
