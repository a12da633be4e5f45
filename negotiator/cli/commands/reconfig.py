"""`negotiator reconfig`."""

from negotiator.api.client import Client
from negotiator.cli.options.common import state_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import say


@command("negotiator reconfig")
@state_option
def reconfig(state: str | None) -> None:
    """Make the daemon read its policy files again.

    A policy with an error is refused, and the last good one stays.
    """
    Client(state).reconfig()
    say("The new policy is in force")
