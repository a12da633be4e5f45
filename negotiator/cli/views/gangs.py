"""What `gangs` prints."""

from collections.abc import Iterator, Sequence

from negotiator.api.messages import GangRow, ReplicaCounts
from negotiator.cli.views.table import plain_table, some_of
from negotiator.model.jobs import cluster_of


def gang_tables(gangs: Sequence[GangRow]) -> list[str]:
    """A line for each gang and one for each of its roles; then what is amiss with any."""
    lines = plain_table(
        "GANG ID SUBMITTER PHASE PLACED WAITING MIN READY UPDATED WHERE",
        (row for gang in gangs for row in _rows(gang)),
    )
    notes = [[gang["gang"], *note] for gang in gangs for note in _notes(gang)]
    return [*lines, "", *plain_table("GANG REASON DETAIL", notes)] if notes else lines


def _rows(gang: GangRow) -> Iterator[list[object]]:
    cluster, wanted = cluster_of(gang["first_job"]), sum(role["wanted"] for role in gang["roles"])
    domains = [f"{pack}={domain}" for pack, domain in gang["domains"].items()]
    where = f"reserved: {some_of(gang['reserved'])}" if gang["reserved"] else some_of(domains)
    counts = _counts(gang, wanted, gang["minimum"])
    yield [gang["gang"], cluster, gang["submitter"], gang["phase"], *counts, where or None]
    for role in gang["roles"]:
        counts = _counts(role, role["wanted"], role["minimum"])
        yield [f"  {role['name']}", "", "", role["phase"], *counts, some_of(role["slots"]) or None]


def _counts(row: ReplicaCounts, wanted: int, minimum: int) -> list[object]:
    placed = row["scheduled_replicas"]
    waiting = row["replicas"] - placed
    return [f"{placed}/{wanted}", waiting, minimum, row["ready_replicas"], row["updated_replicas"]]


def _notes(gang: GangRow) -> Iterator[tuple[str, str | None]]:
    if gang["reason"]:
        yield gang["reason"], gang["detail"]
    for condition in gang["conditions"]:
        is_failure = condition["type"] == "ReplicaFailure" and condition["status"]
        if is_failure or condition["reason"] in ("StartsAfter", "NotReady"):
            yield condition["reason"], condition["message"]
