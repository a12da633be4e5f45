"""`negotiator wait`."""

import click

from negotiator.api.client import Client
from negotiator.cli.exits import ExitStatus
from negotiator.cli.options.common import state_option, targets_argument
from negotiator.cli.options.spelling import command
from negotiator.cli.options.times import seconds
from negotiator.cli.waiting import wait_for


@command("negotiator wait 7", "negotiator wait 7.0 8 --timeout 10m", "negotiator wait")
@targets_argument
@click.option(
    "--timeout", "--wait", metavar="TIME", type=seconds, help="Wait at most this long (90, 10m, 2h)."
)
@state_option
def wait(targets: tuple[str, ...], timeout: float | None, state: str | None) -> ExitStatus:
    """Return when jobs have ended: those that are named, or else all of yours.

    The exit status is 0 if every job succeeded, and 1 if one failed or is held for a fault. When the time is
    up the jobs stay in the queue, and the status is as for `submit --wait`.
    """
    client = Client(state)
    if not targets:
        info = client.info()
        own = client.jobs(f"{info['caller']}@{info['uid_domain']}", attributes=["ClusterId"])
        targets = tuple({str(job.integer("ClusterId")): None for job in own})
    return wait_for(client, targets, timeout=timeout, keep=True) if targets else ExitStatus.DONE
