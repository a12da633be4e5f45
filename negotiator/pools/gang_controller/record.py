"""What the controller stores about a gang, beyond what its members' ads say."""

from attrs import Factory, define, frozen

from negotiator.model.gang.description import RolePath
from negotiator.model.outcomes import Outcome


@frozen
class Departure:
    """A member that ran to its end, and has left the queue."""

    role: RolePath
    index: int
    succeeded: bool
    ends_gang: bool = False


@frozen
class Ending:
    """Why these members are to be removed, and since when."""

    why: str
    outcome: Outcome
    since: int
    jobs: tuple[str, ...]


@frozen
class Surplus:
    """Since when a role has had more replicas than it desires, and the most that it desired meanwhile."""

    since: int
    most: int


@frozen
class Condition:
    type: str
    status: bool
    reason: str
    message: str
    since: int | None = None  # when `status` last changed


@define
class ControllerRecord:
    departures: dict[str, Departure] = Factory(dict)  # by job id
    waiting_since: int | None = None
    was_ready: list[str] = Factory(list)  # the gang ("") and inner gangs that got ready once placed
    broken_since: dict[str, int] = Factory(dict)  # by the same names
    requeues: int = 0
    next_proc: int = 0
    slack: dict[str, Surplus] = Factory(dict)  # by the role's path, such as "group.worker"
    ready_before_roll: int = 0  # a rollout goes on only once this many are ready again
    conditions: list[Condition] = Factory(list)
    # The running members that the others cannot do without, each with its count of deaths when it started.
    started: dict[str, int] = Factory(dict)
    stopping: dict[str, int] = Factory(dict)  # the members that must stop for a restart, and since when
    restarts: int = 0
    ending: Ending | None = None
