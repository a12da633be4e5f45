"""What `gangs` prints."""

from collections.abc import Iterator, Sequence

from negotiator.api.messages import GangRow
from negotiator.cli.views.table import plain_table, some_of


def gang_tables(gangs: Sequence[GangRow]) -> list[str]:
    """A line for each gang and one for each of its roles; then what the waiting ones wait for."""
    lines = plain_table(
        "GANG ID SUBMITTER PHASE PLACED WAITING MIN WHERE", (row for gang in gangs for row in _rows(gang))
    )
    waits = [[gang["gang"], gang["reason"], gang["detail"]] for gang in gangs if gang["reason"]]
    return [*lines, "", *plain_table("GANG WAITS_FOR DETAIL", waits)] if waits else lines


def _rows(gang: GangRow) -> Iterator[list[object]]:
    roles = gang["roles"]
    placed = f"{sum(role['placed'] for role in roles)}/{sum(role['replicas'] for role in roles)}"
    waiting = sum(role["waiting"] for role in roles)
    where = some_of(gang["reserved"] or [f"{pack}={domain}" for pack, domain in gang["domains"].items()])
    cluster = gang["first_job"].partition(".")[0]
    yield [
        gang["gang"],
        cluster,
        gang["submitter"],
        gang["phase"],
        placed,
        waiting,
        gang["minimum"],
        where or None,
    ]
    for role in roles:
        placed, where = f"{role['placed']}/{role['replicas']}", some_of(role["slots"])
        yield [f"  {role['name']}", "", "", "", placed, role["waiting"], role["minimum"], where or None]
