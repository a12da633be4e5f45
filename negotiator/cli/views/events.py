"""The tables of `matches` and `evictions`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypedDict

from negotiator.api.messages import EvictionRow, MatchRow
from negotiator.cli.views.table import plain_table
from negotiator.cli.views.times import elapsed, exact_moment


class EvictionTotal(TypedDict):
    submitter: str
    by_submitter: str | None
    reason: str
    evictions: int
    lost_cpu_seconds: float


def matches_table(matches: Sequence[MatchRow]) -> list[str]:
    rows = (
        [
            exact_moment(row["time"]),
            row["job"],
            row["submitter"],
            row["slot"],
            row["preempts"],
            row["gang"],
            row["role"],
        ]
        for row in matches
    )
    return plain_table("TIME JOB SUBMITTER SLOT PREEMPTS GANG ROLE", rows)


def evictions_table(evictions: Sequence[EvictionRow]) -> list[str]:
    def cells(row: EvictionRow) -> list[object]:
        victim = " ".join(filter(None, (row["job"], row["submitter"])))
        winner = " ".join(filter(None, (row["by"], row["by_submitter"]))) or None
        cost = [elapsed(row["retires_at"] - row["time"]), elapsed(row["lost_cpu_seconds"]), row["outcome"]]
        rule = ": ".join(filter(None, (row["reason"], row["rule"])))
        return [exact_moment(row["time"]), victim, row["slot"], winner, *cost, rule]

    return plain_table("TIME EVICTED SLOT FOR RETIREMENT CPU_LOST OUTCOME RULE", map(cells, evictions))


def eviction_totals(evictions: Sequence[EvictionRow]) -> list[EvictionTotal]:
    """Who lost how much to whom, the greatest loss first. A job that was spared was not evicted."""
    losses = defaultdict(list)
    for row in (row for row in evictions if row["outcome"] != "spared"):
        losses[row["submitter"], row["by_submitter"], row["reason"]].append(row["lost_cpu_seconds"])
    totals = [
        EvictionTotal(
            submitter=victim,
            by_submitter=winner,
            reason=reason,
            evictions=len(lost),
            lost_cpu_seconds=sum(lost),
        )
        for (victim, winner, reason), lost in losses.items()
    ]
    return sorted(totals, key=lambda total: (-total["lost_cpu_seconds"], total["submitter"]))


def eviction_totals_table(totals: Sequence[EvictionTotal]) -> list[str]:
    rows = [
        [
            row["submitter"],
            row["by_submitter"],
            row["reason"],
            row["evictions"],
            elapsed(row["lost_cpu_seconds"]),
        ]
        for row in totals
    ]
    count, lost = sum(row["evictions"] for row in totals), sum(row["lost_cpu_seconds"] for row in totals)
    return plain_table("EVICTED FOR REASON COUNT CPU_LOST", [*rows, ["Total", "", "", count, elapsed(lost)]])
