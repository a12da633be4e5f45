"""The state of the claim state machine, with indexes so that an event costs the same in a pool of any
size.
"""

import heapq
from collections.abc import Iterator
from typing import Generic, TypeVar

from negotiator.model.jobs import JobKey
from negotiator.model.slots import parent_name
from negotiator.pools.startd.events import StartdSettings
from negotiator.pools.startd.state import Booking, Claim, Slot

_Key = TypeVar("_Key")


class Deadlines(Generic[_Key]):
    """Keys in the order of their deadlines. Each key has at most one."""

    def __init__(self) -> None:
        self._deadlines: dict[_Key, tuple[int, int]] = {}
        self._heap: list[tuple[int, int, _Key]] = []  # outdated entries are skipped when they surface
        self._serial = 0

    def set(self, key: _Key, deadline: int | None) -> None:
        if deadline is None:
            self._deadlines.pop(key, None)
        elif self.get(key) != deadline:
            self._serial += 1
            self._deadlines[key] = deadline, self._serial
            heapq.heappush(self._heap, (deadline, self._serial, key))

    def get(self, key: _Key) -> int | None:
        return self._deadlines[key][0] if key in self._deadlines else None

    def first(self) -> int | None:
        while self._heap:
            deadline, serial, key = self._heap[0]
            if self._deadlines.get(key) == (deadline, serial):
                return deadline
            heapq.heappop(self._heap)
        return None

    def take_due(self, now: int) -> Iterator[_Key]:
        while (deadline := self.first()) is not None and deadline <= now:
            key = heapq.heappop(self._heap)[2]
            del self._deadlines[key]
            yield key


class Registry:
    def __init__(self) -> None:
        self.settings = StartdSettings()
        self.slots: dict[str, Slot] = {}
        self.bookings: dict[JobKey, Booking] = {}
        self.running: dict[JobKey, str] = {}  # job -> its static or partitionable slot
        self.booked: dict[JobKey, JobKey] = {}  # job -> its booking
        self.slot_deadlines: Deadlines[str] = Deadlines()
        self.booking_deadlines: Deadlines[JobKey] = Deadlines()
        # Slots that changed since deadlines, ads and stored records were last updated. None is a removed
        # slot.
        self.unscheduled: dict[str, Slot | None] = {}
        self.unpublished: dict[str, Slot | None] = {}
        self.unsaved: dict[str, Slot | None] = {}

    def find(self, name: str) -> Slot | None:
        """The slot with this name. For the name of a dynamic slot, its partitionable parent."""
        if name in self.slots:
            return self.slots[name]
        parent = self.slots.get(parent_name(name))
        return parent if parent is not None and parent.partitionable else None

    def locate(self, job: JobKey) -> tuple[Slot, Claim]:
        slot = self.slots[self.running[job]]
        claim = slot.claim_of(job)
        assert claim is not None
        return slot, claim

    def put(self, slot: Slot) -> None:
        self._forget_jobs(slot.name)
        self.slots[slot.name] = slot
        self.running.update((claim.job, slot.name) for claim in slot.claims)
        self.booked.update((hold.match.key, hold.booking) for hold in slot.holds)
        self._note(slot.name, slot)

    def put_claim(self, claim: Claim) -> None:
        self.put(self.slots[self.running[claim.job]].with_claim(claim))

    def remove(self, name: str) -> None:
        self._forget_jobs(name)
        del self.slots[name]
        self._note(name, None)

    def put_booking(self, booking: Booking) -> None:
        self.bookings[booking.key] = booking
        self.booking_deadlines.set(booking.key, booking.expires_at)

    def pop_booking(self, key: JobKey) -> Booking:
        self.booking_deadlines.set(key, None)
        return self.bookings.pop(key)

    def _forget_jobs(self, name: str) -> None:
        if slot := self.slots.get(name):
            for claim in slot.claims:
                del self.running[claim.job]
            for hold in slot.holds:
                del self.booked[hold.match.key]

    def _note(self, name: str, slot: Slot | None) -> None:
        self.unscheduled[name] = self.unpublished[name] = self.unsaved[name] = slot
