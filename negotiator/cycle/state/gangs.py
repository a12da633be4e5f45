"""The gangs of one cycle: their members, what an eviction would cost them, and an index of them all."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from enum import Enum, IntEnum, auto
from typing import Any

from attrs import define, field

from classads.ad import ClassAd
from negotiator.cycle.accounting.submitters import Submitter
from negotiator.cycle.arrays import Mask, Numbers
from negotiator.cycle.jobs.requests import GangRequest, IdleJob
from negotiator.model.gang.census import WHOLE_GANG, Census, UnitKey, units_around
from negotiator.model.gang.description import Gang, Position, Role
from negotiator.model.gang.state import GangKey, GangRecord, GangStatus, RoleStatus
from negotiator.model.plan import Why


class MemberState(Enum):
    WAITING = auto()
    STARTING = auto()  # matched, and not yet seen running
    RUNNING = auto()
    FINISHED = auto()
    AWAY = auto()  # held, or being evicted


class ShareTier(IntEnum):
    """How much its submitter was entitled to when a gang was tried.

    A gang that was refused is tried again in the same cycle only at a higher tier.
    """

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
class RoleJobs:
    """The queued jobs of one role. It is kept between cycles while their ads stay the same objects."""

    role: Role
    first: ClassAd
    varying: frozenset[str]  # the attributes in which the others differ from the first
    status: RoleStatus  # while they all wait
    arrangement: tuple[int, ...]  # how many each inner gang has
    _signatures: dict[tuple[str, ...], Hashable] = field(factory=dict, init=False)

    def signature(self, keys: tuple[str, ...]) -> Hashable:
        if (known := self._signatures.get(keys)) is None:
            # Unlike a tuple, a frozenset remembers its hash.
            known = self._signatures[keys] = frozenset([self.first.signature(keys)])
        return known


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
    role_jobs: Sequence[RoleJobs] = ()
    is_complete: bool = True  # whether all its members together would make its minimum
    all_wait: bool = False  # whether every member is waiting, which spares a long queue many loops
    request: GangRequest | None = None
    refused_in: ShareTier = ShareTier.UNTRIED
    why: Why | None = None
    awaits_victims: bool = False  # since an earlier cycle
    evicts: bool = False  # in this one

    @property
    def key(self) -> GangKey:
        return self.record.key

    @property
    def is_whole(self) -> bool:
        if self.description.minimum and self.all_wait:
            return False
        return self.census().is_whole

    @property
    def has_arrived(self) -> bool:
        """Whether the queue holds enough jobs for the gang's minimum."""
        if self.all_wait:
            return self.is_complete
        present = [member.position for member in self.members if member.state is not MemberState.AWAY]
        return Census(self.description, present).is_whole

    def census(self) -> Census:
        return Census(self.description, (member.position for member in self.members if member.counts))

    def waiting(self) -> Sequence[CycleMember]:
        if self.all_wait:
            return self.members
        return [member for member in self.members if member.state is MemberState.WAITING]


class RunningGang:
    """A whole gang, indexed by the slots of its running members, to tell what an eviction would cost it."""

    def __init__(self, gang: CycleGang, claimed: Mask) -> None:
        self.gang, self._census = gang, gang.census()
        self.members = {
            member.row: member
            for member in gang.members
            if member.state is MemberState.RUNNING and member.row is not None and claimed[member.row]
        }
        self._rows: dict[UnitKey, list[int]] = defaultdict(list)
        alike: dict[Hashable, list[int]] = defaultdict(list)
        for row, member in self.members.items():
            alike[member.position.role.path, member.position.inner].append(row)
            for unit in units_around(member.position):
                self._rows[unit].append(row)
        self.alike = list(alike.values())
        """The rows, in sets whose members stand in for each other."""

    def falling(self, evicted: Iterable[int]) -> set[int] | None:
        """Return the slots that are lost if these are evicted, or None if the whole gang is lost."""
        rows = set(evicted)
        fallen = self._census.falling(self.members[row].position for row in rows)
        return None if WHOLE_GANG in fallen else rows.union(*(self._rows[unit] for unit in fallen))

    def lost_with(self, evicted: Iterable[int]) -> set[int]:
        """Return the slots that are lost if these are evicted, these included."""
        falling = self.falling(evicted)
        return set(self.members) if falling is None else falling


@define(eq=False)
class GangIndex:
    """All that a cycle knows about gangs."""

    all: list[CycleGang] = field(factory=list)
    by_request: dict[GangRequest, CycleGang] = field(factory=dict)
    submitters: set[Submitter] = field(factory=set)  # of gangs that wait
    malformed: list[GangStatus] = field(factory=list)
    running_gangs: list[RunningGang] = field(factory=list)
    refusals: dict[Hashable, list[tuple[tuple[str, ...], Hashable, Why]]] = field(factory=dict)
    """By the shape of a refused gang: the attributes read, its members' values for them, and the reason."""
    shared: dict[Hashable, Any] = field(factory=dict)
    """Evaluations that waiting gangs share, by keys that `cycle/gangs` chooses."""
    wide_jobs_seen: dict[Submitter, set[str]] = field(factory=dict)
    largest_pieces: dict[str, Numbers] = field(factory=dict)
    on_numa_nodes: dict[int, list[CycleMember]] = field(factory=dict)
    """By the row of the slot that has the nodes."""
