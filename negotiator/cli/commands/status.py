"""`negotiator status`."""

import time

import click

from negotiator.api.client import Client
from negotiator.cli.options.common import (
    all_of,
    constraint_option,
    limit_option,
    pool_option,
    state_option,
    wide_option,
)
from negotiator.cli.options.listing import ListingOptions, listing_options
from negotiator.cli.options.live_pool import LivePool
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import say_table
from negotiator.cli.views import slots as views
from negotiator.cli.views.accounts import is_named
from negotiator.model.slots import is_template


@command(
    "negotiator status -compact",
    "negotiator status -constraint 'Memory > 4096' -af:h Name State Cpus",
    "negotiator status slot1@node7 -long",
)
@click.argument("names", metavar="[SLOT | MACHINE]...", nargs=-1)
@click.option("--claimed", "--run", is_flag=True, help="Claimed slots, and who has them.")
@click.option("--available", is_flag=True, help="Unclaimed slots that have a CPU free.")
@click.option("--submitters", is_flag=True, help="Submitters and their numbers of jobs, not slots.")
@constraint_option
@limit_option
@click.option("--compact", is_flag=True, help="A line for each machine or partitionable slot.")
@click.option("--totals", is_flag=True, help="Only the totals.")
@wide_option
@listing_options
@state_option
@pool_option
def status(
    names: tuple[str, ...],
    claimed: bool,
    available: bool,
    submitters: bool,
    constraints: tuple[str, ...],
    limit: int | None,
    compact: bool,
    totals: bool,
    width: int | None,
    listing: ListingOptions,
    state: str | None,
    pool: str | None,
) -> None:
    """Show the slots of the pool.

    Templates are not slots yet, so the tables leave them out.
    """
    client = LivePool(pool) if pool else Client(state)
    if submitters:
        ads = [ad for ad in client.submitters(constraint=all_of(*constraints)) if is_named(ad, names)]
        ads, view = sorted(ads, key=lambda ad: ad.string("Name", ""))[:limit], views.SUBMITTERS
    else:
        view = views.COMPACT if compact else views.CLAIMS if claimed else views.EACH_SLOT
        view = views.TOTALS if totals else view
        constraint = all_of(
            *constraints,
            'State == "Claimed"' if claimed else None,
            'State == "Unclaimed" && Cpus > 0' if available else None,
        )
        values = listing.values(view.attributes)
        ads = views.by_name(client.slots(*names, constraint=constraint, values=values, limit=limit))
    if listing:
        listing.show(ads)
    else:
        say_table(view.render([ad for ad in ads if not is_template(ad)], int(time.time())), width=width)
