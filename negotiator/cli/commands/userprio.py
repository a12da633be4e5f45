"""`negotiator userprio`."""

import time
from typing import NamedTuple

import click

from classads.ad import ClassAd
from negotiator.api.client import Client
from negotiator.cli.options.common import Decorator, all_of, constraint_option, option_group, state_option
from negotiator.cli.options.listing import ListingOptions, listing_options
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import say
from negotiator.cli.views.accounts import is_group, is_named, priorities_table, quotas_table
from negotiator.cli.views.times import DAY

_Setting = tuple[str, float] | None


class _Changes(NamedTuple):
    setprio: _Setting
    setfactor: _Setting
    setceiling: _Setting
    setfloor: _Setting
    resetusage: str | None
    resetall: bool
    delete: str | None

    def apply(self, client: Client) -> None:
        settings = (
            (self.setprio, "real_priority", "priority"),
            (self.setfactor, "factor", "priority factor"),
            (self.setceiling, "ceiling", "ceiling"),
            (self.setfloor, "floor", "floor"),
        )
        for setting, keyword, noun in settings:
            if setting:
                submitter, value = _full_name(client, setting[0]), setting[1]
                client.set_user_priority(submitter, **{keyword: value})
                say(f"The {noun} of {submitter} was set to {value:g}")
        if self.resetusage or self.resetall:
            whose = _full_name(client, self.resetusage) if self.resetusage else None
            client.reset_usage(whose)
            say(f"The accumulated usage of {whose or 'everyone'} was reset")
        if self.delete:
            submitter = _full_name(client, self.delete)
            client.delete_user(submitter)
            say(f"The account of {submitter} was deleted")


def _setter(flag: str, text: str) -> Decorator:
    return click.option(flag, metavar="USER VALUE", type=(str, float), help=text)


@command(
    "negotiator userprio -all",
    "negotiator userprio -quotas",
    "negotiator userprio -setfactor alice@example.org 100",
)
@click.argument("names", metavar="[USER]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every column.")
@click.option("--allusers", is_flag=True, help="Also those who used nothing in the last day.")
@click.option("--quotas", is_flag=True, help="Accounting groups and their quotas.")
@constraint_option
@listing_options
@click.option("--modular", hidden=True, is_flag=True, expose_value=False)  # -long always is
@option_group(
    "changes",
    _Changes,
    _setter("--setprio", "Set the real priority. Lower is better."),
    _setter("--setfactor", "Set the factor that multiplies the real priority."),
    _setter("--setceiling", "Set the most that the user may hold; -1 lifts it."),
    _setter("--setfloor", "Set how much the user gets before anyone's fair share."),
    click.option("--resetusage", metavar="USER", help="Zero the user's accumulated usage."),
    click.option("--resetall", is_flag=True, help="Zero everyone's accumulated usage."),
    click.option("--delete", metavar="USER", help="Forget the user's account."),
)
@state_option
def userprio(
    names: tuple[str, ...],
    everything: bool,
    allusers: bool,
    quotas: bool,
    constraints: tuple[str, ...],
    listing: ListingOptions,
    changes: _Changes,
    state: str | None,
) -> None:
    """Show or set the priorities of users, and the quotas of groups.

    Only administrators can set them.
    """
    client = Client(state)
    if any(changes):
        changes.apply(client)
        return
    accounts = [ad for ad in client.user_priorities(constraint=all_of(*constraints)) if is_named(ad, names)]
    if listing:
        listing.show([ad for ad in accounts if is_group(ad) or not quotas])
        return
    if not (allusers or names or constraints):
        accounts = [ad for ad in accounts if is_group(ad) or _is_active(ad)]
    say(*(quotas_table(accounts) if quotas else priorities_table(accounts, everything=everything)))


def _is_active(account: ClassAd) -> bool:
    return (
        bool(account.number("WeightedResourcesUsed"))
        or account.number("LastUsageTime", 0) > time.time() - DAY
    )


def _full_name(client: Client, name: str) -> str:
    """A bare user name gains the pool's domain. A group's name has none."""
    if "@" in name or any(ad.string("Name") == name for ad in client.user_priorities()):
        return name
    return f"{name}@{client.info()['uid_domain']}"
