"""A gang's queued members at one moment, and the changes that the controller's rules decide on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import cached_property
from math import inf
from typing import NamedTuple

from classads.ad import ClassAd
from classads.errors import InputError
from classads.nodes import Expr
from classads.scalar import NamesRead, evaluate
from classads.values import Value, is_true
from negotiator.model.gang.census import Census, position_key
from negotiator.model.gang.description import Position, Role, RolePath
from negotiator.model.gang.failure import OnFailure, ends_gang, on_failure
from negotiator.model.gang.members import gang_of, numbered, position_of, role_of
from negotiator.model.jobs import JobStatus, job_id
from negotiator.model.outcomes import Outcome
from negotiator.pools.gang_controller.record import ControllerRecord, Departure
from negotiator.pools.schedd import job_states
from negotiator.pools.schedd.job_states import GATED, PROBE_PASSED, status_of

OUTDATED = "GangOutdated"


class PoolDefaults(NamedTuple):
    """The controller's default times, in seconds. They depend on the kind of pool."""

    termination_delay: int = 4 * 3600
    exit_time: int = 3  # once a gang is over, how long its members have to exit by themselves


class QueuedMember(NamedTuple):
    ad: ClassAd
    position: Position
    status: JobStatus
    is_ready: bool

    @property
    def id(self) -> str:
        return job_id(self.ad)

    @property
    def deaths(self) -> int:
        return self.ad.integer("NumJobCompletions", 0)

    @property
    def is_placed(self) -> bool:
        return self.status is JobStatus.RUNNING

    @property
    def is_gated(self) -> bool:
        """Whether it has its slot but has not been started yet."""
        return self.is_placed and GATED in self.ad

    @property
    def is_running(self) -> bool:
        return self.is_placed and GATED not in self.ad

    @property
    def is_outdated(self) -> bool:
        return OUTDATED in self.ad


class GangState:
    """The input and output of the controller's rules, built from all of a gang's queued jobs, oldest first.

    Rules add changed jobs to `changed` and update `record`. `members` still describes the jobs as they
    were, so after a change the rules need a new state. `queue_room` is how many more jobs the queue
    accepts.
    """

    def __init__(
        self,
        jobs: Sequence[ClassAd],
        record: ControllerRecord,
        now: int,
        queue_room: float = inf,
        defaults: PoolDefaults | None = None,
    ) -> None:
        self.defaults = defaults or PoolDefaults()
        self.jobs, self.now, self.queue_room = jobs, now, max(0, queue_room)
        self.record = deepcopy(record)
        self.gang = gang_of(jobs[0])
        self.changed: dict[str, ClassAd] = {}
        self.due: int | None = None
        self.members = [self._member(job, position) for job, position in self._positioned()]

    @cached_property
    def succeeded(self) -> list[Position]:
        """The positions of the members that finished successfully. They count as ready from then on."""
        roles = {role.path: role for role in self.gang.member_roles}
        return [
            position_of(self.gang, roles[gone.role], gone.index)
            for gone in self.record.departures.values()
            if gone.succeeded and gone.role in roles
        ]

    @cached_property
    def failed(self) -> list[str]:
        return [name for name, gone in self.record.departures.items() if not gone.succeeded]

    @cached_property
    def present(self) -> Census:
        return self.census(self.members)

    @cached_property
    def placed(self) -> Census:
        return self.census(member for member in self.members if member.is_placed)

    @cached_property
    def ready(self) -> Census:
        return self.census(member for member in self.members if member.is_ready)

    def census(self, members: Iterable[QueuedMember]) -> Census:
        """Count each position once, even while a member and its replacement share it."""
        positions = [*(member.position for member in members), *self.succeeded]
        return Census(self.gang, {position_key(position): position for position in positions}.values())

    def put(self, job: ClassAd) -> None:
        self.changed[job_id(job)] = job

    def latest(self, job: ClassAd) -> ClassAd:
        return self.changed.get(job_id(job), job)

    def remove(self, member: QueuedMember, why: str, outcome: Outcome) -> None:
        self.put(job_states.removed(self.latest(member.ad), why, self.now, outcome))

    def has_come(self, deadline: int) -> bool:
        """Return whether `deadline` has passed. If not, schedule the gang's next review for it."""
        if deadline > self.now:
            self.due = min(deadline, self.due or deadline)
        return deadline <= self.now

    def value(self, expr: Expr, ad: ClassAd) -> Value:
        reads = NamesRead()
        value = evaluate(expr, ad, now=self.now, reads=reads)
        if reads.clock:
            self.has_come(self.now + 1)
        return value

    def _member(self, job: ClassAd, position: Position) -> QueuedMember:
        status, test = status_of(job), job.expr("Ready")
        runs = status is JobStatus.RUNNING and GATED not in job and job.flag(PROBE_PASSED, True)
        return QueuedMember(job, position, status, runs and (test is None or is_true(self.value(test, job))))

    def _positioned(self) -> Iterator[tuple[ClassAd, Position]]:
        by_role: dict[RolePath, list[ClassAd]] = defaultdict(list)
        roles: dict[str | None, Role] = {}
        for job in self.jobs:
            name = job.string("GangRole")
            if name not in roles:
                with suppress(InputError):  # it describes another gang of this name, and the cycle says so
                    roles[name] = role_of(job, self.gang)
            if name in roles and status_of(job) is not JobStatus.REMOVED:
                by_role[roles[name].path].append(job)
        for role in self.gang.member_roles:
            yield from self._numbered(role, by_role[role.path])

    def _numbered(self, role: Role, jobs: Sequence[ClassAd]) -> Iterator[tuple[ClassAd, Position]]:
        """Number a role's jobs. A plain job is given its index as an attribute, so that it keeps it."""
        stated = [job.integer("GangIndex", -1) for job in jobs]
        taken = (position.index for position in self.succeeded if position.role is role)
        for job, index, position in zip(jobs, stated, numbered(self.gang, role, stated, taken), strict=True):
            if index < 0:
                job = job.updated({"GangName": self.gang.name, "GangIndex": position.index})
                self.put(job)
            yield job, position


def departure_of(job: ClassAd) -> Departure:
    """Return the record to keep of a member that has completed."""
    role = role_of(job, gang_of(job))
    rule, is_last = on_failure(job), ends_gang(job)
    succeeded = job.integer("ExitCode") == job.integer("JobSuccessExitCode", 0)
    succeeded |= rule is OnFailure.IGNORE and not is_last
    is_last |= not succeeded and rule in (OnFailure.RESTART, OnFailure.FAIL)
    return Departure(role.path, job.integer("GangIndex", 0), succeeded, is_last)
