"""The actions that the claim state machine returns, for its driver to carry out.

A match is answered by `Start` or `Refused`, with `Booked` first if it has to wait. Every `Start` is
eventually followed by exactly one of `Finished`, `Requeue` and `Stopped`.
"""

from attrs import field, frozen

from classads.ad import ClassAd
from negotiator.model.jobs import JobKey
from negotiator.model.plan import Cause, Match


@frozen
class Booked:
    """The match is accepted. Its resources are kept until its victims are gone, or until `expires_at`."""

    match: Match
    expires_at: int


@frozen
class Refused:
    """The match will not start, and the job stays idle."""

    match: Match
    why: str


@frozen
class Start:
    """Run the job on `slot`, a static or dynamic slot. On an advertised slot, the advertiser runs it."""

    match: Match
    slot: str
    slot_ad: ClassAd = field(eq=False, repr=False)
    advertised: bool = False


@frozen
class Terminate:
    """Send SIGTERM."""

    job: JobKey
    slot: str
    advertised: bool = False


@frozen
class Kill:
    """Send SIGKILL."""

    job: JobKey
    slot: str
    advertised: bool = False


@frozen
class Finished:
    """The job exited by itself."""

    job: JobKey
    slot: str


@frozen
class Requeue:
    """The job lost its slot and is back in the queue: idle, or held if WANT_HOLD gave a `hold_reason`."""

    job: JobKey
    slot: str
    why: str
    hold_reason: str | None = None
    hold_subcode: int = 0


@frozen
class Stopped:
    """A removed or held job has left its slot. Only now may it be matched again."""

    job: JobKey
    slot: str


@frozen
class EvictionRecord:
    """Describes one eviction: the victim, the job that it makes way for, and the rule that allowed it."""

    job: JobKey  # for a job that only an advertiser knows, `schedd` is the slot's name
    slot: str
    submitter: str
    reason: Cause
    rule: str
    by: str | None
    by_submitter: str | None
    started_at: int
    decided_at: int
    retires_at: int  # when its guaranteed run ends
    ended_at: int | None = None
    lost_cpu_seconds: float = 0.0  # the slot's CPUs times the seconds run, once it has ended

    @property
    def retirement(self) -> int:
        """The run time that the job was guaranteed."""
        return self.retires_at - self.started_at


@frozen
class Retiring:
    """A job has been chosen for eviction. Either `EvictionEnded` or `Spared` follows."""

    record: EvictionRecord


@frozen
class Spared:
    """A retiring job is not evicted after all: it finished in time, or no match wants its slot any more."""

    job: JobKey
    slot: str


@frozen
class EvictionEnded:
    """An evicted job has left its slot."""

    record: EvictionRecord


Action = (
    Booked
    | Refused
    | Start
    | Terminate
    | Kill
    | Finished
    | Requeue
    | Stopped
    | Retiring
    | Spared
    | EvictionEnded
)
