"""What happened in a pool, as it is kept and shown."""

from enum import StrEnum

from attrs import frozen

from negotiator.model.jobs import vo_of
from negotiator.model.plan import Cause, Eviction, Match


class Outcome(StrEnum):
    """What came of an eviction."""

    ORDERED = "ordered"  # a startd carries it out, and does not tell
    RETIRING = "retiring"
    EVICTED = "evicted"
    FINISHED = "finished"  # the victim ended by itself in time
    REPRIEVED = "reprieved"  # the room was no longer wanted


@frozen
class Matched:
    time: int
    job: str
    slot: str
    submitter: str
    preempts: Cause | None = None
    gang: str | None = None
    role: str | None = None
    vo: str | None = None
    schedd: str | None = None

    @classmethod
    def of(cls, match: Match, now: int) -> "Matched":
        where = (match.job, match.slot, match.submitter)
        return cls(now, *where, match.preempts, match.gang, match.role, vo_of(match.ad), match.schedd)


@frozen
class Evicted:
    time: int
    job: str | None
    slot: str
    submitter: str
    by: str | None
    reason: Cause
    retires_at: int
    by_submitter: str | None = None
    rule: str = ""
    vo: str | None = None
    by_vo: str | None = None
    outcome: Outcome = Outcome.ORDERED
    ended_at: int | None = None
    lost_cpu_seconds: float = 0.0
    schedd: str | None = None

    @classmethod
    def of(cls, eviction: Eviction, now: int) -> "Evicted":
        who = (eviction.job, eviction.slot, eviction.submitter, eviction.by)
        why = (eviction.reason, eviction.retires_at, eviction.by_submitter, eviction.rule)
        return cls(now, *who, *why, schedd=eviction.schedd)

    @property
    def retirement(self) -> int:
        """The seconds that were left of the victim's guaranteed run."""
        return max(0, self.retires_at - self.time)


Event = Matched | Evicted
