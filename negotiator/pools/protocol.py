"""What the daemon needs of a pool. `factory.py` opens one."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from attrs import field, frozen

from classads.ad import ClassAd
from negotiator.model.gang.state import GangKey
from negotiator.model.job_lookup import JobName, ScheddReport
from negotiator.model.jobs import JobKey
from negotiator.model.memory import Account, Memory
from negotiator.model.plan import Eviction, Match, Plan
from negotiator.model.pool_health import PoolHealth
from negotiator.model.snapshot import Snapshot
from negotiator.pools.gang_controller.status import GangHealth
from negotiator.pools.schedd.callers import Caller
from negotiator.pools.schedd.changes import Change, ChangeResult
from negotiator.store.memory import Edit
from policies.policy import Policy


class PoolError(Exception):
    """The pool cannot be reached, or refuses us. One cycle or query fails, and the daemon goes on."""


@frozen
class Delivery:
    """The matches and evictions of a plan that a pool accepted."""

    matches: tuple[Match, ...] = ()
    evictions: tuple[Eviction, ...] = ()  # except those that the pool logs itself
    settled: Collection[JobKey] = ()  # earlier matches that are no longer in flight
    job_ids: Mapping[JobKey, str] = field(factory=dict)  # the real ids of matches that had provisional ones
    is_attempted: bool = True  # a shadow tries to deliver nothing


@frozen
class ScheddHistory:
    """The jobs that have left a schedd's queue, the latest first, or why they could not be read."""

    jobs: Sequence[ClassAd] = ()
    failure: str | None = None


@frozen
class PeriodicTask:
    name: str
    run: Callable[[], object]
    seconds: float


@frozen
class Timing:
    """When the daemon runs cycles, and what else it does periodically for the pool. All are in seconds."""

    interval: float  # between periodic cycles
    delay: float  # at least, from the end of a cycle to the start of the next
    spacing: float  # at least, from the start of a cycle to the start of the next
    tasks: Sequence[PeriodicTask] = ()

    @classmethod
    def of(cls, policy: Policy) -> "Timing":
        return cls(policy.negotiator_interval, policy.negotiator_cycle_delay, policy.negotiator_min_interval)


class PoolHost(Protocol):
    """What a pool may ask of the daemon, from any thread."""

    def reschedule(self) -> None: ...

    def reconfigure(self) -> None:
        """Reload the policy, or raise `InputError` and change nothing."""

    def accounts(self) -> Mapping[str, Account]: ...

    def edit_accounts(self, edit: Edit) -> None:
        """Change and store the accounts. If a cycle is running, the edit is made again on its result."""


class Pool(Protocol):
    """A source of slots and jobs that can carry out a plan.

    Any method may block. The thread that runs cycles calls `snapshot` and `deliver` in turn; other threads
    call the rest at any time.
    """

    @property
    def name(self) -> str:
        """`embedded`, or the collector's address."""

    @property
    def local(self) -> "LocalPool | None":
        """The queue and slots that users change through the daemon. None if other daemons own them."""

    def health(self) -> PoolHealth:
        """How the pool's daemons have answered, and what became of recent matches. It does not block."""

    def gang_health(self) -> Mapping[GangKey, GangHealth]:
        """What the gang controller says of each gang that it looks after. It does not block."""

    def timing(self, policy: Policy) -> Timing: ...

    def snapshot(self, policy: Policy, memory: Memory) -> Snapshot:
        """Read the pool for a cycle. The snapshot carries `memory`, less any matches known to be over."""

    def deliver(self, plan: Plan, store: Callable[[Delivery], None]) -> Delivery:
        """Carry out the plan of the last snapshot, and call `store` once with what was accepted."""

    def present(self, policy: Policy, memory: Memory) -> Snapshot:
        """Read the pool for `why` or admission, without disturbing a cycle that is running."""

    def slots(self) -> Sequence[ClassAd]: ...

    def jobs(self) -> Sequence[ClassAd]: ...

    def look_up(self, names: Collection[JobName]) -> Sequence[ScheddReport]:
        """Ask each schedd for these jobs, in its queue or its history. One that fails is reported soon."""

    def ended_jobs(self, last_read: Mapping[str, str], since: int) -> Mapping[str, ScheddHistory]:
        """Read the history of each schedd that is another daemon, back to its `GlobalJobId` in `last_read`.

        A schedd that is not in `last_read` is read back to the time `since`.
        """

    def reconfigure(self, policy: Policy) -> None:
        """Take a new policy, or raise `InputError` and change nothing."""

    def close(self) -> None: ...


class LocalQueue(Protocol):
    """A job queue that the daemon keeps itself. A method raises `Denied` if the caller may not use it."""

    schedd: str
    outcomes: Counter[str]

    def in_order(self, clusters: Collection[int]) -> Iterator[ClassAd]:
        """The jobs of these clusters, or of all, by id. It costs only by the jobs that are taken."""

    def reserve_cluster(self, caller: Caller) -> int: ...

    def submit(
        self,
        caller: Caller,
        ads: Sequence[ClassAd],
        cluster: int | None,
        directory: str | None,
        warn: Callable[[str], None],
    ) -> list[str]: ...

    def change(
        self, caller: Caller, job_ids: Iterable[str], change: Change, *, is_edit: bool = False
    ) -> ChangeResult:
        """After an edit, the job's owner must still be entitled to its VO, group and account."""

    def report(self, caller: Caller, name: str, report: ClassAd) -> None: ...


class LocalGangs(Protocol):
    """The gangs in a `LocalQueue`."""

    def scale(self, caller: Caller, name: str, role_name: str | None, replicas: int) -> list[str]: ...

    def update(self, caller: Caller, ads: Sequence[ClassAd], directory: str | None) -> list[str]: ...


class LocalPool(Protocol):
    """The part of a pool that the daemon's users and slot advertisers can change."""

    @property
    def queue(self) -> LocalQueue: ...

    @property
    def gangs(self) -> LocalGangs: ...

    def jobs(self) -> Sequence[ClassAd]: ...

    def advertise(self, slots: Sequence[ClassAd], *, lasting: bool = False) -> None: ...

    def withdraw(self, names: Sequence[str]) -> None: ...

    def report_end(self, job_id: str, slot: str | None, code: int | None, signal: int | None) -> None: ...
