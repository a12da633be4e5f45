"""`negotiator usage`."""

import click

from negotiator.api.client import Client
from negotiator.cli.options.common import json_option, state_option
from negotiator.cli.options.spelling import command
from negotiator.cli.options.times import since_option
from negotiator.cli.terminal import emit, emit_json, say_table, warn_of
from negotiator.cli.views.usage import usage_csv, usage_table


@command("negotiator usage", "negotiator usage --since 30d --by group", "negotiator usage --by vo --csv")
@since_option
@click.option(
    "--by",
    type=click.Choice(["user", "group", "vo"], case_sensitive=False),
    default="user",
    help="What to sum by. Default: user.",
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@json_option
@state_option
def usage(since: int | None, by: str, as_csv: bool, as_json: bool, state: str | None) -> None:
    """Show who got how much of the pool, against the share that was due.

    It also shows how long their jobs waited, the evictions that they suffered and caused, and the work
    that they lost. Without --since it covers the last 7 days.
    """
    if as_csv and as_json:
        raise click.UsageError("Choose one of --csv and --json.")
    report = Client(state).usage(since=since, by=by)
    warn_of(report["warnings"])
    if as_json:
        emit_json(report)
    elif as_csv:
        emit(usage_csv(report))
    else:
        say_table(usage_table(report), width=None)
