"""What `match` prints."""

from collections.abc import Sequence

from negotiator.api.rows import has_several_schedds
from negotiator.cli.views.table import plain_table, some_of
from negotiator.cli.views.times import elapsed, exact_moment
from negotiator.model.plan import Plan


def plan_tables(plan: Plan) -> list[str]:
    """A table for each kind of decision that the plan holds, then a line of totals."""
    several = has_several_schedds(plan)

    def named(job: str | None, schedd: str | None) -> str | None:
        return f"{schedd}#{job}" if several and schedd and job else job

    matches = [
        [named(match.job, match.schedd), match.submitter, match.slot, match.preempts, match.gang, match.role]
        for match in plan.matches
    ]
    evictions = [
        [
            named(it.job, it.schedd),
            it.submitter,
            it.slot,
            it.by,
            elapsed(it.retires_at - plan.now),
            it.reason,
            it.rule,
        ]
        for it in plan.evictions
    ]
    reservations = [
        [it.gang, exact_moment(it.starts_by) or None, some_of(it.slots)] for it in plan.reservations
    ]
    idle = [[named(some_of(it.jobs), it.schedd), it.reason, it.detail] for it in plan.unmatched]
    idle_jobs = sum(len(unmatched.jobs) for unmatched in plan.unmatched)
    return [
        *_section("MATCHED SUBMITTER SLOT PREEMPTS GANG ROLE", matches),
        *_section("EVICTED SUBMITTER SLOT FOR RETIRES_IN REASON RULE", evictions),
        *_section("RESERVED_FOR STARTS_BY SLOTS", reservations),
        *_section("IDLE REASON DETAIL", idle),
        f"{len(matches)} matched, {len(evictions)} evicted, {idle_jobs} left idle",
    ]


def _section(headings: str, rows: Sequence[Sequence[object]]) -> list[str]:
    return [*plain_table(headings, rows), ""] if rows else []
