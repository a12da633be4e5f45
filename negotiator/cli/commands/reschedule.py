"""`negotiator reschedule`."""

from negotiator.api.client import Client
from negotiator.cli.options.common import state_option
from negotiator.cli.options.spelling import command
from negotiator.cli.terminal import say


@command("negotiator reschedule")
@state_option
def reschedule(state: str | None) -> None:
    """Ask the daemon for a cycle now."""
    Client(state).reschedule()
    say("A cycle will start soon")
