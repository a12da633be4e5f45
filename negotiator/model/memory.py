"""The state that one cycle passes to the next. It is stored, so its field names and defaults must not
change.
"""

from collections.abc import Collection, Mapping
from enum import StrEnum

from attrs import evolve, field, frozen

from negotiator.model.gang.state import GangRecord, Reservation
from negotiator.model.jobs import JobKey
from negotiator.model.resources import Resources

BEST_PRIORITY = 0.5


class LeasedField(StrEnum):
    """The fields of an `Account` that an administrator can lease."""

    FACTOR = "factor"
    CEILING = "ceiling"
    FLOOR = "floor"


@frozen
class Lease:
    """A setting that goes back to its earlier value at `expires_at`."""

    setting: LeasedField
    expires_at: int
    earlier_value: float | None


@frozen
class Account:
    """A submitter's priority and usage. If `updated_at` is None, the priority does not decay."""

    real_priority: float = BEST_PRIORITY
    factor: float | None = None  # None follows the policy
    ceiling: float | None = None
    floor: float = 0.0
    usage: float = 0.0  # the weight held since `updated_at`
    accumulated_usage: float = 0.0  # weight times seconds
    updated_at: int | None = None
    first_used_at: int | None = None
    last_used_at: int | None = None
    leases: tuple[Lease, ...] = ()
    slots: int = 0  # how many slots make up `usage`
    slot_seconds: float | None = None  # `accumulated_usage` without weights, if that was counted

    @property
    def accumulated_slots(self) -> float:
        return self.accumulated_usage if self.slot_seconds is None else self.slot_seconds


@frozen
class InFlight:
    """A match that is not yet seen running. Until it is, it counts against its slot, share and limits."""

    job: JobKey
    slot: str
    submitter: str
    cost: float
    expires_at: int
    takes: Resources = field(factory=dict)
    limits: Mapping[str, float] = field(factory=dict)
    victims: tuple[str, ...] = ()  # names of the slots that it displaces
    gpus: tuple[str, ...] = ()  # the entries of the slot's `AvailableGPUs` that it takes


@frozen
class FreeResources:
    """Each slot's free CPUs and memory, and when they last grew. The tuples have one item for each slot."""

    slots: tuple[str, ...] = ()
    cpus: tuple[float, ...] = ()
    memory: tuple[float, ...] = ()
    freed_at: tuple[int, ...] = ()


@frozen
class EvictionCount:
    """How often a job that is still in the pool has been evicted."""

    job: JobKey
    evictions: int
    ordered_at: int  # when its last eviction was ordered
    seen_at: int


@frozen
class Memory:
    """All that a cycle knows of earlier cycles: accounts, matches in flight, reservations and evictions."""

    accounts: Mapping[str, Account] = field(factory=dict)
    in_flight: tuple[InFlight, ...] = ()
    reservations: tuple[Reservation, ...] = ()
    free_room: FreeResources = FreeResources()
    gangs: tuple[GangRecord, ...] = ()
    setbacks: tuple[EvictionCount, ...] = ()  # for `EVICTED_JOB_GUARANTEE`
    evicted_at: tuple[int, ...] = ()  # the times of the last hour's evictions
    groups_served_at: Mapping[str, int] = field(factory=dict)  # kept only without slot weights

    def settled(self, jobs: Collection[JobKey]) -> "Memory":
        """Forget the in-flight matches of these jobs, because they were refused or are now running."""
        return evolve(self, in_flight=tuple(match for match in self.in_flight if match.job not in jobs))
