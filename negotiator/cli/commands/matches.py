"""`negotiator matches`."""

import click

from negotiator.api.client import Client
from negotiator.cli.options.common import json_option, limit_option, state_option, wide_option
from negotiator.cli.options.spelling import command
from negotiator.cli.options.times import since_option
from negotiator.cli.terminal import emit_json, say_table
from negotiator.cli.views.events import matches_table


@command("negotiator matches -since 10m", "negotiator matches -by alice -json")
@since_option
@click.option("--by", metavar="WHO", help="Only those of this job, cluster, user or submitter.")
@limit_option
@wide_option
@json_option
@state_option
def matches(
    since: int | None, by: str | None, limit: int | None, width: int | None, as_json: bool, state: str | None
) -> None:
    """Show which jobs were given which slots, the latest last."""
    rows = Client(state).matches(since=since, by=by, limit=limit)
    if as_json:
        emit_json(rows)
    else:
        say_table(matches_table(rows), width=width)
