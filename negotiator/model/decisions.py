"""A plan's matches and evictions without their ads, so that they can be stored and compared."""

from attrs import frozen

from negotiator.model.plan import Cause, Plan


@frozen
class MatchSummary:
    job: str
    slot: str
    submitter: str
    preempts: Cause | None = None
    gang: str | None = None
    role: str | None = None
    schedd: str | None = None


@frozen
class EvictionSummary:
    job: str | None
    slot: str
    submitter: str
    by: str | None
    reason: Cause
    retires_at: int
    schedd: str | None = None


@frozen
class Decisions:
    matches: tuple[MatchSummary, ...] = ()
    evictions: tuple[EvictionSummary, ...] = ()

    @classmethod
    def of(cls, plan: Plan) -> "Decisions":
        return cls(
            tuple(
                MatchSummary(it.job, it.slot, it.submitter, it.preempts, it.gang, it.role, it.schedd)
                for it in plan.matches
            ),
            tuple(
                EvictionSummary(it.job, it.slot, it.submitter, it.by, it.reason, it.retires_at, it.schedd)
                for it in plan.evictions
            ),
        )
