"""What can happen to a pool's slots and claims."""

from collections.abc import Sequence

from attrs import field, frozen

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey
from negotiator.model.plan import Eviction, Match


@frozen
class Settings:
    """The knobs that hold for the whole pool. A slot's own policy is in its ad."""

    classad_lifetime: int = 900  # how long an advertised slot lives unheard
    polling_interval: int = 5  # between looks at a policy expression that reads the clock
    match_timeout: int = 120  # how long room stays held after its victims should have gone
    killing_timeout: int = 30  # how long an advertiser has to confirm a kill
    job_attrs: tuple[str, ...] = ()  # copied from a job into the slot that runs it


@frozen
class Configured:
    """The pool's own slots, at the start and after each reconfig. Running jobs keep their claims."""

    slots: Sequence[ClassAd]
    settings: Settings = field(factory=Settings)


@frozen
class Planned:
    """A cycle's decisions. An eviction that serves none of the matches is carried out for its own sake."""

    matches: Sequence[Match] = ()
    evictions: Sequence[Eviction] = ()


@frozen
class Exited:
    """A job's processes are gone, or never started. An advertiser's report names its `slot`."""

    job: JobKey
    slot: str | None = None


@frozen
class Cancelled:
    """A job was removed or held. If it runs it is stopped, with no retirement."""

    job: JobKey


@frozen
class Advertised:
    """Another program's slots. A partitionable slot comes together with all of its dynamic slots."""

    slots: Sequence[ClassAd]
    lasting: bool = False  # they never expire, and take the place of all earlier lasting slots


@frozen
class Withdrawn:
    """Advertised slots leave the pool."""

    names: Sequence[str]


@frozen
class Restarted:
    """No process on the pool's own slots has survived. The `finished` jobs had ended by themselves."""

    finished: frozenset[JobKey] = frozenset()


@frozen
class Polled:
    """Look at the slot's policy for this job now, for a driver that knows better when than to poll."""

    job: JobKey


@frozen
class TimePassed:
    """Nothing but the clock moved."""


Event = Configured | Planned | Exited | Cancelled | Advertised | Withdrawn | Restarted | Polled | TimePassed
