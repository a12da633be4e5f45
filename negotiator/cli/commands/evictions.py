"""`negotiator evictions`."""

import click

from negotiator.api.client import Client
from negotiator.cli.options.common import json_option, limit_option, state_option
from negotiator.cli.options.spelling import command
from negotiator.cli.options.times import since_option
from negotiator.cli.terminal import emit_json, say_table
from negotiator.cli.views.events import eviction_totals, eviction_totals_table, evictions_table


@command("negotiator evictions -since 2h", "negotiator evictions -by alice", "negotiator evictions -summary")
@since_option
@click.option(
    "--by", metavar="WHO", help="Only those for this job, cluster, user or submitter, or for this reason."
)
@limit_option
@click.option("--summary", is_flag=True, help="Totals of who lost how much to whom.")
@json_option
@state_option
def evictions(
    since: int | None, by: str | None, limit: int | None, summary: bool, as_json: bool, state: str | None
) -> None:
    """Show who was evicted, for whom, by which rule, and at what cost.

    RETIREMENT is how long the job could still run once the eviction was decided.
    CPU_LOST is the run time that was thrown away, times the job's CPUs.
    """
    rows = Client(state).evictions(since=since, by=by, limit=limit)
    if as_json:
        emit_json(eviction_totals(rows) if summary else rows)
    else:
        lines = eviction_totals_table(eviction_totals(rows)) if summary else evictions_table(rows)
        say_table(lines, width=None)
