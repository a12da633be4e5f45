"""What one cycle hands to the next. Plain data only, so that it can be stored."""

from collections.abc import Collection, Mapping

from attrs import evolve, field, frozen

from negotiator.model.gang_state import GangRecord, Reservation
from negotiator.model.jobs import JobKey
from negotiator.model.resources import Resources

BEST_PRIORITY = 0.5


@frozen
class Account:
    """A submitter's standing. With no `updated_at`, the priority is taken as it is and does not decay."""

    real_priority: float = BEST_PRIORITY
    factor: float | None = None  # None follows the policy
    ceiling: float | None = None
    floor: float = 0.0
    usage: float = 0.0  # the weight held since `updated_at`
    accumulated_usage: float = 0.0  # weight times seconds
    updated_at: int | None = None
    first_used_at: int | None = None
    last_used_at: int | None = None


@frozen
class InFlight:
    """A match not yet seen running. It counts against its slot, share and limits until then."""

    job: JobKey
    slot: str
    submitter: str
    cost: float
    expires_at: int
    takes: Resources = field(factory=dict)
    limits: Mapping[str, float] = field(factory=dict)
    victims: tuple[str, ...] = ()  # names of the slots that it displaces


@frozen
class FreeRoom:
    """For each of `slots`, in that order: how much of it was free when last seen, and when that last grew."""

    slots: tuple[str, ...] = ()
    cpus: tuple[float, ...] = ()
    memory: tuple[float, ...] = ()
    freed_at: tuple[int, ...] = ()


@frozen
class Setback:
    """How often a job that is still in the pool has been evicted."""

    job: JobKey
    evictions: int
    ordered_at: int  # the last of them
    seen_at: int


@frozen
class Memory:
    accounts: Mapping[str, Account] = field(factory=dict)
    in_flight: tuple[InFlight, ...] = ()
    reservations: tuple[Reservation, ...] = ()
    free_room: FreeRoom = FreeRoom()
    gangs: tuple[GangRecord, ...] = ()
    setbacks: tuple[Setback, ...] = ()
    evicted_at: tuple[int, ...] = ()  # the times of the last hour's evictions

    def settled(self, jobs: Collection[JobKey]) -> "Memory":
        """Forget the matches of these jobs: the pool refused them, or its slot ads now show them."""
        return evolve(self, in_flight=tuple(match for match in self.in_flight if match.job not in jobs))
