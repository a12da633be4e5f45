"""The claim state machine, which takes events and returns actions.

The daemon drives it on the real clock, and the simulator on a virtual one.
"""

from collections.abc import Mapping
from types import MappingProxyType

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey
from negotiator.model.memory import InFlight
from negotiator.pools.startd import advertised, events, reconfig
from negotiator.pools.startd.actions import Action
from negotiator.pools.startd.ad_cache import SlotAdCache
from negotiator.pools.startd.ads import claim_ad
from negotiator.pools.startd.plans import take_plan
from negotiator.pools.startd.records import Journal
from negotiator.pools.startd.registry import Registry
from negotiator.pools.startd.state import Activity, Slot
from negotiator.pools.startd.transitions import Transitions


class ClaimMachine:
    """The slots and claims of a pool. `handle` is the only method that changes them."""

    def __init__(self, records: Mapping[str, str] = MappingProxyType({})) -> None:
        """Start empty, or restore the state from `records` that `take_changes` returned earlier."""
        self.registry = Registry()
        self._journal = Journal(self.registry, records)
        self._ad_cache = SlotAdCache()

    def handle(self, event: events.Event, now: int) -> list[Action]:
        """Apply the event and every deadline up to `now`. Carry out the returned actions in order."""
        step = Transitions(self.registry, now)
        match event:
            case events.Planned():
                _catch_up(step)  # so that nothing is matched to a slot that has expired
                take_plan(step, event)
            case events.Exited():
                _exited(step, event)
            case events.Cancelled():
                _cancelled(step, event)
            case events.Configured():
                reconfig.configure(step, event)
            case events.Advertised():
                advertised.advertise(step, event.slots, event.lasting)
            case events.Withdrawn():
                advertised.withdraw(step, event.names)
            case events.Polled() if event.job in self.registry.running:
                step.review(event.job)
            case events.Measured():
                for job, usage in event.usage.items():
                    step.measured(job, usage)
            case events.Restarted():
                _restarted(step, event)
        _catch_up(step)
        return step.done

    def next_deadline(self) -> int | None:
        """When `TimePassed` will next have an effect."""
        deadlines = self.registry.slot_deadlines.first(), self.registry.booking_deadlines.first()
        return min((deadline for deadline in deadlines if deadline is not None), default=None)

    def slot_ads(self) -> tuple[ClassAd, ...]:
        """The ads of all slots. An ad that has not changed since the last call is the same object."""
        ads = self._ad_cache.publish(self.registry.unpublished)
        self.registry.unpublished.clear()
        return ads

    def successors(self) -> list[ClassAd]:
        """The ads that draining slots will have once their jobs have ended."""
        return [slot.successor for slot in self.registry.slots.values() if slot.successor is not None]

    def slot_of(self, job: JobKey) -> tuple[ClassAd, bool]:
        """The ad of the static or dynamic slot that a job has, and whether it is an advertised one."""
        slot, claim = self.registry.locate(job)
        return claim_ad(slot, claim), slot.advertised

    def in_flight(self) -> tuple[InFlight, ...]:
        """The matches that wait for their victims. The slot ads already leave out their resources."""
        return tuple(
            InFlight(
                job=hold.match.key,
                slot=name,
                submitter=hold.match.submitter,
                cost=hold.match.cost,
                expires_at=booking.expires_at,
                limits=hold.match.limits,
                victims=tuple(self.registry.locate(victim)[1].name for victim in hold.victims),
            )
            for booking in self.registry.bookings.values()
            for name in booking.slots
            for hold in self.registry.slots[name].holds
            if hold.booking == booking.key
        )

    def take_changes(self) -> dict[str, str | None]:
        """The records to store since the last call; None deletes one."""
        return self._journal.take_changes()


def _exited(step: Transitions, event: events.Exited) -> None:
    job = event.job
    if event.slot is not None:
        slot = step.registry.find(event.slot)
        if slot is None or not slot.advertised:
            return
        if slot.claim_of(job) is None:
            foreign = slot.claim_named(event.slot)
            if foreign is None or not foreign.foreign or foreign.job.id != job.id:
                return  # a late report: the job may be running elsewhere by now
            job = foreign.job
    if job in step.registry.running:
        step.end(job, unprompted=event.unprompted)


def _cancelled(step: Transitions, event: events.Cancelled) -> None:
    if event.job in step.registry.running:
        step.cancel(event.job)
    elif event.job in step.registry.booked:
        step.drop(step.registry.booked[event.job], f"job {event.job.id} was removed or held")


def _restarted(step: Transitions, event: events.Restarted) -> None:
    for slot in list(step.registry.slots.values()):
        if not slot.advertised:
            for claim in slot.claims:
                lost = None if claim.job in event.finished else "the daemon was restarted"
                step.end(claim.job, lost=lost, unprompted=lost is None, at=event.ended_at.get(claim.job))


def _catch_up(step: Transitions) -> None:
    """Handle every deadline that has come, including those that handling them brings due."""
    registry = step.registry
    while True:
        for name in registry.slot_deadlines.take_due(step.now):
            _handle_deadline(step, registry.slots[name])
        for key in [key for key, booking in registry.bookings.items() if not booking.awaits]:
            step.fulfil(key)
        for key in registry.booking_deadlines.take_due(step.now):
            step.drop(key, "its victims did not leave in time")
        if not registry.unscheduled:
            return
        changed, registry.unscheduled = registry.unscheduled, {}
        for name, slot in changed.items():
            registry.slot_deadlines.set(name, _deadline(step, slot) if slot else None)
            if slot and slot.draining:
                reconfig.finish_draining(step, slot)


def _handle_deadline(step: Transitions, slot: Slot) -> None:
    step.registry.unscheduled[slot.name] = slot
    if slot.heard_at is not None and slot.heard_at + step.settings.classad_lifetime <= step.now:
        step.remove_slot(slot.name, f"{slot.name} has not been heard from")
        return
    for claim in slot.claims:
        if claim.terms.read_clock:
            step.review(claim.job)
        step.advance(claim.job)


def _deadline(step: Transitions, slot: Slot) -> int | None:
    deadlines = [due for claim in slot.claims if (due := step.due_at(slot, claim)) is not None]
    if slot.heard_at is not None:
        deadlines.append(slot.heard_at + step.settings.classad_lifetime)
    if any(claim.terms.read_clock and claim.activity is not Activity.KILLING for claim in slot.claims):
        interval = max(1, step.settings.polling_interval)
        deadlines.append((step.now // interval + 1) * interval)
    return min(deadlines, default=None)
