"""`negotiator gangs`."""

import click

from negotiator.api.client import Client
from negotiator.api.messages import GangRow
from negotiator.cli.options.common import json_option, state_option, wide_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import emit_json, say_table
from negotiator.cli.views.gangs import gang_tables
from negotiator.model.jobs import cluster_of


@command("negotiator gangs", "negotiator gangs train -json")
@click.argument("names", metavar="[GANG|CLUSTER|USER]...", nargs=-1)
@wide_option
@json_option
@state_option
def gangs(names: tuple[str, ...], width: int | None, as_json: bool, state: str | None) -> None:
    """Show each gang's phase, its roles, where it is, and what it waits for."""
    rows = [row for row in Client(state).gangs() if not names or not _names_of(row).isdisjoint(names)]
    if as_json:
        emit_json(rows)
    else:
        say_table(gang_tables(rows), width=width)


def _names_of(row: GangRow) -> set[str]:
    account = row["submitter"].partition("@")[0]
    return {row["gang"], cluster_of(row["first_job"]), row["submitter"], account.rpartition(".")[2]}
