"""Options that several commands share."""

import click

state_option = click.option(
    "--state",
    metavar="DIR",
    type=click.Path(file_okay=False),
    help="Where the daemon keeps its state. Default: $NEGOTIATOR_STATE, else your state directory.",
)
policy_option = click.option(
    "--policy",
    "policy_files",
    metavar="FILE",
    type=click.Path(),
    multiple=True,
    help="An HTCondor configuration file. Each is read on top of those before it.",
)
allow_commands_option = click.option(
    "--allow-commands", is_flag=True, help="Run the commands that policy files name."
)
stock_option = click.option(
    "--stock", is_flag=True, help="Decide exactly as condor_negotiator does, with no corrections."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
