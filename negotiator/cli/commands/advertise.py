"""`negotiator advertise`."""

import click

from negotiator.api.client import Client
from negotiator.cli.options.common import state_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import say, warn_of


@command("negotiator advertise slots.ads", "condor_status -long | negotiator advertise -")
@click.argument("file", type=click.Path(allow_dash=True))
@state_option
def advertise(file: str, state: str | None) -> None:
    """Offer the daemon slots whose jobs another program runs.

    The daemon matches jobs to them but starts no process. They expire unless they are advertised again.
    """
    from negotiator.workloads.reading import read_slots

    client = Client(state)
    slots = read_slots(file, lambda: client.info()["manifest_knobs"], warn_of)
    client.advertise(slots)
    say(f"{len(slots)} slot(s) advertised.")
