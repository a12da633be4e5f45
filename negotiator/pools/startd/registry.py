"""The state of the claim state machine, with indexes so that an event costs the same in a pool of any
size.
"""

from collections.abc import Iterator
from itertools import count
from typing import Generic, TypeVar

from sortedcontainers import SortedDict

from negotiator.model.jobs import JobKey
from negotiator.model.slots import parent_name
from negotiator.pools.startd.events import StartdSettings
from negotiator.pools.startd.state import Booking, Claim, Slot

_Key = TypeVar("_Key")


class Deadlines(Generic[_Key]):
    """Keys in the order of their deadlines. Each key has at most one, and ties go to the one set first."""

    def __init__(self) -> None:
        self._entries: dict[_Key, tuple[int, int]] = {}
        self._ordered = SortedDict()  # (deadline, serial) -> key
        self._serials = count()
        self._first: int | None = None

    def set(self, key: _Key, deadline: int | None) -> None:
        if self.get(key) == deadline:
            return
        if key in self._entries:
            del self._ordered[self._entries.pop(key)]
        if deadline is not None:
            self._entries[key] = entry = deadline, next(self._serials)
            self._ordered[entry] = key
        self._first = self._ordered.peekitem(0)[0][0] if self._entries else None

    def get(self, key: _Key) -> int | None:
        return self._entries[key][0] if key in self._entries else None

    def first(self) -> int | None:
        return self._first

    def take_due(self, now: int) -> Iterator[_Key]:
        while self._first is not None and self._first <= now:
            self.set(key := self._ordered.peekitem(0)[1], None)
            yield key


class Registry:
    """The slots, claims, bookings and deadlines, and which of them have changed."""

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
