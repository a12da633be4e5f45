"""Adds each run and eviction to the hourly usage, in the transaction that records it in the queue."""

from classads.ad import ClassAd
from negotiator.model.usage import SlotUse, UsageKey, eviction, first_start
from negotiator.pools.schedd.job_states import checkpointed_seconds
from negotiator.store import usage
from negotiator.store.database import Database


def log_run(database: Database, job: ClassAd, *, interrupted: bool) -> None:
    """Count the run of a job that has just left its slot. An interrupted job loses what it has not saved."""
    run, seconds = SlotUse.of_job(job, ""), job.number("LastRemoteWallClockTime", 0)
    kept_until = run.since + (min(seconds, checkpointed_seconds(job)) if interrupted else seconds)
    usage.add(database, run.hourly(kept_until, lost=False))
    usage.add(database, run._replace(since=kept_until).hourly(run.since + seconds, lost=True))
    if job.integer("JobRunCount", 1) == 1:
        usage.add(database, [first_start(job, run.key)])


def log_eviction(database: Database, now: int, victim: ClassAd | None, winner: ClassAd | None) -> None:
    """Count an eviction, unless its victim is an advertiser's own job, which is not in the queue."""
    if victim is not None:
        by = None if winner is None else UsageKey.of_job(winner, "")
        usage.add(database, eviction(now, UsageKey.of_job(victim, ""), by))
