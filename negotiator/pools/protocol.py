"""What the daemon needs of a pool."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from attrs import frozen

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey
from negotiator.model.memory import Account, Memory
from negotiator.model.plan import Eviction, Match, Plan
from negotiator.model.snapshot import Snapshot
from negotiator.store.memory import Edit
from policies.policy import Policy


class PoolError(Exception):
    """The pool cannot be reached, or will not serve. It costs one cycle or one query."""


@frozen
class Delivery:
    """What a pool took of a plan. Other matches are forgotten, and so are those that have `settled`."""

    matches: tuple[Match, ...] = ()
    evictions: tuple[Eviction, ...] = ()  # but not those that the pool follows and logs itself
    settled: Collection[JobKey] = ()  # in flight no more: the next snapshot will show how they stand


class PoolHost(Protocol):
    """What a pool may ask of the daemon, from any thread."""

    def reschedule(self) -> None: ...

    def reconfigure(self) -> None:
        """Reload the policy, or raise `InputError` and change nothing."""

    def accounts(self) -> Mapping[str, Account]: ...

    def edit_accounts(self, edit: Edit) -> None:
        """Stored before it returns. If a cycle is running, the edit is made again on its result."""


class Pool(Protocol):
    """Any of these may block. `snapshot` and `deliver` alternate on the thread that runs cycles;
    the others are called from other threads at any time."""

    @property
    def name(self) -> str:
        """`embedded`, or the collector's address."""

    def snapshot(self, policy: Policy, memory: Memory) -> Snapshot:
        """Read the pool, and fix `now`. The snapshot carries `memory`, less any matches known to be over."""

    def deliver(self, plan: Plan) -> Delivery:
        """Act on the plan made from the last snapshot."""

    def slots(self) -> Sequence[ClassAd]:
        """For queries: answers during a cycle."""

    def jobs(self) -> Sequence[ClassAd]:
        """For queries: answers during a cycle."""

    def reconfigure(self, policy: Policy) -> None:
        """Take a new policy, or raise `InputError` and change nothing."""

    def close(self) -> None: ...
