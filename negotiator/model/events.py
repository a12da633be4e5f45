"""The matches and evictions in a pool's history, as they are stored and shown."""

from enum import StrEnum

from attrs import field, frozen

from classads.ad import ClassAd
from negotiator.model.decisions import MatchSummary, match_values
from negotiator.model.jobs import vo_of
from negotiator.model.plan import Cause, Eviction, Match


class EvictionOutcome(StrEnum):
    ORDERED = "ordered"  # sent to a startd, which does not report the result
    RETIRING = "retiring"
    EVICTED = "evicted"
    SPARED = "spared"  # the job ended in time, or the eviction was cancelled


@frozen
class Matched(MatchSummary):
    """A match that the pool accepted."""

    time: int = field(kw_only=True)
    vo: str | None = field(default=None, kw_only=True)

    @classmethod
    def of(cls, match: Match, now: int) -> "Matched":
        return cls(*match_values(match), time=now, vo=vo_of(match.ad))


@frozen
class Evicted:
    """An eviction. The entry is amended when the job leaves its slot or is spared."""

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
    retirement: int = 0  # the seconds of running that the victim was guaranteed
    outcome: EvictionOutcome = EvictionOutcome.ORDERED
    ended_at: int | None = None
    lost_cpu_seconds: float = 0.0
    schedd: str | None = None

    @classmethod
    def ordered(cls, eviction: Eviction, slot: ClassAd, now: int) -> "Evicted":
        """The event for an eviction in a real pool. Its end is never reported, so the loss is an upper
        bound.
        """
        started_at = slot.integer("JobStart", now)
        return cls(
            now,
            eviction.job,
            eviction.slot,
            eviction.submitter,
            eviction.by,
            eviction.reason,
            eviction.retires_at,
            eviction.by_submitter,
            eviction.rule,
            retirement=max(0, eviction.retires_at - started_at),
            lost_cpu_seconds=max(0, max(now, eviction.retires_at) - started_at) * slot.number("Cpus", 1),
            schedd=eviction.schedd,
        )


LoggedEvent = Matched | Evicted
