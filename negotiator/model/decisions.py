"""A plan's matches and evictions without their ads, so that they can be stored and compared."""

from attrs import frozen

from negotiator.model.plan import Cause, Plan


@frozen
class Placed:
    job: str
    slot: str
    submitter: str
    preempts: Cause | None = None
    gang: str | None = None
    role: str | None = None
    schedd: str | None = None


@frozen
class Ousted:
    job: str | None
    slot: str
    submitter: str
    by: str | None
    reason: Cause
    retires_at: int
    schedd: str | None = None


@frozen
class Decisions:
    matches: tuple[Placed, ...] = ()
    evictions: tuple[Ousted, ...] = ()

    @classmethod
    def of(cls, plan: Plan) -> "Decisions":
        return cls(
            tuple(
                Placed(it.job, it.slot, it.submitter, it.preempts, it.gang, it.role, it.schedd)
                for it in plan.matches
            ),
            tuple(
                Ousted(it.job, it.slot, it.submitter, it.by, it.reason, it.retires_at, it.schedd)
                for it in plan.evictions
            ),
        )
