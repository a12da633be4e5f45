"""Slots, their claims, and the resources held in them for waiting matches, as frozen values.

Field names are stored in the database (see `records.py`), so renaming one needs a migration.
"""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from itertools import count

from attrs import evolve, field, frozen

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey
from negotiator.model.plan import Cause, Match
from negotiator.model.resources import Amount, Resources, minus


class Activity(StrEnum):
    BUSY = "Busy"
    RETIRING = "Retiring"
    VACATING = "Vacating"
    KILLING = "Killing"


@frozen
class RetirementTerms:
    """The retirement and vacate times that a slot's policy grants a job when it is evicted."""

    retires_at: int
    vacate_time: int = 0  # from SIGTERM to SIGKILL
    vacate_time_wanted: int = 0  # what the job asks for; the excess comes out of its retirement
    graceful: bool = True  # False: no SIGTERM
    read_clock: bool = False  # whether these terms, or PREEMPT, depend on the time

    @property
    def signal_at(self) -> int:
        """When the job gets SIGTERM, so that it can use its vacate time before its retirement ends."""
        return self.retires_at - self.vacate_time_wanted

    def kill_at(self, terminated_at: int) -> int:
        """When a job that got SIGTERM at `terminated_at` gets SIGKILL."""
        extended = min(terminated_at + self.vacate_time_wanted, self.retires_at)
        return max(terminated_at + self.vacate_time, extended)


@frozen
class EvictionNotice:
    """Says why a job is being evicted, and for whom."""

    cause: Cause
    rule: str
    given_at: int
    by: str | None = None
    by_submitter: str | None = None
    revocable: bool = False  # it is withdrawn when no booking wants the slot
    hold_reason: str | None = None  # the job is to be held, not run again
    hold_subcode: int = 0


@frozen(eq=False)
class Claim:
    """A running job. `name` is its static or dynamic slot."""

    name: str
    job: JobKey
    ad: ClassAd
    submitter: str
    resources: Resources
    started_at: int
    terms: RetirementTerms
    activity_since: int
    activity: Activity = Activity.BUSY
    signalled_at: int | None = None
    rank: float = 0.0
    attributes: ClassAd = field(factory=ClassAd)  # added to the slot's ad while the job runs
    devices: Mapping[str, tuple[str, ...]] = field(factory=dict)  # by resource: {"gpus": ("GPU-a1",)}
    notice: EvictionNotice | None = None
    cancelled: bool = False
    shown: ClassAd | None = None  # the advertiser's own ad of this claim
    foreign: bool = False  # only the advertiser knows the job

    def doing(self, activity: Activity, now: int) -> "Claim":
        """A copy of this claim with a new activity."""
        if activity is self.activity:
            return self
        signalled = activity in (Activity.VACATING, Activity.KILLING) and self.signalled_at is None
        return evolve(
            self, activity=activity, activity_since=now, signalled_at=now if signalled else self.signalled_at
        )


@frozen(eq=False)
class HeldResources:
    """The resources kept in one slot for a match that waits for its victims to leave.

    They are what the `victims` will free, and as much of the slot's free resources as the match needs
    besides.
    """

    match: Match
    booking: JobKey
    takes: Resources
    victims: tuple[JobKey, ...]
    rank: float
    since: int


@frozen
class Booking:
    """A match, or all the matches of a gang, waiting for victims to leave. `key` is that of its first job."""

    key: JobKey
    slots: tuple[str, ...]
    awaits: frozenset[JobKey]  # the jobs that must leave before it starts
    evicts: frozenset[JobKey]  # the jobs that are evicted for it, with the rest of their gangs
    expires_at: int
    has_evicted: bool = False  # whether one of those has already left after a signal


@frozen(eq=False)
class Slot:
    """A static or partitionable slot. `ad` describes it with nothing running."""

    name: str
    ad: ClassAd
    total: Resources
    partitionable: bool
    idle_since: int
    devices: Mapping[str, tuple[str, ...]] = field(factory=dict)
    claims: tuple[Claim, ...] = ()
    holds: tuple[HeldResources, ...] = ()
    heard_at: int | None = None  # None for the pool's own slots
    draining: bool = False  # its jobs do not fit the new configuration, so no others start
    successor: ClassAd | None = None  # what a draining slot becomes

    @property
    def advertised(self) -> bool:
        return self.heard_at is not None

    def claim_of(self, job: JobKey) -> Claim | None:
        return next((claim for claim in self.claims if claim.job == job), None)

    def claim_named(self, name: str) -> Claim | None:
        return next((claim for claim in self.claims if claim.name == name), None)

    def with_claim(self, changed: Claim) -> "Slot":
        claims = tuple(changed if claim.job == changed.job else claim for claim in self.claims)
        return evolve(self, claims=claims)

    def without_claim(self, job: JobKey, now: int) -> "Slot":
        return evolve(
            self,
            claims=tuple(claim for claim in self.claims if claim.job != job),
            holds=tuple(evolve(h, victims=tuple(v for v in h.victims if v != job)) for h in self.holds),
            idle_since=self.idle_since if self.partitionable else now,
        )

    def with_holds(self, holds: Iterable[HeldResources]) -> "Slot":
        return evolve(self, holds=(*self.holds, *holds))

    def without_booking(self, booking: JobKey) -> "Slot":
        return evolve(self, holds=tuple(hold for hold in self.holds if hold.booking != booking))

    def free(self) -> dict[str, Amount]:
        """The resources that are neither claimed nor held. An amount is negative if the slot is
        overfilled.
        """
        free = dict(self.total)
        for claim in self.claims:
            _deduct(free, claim.resources)
        leaving = {claim.job: dict(claim.resources) for claim in self.claims} if self.holds else {}
        for hold in self.holds:
            missing = dict(hold.takes)
            for victim in hold.victims:
                left = leaving[victim]
                drawn = {name: min(amount, left.get(name, 0)) for name, amount in missing.items()}
                _deduct(left, drawn)
                _deduct(missing, drawn)
            _deduct(free, missing)
        return free

    def overfilled(self) -> bool:
        if self.partitionable:
            return any(amount < 0 for amount in self.free().values())
        staying = len(self.claims) - sum(len(hold.victims) for hold in self.holds)
        return len(self.holds) > 1 or len(self.claims) > 1 or staying + len(self.holds) > 1

    def free_devices(self) -> dict[str, tuple[str, ...]]:
        free = {name: list(devices) for name, devices in self.devices.items()}
        for claim in self.claims:
            for name, devices in free.items():
                for device in claim.devices.get(name, ()):
                    if device in devices:  # a shared device is listed once for each share
                        devices.remove(device)
        return {name: tuple(devices) for name, devices in free.items()}

    def next_claim_name(self) -> str:
        if not self.partitionable:
            return self.name
        stem, at, host = self.name.partition("@")
        taken = {claim.name for claim in self.claims}
        return next(name for n in count(1) if (name := f"{stem}_{n}{at}{host}") not in taken)


def _deduct(amounts: dict[str, Amount], taken: Resources) -> None:
    for name, amount in taken.items():
        if amount and name in amounts:  # a resource that the slot does not list is unlimited
            amounts[name] = minus(amounts[name], amount)
