"""The events that the claim state machine handles."""

from collections.abc import Mapping, Sequence

from attrs import field, frozen

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey
from negotiator.model.plan import Eviction, Match


@frozen
class StartdSettings:
    """The knobs that apply to all slots. Each slot's own policy is in its ad."""

    classad_lifetime: int = 900  # seconds after its last ad at which an advertised slot expires
    polling_interval: int = 5  # seconds between evaluations of a policy that reads the clock
    match_timeout: int = 120  # seconds that a booking outlasts its victims' deadline
    killing_timeout: int = 30  # how long an advertiser has to confirm a kill
    job_attrs: tuple[str, ...] = ()  # copied from a job into the slot that runs it


@frozen
class Configured:
    """The pool's own slots, at the start and after each reconfig. Running jobs keep their claims."""

    slots: Sequence[ClassAd]
    settings: StartdSettings = field(factory=StartdSettings)


@frozen
class Planned:
    """A cycle's decisions. An eviction that belongs to none of the matches is carried out all the same."""

    matches: Sequence[Match] = ()
    evictions: Sequence[Eviction] = ()


@frozen
class Exited:
    """A job's processes are gone, or never started. `slot` is given when an advertiser reports the exit."""

    job: JobKey
    slot: str | None = None
    unprompted: bool = False  # it ended before any signal reached it, so it was not evicted


@frozen
class Cancelled:
    """A job was removed or held. If it runs it is stopped, with no retirement."""

    job: JobKey


@frozen
class Advertised:
    """Another program's slots. A partitionable slot comes together with all of its dynamic slots."""

    slots: Sequence[ClassAd]
    lasting: bool = False  # they never expire, and replace all earlier lasting slots


@frozen
class Withdrawn:
    """Advertised slots leave the pool."""

    names: Sequence[str]


@frozen
class Restarted:
    """The daemon restarted, so no job runs on the pool's own slots. The `finished` jobs had exited by
    themselves.
    """

    finished: frozenset[JobKey] = frozenset()
    ended_at: Mapping[JobKey, int] = field(factory=dict)  # for those that ended while no daemon ran


@frozen
class Measured:
    """What running jobs use, as attributes such as `MemoryUsage`, for their slots' rules to read."""

    usage: Mapping[JobKey, ClassAd]


@frozen
class Polled:
    """Evaluate the slot's policy for this job now. The simulator sends this in place of regular polling."""

    job: JobKey


@frozen
class TimePassed:
    """The clock has reached a deadline."""


Event = (
    Configured
    | Planned
    | Exited
    | Cancelled
    | Advertised
    | Withdrawn
    | Restarted
    | Measured
    | Polled
    | TimePassed
)
