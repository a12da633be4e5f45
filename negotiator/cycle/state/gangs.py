"""The gangs of one cycle: their members, their reservations, and the index that holds them all."""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum, IntEnum, auto
from typing import TYPE_CHECKING

from attrs import define, field

from classads.ad import ClassAd
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import Mask, Numbers
from negotiator.cycle.jobs.requests import GangRequest, IdleJob
from negotiator.model.gang.description import Gang, Position
from negotiator.model.gang.state import GangKey, GangRecord, GangStatus, Reservation
from negotiator.model.plan import Why

if TYPE_CHECKING:
    from negotiator.cycle.preemption.running_gangs import RunningGang


class MemberState(Enum):
    WAITING = auto()
    STARTING = auto()  # matched, and not yet seen running
    RUNNING = auto()
    FINISHED = auto()
    AWAY = auto()  # held, or being evicted


class ShareTier(IntEnum):
    """The submitter's entitlement when a gang was tried. A refused gang is retried only at a higher level."""

    UNTRIED = 0
    PAST_SHARE = 1
    LEFTOVERS = 2
    WITHIN_SHARE = 3


@define(eq=False)
class CycleMember:
    """A gang member in this cycle.

    `row` is the slot that runs it or was matched to it. `job` is None once a finished member has left the
    queue.
    """

    id: str
    position: Position
    state: MemberState
    job: IdleJob | None = None
    row: int | None = None
    numa_node: int | None = None

    @property
    def is_placed(self) -> bool:
        return self.state in (MemberState.STARTING, MemberState.RUNNING)

    @property
    def counts(self) -> bool:
        """Whether it counts towards the gang's minimum."""
        return self.is_placed or self.state is MemberState.FINISHED


@define(eq=False)
class CycleGang:
    """A gang with its members in this cycle.

    A plain job that needs a reservation or a NUMA node is scheduled as a gang of one, marked `solo`.
    """

    description: Gang
    submitter: Submitter
    members: list[CycleMember]
    record: GangRecord
    solo: bool = False
    request: GangRequest | None = None
    refused_in: ShareTier = ShareTier.UNTRIED
    why: Why | None = None
    awaits_victims: bool = False  # since an earlier cycle
    evicts: bool = False  # in this one

    @property
    def key(self) -> GangKey:
        return self.record.key

    def waiting(self) -> list[CycleMember]:
        return [member for member in self.members if member.state is MemberState.WAITING]


@define(eq=False)
class ActiveReservation:
    """A reservation in force, as arrays over the slots.

    `rows` marks the reserved slots and their dynamic slots, `rank` is each slot's `Rank` for the holder's
    `job`, and `kept` has the reserved amount of each resource.
    """

    reservation: Reservation
    job: ClassAd
    rows: Mask
    rank: Numbers
    kept: dict[str, Numbers]
    displaces: dict[Submitter, bool] = field(factory=dict)  # whose jobs it could preempt by priority


@define(eq=False)
class GangIndex:
    """All that a cycle knows about gangs."""

    all: list[CycleGang] = field(factory=list)
    by_request: dict[GangRequest, CycleGang] = field(factory=dict)
    submitters: set[Submitter] = field(factory=set)  # of gangs that wait
    malformed: list[GangStatus] = field(factory=list)
    running_gangs: list[RunningGang] = field(factory=list)
    holds: dict[GangKey, ActiveReservation] = field(factory=dict)
    backfilled: dict[str, Mask] = field(factory=dict)
    """By submitter: the claims that began on room that it had reserved."""
    refusals: dict[Hashable, list[tuple[tuple[str, ...], Hashable, Why]]] = field(factory=dict)
    """By likeness: a refused gang, the attributes read, the members' values for them, and the answer."""
    wide_jobs_seen: dict[Submitter, set[str]] = field(factory=dict)
    largest_pieces: dict[str, Numbers] = field(factory=dict)
    on_numa_nodes: dict[int, list[CycleMember]] = field(factory=dict)
    """By the row of the slot that has the nodes."""
