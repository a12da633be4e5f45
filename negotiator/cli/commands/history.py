"""`negotiator history`."""

import time

import click

from negotiator.api.client import Client
from negotiator.cli.options.common import (
    all_of,
    constraint_option,
    state_option,
    targets_argument,
    wide_option,
)
from negotiator.cli.options.listing import ListingOptions, listing_options
from negotiator.cli.options.spelling import command
from negotiator.cli.options.times import since_option
from negotiator.cli.terminal import say_table
from negotiator.cli.views.jobs import FINISHED


@command("negotiator history -limit 10", "negotiator history alice -since 2h -af:j ExitCode NumJobStarts")
@targets_argument
@constraint_option
@since_option
@click.option("--limit", "--match", metavar="N", type=click.IntRange(min=0), help="Only the latest N.")
@wide_option
@listing_options
@state_option
def history(
    targets: tuple[str, ...],
    constraints: tuple[str, ...],
    since: int | None,
    limit: int | None,
    width: int | None,
    listing: ListingOptions,
    state: str | None,
) -> None:
    """Show jobs that have left the queue, the latest first."""
    constraint, values = all_of(*constraints), listing.values(FINISHED.attributes)
    jobs = Client(state).history(*targets, constraint=constraint, values=values, limit=limit, since=since)
    if listing:
        listing.show(jobs)
    else:
        say_table(FINISHED.render(jobs, int(time.time())), width=width)
