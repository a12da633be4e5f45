"""What `replay` prints."""

from collections.abc import Sequence

from attrs import asdict

from negotiator.api.rows import plan_rows
from negotiator.cli.views.plan import plan_tables
from negotiator.cli.views.table import plain_table
from negotiator.cli.views.times import elapsed, exact_moment
from negotiator.model.decisions import EvictionSummary, MatchSummary
from negotiator.simulation.replay import ChangedDecision, D, Replay
from negotiator.store.saved_cycles import CycleSummary


def listing_table(summaries: Sequence[CycleSummary]) -> list[str]:
    return plain_table(
        "CYCLE TIME SLOTS MATCHED EVICTED IDLE",
        (
            [it.number, exact_moment(it.time), it.slots, it.matches, it.evictions, it.idle_jobs]
            for it in summaries
        ),
    )


def replay_json(summary: CycleSummary, replay: Replay) -> dict[str, object]:
    return {
        "cycle": summary.number,
        "same": not (replay.matches or replay.evictions),
        "changed_matches": list(map(asdict, replay.matches)),
        "changed_evictions": list(map(asdict, replay.evictions)),
        **plan_rows(replay.plan),
    }


def replay_tables(summary: CycleSummary, replay: Replay) -> list[str]:
    title = f"Cycle {summary.number}, of {exact_moment(summary.time)}"
    if not (replay.matches or replay.evictions):
        return [f"{title}: no match or eviction changes.", "", *plan_tables(replay.plan)]
    waits = {(job, it.schedd): f"idle ({it.reason})" for it in replay.plan.unmatched for job in it.jobs}
    matches = [
        [
            it.job,
            it.submitter,
            _place(change.before, "idle"),
            _place(change.after, waits.get((it.job, it.schedd))),
        ]
        for change in replay.matches
        for it in _either(change)
    ]
    evictions = [
        [it.job, it.submitter, it.slot, _fate(change.before, summary.time), _fate(change.after, summary.time)]
        for change in replay.evictions
        for it in _either(change)
    ]
    return [
        f"{title}: {len(matches)} of the matches and {len(evictions)} of the evictions would change.",
        *(["", *plain_table("JOB SUBMITTER WAS WOULD_BE", matches)] if matches else []),
        *(["", *plain_table("VICTIM SUBMITTER SLOT WAS WOULD_BE", evictions)] if evictions else []),
    ]


def _either(change: ChangedDecision[D]) -> list[D]:
    return [each for each in (change.before, change.after) if each][:1]


def _place(match: MatchSummary | None, otherwise: str | None) -> str:
    if match is None:
        return otherwise or "idle"
    return f"{match.slot} (by {match.preempts})" if match.preempts else match.slot


def _fate(eviction: EvictionSummary | None, now: int) -> str:
    if eviction is None:
        return "kept"
    return f"evicted for {eviction.by or eviction.reason} in {elapsed(eviction.retires_at - now)}"
