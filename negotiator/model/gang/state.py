"""What a cycle remembers and reports about gangs. Field names are stored, so they must not change."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from attrs import field, frozen

from negotiator.model.gang.description import Gang, Role
from negotiator.model.resources import Resources


class GangKey(NamedTuple):
    """Identifies a gang. `cluster` is that of its gang ad, 0 for a gang of plain jobs, and -1 for a single
    job.
    """

    name: str
    owner: str
    cluster: int = 0
    schedd: str = ""


@frozen
class Reservation:
    """Resources kept for a gang, or for one wide job, that does not fit yet. `takes` has the amounts for
    each of `slots`.
    """

    key: GangKey
    submitter: str
    slots: tuple[str, ...]
    takes: tuple[Resources, ...]
    since: int
    starts_by: int | None = None  # None if a job in its way has no known end
    charged: float = 0.0  # the weight of the room that it holds idle
    changed_at: int | None = None  # when `charged` last changed
    idle_time: float = 0.0  # the idle room until then, as seconds of the whole reservation
    pauses_at: int | None = None  # when it ends for lack of progress, if other jobs wait

    @property
    def gang(self) -> str:
        """The gang's name, or the job's id."""
        return self.key.name


@frozen
class MemberAssignment:
    """A member's position, and the slot to which it was last matched."""

    role: tuple[str, ...]
    index: int
    slot: str | None = None
    numa_node: int | None = None


@frozen
class GangRecord:
    """What one cycle tells the next about a gang.

    A member that is in `postings` but has left the queue is taken to have finished, and still counts
    towards the minimum.
    """

    key: GangKey
    postings: Mapping[str, MemberAssignment] = field(factory=dict)  # by job id
    domains: Mapping[str, str] = field(factory=dict)  # by the name of the pack
    reserves_after: int = 0  # set when its reservation lapses, and kept until it starts
    # The ids of its other members, by which it is known once the rest are gone.
    unposted: tuple[str, ...] = ()
    # Until it starts: how often its reservation was paused, and when it was last paused on each slot.
    pauses: int = 0
    outlasted: Mapping[str, int] = field(factory=dict)

    def while_waiting(self) -> "GangRecord":
        """Return only what a gang that has never started must remember."""
        return GangRecord(
            self.key, reserves_after=self.reserves_after, pauses=self.pauses, outlasted=self.outlasted
        )


class PlacementPhase(StrEnum):
    """How far a gang's placement has come. Whether its members are ready is known only to the pool."""

    WAITING = "waiting"
    RESERVED = "reserved"
    STARTING = "starting"
    RUNNING = "running"
    BROKEN = "broken"  # it has members running, but fewer than its minimum


@frozen
class RoleStatus:
    """Counts of one role's members. `placed` members run, or are about to."""

    name: str
    replicas: int
    minimum: int
    placed: int
    waiting: int
    slots: tuple[str, ...]


def role_status(
    gang: Gang, role: Role, members: int, *, waiting: int, placed: int = 0, slots: tuple[str, ...] = ()
) -> RoleStatus:
    return RoleStatus(
        ".".join(role.path), max(gang.wanted_of(role), members), gang.needed_of(role), placed, waiting, slots
    )


@frozen
class GangStatus:
    """A gang as a cycle left it. `reason` and `detail` say what its waiting members wait for."""

    gang: str
    submitter: str
    first_job: str
    phase: PlacementPhase
    minimum: int
    roles: tuple[RoleStatus, ...] = ()
    domains: Mapping[str, str] = field(factory=dict)
    reason: str | None = None
    detail: str | None = None
    reserved: tuple[str, ...] = ()
    starts_by: int | None = None
    schedd: str | None = None
